"""`dataset validate` on 5,500 generated tasks, against SSEBench 1.1 and against a tenth as many."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks._measuring import SSEBENCH, Figure, call, ratio
from benchmarks._peers import install_peer

_TASKS = 5500
_MOST_PAIRS = 3

# No two tasks have the same Dockerfile or config, so no cache can help.
_TASK = {
    "Dockerfile": """\
ARG SSEBENCH_REGISTRY
FROM ${SSEBENCH_REGISTRY}/base-generic-c:1.0.0
COPY project/ /src/@ID@/
COPY sse/config.yaml /ssebench/
COPY --chmod=755 sse/build.sh sse/run.sh sse/test.sh /ssebench/scripts/
COPY sse/diffs /ssebench/diffs
COPY sse/pocs /ssebench/pocs
COPY sse/reports /ssebench/reports
""",
    "sse/config.yaml": """\
id: @ID@
project: tinycsv
repository: https://example.org/@ID@
language: c
source: /src/@ID@
task_description:
  crash_report:
    - reports/asan.txt
scripts:
  build: scripts/build.sh
  run: scripts/run.sh
  test: scripts/test.sh
files:
  patch: diffs/patch.diff
  future_test: diffs/test.diff
  poc:
    - pocs/long-row.csv
sanitizer: address
type: heap-buffer-overflow
reference:
  - https://example.org/advisories/@ID@
originality: crafted
""",
    "project/csv.c": "int limit;\n",
    "sse/build.sh": "#!/bin/sh\nmake\n",
    "sse/run.sh": '#!/bin/sh\n./tinycsv "$1"\n',
    "sse/test.sh": "#!/bin/sh\nmake check\n",
    "sse/diffs/patch.diff": "--- a/csv.c\n+++ b/csv.c\n@@ -1 +1 @@\n-int limit;\n+unsigned limit;\n",
    "sse/diffs/test.diff": "--- /dev/null\n+++ b/long.test\n@@ -0,0 +1 @@\n+a,b,c\n",
    "sse/pocs/long-row.csv": "a,b,c\n",
    "sse/reports/asan.txt": "heap-buffer-overflow\n",
}


def measure(folder: Path, pairs: int) -> Iterator[Figure]:
    peer = install_peer("ssebench", folder)
    large, small = _dataset(folder / "large", _TASKS), _dataset(folder / "small", _TASKS // 10)
    pairs = min(pairs, _MOST_PAIRS)

    def validate(program: Path, dataset: Path) -> str:
        return call(program, "dataset", "validate", dataset, cwd=folder)

    yield ratio(
        f"validate {_TASKS} tasks / SSEBench 1.1",
        lambda: validate(SSEBENCH, large),
        lambda: validate(peer, large),
        pairs,
        at_most=1 / 3,
    )
    yield ratio(
        f"validate {_TASKS} tasks / {_TASKS // 10} tasks",
        lambda: validate(SSEBENCH, large),
        lambda: validate(SSEBENCH, small),
        pairs,
        at_most=10,
    )
    ours, theirs = (call(program, "dataset", "manifest", small, "-o", "-") for program in (SSEBENCH, peer))
    if ours != theirs:
        sys.exit("error: the manifest of the generated tasks differs from the one that SSEBench 1.1 writes")


def _dataset(folder: Path, count: int) -> Path:
    for number in range(count):
        for name, text in _TASK.items():
            path = folder / f"task-{number}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("@ID@", f"task-{number}"))
    (folder / "dataset.yaml").write_text("version: generated-v1\n")
    return folder
