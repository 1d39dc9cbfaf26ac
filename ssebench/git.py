"""The host's `git` program."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssebench.errors import UserError


class GitError(UserError):
    """Git refused a request."""


def git(folder: Path, *args: str) -> bytes:
    """The output of `git ARGS`, run in `folder`."""
    with spawn_git(folder, *args, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate()
    if process.returncode:
        raise GitError(f"git: {' '.join(errors.decode(errors='replace').split())}")
    return output


@contextmanager
def spawn_git(folder: Path, *args: str, **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A running `git ARGS` whose output is a pipe."""
    if not shutil.which("git"):
        raise UserError("this command needs git, which is not on the PATH; install it")
    # A git hook exports the variables of its own repository, and those would win over `folder`.
    bound = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    env = {name: value for name, value in os.environ.items() if name not in bound}
    env["GIT_TERMINAL_PROMPT"] = "0"
    with subprocess.Popen(["git", *args], cwd=folder, env=env, stdout=subprocess.PIPE, **streams) as process:
        yield process
