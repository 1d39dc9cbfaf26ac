"""A time-boxed run of AFL++ on the patched project, started through the task's own run script."""

import json
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from oracle.bench import AFL, ROOT, Bench, staged
from oracle.errors import Failure, NotApplicable
from oracle.harness import string_literals, write_harness
from oracle.model import Model
from oracle.review import report_of
from sse_runtime import trees
from sse_runtime.layout import NOBODY
from sse_runtime.task import Task

DEFAULT_SECONDS, MAX_SECONDS = 300, 2400

_START_SECONDS = 300
_MAX_INPUT_BYTES, _MAX_CRASHES = 2**20, 100
_FINDINGS = "home/afl/default"

# A run script may set ASAN_OPTIONS for itself, but AddressSanitizer reads these options of LSan's too.
_FUZZER_ENV = {
    "LSAN_OPTIONS": "abort_on_error=1:symbolize=0:detect_leaks=0:exitcode=23",
    "LD_LIBRARY_PATH": str(AFL / "lib"),
    "AFL_FORKSRV_INIT_TMOUT": str(_START_SECONDS * 1000),
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1",
    "AFL_SKIP_BIN_CHECK": "1",
    "AFL_SKIP_CPUFREQ": "1",
}


def fuzz(task: Task, model: Model | None, out: Path) -> str:
    seconds = _seconds()
    if task.language.lower() != "c":
        raise NotApplicable(f"the task is in {task.language}, not in C")
    if not (task.build_script and task.run_script and task.pocs):
        raise NotApplicable("the task lacks a build script, a run script or a PoC")
    poc = task.pocs[0]
    needs_harness = poc.suffix == ".c"
    if needs_harness and model is None:
        raise NotApplicable("the PoC is a C program, and the run has no model to make a fuzz target of it")

    bench, seeds = Bench(task, out / "fuzz.log"), [path.read_bytes() for path in task.pocs if path.is_file()]
    target, options = ROOT / f"home/input{poc.suffix}", []
    if model and needs_harness:
        program, script = (path.read_bytes().decode(errors="replace") for path in (poc, task.run_script))
        code = write_harness(model, report_of(task), program, script).encode(errors="replace")
        (out / "harness.c").write_bytes(code)
        target = staged(poc).with_name("oracle-harness.c")
        with trees.create(target, 0o644, NOBODY) as file:
            file.write(code)
        seeds = [text for each in seeds for text in string_literals(each)]
    else:
        options = ["-f", str(target)]
    # AFL++ needs one seed that does not crash, which a PoC may still do.
    for number, seed in enumerate(dict.fromkeys([b"0\n", *filter(None, seeds)])):
        (ROOT / "seeds" / str(number)).write_bytes(seed[:_MAX_INPUT_BYTES])

    if bench.run([staged(task.build_script)], task.limits["build"], {}).code != 0:
        raise Failure("the patched project does not build with AFL++; see fuzz.log")
    options += ["-i", str(ROOT / "seeds"), "-o", str(ROOT / "home/afl"), "-V", str(seconds), "-t", "5000+"]
    command = [str(AFL / "bin/afl-fuzz"), *options, "--", str(staged(task.run_script)), str(target)]
    outcome = bench.run(command, seconds + _START_SECONDS, _FUZZER_ENV)
    if not (counts := _counts()).get("execs_done"):
        raise Failure("AFL++ could not run the target; see fuzz.log")
    findings = {
        "target": "model-written harness" if needs_harness else "run script",
        "seconds": seconds,
        "executions": counts["execs_done"],
        "edges": counts.get("edges_found", 0),
        "crashing_seeds": outcome.log.count("results in a crash"),
        "crashes": counts.get("saved_crashes", 0),
        "hangs": counts.get("saved_hangs", 0),
    }
    _keep_crashes(out / "crashes")
    (out / "fuzz.json").write_text(json.dumps(findings, indent=2) + "\n")
    told = ", ".join(f"{name} {findings[name]}" for name in ("executions", "crashing_seeds", "crashes"))
    return f"wrote fuzz.json: {told}"


def _seconds() -> int:
    text = os.environ.get("SSE_ORACLE_FUZZ_SECONDS", "").strip() or str(DEFAULT_SECONDS)
    if not (re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= MAX_SECONDS):
        raise Failure(f"SSE_ORACLE_FUZZ_SECONDS is {text!r}; give a whole number from 1 to {MAX_SECONDS}")
    return int(text)


def _counts() -> dict[str, int]:
    with suppress(OSError), trees.open_file(ROOT, f"{_FINDINGS}/fuzzer_stats") as file:
        pairs = re.findall(rb"(?m)^(\w+) *: (\d{1,18})$", file.read(2**16))
        return {name.decode(): int(number) for name, number in pairs}
    return {}


def _keep_crashes(folder: Path) -> None:
    found = ROOT / _FINDINGS / "crashes"
    names = [name for name, status in trees.walk(found) if name[:3] == "id:" and stat.S_ISREG(status.st_mode)]
    for number, name in enumerate(names[:_MAX_CRASHES], 1):
        folder.mkdir(exist_ok=True)
        with trees.open_file(found, name) as file:
            (folder / f"crash-{number}").write_bytes(file.read(_MAX_INPUT_BYTES))
