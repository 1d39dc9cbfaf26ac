"""A sweep on the cluster, with the real proxy, through a deleted pod and a killed client."""

import json
import subprocess
from collections import Counter
from itertools import accumulate

import pytest

from tests.support.cli import ssebench
from tests.support.proxy import CALL_COST
from tests.support.runs import eventually, started
from tests.support.tasks import FIXED, write_agent

pytestmark = pytest.mark.slow

PATIENCE = 600
AGENT = """#!/opt/ssebench/bin/python3
import json, os, pathlib, shutil, time, urllib.request
body = {"model": "scripted", "max_tokens": 200, "messages": [{"role": "user", "content": "Hi"}]}
headers = {"authorization": "Bearer " + os.environ["SSE_API_KEY"], "content-type": "application/json"}
url = os.environ["SSE_BASE_URL"] + "/v1/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
pathlib.Path(os.environ["SSE_ARCHIVE"], "up").touch()
while not os.path.exists("/tmp/go"):
    time.sleep(0.2)
shutil.copyfile("/opt/agent/paths.py", "shelf/paths.py")
"""


@pytest.fixture
def env(space, scripted):
    scripted.open()
    proxy = scripted.stack.status().client
    with space.cluster.exposing(proxy.port) as url:
        urls = {"SSEBENCH_K8S_PROXY_URL": url, "SSEBENCH_K8S_PROXY_HOST_URL": proxy.url}
        yield {
            **space.env,
            **urls,
            "LITELLM_MASTER_KEY": proxy.secret,
            "SSEBENCH_ALLOW_UNENFORCED_EGRESS": "",
        }


@pytest.fixture
def job_events(space, tmp_path):
    watch = ["get", "jobs", "-n", space.name, "--selector=app.kubernetes.io/name=ssebench-run", "--watch"]
    watch += ["--output-watch-events", "-o", 'jsonpath={.type}{"\\n"}']
    with (tmp_path / "events").open("w") as file:
        command = [space.cluster.bin / "kubectl", f"--kubeconfig={space.cluster.kubeconfig}", *watch]
        with subprocess.Popen(command, stdout=file) as process:
            yield lambda: (tmp_path / "events").read_text().split()
            process.kill()


def test_no_trial_is_lost_or_doubled(space, mirrored, scripted, env, job_events):
    folder, seen = scripted.workspace, set()
    agent = write_agent(folder / "patient", AGENT, {"paths.py": FIXED})
    command = ["sweep", "--name=spread", *mirrored, "--agent", agent, "--model=scripted", "--trials=3", "-j2"]
    command += ["--prebuilt", "--allow-unenforced-egress"]

    def next_up(process):
        def new():
            assert process.poll() is None, process.communicate()
            return {up.parents[1].name for up in folder.glob("results/*/*/*/spread-*/archive/up")} - seen

        seen.add(run_id := min(eventually(new, PATIENCE)))
        [pod] = space.objects("pods", f"--selector=ssebench.run-id={run_id},ssebench.role=agent")
        return pod["metadata"]["name"]

    def let_go(pod):
        space.kubectl("exec", pod, "-c", "task", "--", "touch", "/tmp/go")

    with started(*command, cwd=folder, env=env) as process:
        deleted, unattended = next_up(process), next_up(process)
        space.kubectl("delete", "pod", deleted, "--wait=false")
        retried = next_up(process)
        process.kill()
    assert len(space.objects("pods", "--selector=ssebench.unenforced-egress=true")) == 2
    let_go(unattended)
    ended = "--for=jsonpath={.status.containerStatuses[?(@.name=='task')].state.terminated.exitCode}=0"
    space.kubectl("wait", f"pod/{unattended}", ended, f"--timeout={PATIENCE}s")

    mistaken = ssebench(*command, cwd=folder, env={**env, "LITELLM_MASTER_KEY": "x" * 16}, status=1)
    assert "another master key" in mistaken.stderr

    with started(*command, cwd=folder, env=env) as process:
        let_go(next_up(process))
        let_go(retried)
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and "3 trials: 3 done" in output, output + errors
    assert "Taking over 2 agents" in errors and "unknown cost" not in output

    receipts = [json.loads(file.read_text()) for file in folder.glob("results/*/*/*/spread-*/run.lock.json")]
    assert Counter((each["status"], each["ending"]) for each in receipts) == {
        ("passed", "agent_finished"): 3,
        ("error", "container_failed"): 1,
    }
    assert len(seen) == len(scripted.calls) == 4
    assert [each["usage"]["spend"] for each in receipts] == pytest.approx([CALL_COST] * 4)
    [board] = json.loads(ssebench("report", "spread", "--json", cwd=folder).stdout)["boards"]
    [card] = board["scorecards"]
    assert (card["pass_rate"]["passed"], card["not_measured"], card["unenforced_egress"]) == (3, 0, 3)

    space.await_empty()
    events = job_events()
    agents, graders = 4, 3
    assert events.count("ADDED") == agents + graders
    assert max(accumulate({"ADDED": 1, "DELETED": -1}.get(event, 0) for event in events)) == 2
    asked = Counter(
        (each["verb"], each["objectRef"]["resource"]) for each in space.requests() if "objectRef" in each
    )
    assert asked["watch", "pods"] <= 4 and asked["get", "jobs"] == 0
