"""The daemon, the MCP server and the relay. All listen at once, and each loads at its first caller."""

import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING

from sse_runtime import processes
from sse_runtime.layout import (
    ADMIN_SOCKET,
    AGENT_SOCKET,
    DAEMON_PORT,
    MCP_PORT,
    NOBODY,
    RELAY_PORT,
    SHARED_AGENT_SOCKET,
)
from sse_runtime.relay import relay
from sse_runtime.results import Log
from sse_runtime.session import Session

if TYPE_CHECKING:
    from sse_runtime.daemon import Daemon

Handler = Callable[[socket.socket], None]


class Services:
    def __init__(self, session: Session, log: str = "daemon.log") -> None:
        self._session = session
        self._log = Log(log)
        self._loading = Lock()
        self._daemon: Daemon | None = None

    def start(self, proxy_socket: str | None) -> None:
        for_agent = partial(self._serve_daemon, admin=False)
        handlers: dict[socket.socket, Handler] = {
            listen_on_path(AGENT_SOCKET, 0o666): for_agent,
            listen_on_path(SHARED_AGENT_SOCKET, 0o666): for_agent,
            _on_port(DAEMON_PORT): for_agent,
            listen_on_path(ADMIN_SOCKET, 0o600): partial(self._serve_daemon, admin=True),
        }
        if proxy_socket:
            self.start_relay(proxy_socket)
        Thread(target=self._accept, args=(handlers,), daemon=True).start()
        Thread(target=_keep_mcp_server, args=(_on_port(MCP_PORT),), daemon=True).start()

    def start_relay(self, proxy_socket: str) -> None:
        handlers = {_on_port(RELAY_PORT): partial(relay, path=proxy_socket)}
        Thread(target=self._accept, args=(handlers,), daemon=True).start()

    def _accept(self, handlers: dict[socket.socket, Handler]) -> None:
        while True:
            for listener in select.select(list(handlers), [], [])[0]:
                try:
                    Thread(
                        target=self._serve, args=(handlers[listener], listener.accept()[0]), daemon=True
                    ).start()
                except (OSError, RuntimeError) as error:
                    # The agent has used up the container's processes or descriptors, perhaps not for long.
                    self._log.line(f"turned a caller away: {error}")
                    time.sleep(0.1)

    def _serve(self, handler: Handler, connection: socket.socket) -> None:
        with connection:
            try:
                handler(connection)
            except (OSError, RuntimeError) as error:
                self._log.line(f"lost a connection: {error}")

    def _serve_daemon(self, connection: socket.socket, *, admin: bool) -> None:
        with self._loading:
            from sse_runtime.daemon import Daemon
            from sse_runtime.wire import Exchange

            self._daemon = self._daemon or Daemon(self._session)
        Exchange(connection, self._daemon, self._log, admin=admin)


def _on_port(port: int) -> socket.socket:
    """Loopback only: under `--egress open`, other containers share the network."""
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_on_path(path: Path, mode: int) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(mode)
    listener.listen()
    return listener


def _keep_mcp_server(listener: socket.socket) -> None:
    """Start the server when someone connects, and again if it dies. The caller waits in the backlog."""
    log = Log("mcp.log")
    command = [sys.executable, "-I", "-m", "sse_runtime.mcp_server"]
    while True:
        select.select([listener], [], [])
        with suppress(OSError):
            server = processes.spawn(
                command, NOBODY, Path("/"), {}, listener.fileno(), subprocess.PIPE, subprocess.STDOUT
            )
            with server:
                assert server.stdout
                log.copy_from(server.stdout.fileno())
        time.sleep(1)
