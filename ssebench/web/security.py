"""The gate in front of every route and WebSocket. In order:

1. Without a token, the `Host` must be a loopback name, which defeats DNS rebinding.
2. An `Origin` must be the server's own or a listed one.
3. With a token, all but `_OPEN_PATHS` and static files need it, or a session.
4. A hosted server only reads.
5. A body must be within its limit. None is read before the other checks have passed.
"""

import re
from typing import NamedTuple
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ssebench.web.config import WebConfig, is_loopback
from ssebench.web.credentials import Credentials
from ssebench.web.problems import problem_body, wants_page

SIGN_IN, SIGN_OUT, ALIVE = "/sign-in", "/sign-out", "/healthz"
HOSTED = "this server is a read-only viewer (SSEBENCH_WEBUI_HOSTED)"

MAX_BODY_BYTES = 2**20
BODY_LIMITS = {
    **dict.fromkeys(("/datasets", "/datasets/validate", "/bundles/apply"), 32 * 2**20),
    SIGN_IN: 16 * 2**10,
}

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}

_OPEN_PATHS = (SIGN_IN, SIGN_OUT, ALIVE)
_READING = ("GET", "HEAD", "OPTIONS")
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")


class Refusal(NamedTuple):
    status: int
    text: str


def refusal(connection: HTTPConnection, config: WebConfig, credentials: Credentials) -> Refusal | None:
    """Why the request may not pass, judged by all but its body."""
    headers, path = connection.headers, connection.scope["path"]
    method = connection.scope.get("method")
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    name = _HOST.fullmatch(host)
    if config.token is None and not (name and is_loopback(name[1] or name[2])):
        return Refusal(403, "without SSEBENCH_WEBUI_TOKEN, this server answers only to a loopback address")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *config.origins):
        return Refusal(403, "this origin may not call the server; list it in SSEBENCH_WEBUI_CORS_ORIGINS")
    is_open = method is not None and (path in _OPEN_PATHS or _is_static(path))
    is_preflight = (
        method == "OPTIONS" and origin in config.origins and "access-control-request-method" in headers
    )
    if config.token is not None and not (is_open or is_preflight or credentials.shows_token(connection)):
        if not credentials.has_session(connection):
            return Refusal(401, "this server needs its token; send `Authorization: Bearer TOKEN`, or sign in")
        if method not in _READING and origin is None:
            return Refusal(403, "a cookie counts here only with an Origin header; send the token instead")
    if config.hosted and method not in (None, *_READING) and path not in (SIGN_IN, SIGN_OUT):
        return Refusal(403, HOSTED)
    return None


def _is_static(path: str) -> bool:
    return path.startswith("/static/") and ".." not in path.split("/")


class Gate:
    def __init__(self, app: ASGIApp, config: WebConfig, credentials: Credentials) -> None:
        self._app, self._config, self._credentials = app, config, credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection, send = HTTPConnection(scope), _with_headers(send, scope["path"])
        refused = refusal(connection, self._config, self._credentials)
        if not refused and scope["type"] == "http":
            limit = BODY_LIMITS.get(scope["path"], MAX_BODY_BYTES)
            if (body := await _body(connection, receive, limit)) is None:
                size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
                refused = Refusal(413, f"the body is larger than the limit of {size}")
            else:
                receive = _replaying(body, receive)
        app = self._answer(connection, refused) if refused else self._app
        return await app(scope, receive, send)

    def _answer(self, connection: HTTPConnection, refused: Refusal) -> Response:
        scope = connection.scope
        if refused.status == 401 and scope.get("method") == "GET" and wants_page(connection):
            query = scope["query_string"].decode("latin-1")
            target = quote(scope["path"]) + (f"?{query}" if query else "")
            return RedirectResponse(f"{SIGN_IN}?next={quote(target, safe='')}", 303)
        headers = {"WWW-Authenticate": "Bearer"} if refused.status == 401 else {}
        if (origin := connection.headers.get("origin", "")) in self._config.origins:
            headers |= {"Access-Control-Allow-Origin": origin, "Vary": "Origin"}
        return JSONResponse(problem_body(scope["path"], *refused), refused.status, headers)


def _with_headers(send: Send, path: str) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            caching = {"Cache-Control": "no-cache" if _is_static(path) else "no-store"}
            for name, value in (HEADERS | caching).items():
                headers.setdefault(name, value)
        await send(message)

    return sending


async def _body(connection: HTTPConnection, receive: Receive, limit: int) -> Message | None:
    """The whole body as one message, or the client's leaving. None if it is over `limit`."""
    stated = connection.headers.get("content-length", "")
    if stated.isascii() and stated.isdigit() and int(stated) > limit:
        return None
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > limit:
            return None
        if not message.get("more_body"):
            return {"type": "http.request", "body": bytes(body)}
    return message


def _replaying(first: Message, receive: Receive) -> Receive:
    waiting = [first]

    async def receiving() -> Message:
        return waiting.pop() if waiting else await receive()

    return receiving
