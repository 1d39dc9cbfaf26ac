"""Joining the streams of an `exec` to the collector's socket."""

import os
import socket
import sys
import time
from contextlib import suppress
from threading import Thread

from . import layout

_PATIENCE_SECONDS = 120


def bridge() -> int:
    deadline, collector = time.monotonic() + _PATIENCE_SECONDS, socket.socket(socket.AF_UNIX)
    while collector.connect_ex(str(layout.LINK)):
        if time.monotonic() > deadline:
            sys.exit("the collector does not listen")
        time.sleep(0.02)

    def upload() -> None:
        with suppress(OSError):
            while data := os.read(0, 2**18):
                collector.sendall(data)
            collector.shutdown(socket.SHUT_WR)

    Thread(target=upload, daemon=True).start()
    with suppress(OSError):
        while data := collector.recv(2**18):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    return 0
