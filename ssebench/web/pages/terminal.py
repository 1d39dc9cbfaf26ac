"""The WebSocket behind the terminal tab: keys come in, and the rows of a screen go out."""

from contextlib import suppress
from functools import partial

import anyio
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket

from ssebench.documents import Model
from ssebench.errors import SSEBenchError
from ssebench.web.pages.screen import Screen
from ssebench.web.site import SiteDep
from ssebench.web.sockets import accept, converse, refuse
from ssebench.web.terminal import Terminal, open_terminal

_MOST_COLUMNS, _MOST_LINES = 400, 200


class _Typed(Model):
    data: str = ""
    columns: int = 0
    lines: int = 0


async def show_terminal(
    socket: WebSocket, key: str, site: SiteDep, columns: int = 80, lines: int = 24
) -> None:
    size = _size(columns, lines)
    try:
        async with open_terminal(site, key, *size) as terminal:
            await accept(socket)
            sides = (_show, _take_keys)
            shared = (socket, terminal, Screen(*size), anyio.Lock())
            await converse(socket, *(partial(side, *shared) for side in sides))
    except SSEBenchError as error:
        await refuse(socket, error)


async def _show(socket: WebSocket, terminal: Terminal, screen: Screen, lock: anyio.Lock) -> None:
    while data := await terminal.read():
        async with lock:
            answer = await run_in_threadpool(screen.feed, data)
            await socket.send_json(screen.changes())
        await terminal.write(answer)


async def _take_keys(socket: WebSocket, terminal: Terminal, screen: Screen, lock: anyio.Lock) -> None:
    while (message := await socket.receive())["type"] == "websocket.receive":
        with suppress(ValidationError):
            typed = _Typed.model_validate_json(message.get("text") or "")
            await terminal.write(typed.data.encode())
            if typed.columns and typed.lines:
                columns, lines = _size(typed.columns, typed.lines)
                async with lock:
                    screen.fit(columns, lines)
                    await socket.send_json(screen.changes())
                terminal.resize(columns, lines)


def _size(columns: int, lines: int) -> tuple[int, int]:
    return min(max(columns, 2), _MOST_COLUMNS), min(max(lines, 2), _MOST_LINES)
