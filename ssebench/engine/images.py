"""Images in the engine: what it holds, and streams into and out of it."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from ssebench.engine.client import Engine, failure
from ssebench.errors import FetchError


def layers_by_tag(engine: Engine, tags: Sequence[str]) -> dict[str, list[str]]:
    """The uncompressed digests of the layers of those `tags` that the engine has."""
    if not tags:
        return {}
    template = "[{{json .RepoTags}},{{json .RootFS.Layers}}]"
    done = engine.call("image", "inspect", "--format", template, *tags, check=False)
    if done.returncode and b"no such image" not in done.stderr.lower():
        raise failure("image inspect", done.stderr)
    found = [json.loads(line) for line in done.stdout.splitlines() if line.strip()]
    return {tag: layers or [] for names, layers in found for tag in names or []}


def tags_in(engine: Engine, repository: str) -> list[str]:
    return (
        engine.call("image", "ls", "--format", "{{.Repository}}:{{.Tag}}", repository).stdout.decode().split()
    )


def pull(engine: Engine, reference: str, on_line: Callable[[str], None]) -> None:
    """With the engine's own logins and mirrors."""
    line = ""
    with engine.spawn("pull", "--", reference, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
        try:
            for data in client.stdout or ():
                on_line(line := data.decode(errors="replace").strip())
            status = client.wait()
        finally:
            client.kill()
    if status:
        raise FetchError(
            f"cannot pull {reference}: {line}; check its name, and `docker login` if it is private"
        )


def remove(engine: Engine, tags: Sequence[str]) -> None:
    """Drop `tags`, leaving any that are absent or in use."""
    engine.call("image", "rm", *tags, check=False)


@contextmanager
def saving(engine: Engine, tags: Sequence[str]) -> Iterator[IO[bytes]]:
    """The archive of `tags`, as a stream."""
    with _transfer(engine, "save", *tags, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        try:
            yield process.stdout
        except Exception:
            # A stream that ends early is explained by the engine's own message, if it has failed.
            if process.stdout.read(1) or process.wait() == 0:
                raise
        process.stdout.read()


@contextmanager
def loading(engine: Engine) -> Iterator[IO[bytes]]:
    """A stream that takes an archive of images."""
    with _transfer(engine, "load", "--quiet", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin is not None
        # If the engine hangs up, its own message says why.
        with suppress(BrokenPipeError), process.stdin:
            yield process.stdin


@contextmanager
def _transfer(engine: Engine, *args: str, stdin: int, stdout: int) -> Iterator["subprocess.Popen[bytes]"]:
    with (
        tempfile.TemporaryFile() as errors,
        engine.spawn(*args, stdin=stdin, stdout=stdout, stderr=errors) as process,
    ):
        try:
            yield process
            status = process.wait()
        finally:
            process.kill()
        if status:
            errors.seek(0)
            raise failure(args[0], errors.read())
