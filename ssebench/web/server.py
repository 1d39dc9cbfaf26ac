"""Serving an application until the process is told to stop."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from ssebench.errors import UserError

MAX_MESSAGE_BYTES = 2**20


def serve(app: ASGIApp, host: str, port: int, on_listening: Callable[[str], None]) -> None:
    """`on_listening` gets the server's URL as soon as it accepts connections. Port 0 picks a free one."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise UserError(
            f"cannot listen on {host} port {port}: {cause}; give another --host or --port"
        ) from None
    with listener:
        on_listening(f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}")
        server_of(app).run([listener])


def server_of(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=2,
        ws_max_size=MAX_MESSAGE_BYTES,
    )
    return uvicorn.Server(config)
