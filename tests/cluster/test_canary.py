"""The canary, on the cluster as it is and with a stand-in for a network plugin that enforces policies."""

import json
import subprocess
import threading
from contextlib import contextmanager

import pytest

from ssebench.errors import UserError
from ssebench.runs import Harness, realise_images
from tests.support.cli import ssebench

pytestmark = pytest.mark.slow


@contextmanager
def enforcing(space, *, allows_nothing=False):
    """Drops new connections from each pod that has policies, unless one has an egress rule.

    That is all of NetworkPolicy that the canary uses. The rules are in the cluster's own network.
    """
    stopping, blocked = threading.Event(), set()

    def block(addresses):
        for address in addresses ^ blocked:
            rule = ("FORWARD", "-s", address, "-p", "tcp", "--syn", "-j", "DROP")
            subprocess.run(["iptables", "-w", "-I" if address in addresses else "-D", *rule], check=True)
        blocked.clear()
        blocked.update(addresses)

    def control():
        while not stopping.wait(0.2):
            policies = [each["spec"] for each in space.every("networkpolicies")]
            addresses = set()
            for pod in (each for each in space.every("pods") if "podIP" in each["status"]):
                labels = pod["metadata"]["labels"].items()
                own = [each for each in policies if each["podSelector"]["matchLabels"].items() <= labels]
                if own and (allows_nothing or not any("egress" in each for each in own)):
                    addresses.add(pod["status"]["podIP"])
            block(addresses)
        block(set())

    with space.cluster.inside():
        controller = threading.Thread(target=control)
        controller.start()
    try:
        yield
    finally:
        stopping.set()
        controller.join()


@pytest.fixture
def strict(space, settings, toy_task, monkeypatch):
    """The stand-in is slower than a real plugin."""
    monkeypatch.setattr("ssebench.backends.kubernetes.canary._HOLD_SECONDS", 60)
    harness = Harness(settings.with_values(**{**space.env, "SSEBENCH_ALLOW_UNENFORCED_EGRESS": ""}))
    sandbox = realise_images(harness, toy_task).grading_sandbox
    return lambda: harness.backend.confirm_egress(sandbox)


def test_a_cluster_that_only_accepts_policies_is_refused(space, mirrored, tmp_path):
    env = {**space.env, "SSEBENCH_ALLOW_UNENFORCED_EGRESS": ""}
    said = ssebench("run", *mirrored, "--agent", "dummy", cwd=tmp_path, env=env, status=1).stderr
    assert "although its network policy forbids that" in said and "--allow-unenforced-egress" in said
    assert not (tmp_path / "results").exists()
    space.await_empty()


def test_one_that_enforces_them_is_accepted_and_asked_once(space, strict):
    with enforcing(space):
        assert strict() is True
    before = len(space.requests())
    assert strict() is True
    assert len(space.requests()) == before
    space.await_empty()


def test_a_policy_that_opens_the_internet_to_every_pod_is_named(space, strict):
    spec = {"podSelector": {}, "egress": [{"to": [{"ipBlock": {"cidr": "0.0.0.0/0"}}]}]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "outside"}}
    space.kubectl("create", "-f", "-", input=json.dumps({**policy, "spec": spec}))
    try:
        with pytest.raises(UserError, match="the NetworkPolicy outside allows egress"):
            strict()
    finally:
        space.kubectl("delete", "networkpolicy", "outside")


def test_a_network_that_carries_nothing_proves_nothing(space, strict, monkeypatch):
    monkeypatch.setattr("ssebench.backends.kubernetes.canary._SETTLING_SECONDS", 3)
    with enforcing(space, allows_nothing=True), pytest.raises(UserError, match="even when allowed to"):
        strict()
