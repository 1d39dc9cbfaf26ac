"""What a user asks of a sweep, in options or in a TOML file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from ssebench.documents import Model, read_toml
from ssebench.paths import expand_user
from ssebench.records.sweep import MAX_TRIALS
from ssebench.runs.plan import DIFFICULTIES, MAX_TIMEOUT, RunRequest

MAX_JOBS = 1024
MAX_RETRIES = 100


def _as_list(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        raise ValueError('expected a list of names in quotes, such as ["a", "b"]')
    return [value] if isinstance(value, str) else value


_Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
_Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]


class SweepConfig(Model):
    """The fields mean what the options of `ssebench sweep` mean."""

    name: str = ""
    agents: _Names = ()
    models: _Names = ()
    trials: int = Field(1, ge=1, le=MAX_TRIALS, strict=True)

    local: str | None = None
    catalog: str | None = None
    tasks: _Names = ()
    tags: _Names = ()
    languages: _Names = ()
    limit: int | None = Field(None, ge=1, strict=True)

    timeout: int | None = Field(None, ge=1, le=MAX_TIMEOUT, strict=True)
    budget: _Dollars = RunRequest.budget
    difficulty: int = Field(RunRequest.difficulty, ge=DIFFICULTIES[0], le=DIFFICULTIES[-1], strict=True)
    egress: str | None = None
    graders: str | None = None
    plugins: _Names | None = None

    jobs: int = Field(2, ge=1, le=MAX_JOBS, strict=True)
    retries: int = Field(1, ge=0, le=MAX_RETRIES, strict=True)
    total_budget: _Dollars | None = None
    locked: StrictBool = False


def read_config(path: Path) -> SweepConfig:
    """A sweep file. Its paths are relative to its own folder, and its name is the default for the sweep's."""
    config = read_toml(path).parse(SweepConfig)

    def beside(name: str) -> str:
        return str(path.absolute().parent / expand_user(name))

    catalog = config.catalog
    return config.model_copy(
        update={
            "name": config.name or path.stem,
            "agents": tuple(beside(agent) if "/" in agent else agent for agent in config.agents),
            "local": config.local and beside(config.local),
            "graders": config.graders and beside(config.graders),
            "catalog": catalog and (catalog if "://" in catalog else beside(catalog)),
        }
    )
