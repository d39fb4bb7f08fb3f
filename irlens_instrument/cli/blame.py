"""`irlens blame`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from irlens_instrument.cli import arguments as shared
from irlens_instrument.cli.answers import CommandInput, print_result
from irlens_instrument.cli.output import note


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_path(parser)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--op", metavar="OPCODE", help="an HLO opcode in all its forms, an MLIR op, or a call in TVM's IR"
    )
    what.add_argument("--text", metavar="REGEX", help="instructions or statements that match")
    what.add_argument("--source", metavar="FILE:LINE", help="what came from this line of your program")
    parser.add_argument("--all", action="store_true", help="also show the events that cancel out in a long history")
    shared.add_json(parser)


def run(arguments: Namespace) -> int:
    result = CommandInput(arguments.path, arguments).blame(
        op=arguments.op, text=arguments.text, source=arguments.source, all=arguments.all, **shared.choice(arguments)
    )
    print_result(result, arguments)
    if arguments.json and not result.events:
        # The text has the hint at what to try instead.
        note(str(result))
    return 0
