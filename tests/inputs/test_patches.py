import subprocess

import pytest

from ssebench.datasets.patches import read_patch
from ssebench.errors import UserError
from tests.support.tasks import FIXED, PROJECT, make_patch
from tests.support.trees import write_tree

MEANT = f"{FIXED}# café\n"
PATCH = make_patch({"shelf/paths.py": MEANT})


@pytest.mark.parametrize(
    "saved",
    [
        PATCH.replace("\n", "\r\n").encode("utf-8-sig"),
        PATCH.replace("\n", "\r\n").encode("utf-16"),
        PATCH.replace("\n", "\r\n", 6).encode(),
        PATCH.rstrip().encode(),
        PATCH.replace("\n \n", "\n\n").encode(),
        f"Here is the fix:\n\n```diff\n{PATCH}```\n".encode(),
        f"It undoes this:\n\n    --- a/x\n    +++ b/x\n    @@ -1 +1 @@\n\n{PATCH}".encode(),
    ],
    ids=["Notepad", "PowerShell", "mixed", "no last line end", "trimmed", "from a chat", "quoting another"],
)
def test_git_makes_the_same_change_of_it(tmp_path, saved):
    write_tree(tmp_path, PROJECT)
    subprocess.run(["git", "apply"], input=read_patch(saved, "p"), cwd=tmp_path, check=True)
    assert (tmp_path / "shelf/paths.py").read_bytes() == MEANT.encode()


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("".join(f"\x1b[1m{line}\x1b[m\n" for line in PATCH.splitlines()), "colour codes"),
        (PATCH.replace("\n", "\r"), "CR alone"),
        (PATCH.replace("\n", " \n"), "spaces added"),
        (PATCH.replace(" ", "\u00a0"), "no-break spaces"),
        ("".join(f"    {line}\n" for line in PATCH.splitlines()), "is indented"),
        (MEANT, "is not a diff"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_damaged_patch_gets_a_cause_and_no_verdict(saved, cause):
    with pytest.raises(UserError, match=f"^p .*{cause}.*git diff"):
        read_patch(saved.encode(), "p")
