"""The bodies that the run routes and the run's WebSocket share, shaped as the daemon's are."""

from typing import Annotated, Literal

from fastapi import Depends, Path

from ssebench.documents import Model
from ssebench.records.result import PatchResult, RuntimeResult
from ssebench.web.runs import RunView
from ssebench.web.site import SiteDep


class Success(Model):
    success: Literal[True] = True


class Diff(Model):
    diff: str


class ChangedFile(Model):
    path: str
    status: Literal["modified", "added", "deleted"]
    additions: int
    deletions: int


class ChangedFiles(Model):
    files: list[ChangedFile]


class RunResult(Model):
    available: bool
    patch_result: PatchResult | None = None
    runtime_result: RuntimeResult | None = None


RunName = Annotated[str, Path(description="A run's ID or key.")]


def _named_run(id: RunName, site: SiteDep) -> RunView:
    return site.runs.find(id)


RunDep = Annotated[RunView, Depends(_named_run)]


def files_of(run: RunView) -> ChangedFiles:
    fields = ChangedFile.model_fields
    return ChangedFiles(
        files=[ChangedFile(**{key: getattr(file, key) for key in fields}) for file in run.files]
    )


def result_of(run: RunView) -> RunResult:
    if (summary := run.summary) is None:
        return RunResult(available=False)
    return RunResult(available=True, patch_result=summary.patch_result, runtime_result=summary.runtime_result)
