"""A tenant's workspace, in `results/.tenants/<tenant>/`.

datasets/ID/            as `ssebench dataset import` writes it
harnesses/ID/VERSION.json
scorecards/ID.json      what was asked for, and how it ended
results/                sweeps and runs; those of the default tenant are in the server's own results folder
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ssebench.errors import UserError
from ssebench.records.directory import TENANTS
from ssebench.settings import Settings
from ssebench.web.problems import Forbidden

DEFAULT = "default"
SHARED = "_shared"

# Lower case only, since some file systems would give `A` the folder of `a`.
_NAME = re.compile(rf"[a-z0-9][a-z0-9_.-]{{0,63}}|{SHARED}")


@dataclass(frozen=True)
class Workspace:
    root: Path
    """The server's results folder."""
    tenant: str
    settings: Settings = field(compare=False)

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.tenant):
            raise UserError(
                f"{self.tenant[:80]!r} cannot name a tenant; use 1 to 64 lower-case letters, digits, "
                "'.', '_' or '-', starting with a letter or digit"
            )

    @property
    def path(self) -> Path:
        return self.root / TENANTS / self.tenant

    @property
    def results(self) -> Path:
        return self.root if self.tenant == DEFAULT else self.path / "results"

    @property
    def shared(self) -> "Workspace":
        return replace(self, tenant=SHARED)

    def require_writable(self) -> None:
        if self.tenant == SHARED:
            raise Forbidden(f"{SHARED} is read-only; name a tenant of your own, which can use its datasets")


def workspaces(root: Path, settings: Settings) -> list[Workspace]:
    """Those that hold anything."""
    names = (path.name for path in root.glob(f"{TENANTS}/*"))
    return [Workspace(root, name, settings) for name in names if _NAME.fullmatch(name)]
