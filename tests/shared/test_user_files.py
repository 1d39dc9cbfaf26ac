import pytest

from ssebench.build.spec import read_image_config
from ssebench.documents import InvalidDocument, Model, parse_json, parse_yaml
from ssebench.errors import UserError
from ssebench.files import atomic_file, read_text
from ssebench.settings import Settings, read_env_file

ENV = "# keys\nA=é$HOME\nexport B = 'two words'  # note\nEMPTY=\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_env_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / ".env").write_bytes(ENV.replace("\n", newline).encode(encoding))
    assert read_env_file(tmp_path / ".env") == {"A": "é$HOME", "B": "two words", "EMPTY": ""}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ENV.encode("latin-1"), r":2: byte 0xe9 is not UTF-8 .*Latin-1"),
        ("A=1".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (b"A=1\n\nKEY: sk-secret\n", ":3: expected NAME=value"),
        (b"A=1\nsk-secret\n", ":2: expected NAME=value"),
        (b'KEY="sk-secret\n', ":1: expected NAME=value"),
    ],
)
def test_a_bad_env_file_names_the_cause_but_no_secret(tmp_path, content, cause):
    (tmp_path / ".env").write_bytes(content)
    with pytest.raises(UserError, match=cause) as raised:
        read_env_file(tmp_path / ".env")
    assert "sk-secret" not in str(raised.value)


def test_settings_are_checked_where_they_are_read(tmp_path):
    settings = Settings(tmp_path, tmp_path, {"ON": " Yes ", "EMPTY": "", "BAD": "2x"})
    assert (settings.switch("ON"), settings.switch("EMPTY"), settings.integer("EMPTY", 7)) == (True, False, 7)
    for read in (settings.switch, lambda name: settings.integer(name, 1)):
        with pytest.raises(UserError, match="BAD is '2x'"):
            read("BAD")


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(b"x" * (2**20 + 1))
    with pytest.raises(UserError, match="limit of 1 MiB"):
        read_text(tmp_path / "big", 2**20)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "f") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


def test_yaml_merges_and_can_keep_scalars_as_typed():
    text = "base: &b {x: 1.10, y: 0123}\nown: {<<: *b, y: ~}\n"
    assert parse_yaml(text, "f").data["own"] == {"x": 1.1, "y": None}
    assert parse_yaml(text, "f", scalars_as_text=True).data["base"] == {"x": "1.10", "y": "0123"}


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (parse_yaml, "a: 1\nb: 2\na: 3\n", "on line 1 and again on line 3"),
        (parse_yaml, "a:\n\tb: 1\n", "f:2: .*spaces, not tabs"),
        (parse_yaml, "a: !!python/name:os.system x", "not valid YAML"),
        (parse_yaml, "[" * 100_000, "64 levels"),
        (parse_yaml, "&a [*a]", "64 levels"),
        (
            parse_yaml,
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)),
            "values",
        ),
        (parse_json, '{\n"a": }', "f:2: not valid JSON"),
        (parse_json, "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_malformed_document_names_the_cause(parse, text, cause):
    with pytest.raises(InvalidDocument, match=cause):
        parse(text, "f")


def test_every_problem_of_a_model_has_its_line():
    class Sample(Model):
        name: str
        sizes: list[int]

    with pytest.raises(InvalidDocument) as raised:
        parse_yaml("sizes:\n  - 1\n  - many\nnmae: x\n", "f").parse(Sample)
    assert [(p.line, p.message.split(":")[0]) for p in raised.value.problems] == [
        (1, "name"),
        (3, "sizes.1"),
        (4, "nmae"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('kind = "PyPI"', r"inputs.x: unknown kind 'PyPI'.*; choose from conda, crates, debian, "),
        ('package = "h11"', "inputs.x: the key `kind` is required"),
    ],
)
def test_an_input_of_no_known_kind_is_explained(tmp_path, line, cause):
    (tmp_path / "image.toml").write_text(f"[inputs.x]\n{line}\n")
    with pytest.raises(InvalidDocument, match=cause):
        read_image_config(tmp_path / "image.toml")
