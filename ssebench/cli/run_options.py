"""The options that the commands which run or grade a task have in common."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from ssebench.settings import Settings

if TYPE_CHECKING:
    from ssebench.datasets import Task


def add_backend_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--backend", metavar="NAME", help="where containers execute (default: $SSEBENCH_BACKEND, else docker)"
    )


def add_unenforced_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-unenforced-egress",
        action="store_true",
        help="run on a cluster that does not enforce network policies, and record that "
        "(or SSEBENCH_ALLOW_UNENFORCED_EGRESS=1)",
    )


def allowing_unenforced(args: Namespace, settings: Settings) -> Settings:
    allowed = args.allow_unenforced_egress
    return settings.with_values(SSEBENCH_ALLOW_UNENFORCED_EGRESS="1") if allowed else settings


def add_task_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", metavar="ID", required=True, help="the task; see `ssebench tasks list`")
    add("--local", metavar="DIR", help="the dataset folder that holds the task")
    add(
        "--catalog",
        metavar="PATH|URL",
        help="without --local: a manifest.json, a dataset folder or a service's URL "
        "(default: $SSEBENCH_CATALOG, else pilot)",
    )
    origin = parser.add_mutually_exclusive_group().add_argument
    origin("--build", action="store_true", help="build the task's image from its folder; never pull it")
    origin(
        "--prebuilt",
        action="store_true",
        help="build nothing: take every image from the store or $SSEBENCH_REGISTRY (or SSEBENCH_PREBUILT=1)",
    )
    add("--locked", action="store_true", help="refuse an image whose lock is missing or stale")
    add(
        "--egress",
        metavar="POLICY",
        help="restricted reaches only the model; open also the internet "
        "(default: $SSEBENCH_EGRESS, else restricted)",
    )
    add("--require-pass", action="store_true", help="exit 1 unless the grade is passed")
    add_backend_option(parser)
    add_unenforced_option(parser)


def chosen_settings(args: Namespace) -> Settings:
    settings = allowing_unenforced(args, Settings.load())
    return (
        settings.with_values(SSEBENCH_PREBUILT=str(args.prebuilt))
        if args.prebuilt or args.build
        else settings
    )


def chosen_task(args: Namespace, settings: Settings) -> "Task":
    from ssebench.datasets import find_task

    task = find_task(args.task, args.local, args.catalog, settings)
    if args.build:
        task.require_folder()
    return replace(task, pullable=not args.build)
