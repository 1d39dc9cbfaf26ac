"""What every WebSocket route does: accept or refuse, and work until either side has finished."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from starlette.responses import JSONResponse
from starlette.websockets import WebSocket, WebSocketDisconnect

from ssebench.errors import SSEBenchError
from ssebench.web.credentials import SUBPROTOCOL
from ssebench.web.problems import status_of

_LONGEST_REASON = 120


async def accept(socket: WebSocket) -> None:
    """A browser insists on one of the subprotocols that it offered, and the token's is never repeated."""
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None)


async def refuse(socket: WebSocket, error: SSEBenchError) -> None:
    """Answer the handshake as an HTTP route would."""
    await socket.send_denial_response(JSONResponse({"error": str(error)}, status_of(error)))


async def converse(socket: WebSocket, *sides: Callable[[], Awaitable[None]]) -> None:
    """Run `sides` until one ends, and close. An `SSEBenchError` closes with 4000 plus its HTTP status."""
    code, reason = 1000, ""

    async def run(side: Callable[[], Awaitable[None]]) -> None:
        nonlocal code, reason
        try:
            with suppress(WebSocketDisconnect):
                await side()
        except SSEBenchError as error:
            code = 4000 + status_of(error)
            reason = str(error).encode(errors="replace")[:_LONGEST_REASON].decode(errors="ignore")
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for side in sides:
            group.start_soon(run, side)
    with suppress(RuntimeError, WebSocketDisconnect):
        await socket.close(code, reason)


async def until_closed(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass
