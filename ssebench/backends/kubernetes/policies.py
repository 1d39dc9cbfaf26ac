"""The NetworkPolicy of a pod."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ssebench.backends.contract import ContainerSpec
from ssebench.backends.kubernetes.manifests import JOB, ProxyRoute, owned_by
from ssebench.backends.kubernetes.options import Options

if TYPE_CHECKING:
    from ssebench.backends.kubernetes.api import Object

_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16")


def policy(pod: "Object", egress: Sequence["Object"], ingress: Sequence["Object"] = ()) -> "Object":
    """It belongs to the pod and not to the Job, so that it lasts until the last process is dead."""
    return {
        "metadata": owned_by(pod, "v1", "Pod"),
        "spec": {
            "podSelector": selector_of(pod),
            "policyTypes": ["Ingress", "Egress"],
            "ingress": list(ingress),
            "egress": list(egress),
        },
    }


def selector_of(pod: "Object") -> "Object":
    return {"matchLabels": {JOB: pod["metadata"]["labels"][JOB]}}


def egress_rules(spec: ContainerSpec, route: ProxyRoute | None, options: Options) -> list["Object"]:
    rules: list[Object] = []
    if route:
        proxy = _pods(route.namespace, options.proxy_selector)
        rules.append({"to": [proxy], "ports": [{"protocol": "TCP", "port": route.port}]})
    if spec.egress == "open":
        ports = [{"protocol": protocol, "port": 53} for protocol in ("UDP", "TCP")]
        rules.append({"to": [_pods("kube-system", {"k8s-app": "kube-dns"})], "ports": ports})
        rules.append({"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": list(_PRIVATE)}}]})
    return rules


def _pods(namespace: str, labels: Mapping[str, str]) -> "Object":
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "podSelector": {"matchLabels": dict(labels)},
    }
