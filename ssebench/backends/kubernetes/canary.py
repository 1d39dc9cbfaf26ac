"""Whether the cluster enforces network policies, found with two pods of our own and nothing else.

A prober that has a restricted run's policy tries to reach a target that admits it. A failure alone proves
nothing, since the target or the network may be down. So the same connection must succeed once a second policy
allows it, and fail again once that policy is deleted.

That says nothing of other destinations, so the namespace's own policies are read first.
"""

import time
from contextlib import ExitStack

from ssebench.backends.contract import PYTHON
from ssebench.backends.kubernetes import manifests, pods, policies
from ssebench.backends.kubernetes.api import Api, ApiError, Object
from ssebench.backends.kubernetes.execution import call
from ssebench.backends.kubernetes.options import Options
from ssebench.backends.kubernetes.watch import Followed, PodWatch
from ssebench.store import Image

APP = "ssebench-canary"

_PORT = 8080
_LIFETIME_SECONDS = 900
_SETTLING_SECONDS = 30
# A run's command starts a few seconds after its policy is made, so a slower plugin would not confine it.
_HOLD_SECONDS = 2
_BLOCKED = 3
_UNENFORCED = "a canary pod reached another although its network policy forbids that"
_UNKNOWN = (
    "a canary pod could not reach another even when allowed to, so nothing shows that policies are enforced"
)

_LISTEN = f"""
import os, signal, socket
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
server = socket.create_server(("", {_PORT}), family=socket.AF_INET6, dualstack_ipv6=True) \\
    if socket.has_dualstack_ipv6() else socket.create_server(("", {_PORT}))
while True:
    server.accept()[0].close()
"""
_CONNECT = f"""
import socket, sys
try:
    socket.create_connection((sys.argv[1], {_PORT}), 2)
except OSError:
    sys.exit({_BLOCKED})
"""


def doubt(api: Api, watch: PodWatch, options: Options, runtime: Image, reference: str) -> str | None:
    """Why a restricted pod may have a network, if it may. Raises `EngineError` if the pods do not start."""
    if name := policies.widening(api.listing("networkpolicies", {})[0]):
        return f"the NetworkPolicy {name} allows egress from the pods of runs"
    listener = manifests.container(manifests.TASK, reference, [*PYTHON, "-S", "-c", _LISTEN], options)
    pod = {
        "containers": [listener],
        "nodeSelector": manifests.nodes_for(runtime),
        "terminationGracePeriodSeconds": 1,
    }
    with ExitStack() as stack:
        started = [_start(stack, api, watch, options, pod, role) for role in ("prober", "target")]
        prober, target = (each.wait_to_start(lambda _: True) for each in started)
        port = [{"protocol": "TCP", "port": _PORT}]
        api.create("networkpolicies", policies.policy(prober, []))
        admitted = {"from": [{"podSelector": policies.selector_of(prober)}], "ports": port}
        api.create("networkpolicies", policies.policy(target, [], [admitted]))
        prober, target = (each.wait_to_start(_has_address) for each in started)

        def becomes(source: Object, *, reachable: bool, seconds: float = _SETTLING_SECONDS) -> bool:
            deadline, command = (
                time.monotonic() + seconds,
                [*PYTHON, "-S", "-c", _CONNECT, target["status"]["podIP"]],
            )
            while True:
                status, said = call(api, source["metadata"]["name"], manifests.TASK, command)
                if status not in (0, _BLOCKED):
                    raise ApiError(f"the canary's probe ended with status {status}: {said[-200:]!r}")
                if (status == 0) == reachable:
                    return True
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.5)

        if not becomes(target, reachable=True):
            return _UNKNOWN
        if not becomes(prober, reachable=False, seconds=_HOLD_SECONDS):
            return _UNENFORCED
        allowing = policies.policy(
            prober, [{"to": [{"podSelector": policies.selector_of(target)}], "ports": port}]
        )
        allowing["metadata"]["name"] += "-control"
        api.create("networkpolicies", allowing)
        if not becomes(prober, reachable=True):
            return _UNKNOWN
        api.delete("networkpolicies", allowing["metadata"]["name"])
        if not becomes(prober, reachable=False):
            return _UNENFORCED
        return None if becomes(target, reachable=True, seconds=0) else _UNKNOWN


def _start(stack: ExitStack, api: Api, watch: PodWatch, options: Options, pod: Object, role: str) -> Followed:
    name = manifests.new_name("canary", role)
    ending = {"activeDeadlineSeconds": _LIFETIME_SECONDS, "ttlSecondsAfterFinished": 0}
    followed = stack.enter_context(watch.following(name, Followed()))
    stack.callback(api.delete, "jobs", name)
    api.create_job(manifests.job(name, APP, {}, pod, options, **ending))
    return followed


def _has_address(pod: Object) -> bool:
    return pods.is_up(pod) and "podIP" in pod["status"]
