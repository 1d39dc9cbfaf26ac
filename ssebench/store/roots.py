"""What keeps a store's content alive: the files that refer to it, and the processes that are using it."""

import fcntl
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from ssebench.files import digest_of, writing_to

RootKind = Literal["lock", "results"]


class Roots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lease: BinaryIO | None = None
        self._end_lease: Callable[[], object] = lambda: None
        self._held: set[str] = set()
        self._mutex = threading.Lock()

    def remember(self, kind: RootKind, path: Path) -> None:
        """Keep what the lock file or results folder at `path` needs, for as long as it is there."""
        target = path.absolute()
        link = self._folder / kind / digest_of(os.fsencode(target))[7:39]
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                link.symlink_to(target)

    def remembered(self, kind: RootKind) -> list[Path]:
        return sorted(link.readlink() for link in self._folder.glob(f"{kind}/*") if link.exists())

    def hold(self, digest: str) -> None:
        """Keep an image or a blob, which need not be there yet, until `release` or this object's end."""
        with self._mutex:
            if digest in self._held:
                return
            with self._gate(fcntl.LOCK_SH), writing_to(self._folder.parent):
                if self._lease is None:
                    path = self._folder / "leases" / os.urandom(8).hex()
                    self._lease = path.open("wb", buffering=0)
                    self._end_lease = weakref.finalize(self, _release, self._lease, path)
                    fcntl.flock(self._lease, fcntl.LOCK_EX)
                # A full disk may take part of a line, and fails only when it is asked for the rest.
                line = f"\n{digest}\n".encode()
                while line:
                    line = line[self._lease.write(line) :]
            self._held.add(digest)

    def release(self) -> None:
        """Let go of all that is held. A program that lives long calls this between pieces of work."""
        with self._mutex:
            self._end_lease()
            self._lease, self._held = None, set()

    @contextmanager
    def collecting(self) -> Iterator[set[str]]:
        """What is in use. Nobody can start to use anything else until the block ends."""
        with self._gate(fcntl.LOCK_EX):
            yield {digest for path in self._folder.glob("leases/*") for digest in _live_lease(path)}

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Nothing is collected until the block ends. This writes nothing, so it suits a reader."""
        with ExitStack() as stack:
            with suppress(FileNotFoundError):
                fcntl.flock(stack.enter_context((self._folder / "gate").open("rb")), fcntl.LOCK_SH)
            yield

    @contextmanager
    def _gate(self, how: int) -> Iterator[None]:
        (self._folder / "leases").mkdir(parents=True, exist_ok=True)
        with (self._folder / "gate").open("ab") as file:
            fcntl.flock(file, how)
            yield


def _release(lease: BinaryIO, path: Path) -> None:
    path.unlink(missing_ok=True)
    lease.close()


def _live_lease(path: Path) -> list[str]:
    """The words of a lease. That of a dead process is removed instead."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().decode().split()
        path.unlink()
    return []
