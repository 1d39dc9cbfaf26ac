"""What the routes take from a request besides its body."""

from typing import Annotated

from fastapi import Depends, Header, Request

from ssebench.web.everdict.tenants import DEFAULT, Workspace
from ssebench.web.everdict.worker import Worker
from ssebench.web.site import SiteDep


async def _workspace(
    site: SiteDep, x_everdict_tenant: Annotated[str, Header(description="Selects a workspace.")] = DEFAULT
) -> Workspace:
    return Workspace(site.config.results, x_everdict_tenant, site.settings)


Readable = Annotated[Workspace, Depends(_workspace)]


async def _writable(workspace: Readable) -> Workspace:
    workspace.require_writable()
    return workspace


async def _worker(request: Request) -> Worker:
    worker: Worker = request.app.state.scorecards
    return worker


Writable = Annotated[Workspace, Depends(_writable)]
Queue = Annotated[Worker, Depends(_worker)]
