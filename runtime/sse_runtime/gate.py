"""Keeps a request that the agent made in time from starting a program once its time is up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock


class GateClosed(RuntimeError):
    def __init__(self) -> None:
        super().__init__("the agent phase has ended, and its tools with it")


class Gate:
    def __init__(self) -> None:
        self.is_open = True
        self.passage = Lock()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Every program that this thread starts in the block has to pass. Raises `GateClosed`."""
        if not self.is_open:
            raise GateClosed
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def close(self, kill: Callable[[], None]) -> None:
        """When this returns, all that has passed is killed, and nothing more will pass."""
        self.is_open = False
        # A program that is stopped while it starts would hold the passage for ever.
        while not self.passage.acquire(timeout=0.05):
            kill()
        self.passage.release()
        kill()


_current: ContextVar[Gate | None] = ContextVar("gate", default=None)


@contextmanager
def passing() -> Iterator[None]:
    """Around the start of a program. Raises `GateClosed`."""
    gate = _current.get() or Gate()
    with gate.passage:
        if not gate.is_open:
            raise GateClosed
        yield
