"""The files of one commit as a canonical tar, which `git archive` does not promise to give."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ssebench.build.download import public
from ssebench.build.inputs import Git
from ssebench.errors import FetchError
from ssebench.git import GitError, git, spawn_git
from ssebench.store.entries import Entry
from ssebench.store.tarballs import END_OF_ARCHIVE, chunks, member


def commit_tar(wanted: Git, scratch: Path) -> Iterator[bytes]:
    """The commit's tree under a folder named after it. Submodules are left out."""
    # The working directory stays, since the URL may be a relative path.
    here, bare = Path(), ("--git-dir", str(scratch))
    git(here, *bare, "init", "--bare", "--template=")
    reason = None
    try:
        git(here, *bare, "fetch", "--depth=1", "--", wanted.url, wanted.commit)
    except GitError as error:  # Some servers give only what a branch or tag names.
        reason = error
        with suppress(GitError):
            git(here, *bare, "fetch", "--", wanted.url, "+refs/*:refs/theirs/*")
    try:
        listed = git(here, *bare, "ls-tree", "-r", "-z", "--long", wanted.commit)
    except GitError as error:
        place = public(wanted.url)
        raise FetchError(f"cannot fetch commit {wanted.commit} from {place}: {reason or error}") from None
    with spawn_git(here, *bare, "cat-file", "--batch", stdin=subprocess.PIPE) as reader:
        assert reader.stdin is not None and reader.stdout is not None
        for line in filter(None, listed.decode(errors="surrogateescape").split("\0")):
            facts, _, name = line.partition("\t")
            mode, kind, blob, size = facts.split()
            if kind != "blob":
                continue
            reader.stdin.write(f"{blob}\n".encode())
            reader.stdin.flush()
            reader.stdout.readline()
            path, entry = (
                f"{wanted.commit}/{name}",
                Entry("file", 0o755 if mode == "100755" else 0o644, size=int(size)),
            )
            if mode == "120000":
                target = reader.stdout.read(entry.size).decode(errors="surrogateescape")
                yield from member(path, replace(entry, kind="symlink", mode=0o777, size=0, content=target))
            else:
                yield from member(path, entry, chunks(reader.stdout, entry.size))
            reader.stdout.readline()
    yield END_OF_ARCHIVE
