"""A terminal's screen, kept on the server: the browser gets rows of text, never a container's own codes."""

from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyte
from pyte.screens import Char, Margins

_HISTORY = 2000
_CURSOR_KEYS, _BRACKETED_PASTE = 1 << 5, 2004 << 5
_STYLES = ("bold", "underscore")

Row = list[tuple[str, str, str, str]]
"""Stretches of text, each with its colour, its background and its styles."""


class Screen(pyte.Screen):
    def __init__(self, columns: int, lines: int) -> None:
        super().__init__(columns, lines)
        self._answer = ""
        self._stream = pyte.ByteStream(self)
        self._scrolled: list[Row] = []
        self._cursor_line = 0

    def feed(self, data: bytes) -> bytes:
        """Returns what a terminal says to a program that asks, such as where the cursor is."""
        self._answer = ""
        # pyte raises on a code with arguments that it does not expect, and is then ready for more.
        for number, piece in enumerate(data.split(b"\x1b")):
            with suppress(TypeError, ValueError, LookupError, AssertionError, UnboundLocalError):
                self._stream.feed(b"\x1b" * (number > 0) + piece)
        return self._answer.encode()

    def fit(self, columns: int, lines: int) -> None:
        """pyte would drop the top rows of a screen that shrinks, even if the others are blank."""
        lost = max(0, self.cursor.y - lines + 1)
        self._scrolled += map(self._row, range(lost))
        kept = {y: self.buffer[y + lost] for y in range(lines)}
        self.buffer.clear()
        self.buffer.update(kept)
        self.cursor.y -= lost
        self.lines = min(self.lines, lines)
        self.resize(lines, columns)
        self.margins = None
        self.dirty.update(range(lines))

    def write_process_input(self, data: str) -> None:
        self._answer += data

    def index(self) -> None:
        top, bottom = self.margins or Margins(0, self.lines - 1)
        if top == 0 and self.cursor.y == bottom:
            self._scrolled.append(self._row(0))
        super().index()

    def changes(self) -> dict[str, Any]:
        """What the browser needs to catch up."""
        lines = sorted(y for y in self.dirty | {self._cursor_line, self.cursor.y} if y < self.lines)
        scrolled, self._scrolled, self._cursor_line = self._scrolled[-_HISTORY:], [], self.cursor.y
        self.dirty.clear()
        cursor = None if self.cursor.hidden else min(self.cursor.x, self.columns - 1)
        return {
            "height": self.lines,
            "scrolled": scrolled,
            "rows": [(y, self._row(y, cursor if y == self.cursor.y else None)) for y in lines],
            "cursorKeys": _CURSOR_KEYS in self.mode,
            "bracketedPaste": _BRACKETED_PASTE in self.mode,
        }

    def _row(self, y: int, cursor: int | None = None) -> Row:
        line = self.buffer[y]
        width = min(max([*line, cursor or 0]) + 1, self.columns)
        cells = [(line[x].data, _look(line[x], x == cursor)) for x in range(width)]
        stretches = groupby(cells, itemgetter(1))
        return [
            ("".join(text for text, _ in own), ink, paper, styles) for (ink, paper, styles), own in stretches
        ]


def _look(cell: Char, has_cursor: bool) -> tuple[str, str, str]:
    styles = [name for name in _STYLES if getattr(cell, name)] + ["reverse"] * (cell.reverse != has_cursor)
    return cell.fg, cell.bg, " ".join(styles)
