"""Checking a whole store against its digests."""

from dataclasses import dataclass

from ssebench.errors import IntegrityError
from ssebench.progress import SILENT, Progress
from ssebench.store.layout import Record, Store


@dataclass(frozen=True)
class Audit:
    """`incomplete` images lack a sound blob; they are built again when they are next needed."""

    checked: int
    damaged: list[str]
    incomplete: list[Record]


def audit(store: Store, progress: Progress = SILENT) -> Audit:
    with store.roots.steady():
        return _audit(store, progress)


def _audit(store: Store, progress: Progress) -> Audit:
    sizes = {digest: store.blobs.size(digest) for digest in store.blobs}
    damaged = []
    with progress.step("Checking the store", sum(sizes.values()), in_bytes=True) as step:
        for digest, size in sizes.items():
            if not store.blobs.is_intact(digest):
                damaged.append(digest)
            step.advance(size)
    return Audit(
        len(sizes), damaged, [record for record in store.records() if not _is_whole(store, record, damaged)]
    )


def repair(store: Store, found: Audit) -> None:
    """Remove what is damaged, so that it is fetched or built again."""
    for digest in found.damaged:
        store.blobs.discard(digest)
    store.forget(found.incomplete)


def _is_whole(store: Store, record: Record, damaged: list[str]) -> bool:
    try:
        image = store.open(record)
    except IntegrityError:
        return False
    return image is not None and not any(layer.digest in damaged for layer in image.layers)
