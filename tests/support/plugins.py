"""Writing plugins into a workspace, and reading what they left."""

import json

import yaml

from tests.support.trees import write_tree

HOOKS = ("before-agent", "on-agent", "after-agent", "before-grading", "on-grading", "after-grading")

_PREAMBLE = '#!/bin/bash\nset -eu\nout="$SSE_ARCHIVE/$SSE_PLUGIN_NAME"\nmkdir -p "$out"\n'


def as_workspace(folder):
    """What makes `ssebench` take a folder for the workspace."""
    (folder / "models").mkdir(parents=True, exist_ok=True)
    (folder / ".env").touch()
    return folder


def write_plugin(workspace, name, hook, script, files=None, root="plugins", **entry):
    """Add a plugin. A script with no `#!` line gets one, and its output folder in `$out`."""
    text = script if script.startswith("#!") else f"{_PREAMBLE}{script}\n"
    folder = write_tree(workspace / root / name, {"run.sh": text.encode(), **(files or {})})
    declared = {"name": name, "enabled": False, "hook": hook, "llm": False, "timeout": 5, **entry}
    with (folder.parent / "plugins.yaml").open("a") as file:
        yaml.safe_dump([declared], file, sort_keys=False)
    return folder


def outcomes(run_path):
    return {
        each["name"]: each for each in json.loads((run_path / "archive/plugins/results.json").read_text())
    }


def logs(run_path):
    return {path.stem: path.read_text() for path in run_path.glob("archive/plugins/*.log")}
