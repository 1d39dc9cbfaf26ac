"""A command in a pod's container, with its streams joined to descriptors here."""

import json
import os
import selectors
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread

from ssebench.backends.kubernetes.api import Api, ApiError

_STDIN, _STDOUT, _STDERR, _STATUS, _RESIZE, _CLOSE = 0, 1, 2, 3, 4, 255
_END_OF_INPUT = bytes([_CLOSE, _STDIN])
_CAN_CLOSE = "v5.channel.k8s.io"
_CHUNK = 2**16
_STALL_SECONDS = 120

Sink = Callable[[bytes], object]


class Execution:
    """One thread does all the reading and writing, because a TLS connection cannot be shared."""

    def __init__(
        self, api: Api, pod: str, container: str, command: Sequence[str], *, tty: bool = False
    ) -> None:
        self._socket = api.open_exec(pod, container, list(command), tty=tty)
        self._socket.settimeout(_STALL_SECONDS)
        # Before Kubernetes 1.30 only the whole connection can be closed.
        self._can_end_input = (self._socket.getheaders() or {}).get("sec-websocket-protocol") == _CAN_CLOSE

    def carry(self, source: int | None, output: Sink, errors: Sink, sizes: int | None = None) -> int:
        """Until the command ends. Returns its status, or raises `ApiError`.

        `sizes` is a datagram socket that gives the terminal's size as the cluster wants it.
        """
        from websocket import WebSocketException

        sinks, status = {_STDOUT: output, _STDERR: errors}, bytearray()
        sinks[_STATUS] = status.extend
        try:
            with suppress(WebSocketException, OSError):
                self._carry(source, sinks, sizes)
        finally:
            self._socket.shutdown()  # type: ignore[no-untyped-call]
        return _exit_status(bytes(status))

    def _carry(self, source: int | None, sinks: dict[int, Sink], sizes: int | None) -> None:
        from websocket import ABNF

        raw = self._socket.sock
        assert raw is not None
        # `poll` takes regular files, and descriptors of any number.
        with selectors.PollSelector() as waiting:
            for descriptor, channel in ((raw.fileno(), None), (source, _STDIN), (sizes, _RESIZE)):
                if descriptor is not None:
                    waiting.register(descriptor, selectors.EVENT_READ, channel)
            if source is None and self._can_end_input:
                self._send(_END_OF_INPUT)
            while True:
                is_buffered = isinstance(raw, ssl.SSLSocket) and raw.pending()
                for key in (
                    [waiting.get_key(raw.fileno())] if is_buffered else [k for k, _ in waiting.select()]
                ):
                    if key.data is None:
                        opcode, frame = self._socket.recv_data_frame(True)
                        if opcode == ABNF.OPCODE_CLOSE:
                            return
                        if opcode == ABNF.OPCODE_BINARY and len(frame.data) > 1 and frame.data[0] in sinks:
                            sinks[frame.data[0]](frame.data[1:])
                    elif data := os.read(key.fd, _CHUNK):
                        if not self._send(bytes([key.data]) + data):
                            waiting.unregister(key.fd)
                    elif self._can_end_input:
                        self._send(_END_OF_INPUT)
                        waiting.unregister(key.fd)
                    else:
                        return

    def _send(self, frame: bytes) -> bool:
        """A command that has ended takes no input, but its output and status are still to be read."""
        try:
            self._socket.send_binary(frame)
        except (ConnectionError, ssl.SSLError):
            return False
        return True


def call(api: Api, pod: str, container: str, command: Sequence[str], feed: bytes = b"") -> tuple[int, bytes]:
    """The status and output of a short command."""
    output = bytearray()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        execution = Execution(api, pod, container, command)
        if feed:
            Thread(target=ours.sendall, args=(feed,), daemon=True).start()
        status = execution.carry(theirs.fileno(), output.extend, output.extend)
    return status, bytes(output)


def _exit_status(said: bytes) -> int:
    try:
        status = json.loads(said)
    except ValueError:
        raise ApiError("the connection to the pod broke") from None
    if status.get("status") == "Success":
        return 0
    if status.get("reason") == "NonZeroExitCode":
        return next(
            int(each["message"]) for each in status["details"]["causes"] if each["reason"] == "ExitCode"
        )
    raise ApiError(f"cannot run a command in the pod: {status.get('message')}")
