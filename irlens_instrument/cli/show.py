"""`irlens show`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from irlens_instrument.analysis.selection import function_text, snapshot_at
from irlens_instrument.cli import arguments as shared
from irlens_instrument.cli.output import write, write_json
from irlens_instrument.report.terminal import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help=shared.PATH_HELP)
    parser.add_argument("at", nargs="?", metavar="PASS", help=f"{shared.PASS_HELP} (default: final)")
    parser.add_argument("--before", action="store_true", help="the pass's input instead of its output")
    shared.add_function(parser)
    shared.add_choice(parser)
    shared.add_json(parser)


def run(arguments: Namespace) -> int:
    path, at = arguments.path, arguments.at
    if at is None and path is not None and not shared.is_path(path):
        path, at = None, path
    compile = shared.compile_at(path and Path(path), arguments)
    snapshot = snapshot_at(compile, at or "final", before=arguments.before)
    text = snapshot.text() if arguments.function is None else function_text(snapshot, arguments.function)
    if arguments.json:
        write_json({"name": compile.name, "pass": at or "final", "before": arguments.before, "text": text})
    else:
        write(printable(text if text.endswith("\n") else text + "\n"))
    return 0
