"""A run whose client died, on a backend where the agent works on."""

from dataclasses import dataclass
from datetime import datetime

from ssebench.backends import Container, RunInfo
from ssebench.backends import labels as label


@dataclass(frozen=True)
class Orphan:
    """The agent's container, as `Backend.rejoin` has given it back."""

    info: RunInfo
    container: Container

    @property
    def started_at(self) -> datetime:
        return datetime.fromisoformat(self.info.created_at)

    @property
    def proxy_handle(self) -> str:
        return self.info.labels[label.PROXY_RUN]

    @property
    def is_unenforced(self) -> bool:
        return label.UNENFORCED in self.info.labels
