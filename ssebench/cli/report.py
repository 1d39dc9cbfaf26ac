"""`ssebench report`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ssebench.cli.commands import Handler
from ssebench.cli.display import display
from ssebench.cli.output import print_table, printable
from ssebench.errors import UserError
from ssebench.files import write_atomic
from ssebench.scores.formats import to_csv, to_markdown
from ssebench.scores.outline import Block, Heading, Table, outline_report
from ssebench.scores.scorecard import Report
from ssebench.scores.scoring import make_report
from ssebench.scores.sources import Source, read_source

_SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html", ".htm": "html"}


def report(parser: ArgumentParser) -> Handler:
    add = parser.add_argument
    add("source", metavar="SWEEP|DIR", nargs="?", help="a sweep, or a folder of runs (default: all results)")
    add_results_option(parser)
    add_format_options(parser, ("text", "json", "csv", "markdown", "html"))
    add("-o", "--output", metavar="FILE", type=Path, help="write FILE, in the format that its suffix names")
    add("--by-task", action="store_true", help="in CSV, a row for each task of each scorecard")
    return _report


def add_results_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        metavar="DIR",
        type=Path,
        default=Path("results"),
        help="the results folder (default: results)",
    )


def add_format_options(parser: ArgumentParser, formats: tuple[str, ...]) -> None:
    either = parser.add_mutually_exclusive_group().add_argument
    either("--format", choices=formats, help="how to print it (default: text)")
    either("--json", dest="format", action="store_const", const="json", help="the same as --format json")


def print_outline(blocks: Iterable[Block]) -> None:
    previous: Block | None = None
    for block in blocks:
        if previous is not None and (isinstance(previous, Table) or not isinstance(block, str)):
            print()
        if isinstance(block, Table):
            print(f"{block.title}:")
            print_table([printable(name) for name in block.header], block.rows)
        else:
            print(printable(block.text if isinstance(block, Heading) else block))
        previous = block


def _report(args: Namespace) -> int:
    kind = _format(args)
    source = read_source(args.source, args.results, display())
    if not source.samples:
        raise UserError(
            f"{args.source or args.results} has no finished run that can be read; run a sweep first"
        )
    made = make_report(source if source.sweep else _with_bundled_sizes(source))
    if kind == "text":
        print_outline(outline_report(made))
    elif args.output:
        write_atomic(args.output, _rendered(made, kind, args.by_task))
        print(f"Wrote {printable(str(args.output))}", file=sys.stderr)
    else:
        sys.stdout.buffer.write(_rendered(made, kind, args.by_task).encode())
    return 0


def _format(args: Namespace) -> str:
    kind: str = args.format or (args.output and _SUFFIXES.get(args.output.suffix.lower())) or "text"
    if args.output and kind == "text":
        raise UserError(f"cannot tell what to write to {args.output}; end its name in {', '.join(_SUFFIXES)}")
    if args.output and args.output.is_dir():
        raise UserError(f"{args.output} is a folder; name a file")
    if args.by_task and kind != "csv":
        raise UserError("--by-task needs --format csv; JSON and HTML always have each task")
    return kind


def _rendered(made: Report, kind: str, by_task: bool) -> str:
    if kind == "html":
        from ssebench.scores.page import to_html

        return to_html(made)
    if kind == "csv":
        return to_csv(made, by_task=by_task)
    if kind == "json":
        return json.dumps(made.model_dump(mode="json"), indent=2) + "\n"
    return to_markdown(outline_report(made))


def _with_bundled_sizes(source: Source) -> Source:
    """A single run does not record the size of its dataset, but that of a bundled one is at hand."""
    from ssebench.datasets import open_dataset
    from ssebench.settings import Settings

    names = {sample.setting.dataset for sample in source.samples}
    folders = (folder for folder in Settings.load().home.glob("datasets/*/") if folder.name in names)
    sizes = {(each.name, each.version): len(each.task_ids()) for each in map(open_dataset, folders)}
    return replace(source, dataset_sizes={**sizes, **source.dataset_sizes})
