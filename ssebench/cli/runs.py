"""`ssebench runs`: the runs that have containers, and those that have finished."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from ssebench.backends import Backend, RunInfo, open_backend
from ssebench.backends import labels as label
from ssebench.cli.commands import Handler
from ssebench.cli.display import display
from ssebench.cli.output import print_json, print_table, printable
from ssebench.cli.parser import add_json_option, whole_number
from ssebench.cli.run_options import add_backend_option
from ssebench.errors import UserError
from ssebench.records.directory import RunDirectory, finished_runs
from ssebench.records.result import timestamp
from ssebench.settings import Settings

NO_SUCH_RUN = 3
SEVERAL_RUNS = 4

_Action = Callable[[Backend, RunInfo, Namespace], None]


def list_(parser: ArgumentParser) -> Handler:
    add_backend_option(parser)
    add_json_option(parser)
    return _list


def inspect(parser: ArgumentParser) -> Handler:
    add_json_option(parser)
    return _on_one_run(parser, _inspect)


def logs(parser: ArgumentParser) -> Handler:
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until the container exits")
    return _on_one_run(parser, _logs)


def stop(parser: ArgumentParser) -> Handler:
    parser.add_argument(
        "--grace",
        metavar="SECONDS",
        type=whole_number(0, 86400),
        default=20,
        help="how long the container may take before it is killed (default: %(default)s)",
    )
    return _on_one_run(parser, lambda backend, run, args: backend.stop(run, args.grace))


def remove(parser: ArgumentParser) -> Handler:
    return _on_one_run(parser, _remove)


def endpoint(parser: ArgumentParser) -> Handler:
    handler = _on_one_run(parser, _endpoint)
    parser.add_argument(
        "port", metavar="PORT", type=whole_number(1, 65535), help="a TCP port of the container"
    )
    add_json_option(parser)
    return handler


def exec_(parser: ArgumentParser) -> Handler:
    handler, add = _on_one_run(parser, _exec), parser.add_argument
    add("--user", metavar="USER", help="run as this user of the container")
    add("--workdir", metavar="DIR", help="the working directory in the container")
    add("--tty", action="store_true", help="allocate a terminal")
    add("--stdin", action="store_true", help="keep standard input open")
    add("--env", metavar="NAME", action="append", default=[], help="pass on this variable (repeatable)")
    add("command", metavar="COMMAND", nargs="+", help="the command and its arguments, after --")
    return handler


def results(parser: ArgumentParser) -> Handler:
    parser.add_argument(
        "--results",
        "--dir",
        dest="dir",
        metavar="DIR",
        type=Path,
        default=Path("results"),
        help="the results folder (default: results)",
    )
    add_json_option(parser)
    return _results


def _on_one_run(parser: ArgumentParser, action: _Action) -> Handler:
    parser.add_argument("run_id", metavar="RUN_ID", help="the run's ID")
    add_backend_option(parser)

    def handle(args: Namespace) -> int:
        backend = open_backend(args.backend, Settings.load())
        runs = [run for run in backend.list_runs() if run.run_id == args.run_id]
        if len(runs) == 1:
            action(backend, runs[0], args)
            return 0
        places = ", ".join(run.labels.get(label.RESULTS, run.name) for run in runs)
        problem = (
            f"{len(runs)} runs have the ID {args.run_id!r}: {places}"
            if runs
            else f"no run has the ID {args.run_id!r}"
        )
        print(printable(f"error: {problem}; see `ssebench runs list`"), file=sys.stderr)
        return SEVERAL_RUNS if runs else NO_SUCH_RUN

    return handle


def _describe(run: RunInfo) -> dict[str, object]:
    return {
        "run_id": run.run_id,
        "name": run.name,
        "state": run.state,
        "exit_code": run.exit_code,
        "image": run.image,
        "created_at": run.created_at,
        "task": run.labels.get(label.TASK),
        "model": run.labels.get(label.MODEL),
        "agent": run.labels.get(label.AGENT),
        "reference_run": run.labels.get(label.REFERENCE_RUN) == "true",
        "results_dir": run.labels.get(label.RESULTS),
        "labels": dict(run.labels),
    }


def _list(args: Namespace) -> int:
    backend = open_backend(args.backend, Settings.load())
    runs = list(map(_describe, backend.list_runs()))
    if args.json:
        print_json({"backend": backend.name, "supports_exec": backend.supports_exec, "runs": runs})
    else:
        _print_columns(runs, "run_id", "state", "task", "model", "agent", "name")
    return 0


def _print_columns(rows: list[dict[str, object]], *keys: str) -> None:
    header = [key.upper().replace("_", " ") for key in keys]
    print_table(header, (["-" if row[key] is None else row[key] for key in keys] for row in rows))


def _inspect(_: Backend, run: RunInfo, args: Namespace) -> None:
    facts = _describe(run)
    if args.json:
        print_json(facts)
    else:
        print_table(
            ("FIELD", "VALUE"), (row for row in facts.items() if row[0] != "labels" and row[1] is not None)
        )


def _logs(backend: Backend, run: RunInfo, args: Namespace) -> None:
    for line in backend.logs(run, follow=args.follow):
        print(printable(line.expandtabs()), flush=True)


def _remove(backend: Backend, run: RunInfo, _: Namespace) -> None:
    backend.remove({name: run.labels[name] for name in label.OF_ONE_RUN if name in run.labels})


def _endpoint(backend: Backend, run: RunInfo, args: Namespace) -> None:
    _require_running(run)
    url = backend.endpoint(run, args.port)
    if args.json:
        print_json({"url": url})
    else:
        print(url)


def _exec(backend: Backend, run: RunInfo, args: Namespace) -> None:
    if not backend.supports_exec:
        raise UserError(f"the {backend.name} backend cannot run commands in a run")
    if any("=" in name for name in args.env):
        raise UserError(
            "--env takes only a name, which keeps the value out of command lines; export it first"
        )
    _require_running(run)
    argv = backend.exec_argv(
        run,
        args.command,
        user=args.user,
        workdir=args.workdir,
        tty=args.tty,
        stdin=args.stdin or (args.tty and sys.stdin.isatty()),
        env_names=args.env,
    )
    os.execvp(argv[0], argv)


def _require_running(run: RunInfo) -> None:
    if run.state != "running":
        raise UserError(f"the run {run.run_id} is not running; its container's state is {run.state}")


def _results(args: Namespace) -> int:
    progress, runs = display(), []
    if not args.dir.is_dir():
        progress.warn(f"there is no results folder at {args.dir}")
    for directory in finished_runs(args.dir):
        try:
            runs.append(_finished(directory))
        except UserError as error:
            progress.warn(f"{error}; that run is left out")
    runs.sort(key=lambda run: (run["started_at"] or "", run["run_id"]), reverse=True)
    if args.json:
        print_json({"runs": runs})
    else:
        _print_columns(runs, "run_id", "status", "task", "model", "agent", "started_at")
    return 0


def _finished(directory: RunDirectory) -> dict[str, object]:
    summary = directory.summary()
    return {
        "run_id": summary.run_id or directory.path.name,
        "task": summary.task_id,
        "model": summary.config.model,
        "agent": summary.config.agent,
        "mode": summary.config.mode,
        "reference_run": summary.config.reference_run,
        "status": summary.patch_result.status,
        "started_at": timestamp(summary.started_at) if summary.started_at else None,
        "dir": str(directory.path),
    }
