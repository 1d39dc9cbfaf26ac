"""`ssebench demo`."""

from argparse import ArgumentParser, Namespace

from ssebench.cli.commands import Handler
from ssebench.cli.display import display
from ssebench.cli.doctor import host_checks
from ssebench.cli.output import printable
from ssebench.cli.parser import whole_number
from ssebench.cli.signals import cancelling_on_signals
from ssebench.cli.verdicts import explain, print_grade
from ssebench.datasets.task import DEFAULT_TIME_LIMIT
from ssebench.engine import Engine
from ssebench.errors import UserError
from ssebench.runs.agents import REFERENCE
from ssebench.runs.plan import MAX_TIMEOUT
from ssebench.settings import Settings
from ssebench.web.demo import Demo, Project

FASTEST_TASK = "h11-cve-2025-43859"


def up(parser: ArgumentParser) -> Handler:
    add = parser.add_argument
    add("--task", metavar="ID", default=FASTEST_TASK, help="a task of pilot (default: %(default)s)")
    add(
        "--agent",
        metavar="NAME|PATH",
        default=REFERENCE,
        help="an agent in agents/, or an agent's folder (default: %(default)s, which applies the known fix)",
    )
    add("--model", metavar="NAME", help="a model in models/*.yaml; dummy and reference need none")
    add(
        "--timeout",
        metavar="SECONDS",
        type=whole_number(1, MAX_TIMEOUT),
        help=f"how long the agent may run (default: {DEFAULT_TIME_LIMIT})",
    )
    add("--build", action="store_true", help="build every image that the store lacks; pull none")
    return _up


def down(parser: ArgumentParser) -> Handler:
    return _down


def _up(args: Namespace) -> int:
    progress = display()
    demo = Demo(Settings.load(), progress, args.build)
    request = demo.request(args.task, args.agent, args.model, args.timeout)
    if failed := next((check for check in host_checks(demo.harness.builder) if check.status == "fail"), None):
        raise UserError(f"{failed.name}: {failed.detail}")
    with cancelling_on_signals(demo.harness) as signals:
        shown = demo.up(request)
    run = shown.run
    explain(progress, run.receipt.grading, run.receipt.not_captured)
    print_grade(run.summary.patch_result)
    print(f"Run directory: {printable(str(run.directory.path))}")
    print(f"Catalog: {shown.catalog_url}/tasks")
    print(f"Web UI: {shown.web_url}")
    progress.note("`ssebench demo down` removes the demo, and keeps results/")
    return 128 + signals[0] if signals else int(run.status == "error")


def _down(_: Namespace) -> int:
    project = Project(Settings.load(), Engine())
    existed = project.remove(display())
    print(f"Removed the demo {project.name}" if existed else f"There is no demo {project.name}")
    return 0
