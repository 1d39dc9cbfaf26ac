"""`/api/health`."""

from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from ssebench import __version__
from ssebench.documents import Model
from ssebench.web.site import SiteDep

router = APIRouter(tags=["health"])


class Health(Model):
    status: Literal["ok"]
    version: str
    runner: bool = Field(description="Whether the backend answers. Finished runs can be read without it.")
    backend: str
    terminal: bool
    assistant: bool
    hosted: bool
    timestamp: datetime


@router.get("/health")
def health(site: SiteDep) -> Health:
    """What this server can do."""
    return Health(
        status="ok",
        version=__version__,
        runner=site.config.live and site.containers.listing.recent().fault is None,
        backend=site.containers.name,
        terminal=site.has_terminal,
        assistant=not site.config.hosted,
        hosted=site.config.hosted,
        timestamp=datetime.now(UTC),
    )
