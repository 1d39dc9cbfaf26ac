"""The store's folder: an OCI image layout, with our bookkeeping beside it.

oci-layout, index.json, blobs/   the layout; index annotations give each image's name, id and key
ssebench.json                    the format version
cache/                           what can be made again: layer listings, resolved inputs, tools, downloads
roots/                           what `store gc` must keep
queue/                           an empty file for each scorecard that the HTTP API may run
locks/, tmp/                     for the processes that share the store
"""

import gzip
import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from ssebench.errors import IntegrityError, NewerFormatError
from ssebench.files import digest_of, file_lock, write_atomic
from ssebench.store.blobs import Blobs
from ssebench.store.image import CONFIG_TYPE, MANIFEST_TYPE, Image, Layer, canonical_config, canonical_json
from ssebench.store.roots import Roots
from ssebench.store.scratch import scratch_folder

FORMAT = 1

REFERENCE = "org.opencontainers.image.ref.name"

_NAME, _ID, _KEY = "org.ssebench.name", "org.ssebench.id", "org.ssebench.key"
_OWNER = "org.ssebench.owner"


@dataclass(frozen=True)
class Record:
    """One entry of the index: the spec `name` with `key` gave the image `id`."""

    name: str
    key: str
    id: str
    manifest: str


class Store:
    """Any number of processes and threads may use one store at once."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.cache, self.tmp = self.path / "cache", self.path / "tmp"
        self.downloads = self.cache / "downloads"
        self.roots = Roots(self.path / "roots")
        self.blobs = Blobs(self.path / "blobs", self.tmp, self.roots.hold)
        if (found := self._read("ssebench.json", "format", FORMAT)) != FORMAT:
            raise NewerFormatError(f"the store {self.path}", found, FORMAT)

    @property
    def mark(self) -> str:
        """Goes into the names of what this store is making in an engine, which other stores may share."""
        return digest_of(os.fsencode(f"{os.uname().nodename} {self.path.resolve()}"))[7:15]

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary folder on the same disk as the blobs."""
        return scratch_folder(self.tmp)

    def lock(self, name: str, on_wait: Callable[[], None] | None = None) -> AbstractContextManager[None]:
        """Exclusive use of `name`, so that two processes don't do the same long work."""
        return file_lock(self.path / "locks" / name.replace(":", "-"), on_wait)

    def records(self) -> list[Record]:
        """The index, oldest first."""
        return list(filter(None, map(_record, self._manifests())))

    def foreign_manifests(self, without: Collection[str] = ()) -> list[str]:
        """The digests of other tools' entries, and of our tags but for those of the images `without`."""
        others = (entry for entry in self._manifests() if _record(entry) is None)
        return [entry["digest"] for entry in others if _note(entry, _OWNER) not in without]

    def tags(self) -> dict[str, str]:
        """The digest of each published manifest, by its repository and tag."""
        return {_note(e, REFERENCE): e["digest"] for e in self._manifests() if _note(e, _OWNER)}

    def tag(self, names: Sequence[str], media_type: str, digest: str, owner: str) -> None:
        """Give `names` to a published manifest or signature of the image `owner`."""
        self.roots.hold(owner)
        descriptor = _descriptor(media_type, digest, self.blobs.size(digest))
        entries = [descriptor | {"annotations": {REFERENCE: name, _OWNER: owner}} for name in names]
        with self.lock("index"):
            old = self._manifests()
            if any(entry not in old for entry in entries):
                kept = [e for e in old if not (_note(e, _OWNER) and _note(e, REFERENCE) in names)]
                self._write_index([*kept, *entries])

    def image(self, image_id: str) -> Image | None:
        """The image with this id, if all of it is here."""
        return self._newest(lambda record: record.id == image_id)

    def built_from(self, key: str) -> Image | None:
        """The latest image that a spec with this key gave, if all of it is here."""
        return self._newest(lambda record: record.key == key)

    def has_built(self, key: str, image_id: str) -> bool:
        """Whether the image was built here. Only a build keeps the spec's canonical form under its key."""
        return key in self.blobs and any((r.key, r.id) == (key, image_id) for r in self.records())

    def open(self, record: Record) -> Image | None:
        """The image of an index entry, or nothing if one of its blobs is missing."""
        if record.manifest not in self.blobs or record.id not in self.blobs:
            return None
        manifest, config = (json.loads(self.blobs.read(digest)) for digest in (record.manifest, record.id))
        layers = tuple(
            Layer(layer["digest"], layer["size"], diff_id, layer["mediaType"])
            for layer, diff_id in zip(manifest["layers"], config["rootfs"]["diff_ids"], strict=True)
        )
        whole = all(layer.digest in self.blobs for layer in layers)
        return Image(record.id, f"{config['os']}/{config['architecture']}", layers) if whole else None

    def settings(self, image: Image) -> dict[str, Any]:
        """The image's container settings, under their OCI names: `Env`, `Cmd`, `WorkingDir` and so on."""
        return dict(json.loads(self.blobs.read(image.id)).get("config") or {})

    def open_layer(self, layer: Layer) -> IO[bytes]:
        """The layer as a plain tar."""
        path = self.blobs.path(layer.digest)
        return cast(IO[bytes], gzip.open(path)) if layer.media_type.endswith("gzip") else path.open("rb")

    def compose(self, platform: str, settings: Mapping[str, Any], layers: Sequence[Layer]) -> Image:
        """The image made of `layers`, which are blobs already. It is not indexed until `add`."""
        return Image(self.blobs.put(canonical_config(platform, settings, layers)), platform, tuple(layers))

    def add(self, name: str, image: Image, key: str) -> None:
        self.roots.hold(image.id)
        manifest = canonical_json(
            {
                "schemaVersion": 2,
                "mediaType": MANIFEST_TYPE,
                "config": _descriptor(CONFIG_TYPE, image.id, self.blobs.size(image.id)),
                "layers": [_descriptor(layer.media_type, layer.digest, layer.size) for layer in image.layers],
            }
        )
        reference = f"{name}:{image.id.removeprefix('sha256:')[:12]}"
        notes = {REFERENCE: reference, _NAME: name, _ID: image.id, _KEY: key}
        entry = _descriptor(MANIFEST_TYPE, self.blobs.put(manifest), len(manifest))
        entry["annotations"] = notes
        with self.lock("index"):
            self._write_index([*(other for other in self._manifests() if other != entry), entry])

    def forget(self, records: Collection[Record]) -> None:
        """Take `records` out of the index, with the tags of the images that are then gone. Blobs stay."""
        with self.lock("index"):
            kept = [entry for entry in self._manifests() if _record(entry) not in records]
            gone = {record.id for record in records} - {_note(entry, _ID) for entry in kept}
            self._write_index([entry for entry in kept if _note(entry, _OWNER) not in gone])

    def _write_index(self, entries: list[dict[str, Any]]) -> None:
        if not (self.path / "ssebench.json").exists():
            write_atomic(self.path / "oci-layout", canonical_json({"imageLayoutVersion": "1.0.0"}))
            write_atomic(self.path / "ssebench.json", canonical_json({"format": FORMAT}))
        write_atomic(self.path / "index.json", canonical_json({"schemaVersion": 2, "manifests": entries}))

    def _newest(self, wanted: Callable[[Record], bool]) -> Image | None:
        for record in filter(wanted, reversed(self.records())):
            self.roots.hold(record.id)
            if image := self.open(record):
                return image
        return None

    def _manifests(self) -> list[dict[str, Any]]:
        return list(self._read("index.json", "manifests", []))

    def _read(self, name: str, field: str, default: object) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())[field]
        except FileNotFoundError:
            return default
        except (ValueError, LookupError, TypeError) as error:
            raise IntegrityError(
                f"{self.path / name} is damaged; delete it, and images will be built again"
            ) from error


def _descriptor(media_type: str, digest: str, size: int) -> dict[str, Any]:
    return {"mediaType": media_type, "digest": digest, "size": size}


def _note(entry: Mapping[str, Any], name: str) -> str:
    return str(entry.get("annotations", {}).get(name, ""))


def _record(entry: Mapping[str, Any]) -> Record | None:
    """Nothing for a tag, or for an entry that another tool put in the layout."""
    notes = entry.get("annotations", {})
    return Record(notes[_NAME], notes[_KEY], notes[_ID], entry["digest"]) if _ID in notes else None
