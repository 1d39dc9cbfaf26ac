"""Where a pod's volumes are, and what its Secret says."""

import json
from pathlib import Path
from typing import TypedDict

SECRET = Path("/run/ssebench-pod/secret")
PROGRAM, LAUNCH = SECRET / "program.zip", SECRET / "launch.json"

CONTROL = Path("/run/ssebench-pod/control")
"""Shared by the task and the collector, and closed to all but root."""
STDIN, STDOUT, LINK = CONTROL / "stdin", CONTROL / "stdout", CONTROL / "link.sock"

RESULTS = Path("/run/ssebench-pod/results")
SPOOL = Path("/run/ssebench-pod/spool")
STAGE = Path("/run/ssebench-pod/stage")

NOT_STARTED = 125


class Tree(TypedDict):
    path: str
    setup: list[str]
    mount_points: list[str]
    """Where other trees go inside this one, which is read-only by then."""


class Relay(TypedDict):
    socket: str
    address: str
    port: int
    patience: int
    """For how many seconds a call waits for a proxy that takes no connection."""


class Launch(TypedDict):
    command: list[str]
    trees: list[Tree]
    results: bool
    relay: Relay | None
    patience: int
    """For how many seconds the collector waits for a host that has gone."""


def read_launch() -> Launch:
    launch: Launch = json.loads(LAUNCH.read_bytes())
    return launch
