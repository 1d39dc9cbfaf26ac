"""The WebSocket behind the terminal tab: keys come in, and the rows of a screen go out."""

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket

from ssebench.web.pages.screen import Screen
from ssebench.web.relay import Relay
from ssebench.web.site import SiteDep
from ssebench.web.terminal import Terminal


class _ScreenRelay(Relay):
    MOST_COLS, MOST_ROWS = 400, 200

    def __init__(self, socket: WebSocket, terminal: Terminal, cols: int, rows: int) -> None:
        super().__init__(socket, terminal, cols, rows)
        self._screen, self._drawing = Screen(cols, rows), anyio.Lock()

    async def show(self, output: bytes) -> None:
        async with self._drawing:
            answer = await run_in_threadpool(self._screen.feed, output)
            await self.socket.send_json(self._screen.changes())
        await self.terminal.write(answer)

    async def resize(self, cols: int, rows: int) -> None:
        async with self._drawing:
            self._screen.fit(cols, rows)
            await self.socket.send_json(self._screen.changes())
        await super().resize(cols, rows)


async def show_terminal(socket: WebSocket, key: str, site: SiteDep, cols: int = 80, rows: int = 24) -> None:
    await _ScreenRelay.serve(socket, site, key, cols, rows)
