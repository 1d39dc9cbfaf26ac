"""What of a case SSEBench cannot run, and what it runs otherwise than the case asks."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from ssebench.datasets.case import task_id_of
from ssebench.datasets.dataset import DATASET_FILE
from ssebench.datasets.importers.everdict import CaseSpec, Environment, Fixture, Placement
from ssebench.datasets.manifest import IMAGES_LOCK_FILE, MANIFEST_FILE

_OTHER_SYSTEMS = ("windows", "macos", "darwin")
_CONTAINERS = ("container", "docker", "runc", "process", "none")
# Git takes anything else for a path, even if it starts with `git@`.
_REMOTE = re.compile(r"(?:https?|ssh)://[\w\[]\S*|git@\w[\w.-]*:\S+")
_OUR_BASE = re.compile(r"(base-generic-[a-z]+|base-pytest)(?::[\w.-]+)?")
_ASK = "the server's operator can allow it with SSEBENCH_API_NETWORK=1"

Reach = Literal["nothing", "network", "host"]
"""What a document may use beyond its own text. Each allows all that the one before it does."""


def our_base(image: str) -> str | None:
    """The name of the base image that `image` stands for, if it has the form of one of ours."""
    return found[1] if (found := _OUR_BASE.fullmatch(image)) else None


def trespasses(spec: CaseSpec, reach: Reach) -> Iterator[str]:
    """Each thing that the case needs and that is out of `reach`."""
    git = spec.env.source and spec.env.source.git
    if git and not _REMOTE.fullmatch(git):
        if reach != "host":
            yield "source.git is a path on the server; give a URL with a host, or the files themselves"
    elif git and reach == "nothing":
        yield f"source.git has the server fetch from a network; give the files, or {_ASK}"
    if reach == "nothing" and spec.env.setup:
        yield f"setup runs commands with the server's network; remove it, or {_ASK}"
    if reach == "nothing" and spec.image and not our_base(spec.image):
        yield f"the image {spec.image} is not one of our bases; name one such as base-pytest, or {_ASK}"


def obstacles(spec: CaseSpec) -> Iterator[str]:
    """Each reason to refuse the case."""
    if task_id_of(spec.id).lower() in ("", DATASET_FILE, MANIFEST_FILE, IMAGES_LOCK_FILE):
        yield "no task's folder can be named after this id; give one with other letters or digits"
    yield from _of_environment(spec.env, spec.image)
    for fixture in spec.fixtures:
        yield from _of_fixture(fixture)
    yield from _of_placement(spec.placement or Placement())
    if spec.resources and spec.resources.gpu:
        yield "SSEBench cannot give a case a GPU"
    if spec.network and spec.network.mode not in ("none", "public"):
        yield f"SSEBench has no {spec.network.mode} network; it has none and public"
    counts = Counter(step.id for step in spec.milestones)
    yield from (f"the milestone {name} is there twice" for name, count in counts.items() if count > 1)


def hints(spec: CaseSpec) -> Iterator[str]:
    """What the case asks for, and only the person who runs it can grant."""
    if spec.placement and (spec.placement.target or "linux").lower() != "linux":
        yield f"the placement target {spec.placement.target} is not applied; --backend says where cases run"
    if spec.resources and (spec.resources.cpu or spec.resources.memory_mb):
        yield "resources are not applied; SSEBENCH_CPUS and SSEBENCH_MEMORY_MIB set the limits"
    if spec.network and spec.network.mode == "public":
        yield "it asks for a public network, which only --egress open gives"


def _of_environment(env: Environment, image: str | None) -> Iterator[str]:
    source = env.source
    if env.kind not in ("repo", "prompt"):
        yield f"SSEBench cannot run a {env.kind} environment; it runs repo and prompt"
    elif env.kind == "repo" and not (source and (source.files is not None or source.git or source.path)):
        yield "a repo environment needs a source with files, git or path"
    if source and source.connection_id:
        yield "SSEBench has no connections; remove connectionId and let git find the credentials"
    if source and source.git and not re.fullmatch(r"[0-9a-f]{40}", source.ref or ""):
        yield f"the ref {source.ref or 'HEAD'} can move; give the commit that `git ls-remote` prints for it"
    if source and source.path and not image:
        yield f"the source {source.path} is a folder of an image, but the case names none"


def _of_fixture(fixture: Fixture) -> Iterator[str]:
    if fixture.store:
        yield f"SSEBench cannot seed a {fixture.store} data store; only files can be fixtures"
    elif fixture.files is None and not (fixture.path and fixture.text is not None):
        yield "a fixture needs `files`, or `path` and `content`"


def _of_placement(placement: Placement) -> Iterator[str]:
    if (placement.os or "linux").lower() != "linux":
        yield f"SSEBench cannot run a case on {placement.os}; it runs Linux containers"
    elif (placement.target or "").lower().startswith(_OTHER_SYSTEMS):
        yield f"SSEBench cannot run a case on {placement.target}; it runs Linux containers"
    if placement.isolation and placement.isolation.lower() not in _CONTAINERS:
        yield f"SSEBench cannot give the isolation {placement.isolation}; it runs containers"
