"""What one trial costs the proxy and its Postgres: 40 streamed calls, with prompts that grow to 200 kB."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from benchmarks._measuring import Figure, call
from ssebench.build import Builder
from ssebench.progress import SILENT
from ssebench.proxy.access import model_access
from ssebench.proxy.models import find_model
from ssebench.proxy.stack import Stack
from ssebench.settings import Settings

ON_REQUEST = True

_CALLS, _BYTES_A_TURN, _DELTAS = 40, 5000, 100
_MODEL = """\
- model_name: m
  litellm_params: {{model: anthropic/m, api_base: "http://host.docker.internal:{port}", api_key: none}}
  model_info: {{input_cost_per_token: 1e-6, output_cost_per_token: 1e-6}}
"""
_MESSAGE = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
_EVENTS: list[dict[str, object]] = [
    {"type": "message_start", "message": _MESSAGE | {"usage": {"input_tokens": 1000, "output_tokens": 0}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    *[
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": "three more words "},
        }
    ]
    * _DELTAS,
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 300}},
    {"type": "message_stop"},
]
_SIZE = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relname IN ('runs', 'calls', 'refusals')"


class _Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for text in [*(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in _EVENTS), ""]:
            self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())
            # As from a real model, each event arrives by itself.
            threading.Event().wait(0.002)


@contextmanager
def _provider() -> Iterator[int]:
    bridge = json.loads(call("docker", "network", "inspect", "bridge"))[0]["IPAM"]["Config"][0]
    host = bridge.get("Gateway") or bridge["Subnet"].partition("/")[0].removesuffix("0") + "1"
    with ThreadingHTTPServer((host, 0), _Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def _trial(builder: Builder) -> None:
    model = find_model(builder.settings, "m")
    with (
        model_access(builder.settings, builder, SILENT, model) as access,
        httpx.Client(base_url=access.url, headers={"x-api-key": access.key}, trust_env=False) as client,
    ):
        messages = []
        for _ in range(_CALLS):
            messages.append({"role": "user", "content": "word " * (_BYTES_A_TURN // 5)})
            body = {"model": "m", "messages": messages, "max_tokens": 8000, "stream": True}
            client.post("/v1/messages", json=body, timeout=600).raise_for_status()
            messages.append({"role": "assistant", "content": "Noted."})
    if (usage := access.usage()).calls != _CALLS or usage.estimated_calls:
        raise SystemExit(f"error: the proxy did not meter every call: {usage}")


def _cpu_seconds(container: str) -> float:
    """Of the container's processes, and of the children that they have waited for."""
    lines = call("docker", "exec", container, "sh", "-c", "cat /proc/[0-9]*/stat || true").splitlines()
    return sum(int(ticks) for line in lines for ticks in line.rpartition(")")[2].split()[11:15]) / 100


def measure(folder: Path, pairs: int) -> Iterator[Figure]:
    project = f"ssebench-bench-{os.urandom(4).hex()}"
    settings = replace(Settings.load(), workspace=folder).with_values(
        COMPOSE_PROJECT_NAME=project, LITELLM_PORT="0", SSEBENCH_LEDGER="postgres", POSTGRES_USER="litellm"
    )
    builder = Builder(settings, SILENT)
    stack, database = Stack(settings, builder.engine), f"{project}-database-1"

    def readings() -> list[float]:
        size = call("docker", "exec", database, "psql", "-U", "litellm", "-Atc", _SIZE, "ssebench")
        return [_cpu_seconds(stack.container), _cpu_seconds(database), int(size) / 1000]

    try:
        with _provider() as port:
            (folder / "models").mkdir()
            (folder / "models/m.yaml").write_text(_MODEL.format(port=port))
            _trial(builder)
            before = readings()
            for _ in range(pairs):
                _trial(builder)
            each = [(after - start) / pairs for start, after in zip(before, readings(), strict=True)]
        detail = f"{pairs} trials of {_CALLS} calls"
        yield Figure("The proxy's CPU time for a trial", each[0], "s", None, detail)
        yield Figure("Postgres's CPU time for a trial", each[1], "s", None, detail)
        yield Figure("The ledger's growth for a trial", each[2], "kB", None, detail)
        peak = call("docker", "exec", stack.container, "grep", "VmHWM", "/proc/1/status").split()[1]
        yield Figure("The proxy's peak memory", int(peak) * 1024 / 1e6, "MB", None)
    finally:
        stack.down(builder, volumes=True)
