"""The insides of Debian's files: the patches of a source package, and the files of binary packages."""

import io
import lzma
import os
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

from ssebench.errors import FetchError
from ssebench.store.tarballs import chunks, clean_path

_MERGED = ("bin", "lib", "lib64", "sbin")
_UNNEEDED = tuple(f"usr/share/{name}/" for name in ("doc", "info", "locale", "man", "perl", "zoneinfo"))
_AR_MAGIC, _AR_HEADER = b"!<arch>\n", 60
_PIECE, _MOST_THREADS = 2**21, 4


def read_patches(archive: Path) -> dict[str, bytes]:
    """The files of `debian/patches` in a `.debian.tar.*` archive."""
    with tarfile.open(archive) as tar:
        members = (
            member
            for member in tar
            if member.isreg() and clean_path(member.name).startswith("debian/patches/")
        )
        files = (
            (clean_path(member.name).removeprefix("debian/patches/"), tar.extractfile(member))
            for member in members
        )
        return {name: file.read() for name, file in files if file}


def write_root(packages: Iterable[Path], target: Path) -> None:
    """Write a tar of the packages' files with `/usr` merged: enough of a system for dpkg to install them."""
    with (
        tarfile.open(target, "w") as root,
        tempfile.TemporaryDirectory(dir=target.parent) as scratch,
        ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool,
    ):
        for name in _MERGED:
            folder, link = tarfile.TarInfo(f"usr/{name}"), tarfile.TarInfo(name)
            folder.type, folder.mode = tarfile.DIRTYPE, 0o755
            link.type, link.linkname = tarfile.SYMTYPE, folder.name
            root.addfile(folder)
            root.addfile(link)
        for data in pool.map(partial(_data_tar, folder=Path(scratch)), packages):
            for member, content in _members(data):
                member.name = _merged(member.name)
                if member.islnk():
                    member.linkname = _merged(member.linkname)
                if member.name and not member.name.startswith(_UNNEEDED):
                    root.addfile(member, content)
            root.members.clear()  # type: ignore[attr-defined]


def _merged(name: str) -> str:
    path = clean_path(name)
    return f"usr/{path}" if path.split("/")[0] in _MERGED else path


def _data_tar(package: Path, folder: Path) -> Path:
    """Put the package's archive of files in `folder`. Undoing xz is most of the work, and needs no GIL."""
    with package.open("rb") as file, tempfile.NamedTemporaryFile(dir=folder, delete=False) as data:
        file.seek(len(_AR_MAGIC))
        while not (header := file.read(_AR_HEADER)).startswith(b"data.tar"):
            if len(header) < _AR_HEADER:
                raise FetchError(f"{package.name} is not a Debian package")
            size = int(header[48:58])
            file.seek(size + size % 2, io.SEEK_CUR)
        if header.startswith(b"data.tar.xz"):
            xz = lzma.LZMADecompressor()
            while not xz.eof:
                piece = file.read(_PIECE) if xz.needs_input else b""
                if xz.needs_input and not piece:
                    raise FetchError(f"the Debian package {package.name} ends too soon")
                data.write(xz.decompress(piece, _PIECE))
        else:
            data.writelines(chunks(file, int(header[48:58])))
    return Path(data.name)


def _members(data: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    with tarfile.open(data) as tar:
        for member in tar:
            yield member, tar.extractfile(member) if member.isreg() else None
    data.unlink()
