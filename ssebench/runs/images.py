"""The images of a run: from specs to digests, and from digests to the files that its containers see."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ssebench.backends import Mount, Sandbox
from ssebench.backends.companions import CompanionBackend, ForeignImage
from ssebench.backends.contract import RUNTIME_PATH
from ssebench.build import Library, Spec
from ssebench.datasets import Task, case_to_run, tool_spec
from ssebench.errors import UserError
from ssebench.records.receipt import Pin, Receipt
from ssebench.runs.agents import AGENT_PATH, RUNNER, Agent
from ssebench.runs.harness import Harness
from ssebench.runs.tool_layers import DEFAULT_TOOL_LAYER, tool_layer_spec
from ssebench.store import Image, Store, pack_tree

_ADAPTER_PATH = f"{AGENT_PATH}/adapter"
_CODE_PATH = f"{RUNTIME_PATH}/code"
_GRADING_ROLES = ("tool", "runtime", "code")
_AGENT_BASES = ("sidecar", "tool_layer", "tool")

# A mounted tree is read-only: Python cannot cache byte code in it, nor the engine make a mount point.
_COMPILE = ("-m", "compileall", "-q", "--invalidation-mode=unchecked-hash", _CODE_PATH)
_MAKE_ROOM_FOR_ADAPTER = ("-c", f"import os; os.makedirs({_ADAPTER_PATH!r}, exist_ok=True)")


@dataclass(frozen=True)
class RunImages:
    """Images by role, ready on the backend.

    The roles are `case`, `tool`, `runtime` and `code` (the runtime's own source), and with an agent
    `agent` and perhaps `adapter`, `tool_layer` and `sidecar`. An image agent is `foreign`: it is pinned as
    `agent`, and only the backend has it.
    """

    images: Mapping[str, Image]
    pins: Mapping[str, Pin]
    agent: Agent | None = None
    command: tuple[str, ...] = ()
    workdir: str | None = None
    foreign: ForeignImage | None = None

    def suit(self, mode: str, tool_layer: str) -> bool:
        wanted = {"sidecar": mode == "sidecar", "tool_layer": tool_layer != DEFAULT_TOOL_LAYER}
        return all((role in self.images) == is_wanted for role, is_wanted in wanted.items())

    @property
    def grading_sandbox(self) -> Sandbox:
        tool, runtime, code = (self.images[role] for role in _GRADING_ROLES)
        return Sandbox(tool, runtime, (Mount(code, _CODE_PATH, _COMPILE),))

    @property
    def agent_sandbox(self) -> Sandbox:
        sandbox = self.grading_sandbox
        if self.agent is None or self.agent.image:
            return sandbox
        if self.agent.kind == "layered":
            return replace(sandbox, image=self.images["agent"])
        sandbox = replace(sandbox, image=next(self.images[r] for r in _AGENT_BASES if r in self.images))
        mounts = [
            Mount(self.images["agent"], AGENT_PATH, _MAKE_ROOM_FOR_ADAPTER if self.agent.is_built else ())
        ]
        if "adapter" in self.images:
            mounts.append(Mount(self.images["adapter"], _ADAPTER_PATH))
        return replace(sandbox, mounts=(*sandbox.mounts, *mounts))


def realise_images(
    harness: Harness,
    task: Task,
    agent: Agent | None = None,
    *,
    locked: bool = False,
    shared: RunImages | None = None,
    tool_layer: str = DEFAULT_TOOL_LAYER,
    mode: str = "sandbox",
) -> RunImages:
    """What it takes to grade `task`, and to run `agent` on it: from the store, else pulled or built.

    Runs that are given the result skip this work, and use the same digests whatever is edited meanwhile.
    What `realise_shared` gave for the agent is used in place of what its sources give now.
    """
    with harness.cancellation.interrupting():
        is_complete = shared is not None and "agent" in shared.pins
        found = _realise(harness, task, None if is_complete else agent, locked, tool_layer, mode)
        if shared:
            images, pins = {**found.images, **shared.images}, {**found.pins, **shared.pins}
            found = replace(shared if is_complete else found, images=images, pins=pins)
        harness.backend.prepare([found.grading_sandbox, found.agent_sandbox])
    return found


def realise_shared(harness: Harness, agent: Agent, *, locked: bool = False) -> RunImages:
    """Those of an agent's images that are the same on every task: the runtime, and any unlayered agent."""
    with harness.cancellation.interrupting():
        return _realise(harness, None, None if agent.kind == "layered" else agent, locked)


def images_of_receipt(harness: Harness, receipt: Receipt) -> RunImages:
    """The images that graded a run. One that the store lacks is built, if its spec still gives it."""
    pins = {role: receipt.images[role] for role in _GRADING_ROLES}
    with harness.cancellation.interrupting():
        if not all(harness.builder.store.image(pin.id) for pin in pins.values()):
            _realise_again(harness, receipt)
        images = {}
        for role, pin in pins.items():
            if (image := harness.builder.store.image(pin.id)) is None:
                raise UserError(
                    f"the run {receipt.run_id} was graded with {pin.name} {pin.id}, which is not in the "
                    "store and not what this installation builds; use the store or the release that made "
                    "the run, or grade its final.patch afresh with `ssebench grade`"
                )
            if pin.key:
                harness.builder.require_trust(pin.name, pin.key, pin.id)
            images[role] = image
        found = RunImages(images, pins)
        harness.backend.prepare([found.grading_sandbox])
    return found


def reference_patch(store: Store, task: Task, images: RunImages) -> bytes | None:
    """The task's known fix, if it has one: from the case image, since a build may have derived it."""
    from ssebench.store.filesystem import Filesystem

    if not task.config.files.patch:
        return None
    case, path = images.images["case"], f"/ssebench/{Path(task.config.files.patch).as_posix()}"
    # The task's own layer nearly always has it, which spares listing the base.
    return Filesystem(store, replace(case, layers=case.layers[-1:])).read(path) or Filesystem(
        store, case
    ).read(path)


def _realise(
    harness: Harness,
    task: Task | None,
    agent: Agent | None,
    locked: bool,
    tool_layer: str = DEFAULT_TOOL_LAYER,
    mode: str = "sandbox",
) -> RunImages:
    foreign = _foreign(harness, agent, locked) if agent and agent.image else None
    builder, library = harness.builder, Library(harness.settings.home, harness.settings.registry)
    specs: dict[str, Spec] = {"runtime": library.spec("runtime")}
    if task:
        case = case_to_run(builder, library, task)
        specs |= {"case": case, "tool": tool_spec(library, task, case)}
    if task and tool_layer != DEFAULT_TOOL_LAYER:
        specs["tool_layer"] = tool_layer_spec(builder, tool_layer, task, specs["tool"])
    if mode == "sidecar":
        specs["sidecar"] = library.spec("sidecar")
    if task and agent and agent.kind == "layered":
        from ssebench.runs.layered import layered_spec

        specs["agent"] = layered_spec(
            library, agent, task, next(specs[r] for r in _AGENT_BASES if r in specs)
        )
    elif agent and agent.is_built:
        specs["agent"] = library.agent(agent.folder)
    realised = dict(zip(specs, builder.realise(list(specs.values()), locked=locked), strict=True))
    images = {role: one.image for role, one in realised.items()}
    pins = {
        role: Pin(name=one.name, id=one.id, key=one.key, state=one.state) for role, one in realised.items()
    }
    for role, (name, content) in _own_trees(library.home, agent).items():
        images[role] = pack_tree(builder.store, name, content, builder.platform)
        pins[role] = Pin(name=name, id=images[role].id)
    if agent and agent.kind == "layered":
        from ssebench.runs.layered import start_of

        return RunImages(images, pins, agent, *start_of(builder.store.settings(images["agent"])))
    if foreign:
        pins["agent"] = Pin(name=foreign.reference, id=foreign.id)
        return RunImages(images, pins, agent, (RUNNER,), foreign=foreign)
    return RunImages(images, pins, agent, (agent and agent.config.command) or ())


def _foreign(harness: Harness, agent: Agent, locked: bool) -> ForeignImage:
    assert agent.image and isinstance(harness.backend, CompanionBackend)
    if not agent.image.is_pinned:
        fault = (
            f"the image {agent.image.image} has no digest, so it may change; add @sha256:... in {agent.path}"
        )
        if locked:
            raise UserError(fault)
        harness.progress.warn(fault)
    return harness.backend.foreign_image(agent.image.image)


def _own_trees(home: Path, agent: Agent | None) -> dict[str, tuple[str, dict[str, Path]]]:
    """By role, the name and content of each tree that is packed rather than built."""
    packages = {f"{_CODE_PATH}/{package}": home / "runtime" / package for package in ("sse", "sse_runtime")}
    trees = {"code": ("runtime-code", packages)}
    if agent and agent.kind == "mounted":
        if not agent.is_built:
            trees["agent"] = (f"agent-code/{agent.name}", {AGENT_PATH: agent.folder})
        elif (agent.folder / "adapter").is_dir():
            trees["adapter"] = (f"agent-code/{agent.name}", {_ADAPTER_PATH: agent.folder / "adapter"})
    return trees


def _realise_again(harness: Harness, receipt: Receipt) -> None:
    from ssebench.datasets import find_task

    try:
        task = find_task(receipt.task.id, settings=harness.settings)
    except UserError:
        task = None
    is_same = task is not None and task.files_sha256 == receipt.task.files_sha256
    _realise(harness, task if is_same else None, None, locked=False)
