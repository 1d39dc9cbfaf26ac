"""The tests that every backend must pass. They need pytest.

Subclass `BackendContract` as `TestSomething`, and supply two fixtures: `backend`, and `sandbox`, which is
the `grading_sandbox` that `ssebench.runs.realise_images` gives for any task, prepared on that backend.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import pytest

from ssebench.backends import labels as label
from ssebench.backends.contract import (
    ARCHIVE_PATH,
    PYTHON,
    RESULTS_PATH,
    RUNTIME_PATH,
    Backend,
    Container,
    ContainerSpec,
    RunInfo,
    Sandbox,
)
from ssebench.records.receipt import Limits

_PATIENCE = 120
_LIMITS = Limits(cpus=1, memory_mib=256, pids=64)
# CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID and SETUID are bits 0, 1, 3, 5, 6 and 7.
_CAPABILITY_MASK = 0b11101011

_FILES = f"""
import os
print(open("{RESULTS_PATH}/given").read(), flush=True)
for text in ("long first", "long first and more", "other"):
    input()
    open("{ARCHIVE_PATH}/file", "w").write(text)
    print(text, flush=True)
input()
os.remove("{ARCHIVE_PATH}/file")
"""

_IDLE = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print("for people", file=sys.stderr, flush=True)
print("ready", flush=True)
time.sleep(600)
"""

_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 8123))
print("ready", flush=True)
while True:
    with server.accept()[0] as connection:
        connection.recv(4096)
        connection.sendall(b"HTTP/1.0 200 OK\\r\\nContent-Length: 6\\r\\n\\r\\ninside")
"""

_CONFINEMENT = f"""
import json, os, threading, time
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
threads = 0
try:
    while threads < 200:
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        threads += 1
except RuntimeError:
    pass
print(json.dumps({{
    "ids": [os.getuid(), os.getpid()],
    "capabilities": int(status["CapBnd"], 16),
    "no_new_privileges": int(status["NoNewPrivs"]),
    "writable": [os.access(path, os.W_OK) for path in ("{RUNTIME_PATH}", "{RUNTIME_PATH}/code")],
    "threads": threads,
}}))
"""


class _Group:
    """The containers of one test."""

    def __init__(self, backend: Backend, sandbox: Sandbox) -> None:
        self._backend, self._sandbox = backend, sandbox
        self.labels = {label.RUN_ID: f"contract-{os.urandom(6).hex()}"}

    def start(self, script: str, **options: Any) -> Container:
        labels = {**self.labels, label.LISTED: "true"}
        spec = ContainerSpec(
            sandbox=self._sandbox, command=(*PYTHON, "-c", script), labels=labels, limits=_LIMITS, **options
        )
        return self._backend.start(spec)

    def start_ready(self, script: str, **options: Any) -> tuple[Container, RunInfo]:
        container = self.start(script, **options)
        assert next(container.lines()) == b"ready\n"
        [run] = self.runs()
        return container, run

    def runs(self) -> list[RunInfo]:
        return self._backend.list_runs(self.labels)


def _eventually(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def _fetch(url: str) -> bytes | None:
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=_PATIENCE) as response:
            return bytes(response.read())
    except OSError:
        return None


class BackendContract:
    @pytest.fixture
    def group(self, backend: Backend, sandbox: Sandbox) -> Iterator[_Group]:
        group = _Group(backend, sandbox)
        yield group
        backend.remove(group.labels)

    def test_input_output_log_and_status_are_carried(self, group: _Group) -> None:
        container = group.start("import sys; print(len(input())); print('why', file=sys.stderr); sys.exit(3)")
        container.send(b"x" * 2**20 + b"\n")
        assert list(container.lines()) == [b"1048576\n"]
        assert container.wait(_PATIENCE) == 3
        assert "why" in container.log()
        container.send(b"to nobody\n")
        container.remove()
        assert group.runs() == []

    def test_a_container_is_confined(self, backend: Backend, group: _Group) -> None:
        [facts] = map(json.loads, group.start(_CONFINEMENT).lines())
        threads, granted = facts.pop("threads"), backend.fit(_LIMITS).pids
        assert threads < granted or granted == 0, "a backend that cannot limit processes says so with 0"
        assert facts == {
            "ids": [0, 1],
            "capabilities": _CAPABILITY_MASK,
            "no_new_privileges": 1,
            "writable": [False, False],
        }

    def test_the_memory_limit_kills(self, group: _Group) -> None:
        assert group.start(f"b'x' * {2 * _LIMITS.memory_mib} * 2**20").wait(_PATIENCE) == 137

    def test_results_reach_a_folder_with_an_awkward_name(self, group: _Group, tmp_path: Path) -> None:
        folder = tmp_path / 'a, "b": é'
        (folder / "archive").mkdir(parents=True)
        script = f"open('{RESULTS_PATH}/one', 'w').write('1'); open('{ARCHIVE_PATH}/two', 'w').write('2')"
        assert group.start(script, results=folder).wait(_PATIENCE) == 0
        assert [(folder / name).read_text() for name in ("one", "archive/two")] == ["1", "2"]

    def test_files_go_in_and_come_out_ahead_of_the_output(self, group: _Group, tmp_path: Path) -> None:
        (tmp_path / "archive").mkdir()
        (tmp_path / "given").write_text("from the host")
        container = group.start(_FILES, results=tmp_path)
        lines = container.lines()
        assert next(lines) == b"from the host\n"
        for _ in range(3):
            container.send(b"\n")
            assert next(lines).strip() == (tmp_path / "archive/file").read_bytes()
        container.send(b"\n")
        assert container.wait(_PATIENCE) == 0
        assert sorted(path.name for path in tmp_path.rglob("*")) == ["archive", "given"]

    def test_an_interrupt_is_a_sigterm(self, group: _Group) -> None:
        container, _ = group.start_ready(_IDLE)
        assert container.wait(0) is None
        container.interrupt()
        assert container.wait(_PATIENCE) == 7

    @pytest.mark.parametrize("keep", [False, True])
    def test_one_that_is_not_up_yet_can_be_removed(self, group: _Group, keep: bool) -> None:
        container = group.start(_IDLE, keep=keep)
        container.remove()
        container.remove()
        assert container.wait(0) is not None
        assert group.runs() == []

    def test_a_kept_one_is_listed_stopped_and_removed(self, backend: Backend, group: _Group) -> None:
        container, run = group.start_ready(_IDLE, keep=True)
        container.detach()
        assert (run.run_id, run.state, run.exit_code) == (group.labels[label.RUN_ID], "running", None)
        assert backend.list_runs({**group.labels, label.TASK: "another"}) == []
        _eventually(lambda: list(backend.logs(run)) == ["for people"])
        backend.stop(run, _PATIENCE)
        assert [(found.state, found.exit_code) for found in group.runs()] == [("exited", 7)]
        assert list(backend.logs(run, follow=True)) == ["for people"]
        backend.remove(group.labels)
        assert group.runs() == []
        backend.stop(run, 0)

    def test_removal_needs_a_label(self, backend: Backend) -> None:
        with pytest.raises(ValueError, match="label"):
            backend.remove({})

    def test_an_endpoint_lasts_as_long_as_the_container(self, backend: Backend, group: _Group) -> None:
        container, run = group.start_ready(_SERVER)
        url = backend.endpoint(run, 8123)
        assert url.startswith("http://127.0.0.1:")
        assert backend.endpoint(run, 8123) == url
        assert [_fetch(url), _fetch(url)] == [b"inside", b"inside"]
        container.remove()
        _eventually(lambda: _fetch(url) is None)

    def test_exec_keeps_values_off_the_command_line(self, backend: Backend, group: _Group) -> None:
        if not backend.supports_exec:
            pytest.skip("the backend does not offer exec")
        _, run = group.start_ready(_IDLE)
        script = "import os; print(os.getuid(), os.getcwd(), os.environ['PASSED'], input())"
        argv = backend.exec_argv(
            run, [*PYTHON, "-c", script], user="1000", workdir="/tmp", stdin=True, env_names=["PASSED"]
        )
        env = {**os.environ, "PASSED": "a-value"}
        assert "a-value" not in " ".join(argv)
        assert subprocess.check_output(argv, input=b"typed\n", env=env) == b"1000 /tmp a-value typed\n"
