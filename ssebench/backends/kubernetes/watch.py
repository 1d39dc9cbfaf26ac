"""One watch on the namespace's pods, for all the Jobs that this process follows."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ssebench.backends.kubernetes import pods
from ssebench.backends.kubernetes.api import Api, ApiError, Object
from ssebench.backends.kubernetes.manifests import JOB, OURS
from ssebench.errors import EngineError

_WATCH_SECONDS = 300
_OUTAGE_SECONDS = 600
_LOOK_SECONDS = 1.0


class PodLost(EngineError):
    """A pod never started, or the cluster took it away."""


class Followed:
    """The latest that is known of one Job's pod."""

    def __init__(self) -> None:
        self.pod: Object | None = None
        self.loss: str | None = None
        self._changed = threading.Condition()

    def update(self, pod: Object) -> None:
        with self._changed:
            self.pod, self.loss = pod, self.loss or pods.loss(pod)
            self._changed.notify_all()

    def lose(self, reason: str) -> None:
        with self._changed:
            self.loss = self.loss or reason
            self._changed.notify_all()

    def wait(self, condition: Callable[[Object], object], timeout: float | None = None) -> Object | None:
        """The pod once it meets `condition`, or None after `timeout`. Raises `PodLost`."""
        with self._changed:
            met = self._changed.wait_for(lambda: self.loss or (self.pod and condition(self.pod)), timeout)
            if self.loss:
                raise PodLost(self.loss)
            return self.pod if met else None

    def wait_to_start(self, condition: Callable[[Object], object]) -> Object:
        """As `wait`, for as long as whatever hinders the pod may pass."""
        since: dict[int, float] = {}
        while (pod := self.wait(condition, _LOOK_SECONDS)) is None:
            hindrance = pods.hindrance(self.pod)
            if (
                time.monotonic() - since.setdefault(hindrance.patience, time.monotonic())
                >= hindrance.patience
            ):
                self.lose(hindrance.reason)
        return pod


class PodWatch:
    def __init__(self, api: Api) -> None:
        self._api, self._lock = api, threading.Lock()
        self._followed: dict[str, list[Followed]] = {}
        self._pods: dict[str, Object] = {}
        self._is_watching = self._was_allowed = False

    @contextmanager
    def following(self, job: str, followed: Followed) -> Iterator[Followed]:
        with self._lock:
            self._followed.setdefault(job, []).append(followed)
            if job in self._pods:
                followed.update(self._pods[job])
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield followed
        finally:
            with self._lock:
                self._followed[job].remove(followed)
                if not self._followed[job]:
                    del self._followed[job]

    def _watch(self) -> None:
        version, last_heard = None, time.monotonic()
        while True:
            try:
                # A load balancer may cut every watch short. The next list shows that the cluster is there.
                version, last_heard = version or self._list(), time.monotonic()
                version = self._follow(version)
            except (ApiError, ValueError) as error:
                version = None
                is_refused = isinstance(error, ApiError) and error.is_refusal and not self._was_allowed
                if is_refused or time.monotonic() - last_heard > _WATCH_SECONDS + _OUTAGE_SECONDS:
                    with self._lock:
                        for followed in (each for group in self._followed.values() for each in group):
                            followed.lose(str(error))
                        self._stop()
                    return
                time.sleep(_LOOK_SECONDS)
            with self._lock:
                if not self._followed:
                    self._stop()
                    return

    def _stop(self) -> None:
        self._is_watching, self._pods = False, {}

    def _list(self) -> str:
        found, version = self._api.listing("pods", OURS)
        present = {pod["metadata"]["uid"] for pod in found}
        for pod in [pod for pod in self._pods.values() if pod["metadata"]["uid"] not in present]:
            self._note("DELETED", pod)
        for pod in found:
            self._note("MODIFIED", pod)
        return version

    def _follow(self, version: str) -> str | None:
        """The version at which the watch ended. None if the cluster no longer has it."""
        for event in self._api.watch("pods", OURS, version, _WATCH_SECONDS):
            self._was_allowed = True
            if event["type"] == "ERROR":
                return None
            version = event["object"]["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                self._note(event["type"], event["object"])
        return version

    def _note(self, change: str, pod: Object) -> None:
        job = pod["metadata"]["labels"].get(JOB, "")
        known = {name: value for name, value in pod["metadata"].items() if name != "managedFields"}
        pod = {"metadata": known, "status": pod.get("status", {})}
        with self._lock:
            self._pods[job] = pod
            for followed in self._followed.get(job, ()):
                followed.update(pod)
                if change == "DELETED":
                    followed.lose("the pod was deleted")
            if change == "DELETED":
                del self._pods[job]
