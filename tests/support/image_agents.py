"""An SRE-Bench harness image whose runner a test scripts, and its config file."""

import shutil

import yaml

from tests.support.cli import ROOT, ssebench
from tests.support.tasks import FIX

EXAMPLE = ROOT / "examples" / "srebench-agent"


def scripted_image(parent):
    """The example, with a runner that runs $SCRIPT, and an entrypoint and a user that must be ignored."""
    folder = shutil.copytree(EXAMPLE, parent / "scripted-runner")
    (folder / "srebench-agent").write_text('#!/bin/sh\neval "$SCRIPT"\n')
    with (folder / "Dockerfile").open("a") as file:
        file.write('USER 1234\nENTRYPOINT ["/bin/false"]\n')
    return ssebench("build", folder).stdout.split()[-1]


def write_config(folder, image, script="", **keys):
    config = {"version": 1, "name": "busy", "image": image, "providers": []}
    (folder / "busy.yaml").write_text(
        yaml.safe_dump(config | {"environment": {"SCRIPT": script, "FIX": FIX}} | keys)
    )
    return folder / "busy.yaml"
