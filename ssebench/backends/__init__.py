"""Where a run's containers execute: one contract, and the backends that keep it."""

from ssebench.backends.choosing import open_backend
from ssebench.backends.contract import Backend, Container, ContainerSpec, Mount, RunInfo, Sandbox
from ssebench.backends.docker import DockerBackend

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
