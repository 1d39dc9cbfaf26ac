"""Plugins: scripts that run at a hook of a run, and have no say in its grade. See `docs/plugins.md`."""

from ssebench.runs.plugins.catalog import Plugin, available_plugins, choose_plugins

__all__ = ["Plugin", "available_plugins", "choose_plugins"]
