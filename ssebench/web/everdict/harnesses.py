"""Harnesses: an agent of the server with a model, under its own name or one that a bundle gave it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from ssebench.datasets.fields import TaskId
from ssebench.datasets.importers import Outcome
from ssebench.datasets.importers.everdict import Foreign, Line, ShortVersion
from ssebench.datasets.versions import LATEST, version_order
from ssebench.documents import Document, read_json
from ssebench.errors import UserError, unknown
from ssebench.files import file_lock, write_atomic
from ssebench.records.result import OpenModel
from ssebench.runs import Agent, agent_names, find_agent
from ssebench.settings import Settings
from ssebench.web.everdict.tenants import Workspace
from ssebench.web.everdict.wire import BODY
from ssebench.web.problems import NotFound

FORMAT = 1


class Pins(Foreign):
    model: Line | None = Field(None, description="A model in the server's models/.")


class HarnessChoice(Foreign):
    id: Line = Field(description="An agent of the server, AGENT/MODEL, or a harness of a bundle.")
    version: Line = LATEST
    pins: Pins = Field(default_factory=Pins)


class _Template(Foreign):
    id: Line
    version: Line | None = None


class _HarnessSpec(Foreign):
    template: _Template
    id: TaskId
    version: ShortVersion
    description: str | None = None
    pins: Pins = Field(default_factory=Pins)


class Alias(OpenModel):
    """A harness of a bundle, as it is stored."""

    format: int = FORMAT
    agent: str
    model: str | None


@dataclass(frozen=True)
class Resolved:
    id: str
    version: str
    agent: Agent
    model: str | None


def alias_names(workspace: Workspace) -> set[str]:
    return {path.parent.name for path in workspace.path.glob("harnesses/*/*.json")}


def harness_names(workspace: Workspace) -> set[str]:
    return {*alias_names(workspace), *agent_names(workspace.settings)}


def harness_versions(workspace: Workspace, name: str) -> dict[str, Alias]:
    """From oldest to latest. A bundle's harness hides an agent of its name. Raises `UserError`."""
    if name in alias_names(workspace):
        paths = (workspace.path / "harnesses" / name).glob("*.json")
        return {path.stem: _read(path) for path in sorted(paths, key=lambda path: version_order(path.stem))}
    if name not in (names := harness_names(workspace)):
        raise NotFound(unknown("harness", name, names))
    return {find_agent(name, workspace.settings).config.version: Alias(agent=name, model=None)}


def _read(path: Path) -> Alias:
    return read_json(path).refuse_newer(FORMAT).parse(Alias)


def named_agent(name: str, settings: Settings) -> Agent:
    """Never an agent at a path, which would let a request mount any folder of the server."""
    if name not in (names := agent_names(settings)):
        raise NotFound(unknown("agent", name, names))
    return find_agent(name, settings)


def resolve(workspace: Workspace, choice: HarnessChoice) -> Resolved:
    name, _, model = choice.id.partition("/")
    if model and choice.pins.model not in (None, model):
        raise UserError(f"the harness names the models {model} and {choice.pins.model}; keep one")
    versions = harness_versions(workspace, name)
    version = [*versions][-1] if choice.version == LATEST else choice.version
    if version not in versions:
        raise NotFound(unknown(f"version of {name}", version, [*versions, LATEST]))
    alias = versions[version]
    found = Resolved(
        name, version, named_agent(alias.agent, workspace.settings), model or choice.pins.model or alias.model
    )
    if found.agent.config.uses_model and not found.model:
        raise UserError(f'the agent {alias.agent} needs a model; give the harness "pins": {{"model": NAME}}')
    return found


def register_harness(workspace: Workspace, data: Any, templates: list[Any]) -> Outcome:
    """A harness whose template has the name of an agent. That agent runs, not the template's command."""
    given = data if isinstance(data, dict) else {}
    identity = ("harness", str(given.get("id", ""))[:128], str(given.get("version", ""))[:128])
    try:
        spec = Document(f"{BODY}: harness {identity[1]}", data).parse(_HarnessSpec)
        if spec.version == LATEST:
            raise UserError(f"{LATEST} stands for the highest version; give {spec.id} one such as 1.0.0")
        alias = Alias(agent=spec.template.id, model=spec.pins.model or _model_of(spec.template, templates))
        named_agent(alias.agent, workspace.settings)
    except NotFound as error:
        return Outcome(*identity, "skipped", (f"its template is no agent of this server: {error}",))
    except UserError as error:
        return Outcome(*identity, "error", (str(error),))
    path = workspace.path / "harnesses" / spec.id / f"{spec.version}.json"
    with file_lock(path.with_name(".lock")):
        if not path.exists():
            write_atomic(path, alias.model_dump_json(indent=2) + "\n")
        elif _read(path) != alias:
            return Outcome(*identity, "conflict")
    with_model = f" with the model {alias.model}" if alias.model else ""
    return Outcome(*identity, "ok", (f"it runs this server's agent {alias.agent}{with_model}",))


def _model_of(wanted: _Template, templates: list[Any]) -> str | None:
    for each in templates:
        is_named = isinstance(each, dict) and str(each.get("id")) == wanted.id
        if is_named and wanted.version in (None, LATEST, str(each.get("version"))):
            return model if isinstance(model := each.get("model"), str) else None
    return None
