"""Where a run's containers execute: one contract, and the backends that keep it."""

from importlib import import_module
from importlib.util import find_spec

from ssebench.backends.contract import Backend, Container, ContainerSpec, Mount, RunInfo, Sandbox
from ssebench.backends.docker import DockerBackend
from ssebench.errors import UserError, unknown
from ssebench.progress import SILENT, Progress
from ssebench.settings import Settings

__all__ = [
    "Backend",
    "Container",
    "ContainerSpec",
    "DockerBackend",
    "Mount",
    "RunInfo",
    "Sandbox",
    "open_backend",
]

_BACKENDS = ("docker", "kubernetes")


def open_backend(name: str | None, settings: Settings, progress: Progress = SILENT) -> Backend:
    """The backend `name`, else the one that `SSEBENCH_BACKEND` names, else Docker."""
    name = name or settings.get("SSEBENCH_BACKEND") or DockerBackend.name
    if name not in _BACKENDS:
        raise unknown("backend", name, _BACKENDS)
    if name == DockerBackend.name:
        return DockerBackend(settings, progress)
    if find_spec("kubernetes") is None:
        raise UserError("the kubernetes backend needs its client: pip install 'ssebench[kubernetes]'")
    backend: Backend = import_module("ssebench.backends.kubernetes").KubernetesBackend(settings, progress)
    return backend
