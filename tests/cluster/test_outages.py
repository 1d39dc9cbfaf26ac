"""What a run rides out: an API server or a proxy that is away for a while. There is no cluster here."""

import socket
import time
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from ssebench.backends.kubernetes import watch
from ssebench.backends.kubernetes.api import ApiError
from ssebench.backends.kubernetes.manifests import JOB
from ssebench.backends.kubernetes.pod import relay


def change(phase):
    metadata = {"uid": "1", "resourceVersion": "2", "labels": {JOB: "job"}}
    return {"type": "MODIFIED", "object": {"metadata": metadata, "status": {"phase": phase}}}


def follow(monkeypatch, *script):
    """The pod once it runs. Each error of `script` ends a watch, 100 seconds after it began."""
    left, clock = list(script), [0]

    def watching(*_):
        while left:
            if isinstance(step := left.pop(0), ApiError):
                clock[0] += 100
                raise step
            yield step
        time.sleep(0.01)

    monkeypatch.setattr(watch, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda _: None))
    api = SimpleNamespace(listing=lambda *_: ([change("Pending")["object"]], "1"), watch=watching)
    with watch.PodWatch(api).following("job", watch.Followed()) as followed:
        return followed.wait(lambda pod: pod["status"]["phase"] == "Running", 120)


def test_watches_that_are_always_cut_short_lose_no_pod(monkeypatch):
    assert follow(monkeypatch, *[ApiError("reset")] * 20, change("Running"))


def test_a_refusal_is_final_only_if_the_watch_was_never_allowed(monkeypatch):
    refusal = ApiError("cannot watch", 403)
    assert follow(monkeypatch, change("Pending"), refusal, change("Running"))
    with pytest.raises(watch.PodLost, match="cannot watch"):
        follow(monkeypatch, refusal, change("Running"))


@pytest.fixture
def proxy():
    """Its port refuses connections until it listens."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(120)
        yield server, {"address": "127.0.0.1", "port": server.getsockname()[1], "patience": 120}


def test_a_call_waits_for_a_proxy_that_comes_back(proxy, monkeypatch):
    (server, route), (agent, collector), refused = proxy, socket.socketpair(), Event()
    monkeypatch.setattr(relay, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: refused.set()))
    with collector, agent:
        Thread(target=relay.relay, args=(collector, route), daemon=True).start()
        agent.sendall(b"call")
        assert refused.wait(120)
        server.listen()
        with server.accept()[0] as connection:
            connection.sendall(connection.recv(4).upper())
        assert agent.recv(4) == b"CALL"
