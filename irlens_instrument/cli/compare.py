"""`irlens compare`."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path

from irlens_instrument.api.questions import compare
from irlens_instrument.cli import arguments as shared
from irlens_instrument.cli import reports
from irlens_instrument.cli.answers import CommandInput, print_result
from irlens_instrument.cli.progress import with_progress


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="two or more compiles or files, or one recording of a job"
    )
    parser.add_argument("--at", default="final", metavar="PASS", help="compare the IR after this pass (default: final)")
    shared.add_choice(parser)
    shared.add_json(parser)
    reports.add_output(parser, "also write the comparison as one HTML file, and open that in a browser")
    arguments = parser.parse_intermixed_args(words)
    if arguments.output:
        reports.checked(arguments.output, arguments.paths)
    inputs = [CommandInput(path, arguments) for path in arguments.paths or [None]]
    result = compare(*inputs, at=arguments.at, module=arguments.module, rank=arguments.rank)
    print_result(result, arguments)
    if arguments.output:
        reports.write(arguments.output, result.page(with_progress), show=not arguments.no_open)
    return 1 if result.same is False else 0
