"""How a request fails. Each message names the cause and, where there is one, the fix."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from ssebench.errors import SSEBenchError, UserError, in_words
from ssebench.web.text import encodable

_MOST_FAULTS = 5
_EVERDICT_ROOTS = ("datasets", "scorecards", "bundles", "harnesses")
# Python's own names for statuses change between its releases.
_EVERDICT_CODES = {
    400: "BAD_REQUEST",
    401: "UNAUTHENTICATED",
    403: "FORBIDDEN",
    404: "NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    409: "CONFLICT",
    413: "PAYLOAD_TOO_LARGE",
    503: "UNAVAILABLE",
}


class Forbidden(UserError):
    """This server is set up not to do that."""


class NotFound(UserError):
    """There is no such thing."""


class Conflict(UserError):
    """The thing is not in a state that allows it."""


class Given(BaseModel):
    """A request's body or query. An unknown key is refused, since it is most likely a misspelt one."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Problem(BaseModel):
    error: str


def status_of(error: SSEBenchError) -> int:
    """Anything that is not the caller's fault is a part that is away: the engine, the proxy or a catalog."""
    kinds = ((Forbidden, 403), (NotFound, 404), (Conflict, 409), (UserError, 400))
    return next((status for kind, status in kinds if isinstance(error, kind)), 503)


def wants_page(connection: HTTPConnection) -> bool:
    """Whether a person's browser is navigating here."""
    is_api = _root(connection.scope["path"]) in ("api", *_EVERDICT_ROOTS)
    return not is_api and "text/html" in connection.headers.get("accept", "")


def problem_body(path: str, status: int, text: str) -> dict[str, str]:
    """Everdict's clients read a failure under other keys."""
    if _root(path) in _EVERDICT_ROOTS:
        return {"code": _EVERDICT_CODES.get(status, "INTERNAL"), "message": text}
    return {"error": text}


def _root(path: str) -> str:
    return path.partition("/")[2].partition("/")[0]


def problem(connection: HTTPConnection, status: int, text: str) -> Response:
    """A page from `app.state.error_page` for a browser, and `{"error": text}` for anything else."""
    text = encodable(text)
    page = getattr(connection.app.state, "error_page", None)
    if page and connection.scope["type"] == "http" and wants_page(connection):
        response: Response = page(Request(connection.scope), status, text)
        return response
    return JSONResponse(problem_body(connection.scope["path"], status, text), status)


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(SSEBenchError)
    async def ours(request: Request, error: SSEBenchError) -> Response:
        return problem(request, status_of(error), str(error))

    @app.exception_handler(OSError)
    async def of_the_system(request: Request, error: OSError) -> Response:
        return problem(request, 503, in_words(error))

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        return problem(request, 500, "this is a bug in SSEBench; the server's output has the details")

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        response = problem(request, error.status_code, str(error.detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = [
            "the body must be a JSON object, sent as application/json"
            if fault["type"] == "json_invalid"
            or (tuple(fault["loc"]) == ("body",) and "value" not in fault["type"])
            else f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg']}"
            for fault in error.errors()[:_MOST_FAULTS]
        ]
        return problem(request, 400, "; ".join(faults))
