"""The three hooks of the agent's container. Their plugins run as the agent's user, with no more rights."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from sse_runtime import changes, processes
from sse_runtime.changes import Change
from sse_runtime.layout import MODEL, RUNNER
from sse_runtime.plugin import RunningPlugin, announce_end_of_phase, await_all, report
from sse_runtime.protocol import PluginJob
from sse_runtime.session import Session

_MODEL_VARIABLES = ("SSE_API_KEY", "SSE_BASE_URL", "SSE_MODEL_NAME")


class AgentHooks:
    def __init__(self, jobs: Sequence[PluginJob], session: Session, interrupted: Callable[[], bool]) -> None:
        self._jobs, self._session, self._interrupted = jobs, session, interrupted
        self._env = {name: value for name, value in session.agent_env.items() if name not in _MODEL_VARIABLES}
        self._alongside: list[RunningPlugin] = []

    def before_agent(self) -> None:
        """Run `before-agent` and start `on-agent`, whose plugins will be paused when the agent ends."""
        if plugins := self._start("before-agent"):
            await_all(plugins, self._interrupted)
            processes.kill_all(MODEL)
            if undone := self._restore_source():
                for plugin in plugins:
                    plugin.output.add(b"[ssebench] undid this hook's edits to %d source files\n" % undone)
            report(plugins)
        self._alongside = self._start("on-agent")
        if self._alongside:
            self._session.kill_agent = self._kill_agent_only

    def after_agent(self) -> None:
        """Await `on-agent` and run `after-agent`. The patch must have been captured."""
        announce_end_of_phase("on-agent")
        if self._alongside:
            processes.signal_all(MODEL, signal.SIGCONT)
            await_all(self._alongside, self._interrupted)
            report(self._alongside)
            self._alongside = []
            processes.kill_all(MODEL)
        plugins = self._start("after-agent")
        await_all(plugins, self._interrupted)
        report(plugins)

    def _start(self, hook: str) -> list[RunningPlugin]:
        jobs = () if self._interrupted() else self._jobs
        return [RunningPlugin(job, MODEL, self._env) for job in jobs if job["hook"] == hook]

    def _restore_source(self) -> int:
        """The patch is to be the agent's alone. One capture takes only so many files."""
        undone: set[str] = set()
        while edits := [each for each in self._session.live_edits().kept if each.path not in undone]:
            undoing = [Change(path, new, old) for path, old, new in edits]
            changes.write(undoing, self._session.task.source, MODEL)
            undone.update(each.path for each in edits)
        return len(undone)

    def _kill_agent_only(self) -> None:
        """A slow plugin must win the agent no time. No process can join a session that it was not born in."""
        spared = {plugin.session_id for plugin in self._alongside}
        processes.kill_all(RUNNER)
        while spared:
            processes.signal_all(MODEL, signal.SIGSTOP)
            others = [pid for pid in processes.living([MODEL]) if _session_of(pid) not in spared]
            if not others:
                return
            for pid in others:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.002)
        processes.kill_all(MODEL)


def _session_of(pid: int) -> int:
    try:
        return os.getsid(pid)
    except ProcessLookupError:
        return -1
