"""File trees that untrusted code has written, or is still writing, handled as root.

Nothing here follows a link, blocks on a pipe, or recurses as deep as such a tree. A root is an absolute
path with no link in it: an agent may be able to put one in the place of the whole source tree.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sse_runtime.layout import User

MAX_PATH_BYTES = 1024
_MAX_DEPTH = 100
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PASSAGE = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def _open_folder(root: Path, path: str = "", flags: int = _PASSAGE) -> Iterator[int]:
    """A descriptor of the folder at `path`, to list only with `_FOLDER`. Raises `OSError` at any link."""
    *way, last = (*root.parts, *filter(None, path.split("/")))
    folder = os.open("/", _PASSAGE)
    try:
        for name, how in (*((name, _PASSAGE) for name in way[1:]), (last, flags)):
            parent, folder = folder, os.open(name, how, dir_fd=folder)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def open_file(root: Path, path: str) -> BinaryIO:
    """The regular file at `path`. Raises `OSError` for anything else."""
    parent, _, name = path.rpartition("/")
    with _open_folder(root, parent) as folder:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is not a regular file")
    return os.fdopen(descriptor, "rb")


def read_link(root: Path, path: str) -> bytes:
    parent, _, name = path.rpartition("/")
    with _open_folder(root, parent) as folder:
        return os.readlink(os.fsencode(name), dir_fd=folder)


def unlink(path: Path) -> None:
    with _open_folder(path.parent) as folder:
        os.unlink(path.name, dir_fd=folder)


def too_long(path: str) -> bool:
    return len(os.fsencode(path)) > MAX_PATH_BYTES


def walk(root: Path, skip: str | None = None) -> Iterator[tuple[str, os.stat_result]]:
    """Every entry's relative path and status, a folder before its content.

    A folder that is named `skip`, or whose path is too long, is listed but not entered.
    """
    pending = [""]
    while pending:
        prefix = pending.pop()
        entries = []
        # An entry can vanish, or a folder turn into something else, while the agent is at work.
        with suppress(FileNotFoundError, NotADirectoryError), _open_folder(root, prefix, _FOLDER) as folder:
            for name in sorted(os.listdir(folder)):  # noqa: PTH208
                with suppress(FileNotFoundError):
                    entries.append((name, os.lstat(name, dir_fd=folder)))
        for name, status in entries:
            yield prefix + name, status
            if stat.S_ISDIR(status.st_mode) and name != skip and not too_long(prefix + name):
                pending.append(f"{prefix}{name}/")


def remove(path: Path) -> None:
    """Delete whatever is at `path`, if anything. Very deep folders are moved up, then emptied in their turn.

    No other folder is moved, since overlayfs cannot rename one that an image brought.
    """

    def empty(folder: int, depth: int) -> None:
        for name in _unlink_files(folder):
            if depth < _MAX_DEPTH:
                delete(folder, name, depth + 1)
            else:
                moved_up.append(os.urandom(12).hex())
                os.rename(name, moved_up[-1], src_dir_fd=folder, dst_dir_fd=top)

    def delete(parent: int, name: str, depth: int) -> None:
        folder = os.open(name, _FOLDER, dir_fd=parent)
        try:
            empty(folder, depth)
        finally:
            os.close(folder)
        os.rmdir(name, dir_fd=parent)

    moved_up: list[str] = []
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        with _open_folder(path, flags=_FOLDER) as top:
            empty(top, 0)
            while moved_up:
                delete(top, moved_up.pop(), 1)
        path.rmdir()


def _unlink_files(folder: int) -> list[str]:
    """Returns the names that remain: the subfolders."""
    subfolders = []
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            subfolders.append(entry.name)
        else:
            os.unlink(entry.name, dir_fd=folder)
    return subfolders


def give(path: Path, owner: User | None) -> None:
    if owner:
        os.lchown(path, owner.uid, owner.uid)


def make_folder(path: Path, owner: User | None, mode: int = 0o755) -> None:
    path.mkdir(mode)
    give(path, owner)


def copy(source: Path, target: Path, owner: User | None, *, as_links: bool = False) -> None:
    """Copy a trusted file or tree, with its times. With `as_links`, files become links to the originals."""
    status = source.lstat()
    if stat.S_ISDIR(status.st_mode):
        make_folder(target, owner)
        for child in source.iterdir():
            copy(child, target / child.name, owner, as_links=as_links)
    elif as_links:
        target.symlink_to(source)
    elif stat.S_ISLNK(status.st_mode):
        target.symlink_to(os.readlink(source))  # noqa: PTH115 (a Path would tidy the target)
        give(target, owner)
    elif stat.S_ISREG(status.st_mode):
        mode = 0o755 if status.st_mode & 0o100 else 0o644
        with source.open("rb", buffering=0) as original, create(target, mode, owner) as duplicate:
            while block := original.read(2**20):
                duplicate.write(block)
            duplicate.flush()
            os.utime(duplicate.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def create(path: Path, mode: int, owner: User | None) -> BinaryIO:
    """A file that did not exist, open for writing."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    if owner:
        os.fchown(descriptor, owner.uid, owner.uid)
    return os.fdopen(descriptor, "wb")
