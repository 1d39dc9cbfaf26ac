"""Dockerfiles, image references, registry names, versions, Debian's listings and layers."""

import io
import json
import re
from contextlib import suppress
from urllib.parse import quote

from hypothesis import strategies as st

from ssebench.build.dockerfile import REGISTRY_PREFIX, parse_dockerfile
from ssebench.build.references import image_name, image_references, impurities, mount_points, with_parents
from ssebench.build.sources.apt import binary_files, source_files
from ssebench.datasets.placement import copies_of
from ssebench.datasets.versions import version_order
from ssebench.errors import UserError
from ssebench.files import digest_of
from ssebench.registry.names import Prefix, repository_of
from ssebench.store.entries import FOLDER, Entry, ancestors, layer_between, stack
from ssebench.store.tarballs import canonical_tar, clean_path, list_tar
from tests.inputs.laws import CHARACTERS, jumble, law, words

DOCKERFILES = jumble(
    *(
        "\nFROM ",
        "\nRUN ",
        "\nCOPY ",
        "\nARG ",
        "\nADD ",
        "\nWORKDIR ",
        " AS ",
        "\\\n",
        "\r\n",
        "<<E",
        "\nE\n",
    ),
    *("# escape=`\n", "--from=", "--mount=", "target=", "${a:-", "$a", *"#`\\\"'[],}=/"),
)
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["RUN", "COPY", "ENV", "CMD"]), st.lists(words("abc/.$="), min_size=1, max_size=4)
    ),
    max_size=5,
)
GAPS = st.sampled_from([" ", "\t ", " \\\n  ", " \\  \n\n  # why\n "])


@law(STEPS, GAPS, st.sampled_from(["\n", "\r\n"]), st.sampled_from([str.upper, str.lower]))
def test_the_layout_of_a_dockerfile_does_not_change_its_instructions(steps, gap, end, case):
    text = "".join(f"{case(keyword)}{gap}{gap.join(rest)}\n# next\n\n" for keyword, rest in steps)
    found = parse_dockerfile(text.replace("\n", end)).instructions
    assert [(each.keyword, list(each.words)) for each in found] == steps
    assert all(text.split("\n")[each.line - 1].startswith(case(each.keyword)) for each in found)


@law(st.lists(st.text(CHARACTERS, max_size=8), max_size=4))
def test_the_json_form_keeps_any_words(arguments):
    assert parse_dockerfile(f"CMD {json.dumps(arguments)}").instructions[0].words == tuple(arguments)


@law(DOCKERFILES, examples=150)
def test_any_dockerfile_is_read_and_keeps_its_lines_when_its_parents_are_replaced(rest):
    before = parse_dockerfile(text := f"FROM base\n{rest}")
    assert all(1 <= line <= text.count("\n") + 1 for line, _ in impurities(before))
    assert all(not copy.source.startswith(("/", "../")) for copy in copies_of(before))
    assert all(path in text.replace("\\\n", "") for path in mount_points(text) if path.isalnum())
    tags = {reference: f"parent:{number}" for number, reference in enumerate(image_references(before))}
    after = parse_dockerfile(with_parents(text, tags))
    assert [stage.base for stage in after.stages] == [
        tags.get(stage.base, stage.base) for stage in before.stages
    ]
    assert [each.line for each in after.instructions] == [each.line for each in before.instructions]


PATHS = st.lists(words(), min_size=1, max_size=3).map("/".join)
HOSTS = st.sampled_from(["localhost", "localhost:5000", "registry.example.org", "[::1]:5000", "10.0.0.1"])


@law(
    st.just("") | HOSTS.map("{}/".format), PATHS, st.sampled_from(["", ":1.0"]), st.booleans(), st.booleans()
)
def test_a_reference_gives_up_its_name(host, path, tag, pinned, ours):
    reference = REGISTRY_PREFIX * ours + host + path + tag + f"@{digest_of(b'')}" * pinned
    assert image_name(reference) == host + path


@law(HOSTS, PATHS, jumble("localhost", *"/.:@[]-_A", "://"), examples=100)
def test_a_prefix_reads_back_as_it_is_shown(host, path, other):
    assert Prefix.parse(f" {host}/{path}/ ") == Prefix(host, path)
    with suppress(UserError):
        prefix = Prefix.parse(other)
        assert Prefix.parse(str(prefix)) == prefix


@law(jumble(*"/._-A+İ"), examples=200)
def test_any_name_becomes_a_repository_that_a_registry_takes(name):
    component = r"[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*"
    assert re.fullmatch(f"{component}(/{component})*", repository := repository_of(name))
    assert repository_of(repository) == repository


NUMBERS = st.tuples(*[st.integers(0, 12)] * 3)


@law(NUMBERS, NUMBERS, st.integers(0, 12), jumble(*"v.-+²٣", "rc"))
def test_versions_are_in_semantic_order(one, other, candidate, anything):
    first, second = (".".join(map(str, numbers)) for numbers in (one, other))
    assert (version_order(first) < version_order(second)) == (one < other)
    ordered = [f"{first}-rc.{candidate}", f"{first}-rc.{candidate + 1}", first]
    assert [
        each for each in sorted([*ordered[::-1], anything], key=version_order) if each != anything
    ] == ordered


FILES = st.lists(st.tuples(words("ab1+-."), words("019.+~-"), st.integers(1, 10**10)), max_size=4)


@law(FILES)
def test_apts_list_of_packages_keeps_every_debian_version(files):
    wanted = [(f"pool/main/p/{name}_{version}_amd64.deb", size) for name, version, size in files]
    listed = "".join(
        f"'http://mirror.invalid/pool/debian/{quote(path)}' x_1%3a2.deb {size} SHA256:{'a' * 64}\n"
        for path, size in wanted
    )
    found = binary_files(f"Reading package lists...\n{listed}")
    assert [(file.path, file.size, file.digest) for file in found] == [
        (*w, f"sha256:{'a' * 64}") for w in wanted
    ]


@law(st.lists(FILES, max_size=3))
def test_a_control_stanza_gives_each_file_its_own_folder_and_sha256(stanzas):
    listed, wanted = "", []
    for number, files in enumerate(stanzas):
        rows = [(f"{name}_{version}.orig.tar.xz", size) for name, version, size in files]
        listed += "Package: p\n"
        for field, digits in (("Files", 32), ("Checksums-Sha256", 64), ("Checksums-Sha512", 128)):
            listed += f"{field}:\n" + "".join(f" {'b' * digits} {size} {name}\n" for name, size in rows)
        listed += f"Directory: pool/{number}\n\n"
        wanted += [(f"pool/{number}/{name}", size, f"sha256:{'b' * 64}") for name, size in rows]
    assert [(file.path, file.size, file.digest) for file in source_files(listed)] == wanted


def _tree(files):
    folders = {folder for path in files for folder in ancestors(path)}
    entries = {
        path: Entry("file", 0o644, size=len(data), content=digest_of(data)) for path, data in files.items()
    }
    return entries | dict.fromkeys(folders, FOLDER)


NAMES = st.lists(st.sampled_from(["a", "a-b", "é", "n" * 120]), min_size=1, max_size=3).map("/".join)
CONTENTS = [b"", b"x", bytes(512)]
TREES = st.dictionaries(NAMES, st.sampled_from(CONTENTS), max_size=6).map(_tree)


@law(TREES, TREES)
def test_the_layer_between_two_trees_turns_one_into_the_other_through_a_tar(below, tree):
    contents = {digest_of(data): data for data in CONTENTS}
    tar = b"".join(canonical_tar(layer_between(below, tree), lambda _, entry: [contents[entry.content]]))
    assert stack(below, list_tar(io.BytesIO(tar), "layer")) == tree


@law(jumble("/", "..", ".", "//"))
def test_no_members_name_leaves_the_root(name):
    assert not (path := clean_path(name)) or not {"", ".", ".."} & set(path.split("/"))
