"""Who may come in: whoever shows the token, or the cookie that signing in with it gave."""

import base64
import hashlib
import hmac
import secrets
import time

from starlette.requests import HTTPConnection

SUBPROTOCOL = "ssebench"
SESSION_SECONDS = 12 * 3600

_TOKEN_PROTOCOL = f"{SUBPROTOCOL}.token."
_MOST_SESSIONS = 10_000


class Credentials:
    """Sessions are in memory, so they end with the server, and a cookie tells nothing of the token."""

    def __init__(self, token: str | None) -> None:
        self._token = token
        self._sessions: dict[str, float] = {}

    def is_token(self, offered: str) -> bool:
        return self._token is not None and hmac.compare_digest(_digest(offered), _digest(self._token))

    def shows_token(self, connection: HTTPConnection) -> bool:
        scheme, _, value = connection.headers.get("authorization", "").partition(" ")
        offers = [value.strip()] if scheme.lower() == "bearer" else []
        protocols = connection.scope.get("subprotocols", ())
        offers += [_decoded(name) for name in protocols if name.startswith(_TOKEN_PROTOCOL)][:1]
        return any(map(self.is_token, offers))

    def has_session(self, connection: HTTPConnection) -> bool:
        return self._sessions.get(_digest(_cookie(connection)), 0) > time.time()

    def open_session(self) -> str:
        if len(self._sessions) >= _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        session = secrets.token_urlsafe(32)
        self._sessions[_digest(session)] = time.time() + SESSION_SECONDS
        return session

    def close_session(self, connection: HTTPConnection) -> None:
        self._sessions.pop(_digest(_cookie(connection)), None)


def cookie_name(connection: HTTPConnection) -> str:
    """A browser shares cookies between ports, so two servers on one host need two names."""
    port = connection.headers.get("host", "").rpartition(":")[2]
    return f"ssebench-session-{port}" if port.isascii() and port.isdigit() else "ssebench-session"


def _cookie(connection: HTTPConnection) -> str:
    return connection.cookies.get(cookie_name(connection), "")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _decoded(protocol: str) -> str:
    try:
        return base64.urlsafe_b64decode(protocol.removeprefix(_TOKEN_PROTOCOL) + "===").decode()
    except ValueError:
        return ""
