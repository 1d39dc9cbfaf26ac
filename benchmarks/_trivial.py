"""A task whose four checks cost nearly nothing, so that a run of it measures the harness."""

import json
from pathlib import Path
from typing import Any

from benchmarks._measuring import SSEBENCH, call

TASK = "trivial"

_CONFIG = {
    "id": TASK,
    "project": TASK,
    "repository": "https://example.org/trivial",
    "language": "shell",
    "source": "/src/trivial",
    "task_description": {"issue": "The door is open."},
    "scripts": {"build": "scripts/build.sh", "run": "scripts/run.sh", "test": "scripts/test.sh"},
    "files": {"patch": "diffs/patch.diff", "future_test": "diffs/test.diff", "poc": ["pocs/knock"]},
}

_FILES = {
    "image.toml": "",
    "Dockerfile": (
        "ARG SSEBENCH_REGISTRY\nFROM ${SSEBENCH_REGISTRY}/base-generic-python:1.0.0\n"
        "COPY project /src/trivial\nCOPY sse /ssebench\n"
    ),
    "project/door": "open\n",
    "project/tests/all.sh": "test -s door\n",
    "sse/config.yaml": json.dumps(_CONFIG),
    "sse/scripts/build.sh": "#!/bin/sh\n",
    "sse/scripts/run.sh": "#!/bin/sh\nexec grep -q shut door\n",
    "sse/scripts/test.sh": "#!/bin/sh\nexec sh -e tests/all.sh\n",
    "sse/pocs/knock": "knock\n",
    "sse/diffs/patch.diff": "--- a/door\n+++ b/door\n@@ -1 +1 @@\n-open\n+shut\n",
    "sse/diffs/test.diff": (
        "--- a/tests/all.sh\n+++ b/tests/all.sh\n@@ -1 +1,2 @@\n test -s door\n+grep -q shut door\n"
    ),
}


def write_trivial_task(folder: Path) -> list[str]:
    """Write the task into `folder`/bench, and return the options that name it."""
    for name, text in {**_FILES, "../dataset.yaml": "version: bench-v1\n"}.items():
        path = folder / "bench" / TASK / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    return ["--local", str(folder / "bench"), "--task", TASK]


def dummy_receipt(folder: Path) -> Any:
    """The receipt of the latest `dummy` run in `folder`, which must have been graded in full."""
    receipt = json.loads((folder / "results" / TASK / "none/dummy/latest/run.lock.json").read_text())
    if [check["passed"] for check in receipt["grading"]["checks"]] != [True, False, True, False]:
        raise SystemExit(f"error: the trivial task was graded wrongly: {receipt['grading']}")
    return receipt


def run_dummy(folder: Path, task: list[str]) -> str:
    """Run `dummy` on the task, and return the tag that its image has in the engine."""
    from ssebench.store.image import REPOSITORY

    call(SSEBENCH, "run", *task, "--agent", "dummy", cwd=folder)
    return str(dummy_receipt(folder)["images"]["tool"]["id"]).replace("sha256", REPOSITORY)
