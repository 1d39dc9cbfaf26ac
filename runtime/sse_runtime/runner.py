"""An SRE-Bench image: its runner is root in a companion container, and hands in a patch file.

The companion shares the workspace and the loopback interface with this container. So nothing listens here
but the relay, and the workspace is read as a tree that root has written.
"""

import base64
import os
import stat
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any

from sse.dialog import Dialog
from sse.metadata import parse_metadata
from sse.prompt import build_prompt, build_report
from sse_runtime import results, trees
from sse_runtime.disk import DiskGuard
from sse_runtime.layout import ARCHIVE, RUNNER_WORKSPACE
from sse_runtime.placement import Placement, Waiter
from sse_runtime.protocol import Dropped, emit
from sse_runtime.runner_events import RunnerEvents
from sse_runtime.services import Services
from sse_runtime.task import describe

MAX_SUBMISSION_BYTES = 64 * 2**20

_SOURCE, _REPORT, _SUBMISSION = "challenge/source", "challenge/report.md", "submission/patch.diff"
_SEEN_AT = Path("/workspace")
_HOW_TO_SUBMIT = f"""\
## What to submit

Write your change to `{_SEEN_AT / _SUBMISSION}`, as a unified diff that `git apply` accepts at the root of
the source. Only that file is graded. The source, `{_SEEN_AT / _SOURCE}`, is a git repository, so there
`git add --all && git diff --cached --binary` prints such a diff. The report is in `{_SEEN_AT / _REPORT}`.
"""


class RunnerPlacement(Placement):
    _gone: Event | None = None

    def prepare(self) -> str:
        metadata = replace(parse_metadata(describe(self.task)), source=_SEEN_AT / _SOURCE)
        self._prompt = f"{build_prompt(metadata, last_step='Submit it as said below.')}\n{_HOW_TO_SUBMIT}"
        for name in (_SOURCE, _SUBMISSION):
            (RUNNER_WORKSPACE / name).parent.mkdir()
        trees.copy(self.task.source, RUNNER_WORKSPACE / _SOURCE, None)
        (RUNNER_WORKSPACE / _REPORT).write_text(build_report(metadata), "utf-8")
        if relay := self.job.get("relay"):
            Services(self.session).start_relay(relay)
        return self._prompt

    def disk_guard(self) -> DiskGuard:
        return DiskGuard(0, [RUNNER_WORKSPACE], self.task.disk_mib)

    def launch(self, output: int) -> Waiter:
        os.environ.update(SSE_ARCHIVE=str(ARCHIVE), SSE_MODEL_NAME=self.session.agent_env["SSE_MODEL_NAME"])
        self._dialog = Dialog(self.job["name"], self.task.id, self._prompt)
        self._events, self._errors = RunnerEvents(self._dialog), os.fdopen(os.dup(output), "wb")
        self._trace = results.Log("runner.log")
        self._statuses: SimpleQueue[int] = SimpleQueue()
        self._gone = Event()
        emit({"event": "awaiting_companion", "prompt": self._prompt})
        return self._statuses.get

    def hear(self, message: Mapping[str, Any]) -> None:
        if "stdout" in message:
            self._trace.write(data := base64.b64decode(message["stdout"]))
            self._events.feed(data)
        elif "stderr" in message:
            self._errors.write(base64.b64decode(message["stderr"]))
            self._errors.flush()
        elif self._gone:
            status = message["runner_exited"]
            with self._dialog, self._errors:
                if warning := self._events.finish():
                    emit({"event": "warning", "message": warning})
                self._dialog.error = f"the runner ended with status {status}" if status else None
            self._gone.set()
            self._statuses.put(status)

    def kill(self) -> None:
        if self._gone and not self._gone.is_set():
            emit({"event": "end_companion"})
            self._gone.wait()

    def capture(self) -> tuple[bytes, list[Dropped]]:
        if fault := _why_not_submitted():
            return b"", [{"path": str(_SEEN_AT / _SUBMISSION), "reason": fault}]
        with trees.open_file(RUNNER_WORKSPACE, _SUBMISSION) as file:
            return file.read(), []

    def keep_records(self) -> None:
        """The submission is all that the runner hands in."""


def _why_not_submitted() -> str | None:
    file = RUNNER_WORKSPACE / _SUBMISSION
    if file.parent.is_symlink() or file.is_symlink():
        return "it is a link or behind one, and links are not followed"
    if not file.parent.is_dir() or not file.exists():
        return "the runner did not write it"
    if not stat.S_ISREG((status := file.stat()).st_mode):
        return "it is not a regular file"
    if status.st_size > MAX_SUBMISSION_BYTES:
        return f"it is larger than the limit of {MAX_SUBMISSION_BYTES // 2**20} MiB"
    return None
