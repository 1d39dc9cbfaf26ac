"""What the streaming WebSockets send. Each step of a feed is the messages that are new since the last."""

import time
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from ssebench.records.directory import AGENT_LOG
from ssebench.web.api.bodies import files_of, result_of
from ssebench.web.problems import NotFound
from ssebench.web.site import Site

Message = dict[str, Any]
Feed = Iterator[list[Message]]

_DIALOG_PAGE = 1000
_PAGES_IN_A_STEP = 10
_DIFF_SECONDS = 3.0


def launches_feed(site: Site) -> Feed:
    told, offsets = None, dict[str, int]()
    while True:
        launches, messages = site.launcher.launches(), list[Message]()
        for launch in reversed(launches):
            try:
                output = site.launcher.output(launch.launch_id, offsets.get(launch.launch_id, 0))
            except NotFound:
                continue
            offsets[launch.launch_id] = output.end
            if output.lines:
                messages.append({"type": "output", "launch_id": launch.launch_id, "lines": output.lines})
        if launches != told:
            told = launches
            messages.append({"type": "status", "launches": list(map(_json, launches))})
        yield messages


def log_feed(site: Site, key: str) -> Feed:
    """The agent's output, from its last 256 KiB on, until the run has ended."""
    offset = None
    while True:
        run = site.runs.find(key)
        piece = run.log(AGENT_LOG, offset)
        offset = piece.end
        if not piece.text and run.row.status != "running":
            yield [{"type": "end", "status": run.row.status}]
            return
        yield [{"type": "log", "text": piece.text}] * bool(piece.text)


def run_feed(site: Site, key: str, since: int) -> Feed:
    """The run's row, dialog, changes and at last its grade."""
    row, diff, diff_due = None, "", 0.0
    while True:
        run, messages = site.runs.find(key), list[Message]()
        if run.row != row:
            row = run.row
            messages.append({"type": "run", "run": _json(row)})
        is_behind = False
        for _ in range(_PAGES_IN_A_STEP):
            page = run.dialog.after(since, _DIALOG_PAGE)
            if page.entries:
                since = page.entries[-1].seq
                messages.append(
                    {"type": "dialog", **page.model_dump(mode="json", by_alias=True, exclude_unset=True)}
                )
            if not (is_behind := page.offset + len(page.entries) < page.total):
                break
        has_ended = run.row.status != "running" and not is_behind
        if has_ended or time.monotonic() > diff_due:
            if run.diff != diff:
                diff = run.diff
                messages.append({"type": "diff", "diff": diff, **_json(files_of(run))})
            diff_due = time.monotonic() + _DIFF_SECONDS
        if has_ended:
            yield [*messages, {"type": "result", **_json(result_of(run))}]
            return
        yield messages


def _json(model: BaseModel) -> Message:
    return model.model_dump(mode="json")
