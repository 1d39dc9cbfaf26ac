"""An SRE-Bench runner's standard output, turned into a dialog as it arrives."""

import json
from typing import Any

from sse.dialog import Dialog

MAX_LINE_BYTES = 2**20

# A dialog is read only up to a size, and its last entry must lie within that.
_ROOM_BYTES = 4 * 2**20
_ENTRY_BYTES = 128


class RunnerEvents:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog, self._rest = dialog, b""
        self._room, self._junk = _ROOM_BYTES, 0

    def feed(self, data: bytes) -> None:
        if self._room > 0:
            *lines, rest = (self._rest + data).split(b"\n")
            self._rest = rest[: MAX_LINE_BYTES + 1]
            for line in lines:
                self._take(line)

    def finish(self) -> str | None:
        """What is wrong with the output, if anything. The dialog gets that too."""
        self._take(self._rest)
        faults = [f"{self._junk} of its lines are not events"] * bool(self._junk)
        faults += ["it is too long for the dialog"] * (self._room <= 0)
        if not faults:
            return None
        self._dialog.note(warning := f"the runner's output is in runner.log; {', and '.join(faults)}")
        return warning

    def _take(self, line: bytes) -> None:
        if self._room <= 0 or not line.strip():
            return
        self._room -= _ENTRY_BYTES
        try:
            event: Any = json.loads(line) if len(line) <= MAX_LINE_BYTES else {}
        except (ValueError, RecursionError):
            event = {}
        match event:
            case {"type": "started"}:
                model = event.get("model")
                named = f", and names the model {model[:200]}" if isinstance(model, str) else ""
                self._dialog.note(f"the runner has started{named}")
            case {"type": "llm_call"}:
                self._dialog.count_turn(0, 0)
                self._dialog.note(f"model call {self._dialog.turns}")
            case {"type": "final"}:
                self._room -= len(line)
                text = event.get("text")
                self._dialog.message(text if isinstance(text, str) else "")
            case _:
                self._junk += 1
