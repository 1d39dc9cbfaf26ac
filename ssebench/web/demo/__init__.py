"""The local demo: the web UI and the catalog in containers, and a first run to look at."""

from ssebench.web.demo.project import Project
from ssebench.web.demo.up import Demo, Shown

__all__ = ["Demo", "Project", "Shown"]
