"""Results for the pages to show: sweeps with grades, and a run in which every text is an attack."""

import json
from datetime import UTC, datetime

from ssebench.records.sweep import TRIAL_LABEL, SweepDirectory, SweepRecord
from tests.support.results import write_run
from tests.support.tasks import FIX, make_patch
from tests.support.trees import write_tree

PLACES = ("task", "agent", "message", "thought", "tool", "argument", "result", "line", "file", "log", "check")
PLACES += ("dropped", "reason", "review", "plugin")


def attack(place):
    return f"\"'><script>alert('{place}')</script><img src=x onerror=alert('{place}')>"


def write_sweep(results, name, outcomes, **changes):
    """`outcomes` gives each task's trials by agent, as in {"fixer": {"a": "passed failed"}}."""
    tasks = next(iter(outcomes.values()))
    record = SweepRecord(
        name=name,
        id=name,
        created_at=datetime.now(UTC),
        conditions={
            "dataset": "toys",
            "dataset_version": "v1",
            "difficulty": 2,
            "egress": "restricted",
            "timeout": 60,
            "budget": 1,
            "platform": "linux/amd64",
            "backend": "docker",
            "ssebench": "2",
            "limits": {"cpus": 2, "memory_mib": 1024, "pids": 64},
        },
        dataset_size=len(tasks),
        trials=max(len(trials.split()) for trials in tasks.values()),
        contestants=[
            {"agent": agent, "model": "big", "agent_version": "1", "agent_sha256": "e" * 64}
            for agent in outcomes
        ],
        tasks=[
            {"id": task, "files_sha256": None, "config_digest": "c", "language": "python"} for task in tasks
        ],
    )
    SweepDirectory(results, name).write(record)
    for trial in record.each_trial():
        task, agent = trial.task.id, trial.contestant.agent
        for outcome in outcomes[agent][task].split()[trial.number - 1 : trial.number]:
            facts = {"spend": len(agent) / 10, "labels": {TRIAL_LABEL: trial.id}, **changes}
            write_run(results, task, outcome, agent, run_id=trial.run_id(1), **facts)


def write_dialog(folder, entries):
    lines = (json.dumps({"seq": number, **entry}) + "\n" for number, entry in enumerate(entries))
    (folder / "archive").mkdir(exist_ok=True)
    (folder / "archive/dialog.jsonl").write_text("".join(lines))


def amend(file, **keys):
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))


def write_attacking_run(results):
    """The run `attack`, which has `attack(place)` in each of `PLACES`."""
    folder = write_run(
        results, attack("task"), "failed", attack("agent"), run_id="attack", reason=attack("reason")
    )
    call = {"type": "tool", "tool_id": "1", "name": attack("tool")}
    markdown = "[link](javascript:alert(1)) ![image](/healthz) <javascript:alert(1)>\n\n|a|\n|-:|\n|b|"
    write_dialog(
        folder,
        [
            {"type": "message", "content": f"{attack('message')}\n\n{markdown}"},
            {"type": "thinking", "content": attack("thought")},
            {**call, "status": "running", "args": {"command": attack("argument")}},
            {**call, "status": "error", "error": attack("result")},
        ],
    )
    files = {
        "final.patch": make_patch({attack("file"): attack("line") + "\n"}),
        "reference.patch": FIX,
        "agent.log": attack("log"),
        "checks/build.log": attack("check"),
        "post-review.txt": attack("review"),
    }
    write_tree(folder, {name: text.encode() for name, text in files.items()})
    grading = {
        "attempts": 1,
        "applied": True,
        "dropped": [{"path": attack("dropped"), "reason": "it is protected"}],
        "checks": [{"check": "build", "passed": False, "ending": "exit"}],
    }
    amend(folder / "run.lock.json", grading=grading)
    amend(
        folder / "summary.json", plugin_results=[{"name": attack("plugin"), "hook": "after", "status": "ok"}]
    )
    return folder
