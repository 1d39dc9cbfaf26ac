"""Python packages: pip chooses the wheels, and the index's simple API says where each file is."""

import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from packaging.utils import (
    InvalidSdistFilename,
    canonicalize_name,
    canonicalize_version,
    parse_sdist_filename,
)

from ssebench.build.download import Downloader, InputGone
from ssebench.build.inputs import PyPI, PyPISource
from ssebench.build.sources.wanted import Wanted
from ssebench.errors import FetchError

_JSON = "application/vnd.pypi.simple.v1+json"
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_GLIBC_MINOR = 36

# pip's options choose wheels for another system, but it would still judge requirements' markers by this one.
_PIP_AS_IN_THE_IMAGE = """
import json, runpy, sys
from pip._vendor.packaging import markers
theirs = markers.default_environment() | json.loads(sys.argv.pop(1))
markers.default_environment = theirs.copy
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""
_IMAGE_MARKERS = {
    "implementation_name": "cpython",
    "implementation_version": "3.11.2",
    "platform_python_implementation": "CPython",
    "platform_system": "Linux",
    "python_full_version": "3.11.2",
    "python_version": "3.11",
    "sys_platform": "linux",
}


def wheels(wanted: PyPI, architecture: str, index: str, scratch: Path) -> list[Wanted]:
    tags = [
        "manylinux1",
        "manylinux2010",
        "manylinux2014",
        *(f"manylinux_2_{n}" for n in range(5, _GLIBC_MINOR + 1)),
    ]
    markers = json.dumps(_IMAGE_MARKERS | {"platform_machine": _MACHINES[architecture]})
    command = [
        *(sys.executable, "-c", _PIP_AS_IN_THE_IMAGE, markers),
        *("install", "--dry-run", "--quiet", "--ignore-installed"),
        *("--report", "-", "--target", str(scratch), "--only-binary", ":all:"),
        *("--implementation", "cp", "--python-version", _IMAGE_MARKERS["python_full_version"]),
        *(f"--platform={tag}_{_MACHINES[architecture]}" for tag in reversed(tags)),
        *([] if wanted.dependencies else ["--no-deps"]),
        *wanted.requirements,
    ]
    # The address goes in the environment because it may hold a password.
    environment = os.environ | {"PIP_INDEX_URL": index}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise FetchError(
            f"pip cannot resolve {', '.join(wanted.requirements)}: {' '.join(done.stderr.split())[-600:]}"
        )
    excluded, files = set(map(canonicalize_name, wanted.exclude)), []
    for item in json.loads(done.stdout)["install"]:
        project, download = canonicalize_name(item["metadata"]["name"]), item["download_info"]
        sha256 = download.get("archive_info", {}).get("hashes", {}).get("sha256")
        if project not in excluded:
            files.append(Wanted(_file_name(download["url"]), sha256 and f"sha256:{sha256}", path=project))
    return files


def sdist(wanted: PyPISource, index: str, downloader: Downloader) -> Wanted:
    project = canonicalize_name(wanted.package)
    versions = []
    hashes = {_file_name(link): sha256 for link, sha256 in _listing(index, project, downloader)[1]}
    for name, sha256 in sorted(hashes.items()):
        try:
            version = parse_sdist_filename(name)[1]
        except InvalidSdistFilename:
            continue
        if canonicalize_version(version) == canonicalize_version(wanted.version):
            return Wanted(name, f"sha256:{sha256}" if sha256 else None, path=project)
        versions.append(version)
    latest = ", ".join(map(str, sorted(set(versions))[-12:])) or "none"
    raise InputGone(
        f"the index has no source release {wanted.version} of {wanted.package}; its latest are {latest}"
    )


def locate(file: Wanted, index: str, downloader: Downloader) -> str:
    """The URL of a file. Mirrors lay their files out differently, so a lock names only its project."""
    page, links = _listing(index, file.path or "", downloader)
    # A page may list many thousands of files, so only the likely links are taken apart.
    for link, _ in links:
        if file.name in unquote(link) and _file_name(link) == file.name:
            return urldefrag(urljoin(page, link)).url
    raise InputGone(f"{file.name} is not on the Python package index")


def _listing(index: str, project: str, downloader: Downloader) -> tuple[str, list[tuple[str, str | None]]]:
    """The address of a project's page, and each link on it with the file's SHA-256 if the page tells it."""
    page = downloader.page(f"{index}/{project}/", f"{_JSON}, text/html;q=0.5")
    if "json" in page.headers.get("content-type", ""):
        return str(page.url), [(file["url"], file["hashes"].get("sha256")) for file in page.json()["files"]]
    parser = _Links()
    parser.feed(page.text)
    return str(page.url), [(link, link.partition("#")[2].partition("sha256=")[2]) for link in parser.links]


def _file_name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [value for name, value in attrs if tag == "a" and name == "href" and value]
