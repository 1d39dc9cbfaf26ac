"""Starting runs from the web: what can be chosen, and the `ssebench run` processes."""

from ssebench.web.launching.choices import AgentChoice, Choices, ModelChoice, PluginChoice, Source, TaskChoice
from ssebench.web.launching.launcher import Launch, Launcher, Output
from ssebench.web.launching.request import LaunchRequest

__all__ = [
    "AgentChoice",
    "Choices",
    "Launch",
    "LaunchRequest",
    "Launcher",
    "ModelChoice",
    "Output",
    "PluginChoice",
    "Source",
    "TaskChoice",
]
