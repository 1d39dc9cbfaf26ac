"""An image as the store knows it, and the canonical form of its OCI config."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# Every time in an image is this one. It is after 1980, the first year that a zip file can hold.
EPOCH = 1577836800
_CREATED = "2020-01-01T00:00:00Z"

# The `.invalid` domain never resolves, so a missing image cannot be pulled from somebody else's registry.
REPOSITORY = "ssebench.invalid/image"
BUILD_REPOSITORY = "ssebench.invalid/build"
"""Holds a build's result until it is in the store, as `<the store's mark>-<scratch folder>-<number>`."""

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"

_SETTINGS = (
    *("Cmd", "Entrypoint", "Env", "ExposedPorts", "Healthcheck", "Labels", "OnBuild"),
    *("Shell", "StopSignal", "User", "Volumes", "WorkingDir"),
)


@dataclass(frozen=True)
class Layer:
    """`digest` and `size` are those of the stored blob; `diff_id` is the digest of the plain tar."""

    digest: str
    size: int
    diff_id: str
    media_type: str = LAYER_TYPE


@dataclass(frozen=True)
class Image:
    """An image whose blobs are all in the store. Its `id` is the digest of its OCI config."""

    id: str
    platform: str
    layers: tuple[Layer, ...]

    @property
    def tag(self) -> str:
        """Its name in the engine. Engines disagree on what an image ID is, so we run by this."""
        return f"{REPOSITORY}:{self.id.removeprefix('sha256:')}"

    @property
    def diff_ids(self) -> list[str]:
        return [layer.diff_id for layer in self.layers]

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)


def canonical_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def canonical_config(platform: str, settings: Mapping[str, Any], layers: Sequence[Layer]) -> bytes:
    """An OCI config with the container `settings`, and nothing that tells one builder from another."""
    system, architecture = platform.split("/")
    kept = {name: settings[name] for name in _SETTINGS if settings.get(name)}
    if kept.get("WorkingDir") == "/":
        del kept["WorkingDir"]
    return canonical_json(
        {
            "architecture": architecture,
            "os": system,
            "created": _CREATED,
            "config": kept,
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
            "history": [{"created": _CREATED} for _ in layers],
        }
    )
