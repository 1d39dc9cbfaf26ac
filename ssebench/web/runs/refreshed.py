"""A value that is slow to get, so requests use the last one while a thread gets the next."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_REST_FACTOR = 4
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 1.0, 5.0
_STALE_SECONDS = 30.0
_STALE_PATIENCE_SECONDS = 2.0


class Refreshed(Generic[T]):
    """It works only while someone asks, and rests between fetches. One that `is_cheap` is always current."""

    def __init__(self, fetch: Callable[[], T], is_cheap: Callable[[T], bool]) -> None:
        self._fetch, self._is_cheap = fetch, is_cheap
        self._values: list[T] = []
        self._began = self._due = 0.0
        self._fetching, self._starting = threading.Lock(), threading.Lock()
        self._thread: threading.Thread | None = None

    def recent(self) -> T:
        """The value, at once unless it is the first or has long been unused."""
        if not self._values or self._is_cheap(self._values[0]):
            return self._fetched_after(time.monotonic() if self._values else 0.0)
        with self._starting:
            overdue = time.monotonic() - self._due
            if overdue < 0 or (self._thread and self._thread.is_alive()):
                return self._values[0]
            thread = self._thread = threading.Thread(target=self.current, daemon=True)
            thread.start()
        if overdue > _STALE_SECONDS:
            thread.join(_STALE_PATIENCE_SECONDS)
        return self._values[0]

    def current(self) -> T:
        """A value that was fetched after this call began. Callers that wait together share one."""
        return self._fetched_after(time.monotonic())

    def _fetched_after(self, moment: float) -> T:
        with self._fetching:
            if not self._values or self._began < moment:
                began = time.monotonic()
                self._values, self._began = [self._fetch()], began
                rest = _REST_FACTOR * (time.monotonic() - began)
                self._due = time.monotonic() + min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)
            return self._values[0]
