"""A scorecard as Everdict's record of it."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import fmean
from statistics import mean as exact_mean
from typing import Any

from pydantic import Field

from ssebench.files import digest_of
from ssebench.records.result import NO_MODEL
from ssebench.scores.statistics import interval, pass_at
from ssebench.web.everdict.results import CANCELLED, CaseResult, Score
from ssebench.web.everdict.scorecards import Card, Status
from ssebench.web.everdict.wire import Camel, Fault


class Versioned(Camel):
    id: str
    version: str


class MetricSummary(Camel):
    metric: str
    count: int
    mean: float | None
    pass_rate: float | None
    unmeasured: int


class VerdictSummary(Camel):
    """Of trials."""

    verdicted: int
    passed: int
    failed: int
    pass_rate: float | None
    interval: tuple[float, float] | None = Field(description="95%, as `ssebench report` gives it.")
    policy_digest: str


class TrialSummary(Camel):
    cases: int
    min_trials: int
    max_trials: int
    pass_at1: float
    k: int
    pass_at_k: float
    flaky_cases: int
    flake_rate: float


class Outcomes(Camel):
    requested: int
    executed: int
    gradeable: int
    verdicted: int
    passed: int
    failed: int
    infra_failed: int
    cancelled: int
    unmeasured: int


class CasePass(Camel):
    passed: int = Field(alias="pass")
    total: int


class Subset(Camel):
    total: int
    selected: int
    ids: tuple[str, ...] | None
    tags: tuple[str, ...] | None
    limit: int | None


class PinnedHarness(Versioned):
    agent: str
    model: str | None
    spec_digest: str
    reference: bool = Field(description="Whether it applied the known fixes.")


class Manifest(Camel):
    dataset: Versioned
    harness: PinnedHarness
    grading: str | None = Field(description="Names the graders that took the place of the cases' own.")
    cases: dict[str, str] | None = Field(description="The digest of each case's files.")


class Detail(Camel):
    suite_id: str
    harness: str
    results: list[CaseResult]


class ScorecardRecord(Camel):
    id: str
    scorecard_id: str = Field(description="The same as `id`, under the name that Everdict's guide has.")
    tenant: str
    dataset: Versioned
    harness: Versioned
    status: Status
    created_at: datetime
    updated_at: datetime
    origin: dict[str, Any] | None
    error: Fault | None
    subset: Subset | None = Field(description="Present if only some of the cases were chosen.")
    outcomes: Outcomes
    headline_pass_rate: float | None
    case_pass: CasePass
    verdict_summary: VerdictSummary
    trial_summary: TrialSummary | None
    summary: list[MetricSummary]
    manifest: Manifest
    scorecard: Detail | None = Field(description="Left out of a list.")


def record_of(card: Card, *, detail: bool = True, evidence: bool = False) -> ScorecardRecord:
    found, sweep, who, submission = card.results(evidence), card.record, card.contestant, card.submission
    results, status, counts = found.items, card.status(found), list(tallies(found.items).values())
    outcomes = _outcomes(results, card.size)
    rate = outcomes.passed / outcomes.verdicted if counts else None
    dataset = Versioned(id=sweep.conditions.dataset, version=sweep.conditions.dataset_version)
    harness = Versioned(id=card.harness[0], version=card.harness[1])
    created = (submission.planned if submission else sweep).created_at
    error = submission.error if submission and status == "failed" else None
    files = {
        found.case_ids.get(t.id, t.id): f"sha256:{t.files_sha256}" for t in sweep.tasks if t.files_sha256
    }
    return ScorecardRecord(
        id=card.id,
        scorecard_id=card.id,
        tenant=card.slot.workspace.tenant,
        dataset=dataset,
        harness=harness,
        status=status,
        created_at=created,
        updated_at=max(submission.updated_at if submission else created, found.last_change),
        origin=submission.order.origin if submission else None,
        error=Fault(code="SCORECARD_FAILED", message=error) if error else None,
        subset=_subset(card),
        outcomes=outcomes,
        headline_pass_rate=rate,
        case_pass=CasePass.model_validate({"pass": outcomes.passed, "total": outcomes.verdicted}),
        verdict_summary=VerdictSummary(
            verdicted=outcomes.verdicted,
            passed=outcomes.passed,
            failed=outcomes.failed,
            pass_rate=rate,
            interval=interval(counts) if counts else None,
            policy_digest=digest_of(json.dumps({"graders": sweep.conditions.graders}).encode()),
        ),
        trial_summary=_trial_summary(counts) if counts and sweep.trials > 1 else None,
        summary=summarise(results),
        manifest=Manifest(
            dataset=dataset,
            harness=PinnedHarness(
                **dict(harness),
                agent=who.agent,
                model=None if who.model == NO_MODEL else who.model,
                spec_digest=f"sha256:{who.agent_sha256}",
                reference=who.reference,
            ),
            grading=sweep.conditions.graders,
            cases=files if detail else None,
        ),
        scorecard=Detail(suite_id=dataset.id, harness="@".join(card.harness), results=results)
        if detail
        else None,
    )


def tallies(results: Iterable[CaseResult]) -> dict[str, tuple[int, int]]:
    """For each case that has a verdict, its passes and its measured trials."""
    counts: dict[str, tuple[int, int]] = {}
    for result in results:
        if result.verdict is not None:
            passed, measured = counts.get(result.case_id, (0, 0))
            counts[result.case_id] = (passed + result.verdict, measured + 1)
    return counts


def summarise(results: Iterable[CaseResult]) -> list[MetricSummary]:
    by_metric: dict[str, list[Score]] = {}
    for score in (score for result in results for score in result.scores):
        by_metric.setdefault(score.metric, []).append(score)
    summaries = []
    for metric, scores in by_metric.items():
        values = [score.value for score in scores if score.value is not None]
        passes = [score.passed for score in scores if score.passed is not None]
        mean, rate = (float(exact_mean(own)) if own else None for own in (values, passes))
        unmeasured = len(scores) - len(values)
        summaries.append(
            MetricSummary(metric=metric, count=len(values), mean=mean, pass_rate=rate, unmeasured=unmeasured)
        )
    return summaries


def _outcomes(results: Sequence[CaseResult], requested: int) -> Outcomes:
    passed, failed = (sum(each.verdict is wanted for each in results) for wanted in (True, False))
    failures = [each.failure for each in results if each.failure and each.failure.code != CANCELLED]
    unmeasured = sum(failure.stage == "grade" for failure in failures)
    return Outcomes(
        requested=requested,
        executed=passed + failed + len(failures),
        gradeable=passed + failed + unmeasured,
        verdicted=passed + failed,
        passed=passed,
        failed=failed,
        infra_failed=len(failures) - unmeasured,
        cancelled=len(results) - passed - failed - len(failures),
        unmeasured=unmeasured,
    )


def _subset(card: Card) -> Subset | None:
    chosen, total, selected = card.record.selection, card.record.dataset_size, len(card.record.tasks)
    if selected == total and not (chosen.ids or chosen.tags or chosen.limit):
        return None
    return Subset(
        total=total, selected=selected, ids=chosen.ids or None, tags=chosen.tags or None, limit=chosen.limit
    )


def _trial_summary(counts: Sequence[tuple[int, int]]) -> TrialSummary:
    sizes, flaky = [measured for _, measured in counts], sum(0 < passed < n for passed, n in counts)
    return TrialSummary(
        cases=len(counts),
        min_trials=min(sizes),
        max_trials=max(sizes),
        pass_at1=fmean(passed / n for passed, n in counts),
        k=min(sizes),
        pass_at_k=fmean(pass_at(min(sizes), passed, n) for passed, n in counts),
        flaky_cases=flaky,
        flake_rate=flaky / len(counts),
    )
