"""What a trial on Kubernetes asks of the API server, the registry and the proxy. It needs root."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks._measuring import SSEBENCH, Figure, call
from benchmarks._trivial import write_trivial_task

ON_REQUEST = True

_FEW, _MANY, _CALLS = 2, 4, 20
_AGENT = f"""#!/opt/ssebench/bin/python3
import json, os, urllib.request
body = {{"model": "scripted", "max_tokens": 200, "messages": [{{"role": "user", "content": "word " * 8000}}]}}
headers = {{"authorization": "Bearer " + os.environ["SSE_API_KEY"], "content-type": "application/json"}}
for _ in range({_CALLS}):
    url = os.environ["SSE_BASE_URL"] + "/v1/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
"""
_ACCESS = re.compile(r'"\w+ /v2/(\S+) HTTP/1.1" \d+ (\d+) "" "(containerd|ssebench)')


def measure(folder: Path, pairs: int) -> Iterator[Figure]:
    """The difference between two sweeps is what trials cost; the rest of the smaller is a sweep's own."""
    from ssebench.engine import Engine
    from ssebench.settings import Settings

    clusters, proxies, tasks = (
        import_module(f"tests.support.{name}") for name in ("cluster", "proxy", "tasks")
    )
    task, agent = write_trivial_task(folder), tasks.write_agent(folder / "caller", _AGENT)
    with ExitStack() as stack:
        cluster = stack.enter_context(clusters.running_cluster())
        namespace, env = (
            stack.enter_context(cluster.namespace()),
            stack.enter_context(proxies.private_stack()),
        )
        gateway = (
            Engine().call("network", "inspect", "bridge", "-f", "{{(index .IPAM.Config 0).Subnet}}").stdout
        )
        host = gateway.decode().partition("/")[0].removesuffix("0") + "1"
        model = stack.enter_context(proxies.Scripted(Settings.load(), env, host, folder / "workspace"))
        model.open()
        proxy, registry = model.stack.status().client, f"{cluster.registry}/{namespace}"
        call(
            SSEBENCH,
            "mirror",
            "--to",
            registry,
            *task,
            "--agent",
            "dummy",
            "--backend=kubernetes",
            cwd=folder,
        )
        settings = model.settings.with_values(
            **cluster.env(namespace, cluster.runner(namespace, folder / "kubeconfig"))
            | {"SSEBENCH_REGISTRY": registry, "SSEBENCH_ALLOW_UNENFORCED_EGRESS": "1"},
            SSEBENCH_K8S_PROXY_URL=stack.enter_context(cluster.exposing(proxy.port)),
            SSEBENCH_K8S_PROXY_HOST_URL=proxy.url,
            LITELLM_MASTER_KEY=proxy.secret,
        )

        def meters() -> Counter[str]:
            asked = cluster.requests_of(namespace, clusters.RUNNER)
            found = Counter({"API calls": len(asked), "client CPU ms": round(1000 * time.process_time())})
            for each in asked:
                parts = (each.get("objectRef", {}).get(key, "") for key in ("resource", "subresource"))
                found[f"API: {each['verb']} {'/'.join(filter(None, parts)) or 'version'}"] += 1
            for path, size, who in _ACCESS.findall((cluster.folder / "log/docker-registry.log").read_text()):
                if path.startswith(namespace):
                    found.update({f"registry requests, {who}": 1, f"registry bytes, {who}": int(size)})
            return found + Counter(
                {"model calls": len(model.calls), "proxy CPU ms": _cpu(model.stack.container)}
            )

        def cost(trials: int) -> Counter[str]:
            before = meters()
            counts = _sweep(settings, folder, task, agent, trials)
            return meters() - before + counts

        first, few, many = cost(1), cost(_FEW), cost(_MANY)
    for name in sorted(first | many):
        each = (many[name] - few[name]) / (_MANY - _FEW)
        detail = f"a sweep: {few[name] - _FEW * each:.0f} more; a first sweep of one trial: {first[name]}"
        yield Figure(f"{name} / trial", each, "", None, detail)


def _sweep(settings: Any, folder: Path, task: list[str], agent: Path, trials: int) -> Counter[str]:
    from ssebench.proxy.client import Client
    from ssebench.runs import Harness
    from ssebench.sweeps import SweepConfig, plan_sweep, run_sweep

    harness, started = Harness(settings), time.monotonic()
    config = SweepConfig(
        name=f"of-{trials}", agents=(str(agent),), models=("scripted",), trials=trials, local=task[1]
    )
    with patch.object(Client, "call", autospec=True, side_effect=Client.call) as calls:
        done = run_sweep(harness, plan_sweep(harness, config, folder / "results")).standing.total.done
    if done != trials:
        raise SystemExit(f"error: only {done} of {trials} trials were measured")
    counts = Counter(f"proxy admin calls: {each.args[1]}" for each in calls.call_args_list)
    return counts + Counter({"seconds at -j 2": round(time.monotonic() - started)})


def _cpu(container: str) -> int:
    """Milliseconds, of all its processes."""
    pids = call("docker", "top", container, "-o", "pid").split()[1:]
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) * 1000 // os.sysconf("SC_CLK_TCK")
