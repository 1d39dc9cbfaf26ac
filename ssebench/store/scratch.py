"""Temporary folders on the store's own disk. Those of a killed process are cleared by the next one."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ssebench.files import writing_to

# A folder exists for a moment, empty, before its owner locks it.
_GRACE_SECONDS = 60


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    clear_abandoned(root)
    folder = root / os.urandom(8).hex()
    folder.mkdir(parents=True)
    with _held(folder, fcntl.LOCK_EX), writing_to(root):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _held(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def clear_abandoned(root: Path) -> None:
    for folder in root.glob("*"):
        with suppress(OSError):
            if any(folder.iterdir()) or time.time() - folder.stat().st_mtime > _GRACE_SECONDS:
                with _held(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder)
