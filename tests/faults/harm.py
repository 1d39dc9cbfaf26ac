"""Ways to harm a command, and what must hold of a store afterwards."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ssebench.store import Store
from ssebench.store.audit import audit

PAGE = os.sysconf("SC_PAGE_SIZE")


def kill_at(patterns, *args, cwd, env):
    """Run the command until the point that `doomed.py` describes, which it must reach."""
    command = [sys.executable, Path(__file__).with_name("doomed.py"), json.dumps(patterns), *map(str, args)]
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, f"exit {done.returncode} before {patterns}\n{done.stderr}"


def assert_sound(path):
    """Every blob has its digest, and every image that the index lists is whole."""
    found = audit(Store(path))
    assert (found.damaged, found.incomplete) == ([], [])


def assert_says_full(stderr, disk):
    said = stderr.splitlines()[-1]
    assert said.startswith(f"error: {disk.path}"), stderr
    assert "No space left on device; free some space" in said, stderr


def half_done(path):
    """The files of unfinished work in a store."""
    found = (file for name in ("tmp", "cache/downloads") for file in (path / name).rglob("*"))
    return [file for file in found if file.is_file()]


@dataclass
class Disk:
    """A tmpfs."""

    path: Path

    def leave(self, free):
        """Make it so large that `free` bytes more fit."""
        status = os.statvfs(self.path)
        used = (status.f_blocks - status.f_bfree) * status.f_frsize
        subprocess.run(["mount", "-o", f"remount,size={used + free}", self.path], check=True)
