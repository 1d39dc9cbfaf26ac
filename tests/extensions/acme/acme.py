"""A package that adds a command, a backend and tool layers, written as one would be for SSEBench 1.1."""

import os
import subprocess
from pathlib import Path

from ssebench.extensions import REGISTRY, TAG, DockerBackend, SandboxToolLayer, ToolLayer


class Score:
    name = "score"
    help = "Run an agent and print 100% or 0%"

    def configure(self, parser):
        parser.add_argument("handler", metavar="AGENT")
        parser.add_argument("--local")
        parser.add_argument("--task")

    def run(self, args):
        from ssebench.datasets import find_task
        from ssebench.runs import Harness, RunRequest, run_task

        done = run_task(Harness(), RunRequest(task=find_task(args.task, args.local), agent=args.handler))
        print("100%" if done.status == "passed" else "0%")
        return 0 if done.status == "passed" else 7


class AuditedBackend(DockerBackend):
    name = "audited"

    def __init__(self):
        super().__init__()
        self.audit = Path(os.environ["ACME_AUDIT"])

    def start(self, spec):
        with self.audit.open("a") as file:
            print(spec.sandbox.image.id, file=file)
        return super().start(spec)


class FixerLayer(ToolLayer):
    def docker_image(self, base):
        name = f"{REGISTRY}/tool-fixer/{self.context.task_name}:{TAG}"
        dockerfile = f"""
            FROM {SandboxToolLayer(self.context).docker_image(base)}
            RUN ln -s /bin/cp /usr/local/bin/acme-copy
            ENV ACME_SOURCE={self.context.source_dir} ACME_NOTE={os.environ["ACME_NOTE"]}
            USER model
            ENTRYPOINT ["false"]
        """
        command = ["docker", "build", "--quiet", "--network", "none", "--tag", name, "-"]
        subprocess.run(command, input=dockerfile, text=True, check=True)
        return name


class ElsewhereLayer(ToolLayer):
    def docker_image(self, base):
        return os.environ["ACME_IMAGE"]
