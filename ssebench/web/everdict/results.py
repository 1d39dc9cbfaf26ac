"""The trials of a sweep as Everdict's case results."""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from ssebench.errors import UserError
from ssebench.records.directory import SUMMARY, RunDirectory
from ssebench.records.receipt import Receipt
from ssebench.records.result import Summary
from ssebench.records.sweep import Contestant, SweepDirectory, SweepRecord
from ssebench.runs import ENDINGS
from ssebench.scores.samples import sample_of
from ssebench.web.everdict.evidence import Snapshot, snapshot_of, trace_of
from ssebench.web.everdict.wire import Camel
from ssebench.web.text import encodable

CANCELLED = "cancelled"
LOWER_IS_BETTER = ("cost_usd", "agent_seconds")


class Score(Camel):
    grader_id: str
    metric: str
    status: Literal["measured", "unmeasured"] = "measured"
    value: float | None = None
    passed: bool | None = Field(None, alias="pass")
    detail: str | None = None
    reason: Literal["grader_error"] | None = None
    retryable: bool | None = None


class Failure(Camel):
    stage: Literal["dispatch", "run", "grade"]
    kind: Literal["infra"] = Field("infra", alias="class")
    code: str
    message: str
    retryable: bool = True


class CaseResult(Camel):
    case_id: str
    harness: str
    trial: int = Field(description="From 0.")
    run_id: str | None = None
    verdict: bool | None = Field(None, description="Absent if it was not measured.")
    scores: list[Score] = Field(default_factory=list)
    failure: Failure | None = None
    trace: list[dict[str, Any]] | None = None
    snapshot: Snapshot | None = None


class Results:
    """Those of one contestant. A trial that has not ended has none."""

    def __init__(self, directory: SweepDirectory, harness: str, case_ids: Mapping[str, str]) -> None:
        self._directory, self._harness = directory, harness
        self.case_ids = dict(case_ids)
        self.items: list[CaseResult] = []
        self.last_change = datetime.fromtimestamp(0, UTC)

    def read(self, record: SweepRecord, contestant: Contestant, is_running: bool, evidence: bool) -> None:
        for trial in record.each_trial():
            if trial.contestant != contestant:
                continue
            task, attempts = trial.task.id, self._directory.attempts(trial)
            if attempts:
                parts = self._of_run(task, attempts[-1], is_running, evidence)
            else:
                parts = self._of_unstarted(task)
            if parts:
                case_id = self.case_ids.get(task, task)
                self.items.append(
                    CaseResult(case_id=case_id, harness=self._harness, trial=trial.number - 1, **parts)
                )
        self.items.sort(key=lambda result: (result.case_id, result.trial))

    def _of_unstarted(self, task: str) -> dict[str, Any] | None:
        try:
            fault = self._directory.task_images(task).fault
        except UserError as error:
            fault = str(error)
        return {"failure": _failure("dispatch", "not_started", fault)} if fault else None

    def _of_run(
        self, task: str, run: RunDirectory, is_running: bool, evidence: bool
    ) -> dict[str, Any] | None:
        parts: dict[str, Any] = {"run_id": run.path.name}
        if run.is_behind_link(self._directory.results):
            return {**parts, "failure": _failure("run", "unreadable", "Its path has a link")}
        if not os.path.lexists(run.path / SUMMARY):
            killed = _failure("run", CANCELLED, "The process that ran it was killed")
            return None if is_running else {**parts, "failure": killed}
        try:
            summary, receipt = run.summary(), run.receipt()
        except UserError as error:
            return {**parts, "failure": _failure("run", "unreadable", str(error))}
        written = datetime.fromtimestamp((run.path / SUMMARY).stat().st_mtime, UTC)
        self.last_change = max(self.last_change, written)
        case = (receipt.task.config.get("grading") or {}).get("case") or {}
        self.case_ids.setdefault(task, case.get("id", task))
        parts["scores"] = list(_scores(summary, receipt, case))
        if receipt.status == "error":
            is_grading = ENDINGS[receipt.ending].retried == "grading"
            message = summary.patch_result.error_msg or receipt.ending
            parts["failure"] = _failure("grade" if is_grading else "run", receipt.ending, message)
        else:
            parts["verdict"] = receipt.status == "passed"
        if evidence:
            parts |= {"trace": list(trace_of(run)), "snapshot": snapshot_of(run)}
        return parts


def _failure(stage: str, code: str, message: str) -> Failure:
    return Failure.model_validate({"stage": stage, "code": code, "message": encodable(message)})


def _scores(summary: Summary, receipt: Receipt, case: Mapping[str, Any]) -> Iterator[Score]:
    graded = receipt.grading.scores if receipt.grading else ()
    for each in graded:
        yield _score(each.grader, each.passed, each.value, each.reason, each.milestone)
    if receipt.status == "error":
        return
    sample = sample_of(summary, receipt, "")
    if case:
        # A patch that does not apply reaches no grader, and has failed them all.
        reached = {each.grader for each in graded if not each.milestone}
        missed = (grader["name"] for grader in case.get("graders", ()) if grader["name"] not in reached)
        yield from (_score(name, False, None, summary.patch_result.error_msg) for name in missed)
    else:
        yield from (_score(name, passed) for name, passed in sample.checks.items())
    if sample.credit is not None:
        yield Score(grader_id="milestones", metric="credit", value=sample.credit)
    if (spend := sample.spends[0]) is not None:
        yield Score(grader_id="cost", metric="cost_usd", value=spend)
    yield Score(grader_id="latency", metric="agent_seconds", value=sample.seconds)


def _score(
    grader: str,
    passed: bool | None,
    value: float | None = None,
    detail: str | None = None,
    milestone: str | None = None,
) -> Score:
    metric = grader.replace("-", "_")
    named = {
        "grader_id": grader,
        "metric": f"milestone:{milestone}:{metric}" if milestone else metric,
        "detail": detail and encodable(detail),
    }
    if passed is None:
        return Score.model_validate(
            {**named, "status": "unmeasured", "reason": "grader_error", "retryable": True}
        )
    return Score.model_validate({**named, "value": passed if value is None else value, "pass": passed})
