"""The `agent` mode: set the container up, run the agent, and end in a patch."""

import hashlib
import os
import signal
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Literal

from sse_runtime import processes, results, trees
from sse_runtime.changes import printable
from sse_runtime.difficulty import Difficulty
from sse_runtime.disk import DiskGuard, require_room
from sse_runtime.furnishing import agent_environment
from sse_runtime.layout import ARCHIVE, MODEL, PRIVATE
from sse_runtime.placement import Placement
from sse_runtime.protocol import AgentJob, Dropped, emit, receive
from sse_runtime.results import Log, say
from sse_runtime.session import Session
from sse_runtime.task import task_of

if TYPE_CHECKING:
    from sse_runtime.agent_hooks import AgentHooks

# How long an interrupted run may spend on saving what there is.
GRACE_SECONDS = 1.2
TIMED_OUT = 124

Cause = Literal["exit", "stop", "interrupt", "time_limit", "disk_limit"]


class Supervisor:
    def __init__(self, job: AgentJob) -> None:
        self._job = job
        self._task = task_of(job)
        environment = agent_environment(job, self._task.source)
        self._session = Session(self._task, Difficulty(job["difficulty"]), environment)
        self._placement = _placement_of(job)(job, self._session)
        self._statuses: SimpleQueue[int | OSError] = SimpleQueue()
        self._causes: SimpleQueue[Cause] = SimpleQueue()
        self._interrupted = False
        self._deleted: list[Dropped] = []

    def run(self) -> int:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._interrupt())
        Thread(target=self._listen_to_host, daemon=True).start()
        prompt = self._placement.prepare().encode()
        try:
            with suppress(PermissionError):
                trees.give(ARCHIVE, MODEL)
            hooks = self._start_hooks()
            emit({"event": "agent_started", "prompt_sha256": hashlib.sha256(prompt).hexdigest()})
            status = self._run_agent()
            if hooks:
                self._capture()
                hooks.after_agent()
        finally:
            self._clear_away_agent()
        if not hooks:
            self._capture()
        if self._interrupted:
            return 1
        self._keep_records()
        emit({"event": "finished"})
        if not self._job.get("keep_alive"):
            return status
        say("the container is kept until it is stopped")
        while not self._interrupted:
            self._causes.get()
        return 0

    def _start_hooks(self) -> "AgentHooks | None":
        if not (plugins := self._job.get("plugins")):
            return None
        from sse_runtime.agent_hooks import AgentHooks

        hooks = AgentHooks(plugins, self._session, lambda: self._interrupted)
        hooks.before_agent()
        return hooks

    def _interrupt(self) -> None:
        if not self._interrupted:
            self._interrupted = True
            signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS)  # SIGALRM ends this process, busy or not
            self._causes.put("interrupt")

    def _listen_to_host(self) -> None:
        with suppress(EOFError):
            while True:
                if (message := receive()).get("stop"):
                    self._causes.put("stop")
                else:
                    self._placement.hear(message)
        if not self._job.get("keep_alive"):
            self._interrupt()

    def _run_agent(self) -> int:
        log = Log("agent.log", echo=True)
        log.write(b"")
        output, output_end = processes.pipe_for(MODEL)
        copier = Thread(target=log.copy_from, args=(output,), daemon=True)
        copier.start()
        started, disk = time.monotonic(), self._placement.disk_guard()
        # The watcher starts first, since the agent may leave no room for another thread.
        launched: SimpleQueue[None] = SimpleQueue()
        Thread(target=self._watch_agent, args=(output_end, launched), daemon=True).start()
        launched.get()
        cause = self._await_cause(disk, started + self._job["timeout"])
        seconds = time.monotonic() - started
        self._placement.kill()
        status = TIMED_OUT if cause == "time_limit" else self._statuses.get()
        if isinstance(status, OSError):
            raise status
        copier.join(timeout=0.5)
        self._enforce(disk)
        emit(
            {
                "event": "agent_ended",
                "exit_code": status,
                "timed_out": cause == "time_limit",
                "interrupted": cause == "interrupt",
                "seconds": round(seconds, 3),
            }
        )
        say(f"the agent ended with status {status} after {seconds:.1f} s ({cause.replace('_', ' ')})")
        return status

    def _await_cause(self, disk: DiskGuard, deadline: float) -> Cause:
        while (left := deadline - time.monotonic()) > 0:
            with suppress(Empty):
                return self._causes.get(timeout=min(left, 0.25))
            if disk.is_exceeded():
                return "disk_limit"
        return "time_limit"

    def _enforce(self, disk: DiskGuard) -> None:
        reason = f"deleted, as the agent wrote more than its limit of {self._task.disk_mib} MiB"
        self._deleted = [{"path": printable(str(path)), "reason": reason} for path in disk.settle()[:100]]
        require_room(PRIVATE)

    def _watch_agent(self, output: int, launched: "SimpleQueue[None]") -> None:
        try:
            try:
                wait = self._placement.launch(output)
            finally:
                os.close(output)
                launched.put(None)
            self._statuses.put(wait())
        except OSError as error:
            self._statuses.put(error)
        self._causes.put("exit")

    def _clear_away_agent(self) -> None:
        self._placement.kill()
        results.hand_back(ARCHIVE)

    def _capture(self) -> None:
        patch, dropped = self._placement.capture()
        results.save("final.patch", patch)
        dropped = [*self._deleted, *dropped]
        emit({"event": "captured", "patch_sha256": hashlib.sha256(patch).hexdigest(), "dropped": dropped})

    def _keep_records(self) -> None:
        """For people to read. The grade does not depend on them, so a failure here is not the run's."""
        try:
            self._placement.keep_records()
        except OSError as error:
            say(f"could not save the agent's tree and commits: {error}")


def supervise() -> int:
    return Supervisor(receive()).run()


def _placement_of(job: AgentJob) -> type[Placement]:
    if job.get("companion") == "sidecar":
        from sse_runtime.sidecar import SidecarPlacement

        return SidecarPlacement
    if job.get("companion") == "runner":
        from sse_runtime.runner import RunnerPlacement

        return RunnerPlacement
    return Placement
