import json
import os
import sys
from pathlib import Path

from oracle.errors import Failure, NotApplicable
from oracle.fuzzing import fuzz
from oracle.model import Model
from oracle.review import review
from sse_runtime.task import parse_task


def main() -> int:
    out = Path(os.environ["SSE_ARCHIVE"], "oracle")
    out.mkdir(exist_ok=True)
    task = parse_task(json.loads(Path(os.environ["SSE_TASK_FILE"]).read_bytes()))
    model = Model(out / "ai_review_dialog.txt") if os.environ.get("SSE_API_KEY") else None
    wants_fuzzing = os.environ.get("SSE_ORACLE_FUZZ", "").strip().lower() in ("1", "true", "yes", "on")
    steps = {"review": review, "fuzzing": fuzz} if wants_fuzzing else {"review": review}
    skipped, status = [], 0
    for name, step in steps.items():
        try:
            print(step(task, model, out), flush=True)
        except NotApplicable as reason:
            skipped.append(f"no {name}: {reason}")
            print(skipped[-1], flush=True)
        except Failure as failure:
            status = 1
            print(f"the {name} failed: {failure}", flush=True)
    if len(skipped) == len(steps):
        Path(os.environ["SSE_PLUGIN_SKIP_FILE"]).write_text("; ".join(skipped))
    return status


if __name__ == "__main__":
    sys.exit(main())
