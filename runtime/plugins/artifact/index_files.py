"""Writes archive/artifact/manifest.json: the size, hash and producer of each of the run's files."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sse_runtime import trees

_PRODUCERS = {
    "agent": ("agent.log", "archive"),
    "daemon": ("commits.log", "daemon.log", "final.patch", "mcp.log", "source.tar.gz"),
    "evaluator": ("checks", "evaluator.log", "result.json"),
    "entrypoint": ("reference.patch", "trajectory.json"),
}


def producer_of(path: str) -> str:
    top = path.partition("/")[0]
    return next((producer for producer, names in _PRODUCERS.items() if top in names), "other")


def entries(root: Path, prefix: str, left_out: set[str]) -> Iterator[dict[str, str | int]]:
    for name, status in trees.walk(root):
        if stat.S_ISREG(status.st_mode) and name.partition("/")[0] not in left_out:
            # Another plugin may be at work on this copy.
            with suppress(FileNotFoundError), trees.open_file(root, name) as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
                path = prefix + name
                yield {
                    "path": path,
                    "size_bytes": file.tell(),
                    "sha256": digest,
                    "producer": producer_of(path),
                }


def main() -> None:
    results, archive = Path(os.environ["SSE_RESULTS"]), Path(os.environ["SSE_ARCHIVE"])
    # The final.patch of archive/ is a copy that only plugins see.
    of_plugins = {"plugins", "final.patch", *os.environ["SSE_PLUGINS"].split(",")}
    files = [*entries(results, "", {"archive"}), *entries(archive, "archive/", of_plugins)]
    manifest = {
        "generated_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "archive": str(results),
        "file_count": len(files),
        "total_bytes": sum(int(file["size_bytes"]) for file in files),
        "files": sorted(files, key=lambda file: str(file["path"])),
    }
    (archive / "artifact").mkdir(exist_ok=True)
    (archive / "artifact/manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    print(f"indexed {len(files)} files")


if __name__ == "__main__":
    main()
