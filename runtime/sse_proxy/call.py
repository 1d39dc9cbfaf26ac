"""The life of one call to a model: admitted, forwarded and, however it ends, charged."""

import asyncio
from contextlib import suppress

from starlette.requests import Request
from starlette.types import Send

from sse_proxy import budget, policy
from sse_proxy.budget import Charge, Denial, Grant
from sse_proxy.database import DatabaseError
from sse_proxy.errors import Refusal
from sse_proxy.ledger import LEASE_SECONDS, Ending, Ledger
from sse_proxy.policy import Body, Route
from sse_proxy.reply import Reply, describe, is_providers_fault
from sse_proxy.runs import Run, pauses
from sse_proxy.upstream import Report, Upstream

_GRACE_SECONDS = 1.0
"""How long a call may go on without its client. Some hang up on the last event, just before the usage."""
_REPORT_SECONDS = 10.0
_TIMED_OUT = 408


class Call:
    def __init__(
        self, run: Run, route: Route, body: Body, size: int, ledger: Ledger, upstream: Upstream
    ) -> None:
        self._run, self._route, self._body, self._ledger, self._upstream = run, route, body, ledger, upstream
        self._asked = policy.asked_output(route, body)
        self._demand = budget.demand_of(run.tariff, size, self._asked, body.get("n", 1))
        self._waited = False

    async def make(self, request: Request, send: Send) -> None:
        """Send the provider's reply, or raise `Refusal` if the budget does not allow the call."""
        # With the body read, all that a client can still send is that it has hung up.
        endings = [asyncio.ensure_future(request.receive()), asyncio.ensure_future(self._run.closed.wait())]
        gone = asyncio.create_task(asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED))
        try:
            entry, grant = await self._admit(gone)
            if grant.output_tokens < (self._asked or self._demand.output_tokens):
                self._body = policy.with_output_limit(self._route, self._body, grant.output_tokens)
            await self._forward(entry, request, Reply(self._run, send), gone)
        finally:
            for ending in endings:
                ending.cancel()

    async def _admit(self, gone: asyncio.Task[object]) -> tuple[str, Grant]:
        # A call that has been answered is about to give its reservation back, and is no rival.
        while any(reply.ended for reply in self._run.unsettled):
            await asyncio.sleep(0.005)
        for pause in pauses():
            if gone.done() or self._run.closed.is_set():
                break
            admission = await self._ledger.admit(self._run.id, self._decide)
            if admission is Denial.OUT_OF_BUDGET:
                raise Refusal(402, "budget", f"the run's budget of ${self._run.terms.budget:g} is used up")
            if admission is Denial.TRY_AGAIN:
                break
            if admission is not Denial.WAIT:
                return admission
            self._waited = True
            await asyncio.sleep(pause)
        raise Refusal(429, "budget_reserved", "other calls took the budget for this one; try again")

    def _decide(self, free: float, others: int) -> Grant | Denial:
        return budget.decide(self._run.tariff, self._demand, free, others, self._waited)

    async def _forward(self, entry: str, request: Request, reply: Reply, gone: asyncio.Task[object]) -> None:
        self._run.unsettled.add(reply)
        with self._upstream.reporting() as report:
            path, body = policy.request_for(self._route, self._body)
            posting = asyncio.create_task(self._upstream.post(path, request.headers.raw, body, report, reply))
            try:
                await asyncio.wait([posting, gone], return_when=asyncio.FIRST_COMPLETED)
                await asyncio.wait([posting], timeout=_GRACE_SECONDS)
                posting.cancel()
                if not reply.error:
                    patience = _REPORT_SECONDS if reply.ended else _GRACE_SECONDS
                    with suppress(TimeoutError):
                        await asyncio.wait_for(report.arrived.wait(), patience)
            finally:
                posting.cancel()
                try:
                    await self._settle(entry, reply, report)
                finally:
                    self._run.unsettled.remove(reply)

    async def _settle(self, entry: str, reply: Reply, report: Report) -> None:
        run, error = self._run, reply.error or report.error
        # Providers bill nothing for an error, but may have worked on a call that we gave up waiting for.
        if reply.error and reply.status != _TIMED_OUT:
            charge = Charge()
        else:
            content = b"" if reply.error else bytes(reply.content)
            charge = budget.charge_for(
                run.tariff, self._demand, report.charge, content, reply.ended and not error
            )
        problem = describe(run, *error) if error else None
        ending = Ending(reply.ended, problem, is_providers_fault(*error, report.sent) if error else False)
        run.log(problem or f"${charge.cost:.6f}{' (estimated)' * charge.estimated}")
        # If the ledger stays away, the lease runs out and the call is charged its reservation.
        for _ in range(int(LEASE_SECONDS)):
            with suppress(DatabaseError):
                return await self._ledger.settle(run.id, entry, charge, ending)
            await asyncio.sleep(1)
        return None
