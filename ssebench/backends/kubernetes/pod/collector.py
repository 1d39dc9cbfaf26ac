"""The container beside the task. It holds the task's streams and files for a host that comes and goes."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Semaphore, Thread

from . import layout
from .frames import CHUNK, Kind, Link, Spool
from .mirroring import Receiver, Sender
from .relay import ProxyAway, relay

_LOOK_SECONDS = 0.5
_MOST_CONNECTIONS = 256
# A pass over many files is slow, and gets a tenth of the time at most.
_REST_PER_SECOND = 10


def _in_background(work: Callable[..., object], *arguments: object) -> Thread:
    thread = Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class Collector:
    def __init__(self, launch: layout.Launch) -> None:
        self._launch = launch
        self._input, self._output = Spool(layout.SPOOL), Spool(layout.SPOOL)
        self._launched, self._decided, self._released = False, Event(), Event()
        self._link: Link | None = None
        self._one_host, self._last_heard = Lock(), time.monotonic()

    def run(self) -> int:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
        if route := self._launch["relay"]:
            _in_background(_accept, _listen(route["socket"]), lambda client: self._relay(client, route))
        _in_background(self._feed)
        draining = _in_background(self._drain)
        _in_background(_accept, _listen(str(layout.LINK)), self._serve)
        while not self._released.wait(1) and time.monotonic() - self._last_heard < self._launch["patience"]:
            pass
        self._decided.set()
        self._input.end()
        # A kept task goes on, and may still want the proxy.
        draining.join()
        return 0

    def _relay(self, client: socket.socket, route: layout.Relay) -> None:
        """No ledger hears of a call that never came. So the pod fails, or the agent would be blamed."""
        with client:
            try:
                relay(client, route)
            except ProxyAway as error:
                if not (self._released.is_set() or self._output.ended):
                    print(error, file=sys.stderr, flush=True)
                    os._exit(1)

    def _feed(self) -> None:
        """The first byte tells the task's launcher to go ahead."""
        self._decided.wait()
        with suppress(BrokenPipeError), layout.STDIN.open("wb") as pipe:
            piece, offset = b"!" if self._launched else b"", -1
            while piece:
                pipe.write(piece)
                pipe.flush()
                piece = self._input.read(offset := offset + len(piece))

    def _drain(self) -> None:
        with layout.STDOUT.open("rb", buffering=0) as pipe:
            while piece := pipe.read(CHUNK):
                self._output.append(piece)
        self._output.end()

    def _serve(self, connection: socket.socket) -> None:
        link, finishing, broken = Link(connection), Event(), Event()
        earlier, self._link = self._link, link
        if earlier:
            earlier.shut_down()
        receiver, sender, speaker = Receiver(layout.RESULTS), Sender(layout.RESULTS), None
        with self._one_host:
            try:
                offset = link.greet(has=self._input.size, launched=self._launched)["has"]
                while not self._released.is_set():
                    if self._launched and speaker is None:
                        speaker = _in_background(self._speak, link, sender, offset, finishing, broken)
                    kind, payload = link.receive()
                    self._last_heard = time.monotonic()
                    if kind in Receiver.KINDS:
                        receiver.take(kind, payload)
                    elif kind == Kind.FINISH:
                        with suppress(OSError):  # The task may have died before it opened its output.
                            os.close(os.open(layout.STDOUT, os.O_WRONLY | os.O_NONBLOCK))
                        finishing.set()
                    else:
                        self._obey(kind, payload, link, sender)
            except ConnectionError:
                pass
            finally:
                broken.set()
                receiver.close()
                link.close()

    def _obey(self, kind: Kind, payload: bytes, link: Link, sender: Sender) -> None:
        if kind == Kind.STREAM:
            self._input.append(payload)
        elif kind == Kind.INPUT_END:
            self._input.end()
        elif kind == Kind.RELEASE:
            self._released.set()
        elif kind == Kind.PING:
            link.send(Kind.PING)
        elif kind == Kind.LAUNCH:
            sender.send_changes(lambda *_: None)  # The host has what it uploaded.
            self._launched = True
            self._decided.set()

    def _speak(self, link: Link, sender: Sender, offset: int, finishing: Event, broken: Event) -> None:
        """Files go ahead of the output that was written after them."""
        rest = 0.0
        with suppress(ConnectionError):
            while not broken.is_set():
                is_last = self._output.ended and offset == self._output.size and finishing.wait(rest)
                piece = self._output.read(offset, rest)
                started = time.monotonic()
                if self._launch["results"]:
                    sender.send_changes(link.send)
                rest = max(_LOOK_SECONDS, _REST_PER_SECOND * (time.monotonic() - started))
                if is_last:
                    link.send(Kind.FINISH)
                    return
                if piece:
                    link.send(Kind.STREAM, piece)
                    offset += len(piece)


def _listen(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen(128)
    return listener


def _accept(listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
    """Further callers wait, so that an agent cannot use up the collector's memory."""
    room = Semaphore(_MOST_CONNECTIONS)

    def serve_one(connection: socket.socket) -> None:
        try:
            serve(connection)
        finally:
            room.release()

    while room.acquire():
        try:
            _in_background(serve_one, listener.accept()[0])
        except (OSError, RuntimeError):
            room.release()
            time.sleep(0.1)
