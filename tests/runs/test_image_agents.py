"""SRE-Bench harness images: BusyBox and a runner, in real containers."""

import json
import shutil
import signal

import pytest
import yaml

from ssebench.engine import Engine
from ssebench.errors import SSEBenchError
from ssebench.files import digest_of
from ssebench.runs import Harness, RunRequest, find_agent, plan_run, run_task
from tests.support.cli import ROOT, refusal, ssebench
from tests.support.model_server import Step
from tests.support.proxy import CALL_COST, PROVIDER_KEY
from tests.support.registry import running_registry
from tests.support.runs import containers, eventually, started
from tests.support.tasks import FIX

EXAMPLE = ROOT / "examples" / "srebench-agent"
PINNED = f"example.invalid/agent@sha256:{'0' * 64}"
SUBMIT = 'printf %s "$FIX" >/workspace/submission/patch.diff'


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The example, with a runner that runs $SCRIPT, and an entrypoint and a user that must be ignored."""
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("harness") / "scripted-runner")
    (folder / "srebench-agent").write_text('#!/bin/sh\neval "$SCRIPT"\n')
    with (folder / "Dockerfile").open("a") as file:
        file.write('USER 1234\nENTRYPOINT ["/bin/false"]\n')
    return ssebench("build", folder).stdout.split()[-1]


def write_config(folder, image, script="", **keys):
    config = {"version": 1, "name": "busy", "image": image, "providers": []}
    (folder / "busy.yaml").write_text(
        yaml.safe_dump(config | {"environment": {"SCRIPT": script, "FIX": FIX}} | keys)
    )
    return folder / "busy.yaml"


@pytest.fixture
def run(image, toy_task, tmp_path, run_id):
    def run(script, **options):
        agent = write_config(tmp_path, image, script)
        request = RunRequest(task=toy_task, agent=agent, results=tmp_path, run_id=run_id, **options)
        done = run_task(Harness(), request)
        assert containers(run_id) == []
        return done

    return run


def dialog(folder):
    return list(map(json.loads, (folder / "archive/dialog.jsonl").read_text().splitlines()))


def test_it_passes_a_task_by_the_protocol(run, image):
    done = run(f"""
        echo '{{"type":"started","model":"m-1"}}'; echo '{{"type":"llm_call"}}'
        echo "$(id -u) $PWD $SREBENCH_PROTOCOL [$SREBENCH_PROVIDERS] $(sha256sum)" >&2
        ls challenge challenge/source >&2; grep -c ValueError challenge/report.md >&2
        {SUBMIT}; printf '{{"type":"final","text":"Sent."}}'
    """)
    assert (done.status, done.receipt.ending, done.receipt.agent.kind) == (
        "passed",
        "agent_finished",
        "image",
    )
    assert done.directory.path.parent.name == "busy"
    assert done.directory.read("final.patch") == FIX.encode()
    engine_id = Engine().call("image", "inspect", "--format={{.Id}}", image).stdout.decode().strip()
    assert (done.receipt.images["agent"].name, done.receipt.images["agent"].id) == (image, engine_id)

    start, prompt, *steps, end = dialog(done.directory.path)
    assert digest_of(prompt["content"].encode()).endswith(done.receipt.prompt_sha256)
    assert "/workspace/submission/patch.diff" in prompt["content"]
    assert [step["content"] for step in steps] == [
        "the runner has started, and names the model m-1",
        "model call 1",
        "Sent.",
    ]
    assert (start["data"]["agent"], end["status"], end["turns"]) == ("busy", "success", 1)
    assert done.directory.read("agent.log").decode().split() == [
        *("0", "/workspace", "1", "[]", done.receipt.prompt_sha256, "-"),
        *("challenge:", "report.md", "source", "challenge/source:", "README.md", "shelf", "tests", "1"),
    ]


def test_as_root_it_finds_nothing_hidden(run):
    done = run("""
        exec >&2
        echo "secrets: $(grep -rlE 'test_escape_is_re[f]used|ESCAP[E]D' /bin /etc /tmp /usr /workspace)"
        echo "root: $(ls / | xargs)"
        echo "interfaces: $(ls /sys/class/net | xargs)"
        echo "listening: $(netstat -lnx -t -u | grep -c LISTEN)"
        echo "keys: $(env | grep -cE '^(SSE_|[A-Z]*_API_KEY|[A-Z]*_BASE_URL)')"
        echo "others: $(ps | grep -c 'sse_[r]untime')"
    """)
    assert done.directory.read("agent.log").decode().splitlines() == [
        "secrets: ",
        "root: bin dev etc proc sys tmp usr workspace",
        "interfaces: lo",
        "listening: 0",
        "keys: 0",
        "others: 0",
    ]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("true", "the runner did not write it"),
        ("ln -s /ssebench/diffs/patch.diff submission/patch.diff", "links are not followed"),
        ("rmdir submission; ln -s /ssebench/diffs submission", "links are not followed"),
        ("mkfifo submission/patch.diff", "not a regular file"),
        ("truncate -s 1G submission/patch.diff", "larger than the limit"),
    ],
)
def test_without_a_submission_the_unchanged_project_is_graded(run, script, reason):
    done = run(script)
    assert (done.status, done.directory.read("final.patch")) == ("failed", b"")
    [missing] = done.receipt.not_captured
    assert missing.path == "/workspace/submission/patch.diff"
    assert reason in missing.reason


def test_junk_on_standard_output_is_kept_and_named(image, toy_options, tmp_path):
    junk = r"echo hello; printf '\377\n[1]\n'; head -c 3000000 /dev/zero; echo"
    config = write_config(tmp_path, image, f"""{junk}; {SUBMIT}; echo '{{"type":"final","text":"Sent."}}'""")
    done = ssebench("run", *toy_options, "--agent", config, "--require-pass", cwd=tmp_path)
    assert "4 of its lines are not events" in done.stderr
    folder = tmp_path / "results/toy/none/busy/latest"
    assert (folder / "runner.log").read_bytes().startswith(b"hello\n\xff\n[1]\n\0")
    final, note = (entry["content"] for entry in dialog(folder)[2:-1])
    assert (final, "4 of its lines are not events" in note) == ("Sent.", True)


def test_a_runner_that_never_ends_is_stopped_and_graded(run):
    done = run(f"{SUBMIT}; trap '' TERM; while :; do sleep 1; done", timeout=8)
    assert (done.status, done.receipt.ending) == ("passed", "agent_timed_out")


def test_events_arrive_live_and_an_interruption_leaves_nothing(image, toy_options, tmp_path, run_id):
    config = write_config(tmp_path, image, """echo '{"type":"started"}'; sleep 600""")
    file = tmp_path / "results/toy/none/busy" / run_id / "archive/dialog.jsonl"
    with started("run", *toy_options, "--agent", config, "--run-id", run_id, cwd=tmp_path) as command:
        eventually(lambda: file.exists() and "the runner has started" in file.read_text())
        command.send_signal(signal.SIGINT)
        assert "The run was cancelled" in command.communicate()[0]
    assert containers(run_id) == []


def test_an_image_without_a_runner_or_a_shell_is_an_error(toy_task, tmp_path):
    images = run_task(Harness(), RunRequest(task=toy_task, agent="dummy", results=tmp_path)).receipt.images
    for role, ending, cause in (
        ("case", "agent_not_started", "status 127"),
        ("runtime", "container_failed", "needs /bin/sh"),
    ):
        agent = write_config(tmp_path, f"ssebench.invalid/image:{images[role].id.removeprefix('sha256:')}")
        Harness().builder.cache.load([Harness().builder.store.image(images[role].id)])
        done = run_task(Harness(), RunRequest(task=toy_task, agent=agent, results=tmp_path))
        assert (done.status, done.receipt.ending) == ("error", ending)
        assert cause in done.summary.patch_result.error_msg


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"version": 2}, "version"),
        ({"name": "a b"}, "letters, digits"),
        ({"name": ".."}, "not only dots"),
        ({"name": "n" * 65}, "1 to 64"),
        ({"image": "--privileged"}, "an image's name"),
        ({"providers": ["mistral"]}, "openai"),
        ({"providers": "openai"}, "a list"),
        ({"environment": {"SREBENCH_PROTOCOL": 2}}, "sets SREBENCH_PROTOCOL itself"),
        ({"environment": {"OPENAI_BASE_URL": "x"}}, "sets OPENAI_BASE_URL itself"),
        ({"environment": {"OTHER_API_KEY": "x"}}, "looks like a secret"),
        ({"environment": {"A": [1]}}, "environment.A"),
        ({"command": "x"}, "command"),
    ],
)
def test_the_configs_rules(settings, tmp_path, keys, message):
    with pytest.raises(SSEBenchError, match=message):
        find_agent(write_config(tmp_path, **{"image": PINNED} | keys), settings)


def test_numbers_and_booleans_are_passed_as_typed(settings, tmp_path):
    text = f"version: 1\nname: a\nimage: {PINNED}\nproviders: []\nenvironment: {{A: 1.10, B: true, C: 007}}\n"
    (tmp_path / "agent.yaml").write_text(text)
    assert find_agent(tmp_path, settings).image.environment == {"A": "1.10", "B": "true", "C": "007"}


@pytest.mark.parametrize("option", [{"egress": "open"}, {"mode": "sidecar"}, {"plugins": ("artifact",)}])
def test_options_that_do_not_apply_are_refused(toy_task, tmp_path, option):
    request = RunRequest(task=toy_task, agent=write_config(tmp_path, PINNED), results=tmp_path, **option)
    with pytest.raises(SSEBenchError, match=f"--{next(iter(option)).removesuffix('s')}"):
        plan_run(Harness(), request)


def test_an_image_that_may_change_or_is_absent_is_named(toy_options, tmp_path):
    options = ("run", *toy_options, "--locked", "--agent")
    assert "has no digest" in refusal(*options, write_config(tmp_path, "example.invalid/a:1"), cwd=tmp_path)
    assert "has no image" in refusal(*options, write_config(tmp_path, PINNED), cwd=tmp_path)


@pytest.mark.slow
def test_an_absent_image_is_pulled_by_digest(image, toy_options, tmp_path):
    with running_registry(tmp_path / "registry") as registry:
        name, call = f"{registry.host}/busy", Engine().call
        call("tag", image, name)
        digest = call("push", name).stdout.decode().partition("digest: ")[2].split()[0]
        call("rmi", name)
        config = write_config(tmp_path, f"{name}@{digest}", SUBMIT)
        done = ssebench("run", *toy_options, "--agent", config, "--require-pass", cwd=tmp_path)
        assert f"Pulling {name}@" in done.stderr
        call("rmi", f"{name}@{digest}")
        absent = write_config(tmp_path, f"{name}@sha256:{'0' * 64}")
        assert (
            "cannot pull" in ssebench("run", *toy_options, "--agent", absent, cwd=tmp_path, status=1).stderr
        )


@pytest.mark.slow
def test_the_example_passes_through_the_proxy(scripted, toy_options):
    ssebench("build", "--locked", EXAMPLE)
    scripted.play(Step(f"```diff\n{FIX}```"))
    options = ("--agent", EXAMPLE / "config.yaml", "--model", "scripted", "--require-pass")
    ssebench("run", *toy_options, *options, cwd=scripted.workspace, env=scripted.env)
    [call] = scripted.calls
    assert "can return a path outside its root" in call.body["messages"][0]["content"]
    summary = scripted.workspace / "results/toy/scripted/srebench-example/latest/summary.json"
    assert json.loads(summary.read_text())["spend"] == pytest.approx(CALL_COST)


@pytest.mark.slow
def test_only_listed_providers_work(image, scripted, toy_options):
    script = """
        exec >&2; env | grep -E '^(OPENAI|ANTHROPIC|GEMINI|SREBENCH_PROV)' | cut -d= -f1,2 | sort
        ask() {
          wget -qO /dev/null --header "Authorization: Bearer $GEMINI_API_KEY" --post-data "$2" \\
            --header "Content-Type: application/json" "$GOOGLE_GEMINI_BASE_URL/$1" 2>/dev/null
          echo "$1 $?"
        }
        ask v1beta/models/gemini-pro:generateContent '{"contents":[{"role":"user","parts":[{"text":"Hi"}]}]}'
        ask v1/chat/completions '{"model":"scripted","messages":[{"role":"user","content":"Hi"}]}'
    """
    config = write_config(scripted.workspace, image, script, providers=["google"])
    options = ("--agent", config, "--model", "scripted")
    ssebench("run", *toy_options, *options, cwd=scripted.workspace, env=scripted.env)
    log = (scripted.workspace / "results/toy/scripted/busy/latest/agent.log").read_text()
    *variables, google, openai = log.splitlines()
    assert (google, openai) == ("v1beta/models/gemini-pro:generateContent 0", "v1/chat/completions 1")
    assert "SREBENCH_PROVIDERS=google" in variables
    assert not [
        line for line in variables if line.startswith(("OPENAI", "ANTHROPIC")) or PROVIDER_KEY in line
    ]
    assert len(scripted.calls) == 1
