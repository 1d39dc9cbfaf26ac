"""Carrying a task's model calls to the cluster's proxy."""

import socket
import time
from contextlib import suppress
from threading import Thread

from . import layout

_CONNECT_SECONDS = 10
_PAUSE_SECONDS = 1


class ProxyAway(Exception):
    """The proxy took no connection for all of the route's patience."""


def relay(client: socket.socket, route: layout.Relay) -> None:
    """The client waits out a short outage, and sees only a slow answer. Raises `ProxyAway`."""
    with _connected(route) as proxy:
        proxy.settimeout(None)
        proxy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upload = Thread(target=_carry, args=(client, proxy), daemon=True)
        upload.start()
        _carry(proxy, client)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
        upload.join()


def _connected(route: layout.Relay) -> socket.socket:
    address, port, deadline = route["address"], route["port"], time.monotonic() + route["patience"]
    while True:
        try:
            return socket.create_connection((address, port), _CONNECT_SECONDS)
        except OSError as error:
            if time.monotonic() > deadline:
                raise ProxyAway(
                    f"cannot reach the model proxy at {address}, port {port} ({error}); "
                    "check its pods, SSEBENCH_K8S_PROXY_URL and SSEBENCH_K8S_PROXY_SELECTOR"
                ) from None
        time.sleep(_PAUSE_SECONDS)


def _carry(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
