"""On request: `scripts/demo` in a new clone with an empty store. For a cold figure, use a new engine too."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks._measuring import ROOT, Figure, call, seconds

ON_REQUEST = True


def measure(folder: Path, pairs: int) -> Iterator[Figure]:
    call("git", "clone", "--quiet", ROOT, folder / "clone")
    settings = (f"SSEBENCH_STORE={folder / 'store'}", "PIP_NO_CACHE_DIR=1")
    taken = seconds(lambda: call("env", *settings, folder / "clone/scripts/demo"))
    yield Figure("scripts/demo, empty store", taken, "s", 120)
