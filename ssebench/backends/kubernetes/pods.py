"""What a pod's status means. Nothing here reads or writes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ssebench.backends.contract import RunInfo, State
from ssebench.backends.kubernetes.manifests import TASK

if TYPE_CHECKING:
    from ssebench.backends.kubernetes.api import Object

PULL_SECONDS = 90
START_SECONDS = 600

_PULLING = ("ErrImagePull", "ImagePullBackOff")
_HOPELESS = ("ErrImageNeverPull", "InvalidImageName")
# The node's words for an image that the registry does not have.
_ABSENT = ("not found", "manifest unknown")


@dataclass(frozen=True)
class Hindrance:
    """Why a pod has not started, and for how long that is worth waiting out."""

    reason: str
    patience: int


def state_of(pod: "Object", container: str) -> "Object":
    found = (each for each in pod["status"].get("containerStatuses", ()) if each["name"] == container)
    return next((each["state"] for each in found), {})


def exit_code(pod: "Object", container: str = TASK) -> int | None:
    ended = state_of(pod, container).get("terminated")
    return ended and ended["exitCode"]


def is_up(pod: "Object") -> bool:
    statuses = pod["status"].get("containerStatuses", ())
    return bool(statuses) and not any("waiting" in each["state"] for each in statuses)


def loss(pod: "Object") -> str | None:
    """How the cluster took the pod away, or why it cannot work."""
    status = pod["status"]
    if status.get("reason"):
        return _words(f"the pod was lost ({status['reason']})", status.get("message"))
    for condition in status.get("conditions", ()):
        if (condition["type"], condition["status"]) == ("DisruptionTarget", "True"):
            return _words(f"the pod was evicted ({condition.get('reason')})", condition.get("message"))
    if "deletionTimestamp" in pod["metadata"]:
        return "the pod was deleted, by somebody or at its Job's deadline"
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        ended = each["state"].get("terminated", {})
        if ended.get("exitCode") and (each["name"] != TASK or ended.get("reason") == "StartError"):
            last = (ended.get("message") or "").strip().splitlines()[-1:]
            return _words(f"the pod's container {each['name']} failed ({ended.get('reason')})", *last)
    return None


def hindrance(pod: "Object | None") -> Hindrance:
    if pod is None:
        reason = "the Job has no pod; `kubectl get events` tells whether a quota or a policy refuses it"
        return Hindrance(reason, START_SECONDS)
    status = pod["status"]
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = each["state"].get("waiting", {})
        reason, message = waiting.get("reason", ""), waiting.get("message", "")
        if reason in (*_PULLING, *_HOPELESS):
            is_final = reason in _HOPELESS or any(words in message for words in _ABSENT)
            return Hindrance(_words(f"cannot pull {each['image']}", message), 0 if is_final else PULL_SECONDS)
        if message:
            return Hindrance(_words(f"the pod did not start ({reason})", message), START_SECONDS)
    for condition in status.get("conditions", ()):
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            return Hindrance(_words("no node has room for the pod", condition.get("message")), START_SECONDS)
    return Hindrance("the pod did not start; `kubectl get events` tells why", START_SECONDS)


def run_info(job: "Object", pod: "Object | None") -> RunInfo:
    code = exit_code(pod) if pod else None
    state: State = "created"
    if code is not None or job["status"].get("failed") or job["status"].get("succeeded"):
        state = "exited"
    elif pod and "running" in state_of(pod, TASK):
        state = "running"
    return RunInfo(
        name=job["metadata"]["name"],
        state=state,
        exit_code=code,
        image=job["spec"]["template"]["spec"]["containers"][0]["image"],
        created_at=job["metadata"]["creationTimestamp"],
        labels={k: v for k, v in job["metadata"].get("annotations", {}).items() if k.startswith("ssebench.")},
    )


def _words(fact: str, detail: str | None = None) -> str:
    return f"{fact}: {' '.join(detail.split())[:500]}" if detail else fact
