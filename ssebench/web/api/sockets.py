"""The WebSockets under `/api`: three feeds of JSON messages, and terminals."""

from collections.abc import Callable
from functools import partial

import anyio
from fastapi import APIRouter, WebSocket
from starlette.concurrency import run_in_threadpool

from ssebench.errors import SSEBenchError
from ssebench.web.api.feeds import Feed, launches_feed, log_feed, run_feed
from ssebench.web.relay import Relay
from ssebench.web.site import Site, SiteDep
from ssebench.web.sockets import accept, converse, refuse, until_closed

router = APIRouter()

_STEP_SECONDS = 0.4


@router.websocket("/launch/ws")
async def follow_launches(socket: WebSocket, site: SiteDep) -> None:
    await _send_feed(socket, launches_feed(site))


@router.websocket("/containers/{id}/logs-ws")
async def follow_log(socket: WebSocket, id: str, site: SiteDep) -> None:
    await _follow(socket, site, id, partial(log_feed, site))


@router.websocket("/containers/{id}/sdk-ws")
async def follow_run(socket: WebSocket, id: str, site: SiteDep, since: int = -1) -> None:
    await _follow(socket, site, id, partial(run_feed, site, since=since))


@router.websocket("/pty/{id}")
async def root_shell(socket: WebSocket, id: str, site: SiteDep, cols: int = 80, rows: int = 24) -> None:
    await Relay.serve(socket, site, id, cols, rows)


@router.websocket("/pty-debug/{id}")
async def agent_shell(socket: WebSocket, id: str, site: SiteDep, cols: int = 80, rows: int = 24) -> None:
    await Relay.serve(socket, site, id, cols, rows, "model")


async def _follow(socket: WebSocket, site: Site, name: str, feed: Callable[[str], Feed]) -> None:
    try:
        run = await run_in_threadpool(site.runs.find, name)
    except SSEBenchError as error:
        return await refuse(socket, error)
    return await _send_feed(socket, feed(run.row.key))


async def _send_feed(socket: WebSocket, feed: Feed) -> None:
    async def send() -> None:
        while (messages := await run_in_threadpool(lambda: next(feed, None))) is not None:
            for message in messages:
                await socket.send_json(message)
            await anyio.sleep(_STEP_SECONDS)

    await accept(socket)
    await converse(socket, send, partial(until_closed, socket))
