"""The program's modes. Each loads only what it needs, since a pod starts several."""

import json
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    os.umask(0o022)
    status = _run(sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)


def _run(arguments: list[str]) -> int:
    match arguments:
        case ["stage", number]:
            from .staging import stage

            return stage(int(number))
        case ["collect"]:
            from .collector import Collector
            from .layout import read_launch

            return Collector(read_launch()).run()
        case ["bridge"]:
            from .bridge import bridge

            return bridge()
        case ["launch"]:
            from .task import launch

            return launch()
        case ["keep-variables", name]:
            from .task import keep_variables

            return keep_variables(name)
        case ["enter", request]:
            from .task import enter

            return enter(*json.loads(request))
    sys.exit(f"unknown mode: {arguments}")
