"""A value that is slow to get, so requests use the last one while a thread gets the next."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 0.04
_STALE_SECONDS = 30.0
_STALE_PATIENCE_SECONDS = 2.0
_REST_FACTOR = 4


class Refreshed(Generic[T]):
    """It works only while someone asks, and then for at most a fifth of the time."""

    def __init__(self, fetch: Callable[[], T], fresh_seconds: float = 0.0) -> None:
        self._fetch, self._fresh_seconds = fetch, fresh_seconds
        self._values: list[T] = []
        self._began = self._due = 0.0
        self._fetching, self._starting = threading.Lock(), threading.Lock()
        self._thread: threading.Thread | None = None

    def recent(self) -> T:
        """The value, at once unless it is the first or has long been unused."""
        if not self._values:
            return self.current()
        with self._starting:
            now = time.monotonic()
            if now < self._due or (self._thread and self._thread.is_alive()):
                return self._values[0]
            is_stale = now - self._due > _STALE_SECONDS
            thread = self._thread = threading.Thread(target=self.current, daemon=True)
            thread.start()
        thread.join(_STALE_PATIENCE_SECONDS if is_stale else _PATIENCE_SECONDS)
        return self._values[0]

    def current(self) -> T:
        """A value that was fetched after this call began. Callers that wait together share one."""
        asked = time.monotonic()
        with self._fetching:
            if not self._values or self._began < asked:
                began = time.monotonic()
                value, is_first = self._fetch(), not self._values
                ended = time.monotonic()
                cost = 0.0 if is_first or ended - began < _PATIENCE_SECONDS else ended - began
                self._values, self._began = [value], began
                self._due = ended + max(self._fresh_seconds, min(_REST_FACTOR * cost, 5.0))
            return self._values[0]
