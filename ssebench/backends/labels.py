"""The labels on a run's containers."""

from collections.abc import Mapping

RUN_ID = "ssebench.run-id"
TASK = "ssebench.task-id"
MODEL = "ssebench.model"
AGENT = "ssebench.agent"
RESULTS = "ssebench.results"
REFERENCE_RUN = "ssebench.reference-run"

LISTED = "ssebench.webui"
"""`true` on the one container that stands for a run in listings."""

GROUP = "ssebench.run"
"""Random, and shared by the containers of one run. Run IDs may repeat; this does not."""

ROLE = "ssebench.role"
COMPANION = "companion"
"""The role of the container of an agent that does not run in the task's own."""

SHARED = "ssebench.shared"
"""On the volume of a folder that a companion shares."""

OWNER = "ssebench.owner"
"""`<uid>@<host>` of whoever started the container."""

PROCESS = "ssebench.pid"

PROXY_RUN = "ssebench.proxy-run"
"""`ModelAccess.handle`, by which a client that rejoins the run finds its spend."""

UNENFORCED = "ssebench.unenforced-egress"
"""`true` on a restricted agent that may have a network. A client that rejoins the run records that."""

OF_ONE_RUN = (RUN_ID, RESULTS, GROUP)
"""Together they tell one run's containers from all others. Those of SSEBench 1.1 may lack the last."""


def in_role(labels: Mapping[str, str], role: str) -> dict[str, str]:
    """The labels for one more container of the same run, which listings leave out."""
    return {name: value for name, value in labels.items() if name != LISTED} | {ROLE: role}
