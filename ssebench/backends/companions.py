"""What a backend adds for agents with a container of their own: sidecar mode and SRE-Bench images."""

import subprocess
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ssebench.backends.contract import Backend, Container, Sandbox
from ssebench.errors import UserError
from ssebench.records.receipt import Limits


@dataclass(frozen=True)
class ForeignImage:
    """Somebody else's image, which the backend has and the store has not. It runs with nothing mounted."""

    reference: str
    id: str
    """As the backend knows it."""


@dataclass(frozen=True, kw_only=True)
class CompanionSpec:
    """A container that has the network of the running container `beside`, and is confined as that one is."""

    beside: Container
    files: Sandbox | ForeignImage
    command: tuple[str, ...]
    labels: Mapping[str, str]
    limits: Limits
    folders: Mapping[str, str]
    """For each path here, which of the `shared` folders of `beside` is there."""
    results: Path | None = None
    keep: bool = False


class Companion(Container):
    @abstractmethod
    def execute(
        self, command: Sequence[str], workdir: str, secrets: Mapping[str, str]
    ) -> "subprocess.Popen[bytes]":
        """Run `command` in it as root, with three pipes. `secrets` are variables for no command line."""


class CompanionBackend(Backend):
    @abstractmethod
    def foreign_image(self, reference: str) -> ForeignImage:
        """The image of this name, which is pulled if it is absent. Raises `FetchError`."""

    @abstractmethod
    def start_companion(self, spec: CompanionSpec) -> Companion:
        """As `start`. Remove it before `beside`, whose shared folders go with that one."""


def with_companions(backend: Backend, wanted: str) -> CompanionBackend:
    """`backend`, if it can run companions, which `wanted` needs. Raises `UserError`."""
    if not isinstance(backend, CompanionBackend):
        raise UserError(f"the {backend.name} backend cannot run {wanted}; use --backend docker")
    return backend
