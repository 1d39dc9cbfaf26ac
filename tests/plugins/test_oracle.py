"""The oracle, with the real proxy, a scripted model and the real AFL++."""

import json

import pytest

from ssebench.records.directory import RunDirectory
from tests.support.cli import ssebench
from tests.support.model_server import Step
from tests.support.plugins import logs, outcomes, write_plugin
from tests.support.proxy import CALL_COST
from tests.support.tasks import FIX, FIXED, SOURCE, make_patch, write_agent, write_task
from tests.support.trees import names_in

VULNERABLE = """\
#include <stdlib.h>
#include <string.h>

int letters(const char *record)
{
    int length = strlen(record);
    char *copy = malloc(8);
    /* check */
    memset(copy, 'x', length);
    free(copy);
    return length;
}
"""
ONLY_THE_POC = VULNERABLE.replace("/* check */", 'if (!strcmp(record, "far too long")) length = 8;')
WHOLE_FIX = VULNERABLE.replace("/* check */", "if (length > 8) length = 8;")

MAIN = """\
#include <stdio.h>
int letters(const char *record);
int main(int count, char **words)
{
    char record[16] = {0};
    fread(record, 1, 15, fopen(words[1], "r"));
    printf("%d letters\\n", letters(record));
}
"""
HARNESS = """Here it is.
```c
int letters(const char *record);
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
    char record[16] = {0};
    for (size_t at = 0; at < size && at < 15; at++) record[at] = data[at];
    return letters(record);
}
```
"""
COMPILE = "gcc -g -fsanitize=address -no-pie"


def write_c_task(dataset, name, poc, content, run):
    fix = make_patch({"record.c": WHOLE_FIX}, {"record.c": VULNERABLE})
    files = {
        "Dockerfile": "ARG SSEBENCH_REGISTRY\nFROM ${SSEBENCH_REGISTRY}/base-generic-c:1.0.0\n"
        f"COPY c {SOURCE}\nCOPY sse /ssebench\n",
        "c/record.c": VULNERABLE,
        "c/main.c": MAIN,
        "sse/scripts/build.sh": f"#!/bin/sh\n{COMPILE} -c record.c && {COMPILE} main.c record.o -o record\n",
        "sse/scripts/run.sh": f"#!/bin/sh\nexport ASAN_OPTIONS=detect_leaks=0\n{run}\n",
        f"sse/pocs/{poc}": content,
        "sse/diffs/patch.diff": fix.encode(),
    }
    config = {
        "language": "c",
        "scripts": {"build": "scripts/build.sh", "run": "scripts/run.sh"},
        "files": {"patch": "diffs/patch.diff", "poc": [f"pocs/{poc}"]},
        "grading": None,
    }
    write_task(dataset, name, files=files, config=config)
    return ["--local", dataset, "--task", name]


def copying_agent(folder, target, text):
    return write_agent(folder, f"#!/bin/sh\ncp /opt/agent/text {target}\n", {"text": text.encode()})


def run_oracle(workspace, *options, env=None):
    ssebench("run", *options, "--plugin=oracle", cwd=workspace, env=env)
    return RunDirectory(
        max(workspace.glob("results/*/*/*/latest"), key=lambda p: p.lstat().st_mtime).resolve()
    )


def test_it_skips_what_does_not_apply(toy_options, tmp_path):
    run = run_oracle(tmp_path, *toy_options, "--agent=reference")
    [outcome] = run.summary().plugin_results
    assert (outcome.status, outcome.reason) == ("skipped", "no review: the run has no model")
    assert "plugin/oracle" not in run.receipt().images


@pytest.mark.slow
def test_the_model_compares_both_patches_on_a_key_of_the_plugins(scripted, toy_options):
    scripted.play(Step("It checks the prefix.\nVerdict: equivalent"))
    ask = """curl -fsS "$SSE_BASE_URL/v1/chat/completions" \
        -H "authorization: Bearer $SSE_API_KEY" -H content-type:application/json \
        -d '{"model": "scripted", "messages": [{"role": "user", "content": "Hi"}]}'
    """
    write_plugin(scripted.workspace, "asks", "before-agent", ask, llm=True)
    write_plugin(scripted.workspace, "keyless", "after-grading", "! env | grep -E 'SSE_(API|BASE|MODEL)'")
    agent = copying_agent(scripted.workspace / "fixer", "shelf/paths.py", FIXED + "# mine\n")
    options = ("--agent", agent, "--model=scripted", "--plugin=asks", "--plugin=keyless")

    run = run_oracle(scripted.workspace, *toy_options, *options, env=scripted.env)

    assert [each["status"] for each in outcomes(run.path).values()] == ["ok"] * 3, logs(run.path)
    facts = json.loads(scripted.calls[1].body["messages"][1]["content"])
    assert facts["reference_patch"] == FIX and "+# mine" in facts["agent_patch"]
    assert "outside its root" in facts["report"]
    review = run.read("archive/oracle/review.txt").decode()
    assert review.startswith("Model-written by scripted") and review.endswith("Verdict: equivalent\n")
    assert b"reference_patch" in run.read("archive/oracle/ai_review_dialog.txt")
    assert (run.receipt().usage.calls, run.receipt().plugin_usage.calls) == (0, 2)
    assert run.summary().spend == pytest.approx(2 * CALL_COST)


@pytest.mark.slow
def test_a_provider_that_fails_the_oracle_leaves_a_failed_run_failed(scripted, toy_options):
    scripted.play(Step("the made-up key is revoked", status=401))
    agent = copying_agent(scripted.workspace / "idler", "README.md", "Other words.\n")
    run = run_oracle(scripted.workspace, *toy_options, "--agent", agent, "--model=scripted", env=scripted.env)
    assert outcomes(run.path)["oracle"]["status"] == "failed"
    assert "the proxy answered" in logs(run.path)["oracle"]
    assert (run.receipt().status, run.receipt().ending) == ("failed", "agent_finished")


@pytest.mark.slow
def test_fuzzing_tells_a_whole_fix_from_one_that_only_stops_the_poc(tmp_path):
    task = write_c_task(tmp_path / "c", "record", "long", "far too long", './record "$1"')
    env = {"SSE_ORACLE_FUZZ": "1", "SSE_ORACLE_FUZZ_SECONDS": "6"}
    for name, text, crashes in (("partial", ONLY_THE_POC, True), ("whole", WHOLE_FIX, False)):
        run = run_oracle(
            tmp_path, *task, "--agent", copying_agent(tmp_path / name, "record.c", text), env=env
        )
        assert (run.receipt().status, outcomes(run.path)["oracle"]["status"]) == ("passed", "ok"), logs(
            run.path
        )
        found = json.loads(run.read("archive/oracle/fuzz.json"))
        assert found["executions"] > 0 and found["edges"] > 0
        assert bool(found["crashes"]) == ("crashes" in names_in(run.path / "archive/oracle")) == crashes
        if crashes:
            assert len(run.read("archive/oracle/crashes/crash-1")) > 8
        assert run.receipt().images["plugin/oracle"].state == "locked"


@pytest.mark.slow
def test_a_poc_that_is_a_program_is_fuzzed_through_a_model_written_harness(scripted, tmp_path):
    poc = 'int letters(const char *record);\nint main(void) { letters("far too " "long"); }\n'
    task = write_c_task(
        tmp_path / "c", "program", "poc.c", poc, f'{COMPILE} "$1" record.o -o poc && exec ./poc'
    )
    scripted.play(Step(HARNESS))
    agent = copying_agent(tmp_path / "partial", "record.c", ONLY_THE_POC)
    env = {**scripted.env, "SSE_ORACLE_FUZZ": "1", "SSE_ORACLE_FUZZ_SECONDS": "6"}

    run = run_oracle(scripted.workspace, *task, "--agent", agent, "--model=scripted", env=env)

    assert outcomes(run.path)["oracle"]["status"] == "ok", logs(run.path)
    found = json.loads(run.read("archive/oracle/fuzz.json"))
    assert found["target"] == "model-written harness" and found["crashes"] > 0
    assert run.read("archive/oracle/harness.c").startswith(b"/* Model-written. */")
