"""`doomed.py PATTERNS ARGS...` is `ssebench ARGS...`, which gets SIGKILL at an exact point.

Python reports each file operation, program and request just before it happens. `PATTERNS` is a JSON list of
regular expressions, which must match such reports in turn; the last one to match does not happen.
"""

import json
import os
import re
import signal
import sys
import threading
from queue import Queue

from ssebench.cli.main import main

_REPORTS = {
    "open": lambda path, *_: f"open {path}",
    "os.rename": lambda _, target, *__: f"rename {target}",
    "os.remove": lambda path, *_: f"remove {path}",
    "subprocess.Popen": lambda _, words, *__: f"run {' '.join(map(str, words))}",
    "http.client.send": lambda _, data: f"send {bytes(data[:300]).decode('latin-1')}",
    "queue.put": lambda item: f"output {item}",
}


def die_at(patterns):
    turn = threading.RLock()

    def hook(event, args):
        if event in _REPORTS:
            with turn:
                if patterns[0].match(_REPORTS[event](*args)):
                    if len(patterns) == 1:
                        os.kill(os.getpid(), signal.SIGKILL)
                    patterns.pop(0)

    # The builder's log comes through a queue, of which Python reports nothing by itself.
    def put(queue, item, *rest, **options):
        sys.audit("queue.put", item)
        plain_put(queue, item, *rest, **options)

    plain_put, Queue.put = Queue.put, put
    sys.addaudithook(hook)


if __name__ == "__main__":
    die_at([re.compile(pattern) for pattern in json.loads(sys.argv[1])])
    sys.exit(main(sys.argv[2:]))
