"""The real agent programs, through the real proxy, on real tasks. Only the model is scripted."""

import base64
import json
from pathlib import Path

import pytest

from ssebench.build import Builder, Library
from ssebench.datasets import find_task
from ssebench.errors import FetchError
from ssebench.files import digest_of
from ssebench.progress import SILENT
from ssebench.runs import Harness, realise_images, reference_patch
from tests.support.cli import ROOT, ssebench
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Step, offered_tools, tool_results
from tests.support.proxy import PROVIDER_KEY
from tests.support.tasks import FIX, TASK_ID, write_task

pytestmark = pytest.mark.slow

PILOT, PILOT_TASK = ROOT / "datasets" / "pilot", "h11-cve-2025-43859"
INPUT_PRICE, OUTPUT_PRICE = 2e-6, 1e-5
PRICES = {"input_cost_per_token": INPUT_PRICE, "output_cost_per_token": OUTPUT_PRICE}
SHELL_TOOLS = {
    "claude-code": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "mini-swe-agent": ("bash", "command"),
    "opencode": ("bash", "command"),
}
# Each agent's own API, passed straight through.
NATIVE = {"claude-code": {"model": "anthropic/scripted"}, "codex": {}}


@pytest.fixture(scope="session", params=SHELL_TOOLS)
def agent(request, settings):
    if request.param == "opencode":
        spec = Library(settings.home).agent(ROOT / "agents" / "opencode")
        try:
            Builder(settings, SILENT).realise([spec])
        except FetchError as error:
            pytest.skip(f"OpenCode comes from npm, which is out of reach: {error}")
    return request.param


@pytest.fixture(scope="session")
def pilot_fix(settings):
    harness, task = Harness(settings, SILENT), find_task(PILOT_TASK, local=PILOT, settings=settings)
    return reference_patch(harness.builder.store, task, realise_images(harness, task, None))


@pytest.fixture
def toy(tmp_path):
    return write_task(tmp_path / "toys").parent, TASK_ID


def shell(agent, command, **step):
    tool, argument = SHELL_TOOLS[agent]
    return Step("I will run a command.", tool, {argument: command}, **step)


def applying(patch):
    return f"echo {base64.b64encode(patch).decode()} | base64 -d | git apply"


def checking_and_ending(agent):
    if agent == "mini-swe-agent":
        return shell(agent, "test_patch"), shell(agent, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    return Step("Now the checks.", "test_patch"), Step("The bug is fixed.")


class Finished:
    def __init__(self, scripted, agent, task, *options, model="scripted"):
        dataset, task_id = task
        self.done = ssebench(
            *("run", "--local", dataset, "--task", task_id, "--agent", agent, "--model", model),
            *("--timeout", 300, *options),
            cwd=scripted.workspace,
            env=scripted.env,
            status=None,
        )
        assert "Run directory: " in self.done.stdout, self.done.stderr
        self.folder = Path(self.done.stdout.rpartition("Run directory: ")[2].strip())
        self.receipt, self.summary = (
            json.loads((self.folder / name).read_text()) for name in ("run.lock.json", "summary.json")
        )
        self.log = (self.folder / "agent.log").read_text()
        self.dialog = list(map(json.loads, (self.folder / "archive/dialog.jsonl").read_text().splitlines()))


def test_it_fixes_a_pilot_task_and_pays_what_it_used(agent, scripted, pilot_fix):
    scripted.define("scripted", PRICES)
    scripted.play(shell(agent, applying(pilot_fix)), *checking_and_ending(agent))
    run = Finished(scripted, agent, (PILOT, PILOT_TASK))

    assert (run.receipt["status"], run.receipt["ending"]) == ("passed", "agent_finished"), run.log
    assert "every check that ran passed" in tool_results(scripted.calls[-1].body)[1]

    calls, usage = len(scripted.calls), run.receipt["usage"]
    assert run.summary["spend"] == pytest.approx(
        calls * (INPUT_TOKENS * INPUT_PRICE + OUTPUT_TOKENS * OUTPUT_PRICE)
    )
    assert (usage["calls"], usage["input_tokens"], usage["estimated_calls"]) == (
        calls,
        calls * INPUT_TOKENS,
        0,
    )
    assert usage["refusals"] == {}

    start, prompt, *steps, end = run.dialog
    assert (start["data"]["agent"], start["data"]["task"], end["status"]) == (agent, PILOT_TASK, "success")
    assert digest_of(prompt["content"].encode()).endswith(run.receipt["prompt_sha256"])
    assert json.dumps(prompt["content"].strip())[1:-1] in json.dumps([call.body for call in scripted.calls])
    assert any("every check that ran passed" in step.get("result", "") for step in steps)
    assert "I will run a command." in [step.get("content") for step in steps]
    assert end["total_tokens"] == {"in": 3 * INPUT_TOKENS, "out": 3 * OUTPUT_TOKENS}


def test_a_second_task_builds_no_agent_and_shows_it_no_provider_key(agent, scripted, toy, settings):
    builder, library = Builder(settings, SILENT), Library(settings.home)
    [image] = builder.realise([library.agent(ROOT / "agents" / agent)])
    if agent in NATIVE:
        base = scripted.url + "/v1" * (agent == "codex")
        scripted.define("scripted", PRICES, api_base=base, use_chat_completions_api=None, **NATIVE[agent])
    scripted.play(shell(agent, f"{applying(FIX.encode())}; env"), *checking_and_ending(agent))
    run = Finished(scripted, agent, toy)

    assert (run.receipt["status"], run.receipt["ending"]) == ("passed", "agent_finished"), run.log
    assert run.receipt["images"]["agent"]["id"] == image.id
    assert not [line for line in run.done.stderr.splitlines() if "Building" in line and "agent/" in line]
    environment, checks = tool_results(scripted.calls[-1].body)
    assert "/opt/ssebench/bin" in environment, "the image's PATH must reach the agent's shell"
    assert "every check that ran passed" in checks
    assert PROVIDER_KEY not in environment
    files = [path for path in run.folder.rglob("*") if path.is_file()]
    assert [path for path in files if PROVIDER_KEY.encode() in path.read_bytes()] == []


def test_it_fixes_a_task_from_a_sidecar(agent, scripted, toy):
    scripted.play(shell(agent, f"{applying(FIX.encode())}; ls /ssebench-repo"), *checking_and_ending(agent))
    run = Finished(scripted, agent, toy, "--mode", "sidecar")

    assert (run.receipt["status"], run.receipt["mode"]) == ("passed", "sidecar"), run.log
    listing, checks = tool_results(scripted.calls[-1].body)
    assert "No such file" in listing
    assert "every check that ran passed" in checks


def test_out_of_budget_it_is_stopped_and_its_patch_is_graded(agent, scripted, toy):
    scripted.define("scripted", PRICES)
    scripted.play(shell(agent, applying(FIX.encode()), usage=(145_000, 100)), shell(agent, "true"))
    run = Finished(scripted, agent, toy, "--budget", "0.30")

    assert (run.receipt["status"], run.receipt["ending"]) == ("passed", "out_of_budget"), run.log
    assert not run.summary["runtime_result"]["agent_timeout"]
    assert 0.29 < run.summary["spend"] <= 0.30
    assert not any(tool_results(call.body) for call in scripted.calls)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("claude-code", "anthropic/claude-opus-5-5"),
        ("codex", "openai/gpt-5.5"),
        ("codex", "openai/gpt-6.1-sol"),
        ("codex", "anthropic/claude-sonnet-5-5"),
    ],
)
def test_the_requests_it_makes_for_a_bundled_model_pass_the_gate(scripted, toy, name, target):
    """Agents choose their tools and the shape of their requests by the model's name."""
    provider, model = target.split("/")
    base = scripted.url + "/v1" * (provider == "openai")
    scripted.define(model, None, model=target, api_base=base, use_chat_completions_api=None)
    command, by_script = applying(FIX.encode()), model == "gpt-6.1-sol"
    script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    scripted.play(
        Step(tool="exec", arguments=script) if by_script else shell(name, command), *checking_and_ending(name)
    )
    run = Finished(scripted, name, toy, "--budget", "2", model=model)

    assert (run.receipt["status"], run.receipt["usage"]["refusals"]) == ("passed", {}), run.log
    last = scripted.calls[-1]
    assert any(tool.endswith("test_patch") for tool, _ in offered_tools(last.body))
    assert "every check that ran passed" in tool_results(last.body)[1]
    assert ("x-openai-internal-codex-responses-lite" in last.headers) == by_script
