"""`dialog.jsonl`: the agent's own account of its work, read leniently because the agent writes it."""

import json
from typing import Any

from pydantic import Field, ValidationError

from ssebench.documents import MAX_DEPTH, is_deeper
from ssebench.errors import UserError
from ssebench.records.directory import DIALOG, MAX_FILE_BYTES, RunDirectory
from ssebench.records.result import OpenModel

MAX_ENTRIES = 200_000


class Tokens(OpenModel):
    input: int = Field(0, alias="in")
    output: int = Field(0, alias="out")


class Entry(OpenModel):
    """One line. Which fields it has depends on its `type`."""

    seq: int
    type: str
    ts: str | None = None
    role: str | None = None
    content: str | None = None
    tokens: Tokens | None = None
    tool_id: str | None = None
    name: str | None = None
    status: str | None = None
    args: dict[str, Any] | None = None
    result: Any = None
    error: Any = None
    message: str | None = None

    @property
    def action(self) -> str | None:
        """What the agent is doing, in a few words, if this entry tells."""
        if self.type == "tool" and self.status == "running":
            subject = next((value for value in (self.args or {}).values() if isinstance(value, str)), "")
            return " ".join(f"{self.name or 'tool'} {subject[:200]}".split())
        if self.type in ("message", "thinking") and self.content:
            return " ".join(self.content[:200].split())
        return None


class DialogReader:
    """Follows a dialog while it is written. A missing file is an empty dialog, and bad lines are skipped."""

    def __init__(self, directory: RunDirectory) -> None:
        self._directory = directory
        self._offset = self._count = 0

    def new_entries(self) -> list[Entry]:
        """The entries since the last call, up to `MAX_FILE_BYTES` and `MAX_ENTRIES` in all."""
        try:
            with self._directory.open(DIALOG) as file:
                file.seek(self._offset)
                data = file.read(MAX_FILE_BYTES - self._offset)
        except (FileNotFoundError, UserError):
            return []
        whole, newline, rest = data.rpartition(b"\n")
        if _parse(rest):
            whole, newline = data, b""
        self._offset += len(whole) + len(newline)
        entries = []
        for line in whole.split(b"\n", MAX_ENTRIES):
            if self._count < MAX_ENTRIES and (entry := _parse(line)):
                self._count += 1
                entries.append(entry)
        return entries


def _parse(line: bytes) -> Entry | None:
    try:
        # NaN is not JSON, so it is passed on as text.
        fields = json.loads(line.decode("utf-8-sig", "replace"), parse_constant=str)
        # JSON that could only just be read would be too deep to write inside a trajectory.
        return None if is_deeper(fields, MAX_DEPTH) else Entry.model_validate(fields)
    except (ValidationError, ValueError, RecursionError):
        return None
