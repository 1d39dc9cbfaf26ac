"""Whether a process is at work. The kernel drops a dead one's locks, so nothing looks busy for ever."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_TRIES = 25


def is_held(path: Path) -> bool:
    """Of a file or a folder. It writes nothing, so it works on a read-only disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def claimed(path: Path) -> Iterator[bool]:
    """Holds `path` for the block unless another does. It outwaits only the glance of `is_held`."""
    with path.open("ab") as file:
        for _ in range(_TRIES):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.01)
            else:
                yield True
                return
        yield False
