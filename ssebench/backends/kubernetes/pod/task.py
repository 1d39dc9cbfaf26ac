"""What runs in the task's own container: its launcher, and the way in for `runs exec`."""

import grp
import json
import os
import pwd
import resource
import signal
import sys
from collections.abc import Mapping, Sequence

from . import layout


def launch() -> int:
    """Become the command, once the host has made the pod's network policy and uploaded its files."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(layout.NOT_STARTED))
    for path, flags, target in ((layout.STDOUT, os.O_WRONLY, 1), (layout.STDIN, os.O_RDONLY, 0)):
        os.dup2(os.open(path, flags), target)
    if not os.read(0, 1):
        print("no client came to start the command", file=sys.stderr)
        return layout.NOT_STARTED
    return _become(layout.read_launch()["command"], {})


def keep_variables(name: str) -> int:
    """Hold a line of JSON for `enter`, since a command line is seen by the API server's log."""
    (layout.CONTROL / name).write_bytes(sys.stdin.buffer.readline())
    return 0


def enter(user: str | None, workdir: str | None, variables: str, command: Sequence[str]) -> int:
    """Run `command` as `docker exec` would. `variables` names what `keep_variables` holds."""
    env: dict[str, str] = {"TERM": "xterm"} if os.isatty(0) else {}
    if variables:
        env |= json.loads((layout.CONTROL / variables).read_bytes())
        (layout.CONTROL / variables).unlink()
    try:
        if user:
            env = {"HOME": _become_user(*user.split(":", 1)), **env}
        os.chdir(workdir or ".")
    except (KeyError, OSError) as error:
        print(f"cannot enter the container: {error}", file=sys.stderr)
        return 126
    return _become(command, env)


def _become_user(name: str, group: str = "") -> str:
    """Returns the home folder."""
    known = [entry for entry in pwd.getpwall() if name in (entry.pw_name, str(entry.pw_uid))]
    if not known and not name.isdecimal():
        raise KeyError(f"it has no user {name}")
    uid, gid, home = (known[0].pw_uid, known[0].pw_gid, known[0].pw_dir) if known else (int(name), 0, "/")
    if group:
        gid = int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    if os.isatty(0):
        os.fchown(0, uid, -1)
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)
    return home


def _become(command: Sequence[str], more: Mapping[str, str]) -> int:
    env = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), {**env, **more})
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
