"""Diffs, test reports and dialogs."""

import difflib
import json
from contextlib import suppress
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import strategies as st

from sse_runtime.reports import read_report
from ssebench.datasets.diffs import InvalidDiff, parse_diff
from ssebench.datasets.patches import read_patch
from ssebench.errors import UserError
from ssebench.records.dialog import DialogReader
from ssebench.records.directory import DIALOG, RunDirectory
from tests.inputs.laws import CHARACTERS, jumble, law, words

LINES = st.lists(st.sampled_from(["a", "b", "", "-- x", "++ y", "@@ -1 +1 @@", "\\ z", "é\r"]), max_size=12)


def diff_of(old, new):
    """Both files, and a diff that has all of them as context."""
    before, after = ([f"{line}\n" for line in lines] for lines in (old, new))
    patch = "".join(difflib.unified_diff(before, after, "a/f", "b/f", n=20))
    return "".join(before).encode(), "".join(after).encode(), patch.encode()


@law(LINES, LINES)
def test_a_diff_turns_the_old_file_into_the_new(old, new):
    before, after, patch = diff_of(old, [*new, "end"])
    [change] = parse_diff(patch)
    assert (change.path, change.applied_to(before)) == ("f", after)


@law(LINES, LINES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_a_patch_survives_being_saved_on_windows(old, new, encoding, end):
    patch = diff_of(old, [*new, "end"])[2]
    assert read_patch(patch.decode().replace("\n", end).encode(encoding), "p") == patch


@law(
    jumble("\n--- a/f", "\n+++ b/f", "\n@@ -1,2 +1 @@", "\n-", "\n+", "\n\\", '"', "\\303", "\r"),
    examples=150,
)
def test_any_text_is_a_diff_or_is_refused(text):
    with suppress(InvalidDiff):
        assert all(
            isinstance(change.applied_to(b"a\n"), bytes | None) for change in parse_diff(text.encode())
        )
    with suppress(UserError):
        assert read_patch(text.encode(), "p")[-1:] in (b"", b"\n")


def _junit(name, result):
    inside = {"passed": "", "failed": "<failure/>", "skipped": "<skipped/>"}[result]
    return f"<testcase classname='p' name={quoteattr(name)}>{inside}</testcase>"


def _tap(name, result):
    escaped = name.replace("#", "\\#")
    return f"{'not ' * (result == 'failed')}ok 7 - p::{escaped}{' # SKIP' * (result == 'skipped')}"


WRITERS = {
    "junit": _junit,
    "tap": _tap,
    "go-json": lambda name, result: json.dumps({"Action": result[:4], "Package": "p", "Test": name}),
    "libtest": lambda name, result: (
        f"test p::{name} ... {({'passed': 'ok', 'failed': 'FAILED', 'skipped': 'ignored'})[result]}"
    ),
}
RESULTS = st.lists(
    st.tuples(words('a1é#<&"[/-', 3), st.sampled_from(["passed", "failed", "skipped"])), max_size=8
)


@pytest.mark.parametrize("form", WRITERS)
@law(RESULTS, st.sampled_from(["\n", "\r\n"]), examples=50)
def test_a_test_has_its_worst_result_whatever_surrounds_the_report(form, results, end):
    lines = [WRITERS[form](*each) for each in results]
    report = end.join(["Compiling", "<testsuite>", *lines, "</testsuite>", "done"])
    worst_last = sorted(results, key=lambda each: ("passed", "skipped", "failed").index(each[1]))
    assert read_report(form, report.encode()) == {f"p::{name}": result for name, result in worst_last}


@law(
    jumble(
        *(
            "<testsuite>",
            "</testsuite>",
            "<testcase name='a'/>",
            "<?xml version='1.0' encoding='",
            "'?>",
            "&#",
        ),
        *('{"Action":', '"pass"', ',"Package":[],"Test":', '"\\ud800"', "}", "[", "ok ", "test ", " ... "),
    ),
    st.binary(max_size=3),
    examples=200,
)
def test_no_report_raises_or_gives_a_name_that_cannot_be_stored(text, noise):
    for form in WRITERS:
        results = read_report(form, text.encode() + noise)
        assert json.loads(json.dumps(results, ensure_ascii=False).encode()) == results


CONTENTS = st.lists(st.text(CHARACTERS, max_size=10), max_size=6)


@law(CONTENTS, jumble(*'{}[]":,', '"seq"', "NaN"), st.lists(st.integers(0, 500), max_size=6), examples=60)
def test_a_dialog_is_the_same_wherever_its_writes_are_cut(tmp_path_factory, contents, junk, cuts):
    entries = ({"seq": number, "type": "message", "content": text} for number, text in enumerate(contents))
    data = "".join(f"{json.dumps(entry, ensure_ascii=False)}\n{junk}\n" for entry in entries).encode()
    (file := (run := tmp_path_factory.mktemp("run")) / DIALOG).parent.mkdir()
    reader, found = DialogReader(RunDirectory(run)), []
    for cut in [*sorted(cuts), len(data)]:
        file.write_bytes(data[:cut])
        found += reader.new_entries()
    assert [(entry.seq, entry.content) for entry in found] == list(enumerate(contents))
