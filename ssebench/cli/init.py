"""`ssebench init`."""

import os
import secrets
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from ssebench import paths
from ssebench.cli.commands import Handler
from ssebench.errors import UserError
from ssebench.files import read_text, write_atomic

_EMPTY_SECRET = "\nLITELLM_MASTER_KEY=\n"


def init(_: ArgumentParser) -> Handler:
    return _init


def _init(_: Namespace) -> int:
    home, workspace = paths.home(), Path.cwd()
    makers: dict[str, Callable[[Path], object]] = {
        ".env": lambda path: write_atomic(path, _env_file(home), 0o600),
        "models/": lambda path: _copy_folder(home / "models", path),
        "results/": Path.mkdir,
    }
    for name in makers:
        if os.path.lexists(path := workspace / name) and path.is_dir() != name.endswith("/"):
            raise UserError(f"{path} is in the way of the workspace's {name}; move it and try again")
    for name, make in makers.items():
        if (path := workspace / name).exists():
            print(f"Kept {path}")
        else:
            make(path)
            print(f"Wrote {path}")
    print("Add your providers' keys to .env, then check the host with `ssebench doctor`.")
    return 0


def _env_file(home: Path) -> str:
    secret = f"{_EMPTY_SECRET.rstrip()}sk-{secrets.token_hex(32)}\n"
    return read_text(home / ".env.example").replace(_EMPTY_SECRET, secret)


def _copy_folder(source: Path, target: Path) -> None:
    """Copy bytes but not modes, since an installation may be read-only and the copy is for editing."""
    partial = target.with_name(f".{target.name}.partial")
    partial.mkdir(exist_ok=True)
    for file in source.iterdir():
        shutil.copyfile(file, partial / file.name)
    partial.rename(target)
