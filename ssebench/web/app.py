"""The web UI and the HTTP API as one application."""

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse

from ssebench import __version__
from ssebench.settings import Settings
from ssebench.web import api, everdict, pages, sign_in
from ssebench.web.config import WebConfig
from ssebench.web.problems import handle_problems
from ssebench.web.security import ALIVE, Gate
from ssebench.web.site import Site


def create_app(config: WebConfig, settings: Settings) -> FastAPI:
    """The `Site` is at `app.state.site`."""
    app = FastAPI(
        title="SSEBench",
        version=__version__,
        summary="Launch runs of coding agents on security bugs, follow them, and read their grades.",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = site = Site(config, settings)
    handle_problems(app)
    app.add_route(ALIVE, lambda _: PlainTextResponse("ok\n"))
    app.include_router(sign_in.router)
    api.install(app)
    everdict.install(app)
    pages.install(app)
    if config.origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=config.origins, allow_methods=["*"], allow_headers=["*"]
        )
    app.add_middleware(Gate, config=config, credentials=site.credentials)
    return app
