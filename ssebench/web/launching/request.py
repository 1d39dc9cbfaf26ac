"""A launch as it is asked for, and the arguments of `ssebench run` that it comes to."""

from collections.abc import Collection

from pydantic import Field

from ssebench.datasets import open_dataset
from ssebench.errors import UserError, unknown
from ssebench.proxy.models import find_model, require_keys
from ssebench.records.result import NO_MODEL
from ssebench.runs import RunRequest
from ssebench.runs.agents import agent_names, find_agent
from ssebench.runs.plan import DIFFICULTIES
from ssebench.settings import Settings
from ssebench.web.config import WebConfig
from ssebench.web.launching.choices import Choices, Source
from ssebench.web.problems import Given

MAX_TASKS = 100
MAX_TIMEOUT = 7 * 24 * 3600


class LaunchRequest(Given):
    task: str | None = Field(None, description="One task; or give `tasks`.")
    tasks: list[str] = Field(default_factory=list, max_length=MAX_TASKS, description="Each gets a run.")
    source: Source | None = Field(None, description="The local dataset or the catalog.")
    agent: str
    model: str | None = None
    mode: str = RunRequest.mode
    difficulty: int = Field(RunRequest.difficulty, ge=DIFFICULTIES[0], le=DIFFICULTIES[-1])
    timeout: int | None = Field(None, ge=1, le=MAX_TIMEOUT, description="In seconds.")
    budget: float | None = Field(None, gt=0, allow_inf_nan=False, description="In USD, for each run.")
    egress: str | None = None
    plugins: list[str] = Field(default_factory=list, max_length=100)
    keep_container: bool = Field(True, description="Whether the container stays afterwards, for a terminal.")


def run_arguments(
    request: LaunchRequest, choices: Choices, config: WebConfig, settings: Settings
) -> dict[str, list[str]]:
    """By task. Raises `UserError` unless every name is a known one."""
    tasks = list(dict.fromkeys([*filter(None, [request.task]), *request.tasks]))
    if not tasks:
        raise UserError("name a task in `task`, or several in `tasks`")
    is_local = (request.source or choices.default_source) == "local"
    dataset = open_dataset(config.local_tasks) if is_local else None
    known = dataset.task_ids() if dataset else [task.id for task in choices.tasks("remote")]
    for task in tasks:
        _check("task", task, known)
        if dataset:
            dataset.task(task)
    _check("mode", request.mode, choices.modes)
    if request.egress is not None:
        _check("egress policy", request.egress, choices.egress_policies)
    for plugin in request.plugins:
        _check("plugin", plugin, [choice.name for choice in choices.plugins()])
    if request.plugins and request.mode != "sandbox":
        raise UserError("plugins run only in sandbox mode; choose that, or no plugin")
    options: list[tuple[str, object]] = [
        ("local", config.local_tasks if is_local else None),
        ("agent", request.agent),
        ("model", chosen_model(request, settings)),
        ("mode", None if request.mode == RunRequest.mode else request.mode),
        ("difficulty", None if request.difficulty == RunRequest.difficulty else request.difficulty),
        ("timeout", request.timeout),
        ("budget", request.budget),
        ("egress", request.egress),
        *(("plugin", plugin) for plugin in dict.fromkeys(request.plugins)),
        ("backend", settings.get("SSEBENCH_BACKEND") or None),
        ("results", None if config.results == config.workdir / "results" else config.results),
    ]
    rest = [word for name, value in options if value is not None for word in _option(name, str(value))]
    rest += ["--keep-container"] * request.keep_container
    return {task: ["run", *_option("task", task), *rest] for task in tasks}


def check_keys(request: LaunchRequest, settings: Settings) -> None:
    """Raises `UserError` if the run would stop at once for want of a provider key."""
    if (name := chosen_model(request, settings)) and find_agent(
        request.agent, settings
    ).config.uses_model is not False:
        require_keys(settings, find_model(settings, name))


def chosen_model(request: LaunchRequest, settings: Settings) -> str | None:
    _check("agent", request.agent, agent_names(settings))
    agent = find_agent(request.agent, settings)
    name = find_model(settings, request.model).name if request.model and request.model != NO_MODEL else None
    if agent.is_reference:
        return None
    if name is None and agent.requires_model:
        raise UserError(f"the agent {agent.name} needs a model; choose one")
    return name


def _check(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise unknown(kind, name[:200], known)


def _option(name: str, value: str) -> list[str]:
    return [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
