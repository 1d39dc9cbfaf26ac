"""The routes under `/api`."""

from typing import Any

from fastapi import FastAPI

from ssebench.web.api import assistant, health, launch, runs, sockets
from ssebench.web.problems import Problem

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is wrong or refused."},
    "503": {"model": Problem, "description": "The engine, the proxy or the catalog does not answer."},
}


def install(app: FastAPI) -> None:
    for part in (health, runs, assistant, launch, sockets):
        app.include_router(part.router, prefix="/api", responses=_PROBLEMS)
    generate = app.openapi

    def document() -> dict[str, Any]:
        described = generate()
        scheme = {"type": "http", "scheme": "bearer", "description": "SSEBENCH_WEBUI_TOKEN, if it is set."}
        described.setdefault("components", {})["securitySchemes"] = {"token": scheme}
        described["security"] = [{"token": []}, {}]
        return described

    app.openapi = document  # type: ignore[method-assign]
