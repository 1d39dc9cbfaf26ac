"""The read model: the runs of a results folder and of the backend, as one list and one view of each."""

from ssebench.web.runs.changes import DiffLine, FileDiff, parse_changes, similarity
from ssebench.web.runs.containers import Containers
from ssebench.web.runs.dialog import Dialog, DialogEntry, DialogPage
from ssebench.web.runs.index import Facets, RunPage, RunQuery, Runs
from ssebench.web.runs.rows import RunRow, RunStatus
from ssebench.web.runs.view import CheckView, LogPiece, RunView

__all__ = [
    "CheckView",
    "Containers",
    "Dialog",
    "DialogEntry",
    "DialogPage",
    "DiffLine",
    "Facets",
    "FileDiff",
    "LogPiece",
    "RunPage",
    "RunQuery",
    "RunRow",
    "RunStatus",
    "RunView",
    "Runs",
    "parse_changes",
    "similarity",
]
