"""The agent's container: from its start to a captured patch, and on to its end."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ssebench.backends import ContainerSpec
from ssebench.backends import labels as label
from ssebench.backends.companions import CompanionBackend
from ssebench.progress import Step
from ssebench.records.directory import RunDirectory
from ssebench.records.receipt import Limits
from ssebench.runs.harness import Harness
from ssebench.runs.images import RunImages
from ssebench.runs.outcome import Outcome
from ssebench.runs.plan import Plan
from ssebench.runs.plugins.hooks import Hooks
from ssebench.runs.session import Session, runtime_command

if TYPE_CHECKING:
    from sse_runtime.protocol import AgentJob, Event, Stop
    from ssebench.proxy.access import ModelAccess
    from ssebench.runs.companions import Pairing

# The runtime keeps the agent's time limit. This is what it gets on top, to start, capture and archive.
SLACK_SECONDS = 1800

_WATCH_SECONDS = 0.5
_INTERRUPT_SECONDS = 2.0


class AgentContainer:
    """Notes in `outcome` what it learns, so that a run that ends early is recorded as far as it got."""

    def __init__(
        self,
        harness: Harness,
        plan: Plan,
        images: RunImages,
        outcome: Outcome,
        *,
        access: "ModelAccess | None",
        hooks: Hooks,
        limits: Limits,
        labels: Mapping[str, str],
    ) -> None:
        self._harness, self._plan, self._outcome, self._access = harness, plan, outcome, access
        self._pairing = _pairing(harness, plan, images, access) if plan.has_companion else None
        if access and harness.backend.can_rejoin:
            labels = {**labels, label.PROXY_RUN: access.handle}
        self._spec = ContainerSpec(
            sandbox=images.grading_sandbox if self._pairing else images.agent_sandbox,
            command=runtime_command("agent"),
            labels={**labels, label.ROLE: "agent", label.LISTED: "true"},
            limits=limits,
            egress=plan.egress,
            results=plan.directory.path,
            proxy=access.volume if access else None,
            seconds=plan.timeout + int(plan.plugin_seconds),
            keep=plan.request.keep_container,
            shared=self._pairing.shared if self._pairing else (),
        )
        self._spec, job = hooks.equip(self._spec, _job(plan, images, access, limits))
        self._deadline = time.monotonic() + plan.timeout + plan.plugin_seconds + SLACK_SECONDS
        orphan = plan.request.orphan
        container = orphan.container if orphan else harness.backend.start(self._spec)
        self._session = Session(container, harness.cancellation)
        if self._pairing:
            job["companion"] = self._pairing.kind
        if not orphan:
            self._session.send(job)
        self._finished = self._told_to_stop = False

    def await_patch(self) -> None:
        """Watch the agent until its patch is captured. Raises `ContainerFailed` and `Cancelled`."""
        from ssebench.records.dialog import DialogReader

        dialog, action = DialogReader(self._plan.directory), ""
        next_look = time.monotonic() + _WATCH_SECONDS
        with self._harness.progress.step(f"Running {self._plan.agent.name} on {self._plan.task.id}") as step:
            while self._outcome.captured is None:
                self._note(event := self._session.poll(self._deadline))
                if self._pairing:
                    self._pairing.follow(event, self._session.container, self._spec)
                if time.monotonic() > next_look:
                    actions = filter(None, (entry.action for entry in reversed(dialog.new_entries())))
                    self._watch(step, action := next(actions, action))
                    next_look = time.monotonic() + _WATCH_SECONDS

    def await_finish(self) -> None:
        """Wait until the container has written all its files and, unless it is kept, has gone."""
        deadline = time.monotonic() + self._plan.plugin_seconds + SLACK_SECONDS
        while not self._finished:
            self._note(self._session.poll(deadline))
        if not self._spec.keep:
            self._session.await_exit()

    def make_room(self) -> None:
        """Give a container that is not kept a moment to go, before the next one starts."""
        if not self._spec.keep:
            self._session.await_exit()

    def interrupt(self) -> None:
        """Begin to end a container that is still at work."""
        if not self._finished and self._session.container.wait(0) is None:
            self._session.container.interrupt()

    def close(self, *, keep: bool) -> None:
        """Leave the run directory to its owner, and the container only if it is to be kept."""
        container = self._session.container
        if self._pairing:
            self._pairing.close(keep=keep and self._finished)
        status = container.wait(0 if self._finished else _INTERRUPT_SECONDS)
        if keep and (self._finished or status is not None):
            container.detach()
        else:
            container.remove()
        self._outcome.container_log = container.log()
        if not self._finished:
            for event in self._session.last_events():
                self._note(event)
            if _has_foreign_files(self._plan.directory):
                self._reclaim()

    def _watch(self, step: Step, action: str) -> None:
        spend = ""
        if self._access:
            usage = self._access.usage()
            spend = (
                f"${usage.spend:.2f} of ${self._plan.request.budget:.2f}"
                if usage.priced
                else f"{usage.calls} calls"
            )
            if usage.out_of_budget and not self._told_to_stop and self._outcome.ended is None:
                self._harness.progress.note("The budget is spent; stopping the agent and grading its patch")
                stop: Stop = {"stop": True}
                self._session.send(stop)
                self._told_to_stop = True
        step.detail(
            ", ".join(filter(None, (spend, "capturing the patch" if self._outcome.ended else action)))
        )

    def _note(self, event: "Event | None") -> None:
        if event is None:
            return
        if event["event"] == "agent_started":
            self._outcome.prompt_sha256 = event["prompt_sha256"]
        elif event["event"] == "agent_ended":
            self._outcome.ended = event
        elif event["event"] == "captured":
            self._outcome.captured = event
        elif event["event"] == "warning":
            self._harness.progress.warn(event["message"])
        elif event["event"] == "plugin_ended":
            self._outcome.plugin_reports[event["name"]] = event
        elif event["event"] == "finished":
            self._finished = True

    def _reclaim(self) -> None:
        labels = {name: value for name, value in self._spec.labels.items() if name != label.LISTED}
        labels[label.ROLE] = "reclaim"
        command = runtime_command("reclaim")
        spec = replace(self._spec, command=command, labels=labels, proxy=None, keep=False, shared=())
        container = self._harness.backend.start(spec)
        try:
            if container.wait(SLACK_SECONDS) != 0:
                self._harness.progress.warn(
                    f"some files in {self._plan.directory.path} belong to another user"
                )
        finally:
            container.remove()


def _pairing(harness: Harness, plan: Plan, images: RunImages, access: "ModelAccess | None") -> "Pairing":
    from ssebench.runs.companions import Runner, Sidecar

    assert isinstance(harness.backend, CompanionBackend)
    return (Runner if plan.agent.image else Sidecar)(harness.backend, plan, images, access)


def _job(plan: Plan, images: RunImages, access: "ModelAccess | None", limits: Limits) -> "AgentJob":
    env = {**plan.agent.config.env, "SSE_MODEL_NAME": plan.model_name, "SSE_API_KEY": "", "SSE_BASE_URL": ""}
    config = plan.task.config.model_dump(mode="json")
    if case := plan.task.config.case:
        # The graders and the expected answer never enter the agent's container.
        config["grading"] = {"case": {"id": case.id}}
    job: AgentJob = {
        "task": config,
        "name": plan.agent.name,
        "command": list(images.command),
        "workdir": images.workdir,
        "timeout": plan.timeout,
        "difficulty": plan.request.difficulty,
        "disk_mib": limits.disk_mib,
        "keep_alive": plan.request.keep_container,
        "reference": plan.agent.is_reference,
        "env": env,
    }
    if access:
        from ssebench.proxy.access import BASE_URL, SOCKET_PATH

        env |= {"SSE_API_KEY": access.key, "SSE_BASE_URL": BASE_URL}
        job["relay"] = SOCKET_PATH
    return job


def _has_foreign_files(directory: RunDirectory) -> bool:
    """Whether a container that ended abruptly left files that it would have handed back."""
    owner = directory.path.stat().st_uid
    return any(
        os.lstat(f"{folder}/{name}").st_uid != owner
        for folder, subfolders, files in os.walk(directory.path)
        for name in (*subfolders, *files)
    )
