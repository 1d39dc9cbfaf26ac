"""How far a sweep has come, counted from its run directories in constant memory."""

from dataclasses import dataclass, field

from ssebench.errors import UserError
from ssebench.records.directory import RunDirectory
from ssebench.records.receipt import Receipt
from ssebench.records.sweep import SweepDirectory, SweepRecord, Trial
from ssebench.runs import ENDINGS
from ssebench.scores.samples import agent_spend, spend_of


@dataclass
class Tally:
    """The trials of one contestant, or of all."""

    planned: int
    passed: int = 0
    failed: int = 0
    errors: int = 0
    """Tried this time, and not measured."""
    spend: float = 0.0
    unknown_spends: int = 0
    """Runs that were killed, whose model has no prices, or whose proxy was lost."""

    @property
    def done(self) -> int:
        return self.passed + self.failed

    @property
    def left(self) -> int:
        return self.planned - self.done - self.errors

    def count(self, status: str) -> None:
        self.passed += status == "passed"
        self.failed += status == "failed"
        self.errors += status == "error"

    def charge(self, spend: float | None) -> None:
        self.spend += spend or 0.0
        self.unknown_spends += spend is None

    @property
    def spend_in_words(self) -> str:
        unknown = f" and {self.unknown_spends} of unknown cost" if self.unknown_spends else ""
        return f"${self.spend:.2f}{unknown}"


@dataclass
class Standing:
    by_contestant: dict[str, Tally]
    open_tasks: dict[str, None] = field(default_factory=dict)
    """The tasks that have trials to do, in the order in which they come up."""

    @property
    def total(self) -> Tally:
        return Tally(*map(sum, zip(*(vars(t).values() for t in self.by_contestant.values()), strict=True)))


def whole_spend(receipt: Receipt) -> float | None:
    """Of the agent, the judges and the plugins. None if a part is unknown."""
    judges = receipt.grading.judges if receipt.grading else ()
    parts = [agent_spend(receipt), *(spend_of(judge.usage) for judge in judges)]
    if receipt.plugin_usage:
        parts.append(spend_of(receipt.plugin_usage))
    return None if None in parts else sum(filter(None, parts), 0.0)


def standing_of(directory: SweepDirectory, record: SweepRecord) -> Standing:
    planned = len(record.tasks) * record.trials
    standing = Standing({str(contestant): Tally(planned) for contestant in record.contestants})
    for trial in record.each_trial():
        tally = standing.by_contestant[str(trial.contestant)]
        receipts = list(map(_finished, directory.attempts(trial)))
        for receipt in receipts if record.is_paid(trial.contestant) else ():
            tally.charge(whole_spend(receipt) if receipt else None)
        if receipts and (last := receipts[-1]) and last.status != "error":
            tally.count(last.status)
        else:
            standing.open_tasks[trial.task.id] = None
    return standing


def is_measured(directory: SweepDirectory, trial: Trial) -> bool:
    attempts = directory.attempts(trial)
    receipt = _finished(attempts[-1]) if attempts else None
    return receipt is not None and receipt.status != "error"


def awaiting_grade(directory: SweepDirectory, trial: Trial) -> RunDirectory | None:
    """The trial's last finished attempt, if only its grading is worth doing again."""
    for attempt in reversed(directory.attempts(trial)):
        if receipt := _finished(attempt):
            return attempt if ENDINGS[receipt.ending].retried == "grading" else None
    return None


def _finished(run: RunDirectory) -> Receipt | None:
    try:
        run.summary()
        return run.receipt()
    except UserError:
        return None
