"""Every file that people write means the same however it was saved or typed, or the cause is named."""

import pytest

from ssebench.errors import UserError
from tests.inputs.readers import KINDS

SAVED = {
    "as it is": lambda text: text,
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n", 1) + "\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
}

SPOILT = {
    "Windows-1252": (lambda text: f"{text}é".encode("cp1252"), r":\d+: byte 0xe9 is not UTF-8"),
    "UTF-16 with no mark": (
        lambda text: text.encode("ascii", "ignore").decode().encode("utf-16-le"),
        "UTF-16",
    ),
    "code fence": (lambda text: f"```\n{text}```\n", r":1: (.*code fence|expected NAME=value)"),
    "merge conflict": (
        lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n",
        r":1: (.*merge conflict|expected NAME=value)",
    ),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_saving_does_not_change_the_meaning(tmp_path, kind, save):
    assert kind.read(tmp_path, save(kind.text)) == kind.meaning


@pytest.mark.parametrize(("spoil", "cause"), SPOILT.values(), ids=SPOILT)
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_spoilt_file_is_named_with_the_cause(tmp_path, kind, spoil, cause):
    with pytest.raises(UserError, match=f"{kind.name}.*{cause}"):
        kind.read(tmp_path, spoil(kind.text))


def retyped(folder, name, old, new):
    assert old in KINDS[name].text
    return KINDS[name].read(folder, KINDS[name].text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("task", "id: toy", "---\nid: 'toy'  # the folder"),
        ("task", "build: 60", 'build: "60"'),
        ("task", "language: python", "language: Python"),
        ("agent", "true", "Yes"),
        ("agent", "1.10", '" 1.10 "'),
        ("models", "0.5", '"0.5"'),
        ("models", "0.5", "5e-1"),
        ("models", "4096", '"4096"'),
        ("models", "4096", "04096"),
        ("models", "false", '"false"'),
        ("models", "false", "FALSE"),
        ("models", "2024-10-21", '"2024-10-21"'),
        ("env", "KEY=made-up", "  export KEY = 'made-up'  # mine"),
        ("env", "KEY=", "KEY=\nKEY=\u00a0"),
        ("sweep", '"café"', '["café",]'),
        ("everdict", "300", '"300"'),
        ("everdict", "300", "300.0"),
        ("everdict", "é", "\\u00e9"),
    ],
)
def test_another_spelling_means_the_same(tmp_path, name, old, new):
    assert retyped(tmp_path, name, old, new) == KINDS[name].meaning


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("task", "id: toy", "id:\u00a0toy", ":1: .*no-break space"),
        ("task", "id: toy", "id:toy", ":2: .*space after the colon on the line before"),
        ("task", "type: café", "type: CWE-22: traversal", "holds `: ` in quotes"),
        ("task", "- shelf/**", "- **/*.py", r"starts with \*.* in quotes"),
        ("task", "- shelf/**", "- *.py", r"starts with \*.* in quotes"),
        ("task", "^ESCAPED", r'"^\d+"', "write . as"),
        (
            "task",
            "editable:\n  - shelf/**",
            "editable: shelf/**",
            r"editable: expected a list; .*\[brackets\]",
        ),
        ("task", "project: shelf", "project:", ":2: project: expected text, but it has no value"),
        ("task", "project: shelf", "project: \x1b[1mshelf", ":2: .*control character U.001B"),
        ("task", "project: shelf", "---\nproject: shelf", ":2: .*second document"),
        ("dataset", "version: 1.10", "version:1.10", "space after the colon"),
        ("dataset", "version: 1.10", "version:\u00a01.10", "space after the colon"),
        ("dataset", "version: 1.10", "", "the file is empty"),
        ("agent", "1.10", "“1.10”", ":2: these quotes are typographic"),
        ("agent", "  GREETING", "\tGREETING", ":5: .*spaces, not tabs"),
        ("agent", "  COLOUR", "\u00a0\u00a0COLOUR", ":6: .*no-break space"),
        ("agent", "name", "\u200bname", ":1: .*zero width space"),
        ("agent", "true", "maybe", ":7: uses_model: expected true or false"),
        ("models", "    user", "    \u00a0user", ":5: .*no-break space"),
        ("models", "0.5", "0,5", "temperature is '0,5'; give a number"),
        ("models", "model_name: big", "model_name: 4.1", "model_name: expected text; put it in quotes"),
        ("env", "made-up", "“made-up”", ":2: these quotes are typographic"),
        ("env", "made-up", "made-up\u200b", ":2: .*invisible character"),
        ("env", "KEY", "$env:KEY", ":2: expected NAME=value"),
        ("env", "made-up", r'"C:\temp\new"', ":2: .*use single quotes"),
        ("image", '"pypi"', "pypi", ":5: .*put text in quotes"),
        ("image", '"café"', "1.10", "args.GREETING: expected text; put it in quotes"),
        ("image", '"café"', "1.2.3", ":2: .*put text in quotes"),
        ("image", "kind = ", "kind =\u00a0", ":5: .*no-break space"),
        ("image", '"pypi"', "“pypi”", ":5: .*typographic"),
        ("sweep", "true", "True", ":5: .*lower case"),
        ("sweep", "2.5", "2,5", ":4: .*decimal point"),
        ("sweep", "trials = 3", "trials: 3", ":3: .*key = value"),
        ("sweep", "3", '"3"', "trials: expected a whole number, with no quotes"),
        ("sweep", '"café"', r'"C:\Users\me"', ":2: .*write . as"),
        ("sweep", '"café"', r'"D:\data"', ":2: .*write . as"),
        ("everdict", '"café"', '"café",', "remove the comma"),
        ("everdict", "{", "// smoke tests\n{", ":1: .*no comments"),
        ("everdict", '"id"', "'id'", ":2: .*double quotes"),
        ("everdict", '"id"', "“id”", ":2: .*typographic"),
        ("everdict", "300", "None", "write true, false and null"),
        ("everdict", '"café"', r'"D:\data"', "write . as"),
        ("everdict", '"café"', r'"caf\ud83d"', "half of a character"),
        ("everdict", '"id": "smoke"', '"id": "smoke", "id": "fire"', "the key 'id' is in one object twice"),
        ("everdict", "]\n}\n", "", "ends too soon"),
    ],
)
def test_a_slip_is_named_with_its_fix(tmp_path, name, old, new, cause):
    with pytest.raises(UserError, match=cause):
        retyped(tmp_path, name, old, new)
