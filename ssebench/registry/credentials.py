"""The credentials that `docker login` keeps, in Docker's config or behind a credential program."""

import base64
import json
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from ssebench.documents import read_json
from ssebench.errors import UserError
from ssebench.paths import expand_user
from ssebench.registry.manifests import Lenient
from ssebench.registry.names import DOCKER_HUB
from ssebench.settings import Settings

IDENTITY_TOKEN = "<token>"
"""The user name that says that the secret is an OAuth refresh token."""

_DOCKER_HUB_KEY = "https://index.docker.io/v1/"
_HELPER_SECONDS = 120


@dataclass(frozen=True)
class Credentials:
    user: str
    secret: str = field(repr=False)


class _Entry(Lenient):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _Config(Lenient):
    auths: dict[str, _Entry] | None = None
    credsStore: str | None = None
    credHelpers: dict[str, str] | None = None


def docker_folder(settings: Settings) -> Path:
    return expand_user(settings.get("DOCKER_CONFIG") or "~/.docker")


def find_credentials(host: str, settings: Settings) -> Credentials | None:
    """What Docker would log in to `host` with. Raises `UserError` for a broken config or program."""
    path = docker_folder(settings) / "config.json"
    if not path.exists() or not path.stat().st_size:
        return None
    config = read_json(path).parse(_Config)
    key = _DOCKER_HUB_KEY if host == DOCKER_HUB else host
    helper = (config.credHelpers or {}).get(key, config.credsStore)
    if helper and (found := _ask(f"docker-credential-{helper}", key, path)):
        return found
    for name, entry in sorted((config.auths or {}).items(), key=lambda item: item[0] != key):
        if _host_of(name) == _host_of(key):
            return _written(entry, f"{path}: the entry for {name}")
    return None


def _host_of(name: str) -> str:
    return name.split("://")[-1].split("/")[0].lower()


def _written(entry: _Entry, origin: str) -> Credentials | None:
    if entry.identitytoken:
        return Credentials(IDENTITY_TOKEN, entry.identitytoken)
    if not entry.auth:
        return Credentials(entry.username, entry.password) if entry.username else None
    try:
        user, secret = base64.b64decode(entry.auth).decode().split(":", 1)
    except ValueError:
        raise UserError(f"{origin} is not `user:password` in base64; run `docker login` again") from None
    return Credentials(user, secret)


def _ask(name: str, key: str, config: Path) -> Credentials | None:
    if (program := shutil.which(name)) is None:
        raise UserError(
            f"{config} names the credential program {name}, which is not on PATH; "
            "install it, or remove it from that file and run `docker login`"
        )
    try:
        done = subprocess.run(
            [program, "get"], input=key.encode(), capture_output=True, timeout=_HELPER_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{name} gave no answer for {key}; unlock its key chain and try again") from None
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).decode(errors="replace").split())
        if "credentials not found" in said:
            return None
        raise UserError(f"{name} failed for {key}: {said[:300]}")
    try:
        answer = json.loads(done.stdout)
        return Credentials(str(answer["Username"]), str(answer["Secret"])) if answer["Secret"] else None
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{name} did not answer with a Username and a Secret in JSON") from None
