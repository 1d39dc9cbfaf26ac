"""A terminal on a WebSocket."""

from contextlib import suppress
from typing import Literal

from pydantic import ValidationError
from starlette.websockets import WebSocket

from ssebench.documents import Model
from ssebench.errors import SSEBenchError
from ssebench.web.site import Site
from ssebench.web.sockets import accept, converse, refuse
from ssebench.web.terminal import Terminal, open_terminal


class _Typed(Model):
    type: Literal["input", "resize"]
    data: str = ""
    cols: int = 80
    rows: int = 24


class Relay:
    """Sends the shell's output as it is. A subclass may show it in another form."""

    MOST_COLS = MOST_ROWS = 1000

    def __init__(self, socket: WebSocket, terminal: Terminal, cols: int, rows: int) -> None:
        self.socket, self.terminal = socket, terminal

    @classmethod
    async def serve(
        cls, socket: WebSocket, site: Site, name: str, cols: int, rows: int, user: str = "root"
    ) -> None:
        """Refuse the handshake, or relay a shell in the run `name` until either side ends."""
        size = cls._bounded(cols, rows)
        try:
            async with open_terminal(site, name, *size, user) as terminal:
                await accept(socket)
                relay = cls(socket, terminal, *size)
                await converse(socket, relay._take_output, relay._take_keys)
        except SSEBenchError as error:
            await refuse(socket, error)

    async def show(self, output: bytes) -> None:
        await self.socket.send_bytes(output)

    async def resize(self, cols: int, rows: int) -> None:
        self.terminal.resize(cols, rows)

    async def _take_output(self) -> None:
        while output := await self.terminal.read():
            await self.show(output)

    async def _take_keys(self) -> None:
        while (message := await self.socket.receive())["type"] == "websocket.receive":
            if keys := message.get("bytes"):
                await self.terminal.write(keys)
                continue
            with suppress(ValidationError):
                typed = _Typed.model_validate_json(message.get("text") or "")
                if typed.type == "resize":
                    await self.resize(*self._bounded(typed.cols, typed.rows))
                else:
                    await self.terminal.write(typed.data.encode())

    @classmethod
    def _bounded(cls, cols: int, rows: int) -> tuple[int, int]:
        return min(max(cols, 2), cls.MOST_COLS), min(max(rows, 2), cls.MOST_ROWS)
