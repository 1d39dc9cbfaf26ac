import json
from contextlib import suppress

import pytest
import tomlkit
import yaml
from hypothesis import strategies as st

from ssebench.documents import InvalidDocument, parse_json, parse_yaml, read_toml
from ssebench.errors import UserError
from ssebench.files import decode_text
from tests.inputs.laws import CHARACTERS, jumble, law, words
from tests.inputs.readers import KINDS

TEXT = st.text(CHARACTERS, max_size=20)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words("ab1 :#-"), inner, max_size=4),
    max_leaves=10,
)
MARKS = [
    *"[]{},:\"'\\#-.=&*!|>?%@`\t~\u00a0“\x07\x85",
    ": ",
    "- ",
    "<<: ",
    "&a ",
    "*a",
    "---",
    "\\u",
    "0x",
    "_",
]
TAGS = [f"!!{name} " for name in ("int", "float", "bool", "binary", "timestamp", "set", "map", "seq", "null")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("laws")


@law(TEXT, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]), st.sampled_from(["\n", "\r\n", "\r"]))
def test_text_survives_every_encoding_and_line_end(text, encoding, end):
    assert decode_text(text.replace("\n", end).encode(encoding), "f") == text


@law(VALUES, st.booleans())
def test_what_a_library_writes_is_read_back(value, choice):
    assert parse_json(json.dumps(value, ensure_ascii=choice), "f").data == value
    assert parse_yaml(yaml.safe_dump(value, default_flow_style=choice), "f").data == value


@law(st.dictionaries(words("ab.\" '"), words("ab.,{\"'\n", 200), max_size=4), examples=50)
def test_dots_in_toml_text_are_not_taken_for_nesting(folder, table):
    (folder / "f").write_text(tomlkit.dumps(table | {"long": ", " + "a." * 70}))
    assert read_toml(folder / "f").data == table | {"long": ", " + "a." * 70}


@law(jumble(*MARKS, *TAGS), examples=200)
def test_any_text_is_read_or_refused_on_one_of_its_lines(folder, text):
    (folder / "f").write_text(text)
    for read in (
        lambda: parse_json(text, "f"),
        lambda: parse_yaml(text, "f"),
        lambda: read_toml(folder / "f"),
    ):
        try:
            read()
        except InvalidDocument as error:
            assert all(1 <= (each.line or 1) <= len(text.splitlines()) + 2 for each in error.problems)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@law(
    st.integers(0, 10_000),
    st.integers(0, 12),
    st.sampled_from(["", "null", "[]", "{}", "1e999", *MARKS]),
    examples=25,
)
def test_no_edit_of_a_sample_raises_anything_but_a_message(tmp_path_factory, kind, place, length, typed):
    start = place % len(kind.text)
    with suppress(UserError):
        kind.read(tmp_path_factory.mktemp("edit"), kind.text[:start] + typed + kind.text[start + length :])
