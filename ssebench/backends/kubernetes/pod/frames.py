"""What the host and a pod's collector say to each other, over a connection that may break at any time.

Each side begins with HELLO, which says how much of the other's stream it has, and so where to go on.
"""

import json
import socket
import struct
import threading
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

CHUNK = 2**18
PING_SECONDS = 20
SILENCE_SECONDS = 120

_HEADER = struct.Struct("!BI")
_IN_MEMORY_BYTES = 2**20


class Kind(IntEnum):
    HELLO = 1
    PING = 2
    STREAM = 3
    """Standard input from the host, and standard output from the pod."""
    INPUT_END = 4
    LAUNCH = 5
    """The run directory is uploaded, and the command may start."""
    FINISH = 6
    """From the host: the task has ended. From the pod, in reply: all that it left has been sent."""
    RELEASE = 7
    """The host will not come back."""
    FOLDER = 8
    FILE = 9
    DATA = 10
    REMOVE = 11
    PASS_END = 12
    NOTE = 13


class Link:
    """One thread may send while another receives. Both raise `ConnectionError` once it is broken."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(SILENCE_SECONDS)
        self._connection, self._reader = connection, connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, kind: Kind, payload: bytes = b"") -> None:
        try:
            with self._sending:
                self._connection.sendall(_HEADER.pack(kind, len(payload)) + payload)
        except OSError as error:
            raise ConnectionError(str(error)) from None

    def receive(self) -> tuple[Kind, bytes]:
        kind, size = _HEADER.unpack(self._exactly(_HEADER.size))
        if size > CHUNK:
            raise ValueError(f"a frame of {size} bytes is too large")
        return Kind(kind), self._exactly(size)

    def greet(self, **facts: object) -> dict[str, Any]:
        self.send(Kind.HELLO, json.dumps(facts).encode())
        return dict(json.loads(self.receive()[1]))

    def shut_down(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.shut_down()
        self._reader.close()
        self._connection.close()

    def _exactly(self, size: int) -> bytes:
        try:
            data = self._reader.read(size)
        except OSError as error:
            raise ConnectionError(str(error)) from None
        if len(data) < size:
            raise ConnectionError("the connection was closed")
        return data


class Spool:
    """A stream that can be read again from any point. Its first mebibyte never touches a disk."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder) if folder else None)  # noqa: SIM115
        self._changed = threading.Condition()
        self.size, self.ended = 0, False

    def append(self, data: bytes) -> None:
        with self._changed:
            if not self.ended:
                self._file.seek(self.size)
                self.size += self._file.write(data)
                self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def read(self, offset: int, timeout: float | None = None) -> bytes:
        """The next bytes. Empty at the end, or if none come within `timeout`."""
        with self._changed:
            self._changed.wait_for(lambda: self.size > offset or self.ended, timeout)
            self._file.seek(offset)
            return self._file.read(CHUNK)

    def __del__(self) -> None:
        self._file.close()
