"""`irlens bisect`."""

from __future__ import annotations

import argparse
import os
import shutil
import sys

from irlens_instrument.api.reruns import bisect_command
from irlens_instrument.cli import arguments as shared
from irlens_instrument.cli.answers import print_result
from irlens_instrument.cli.output import note
from irlens_instrument.errors import InputError
from irlens_instrument.rerun.bisect.runs import Command
from irlens_instrument.rerun.termination import as_interrupt


def run(parser: argparse.ArgumentParser, words: list[str]) -> int:
    parser.usage = "irlens bisect [options] -- COMMAND [ARGS ...]"
    parser.epilog = "The command exits with 0 if it is good, with 125 if it cannot be tested, and otherwise is bad."
    parser.add_argument("--only", metavar="GLOB", help="switch passes off only in the compiles with such a name")
    parser.add_argument("--all", action="store_true", help="go on after the first cure, to find the others")
    parser.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="for each run (default: an hour for the first, then ten times what that took, and at least a minute)",
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", help="the failing run's recording (default: passes_dump_<time>)"
    )
    shared.add_json(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args(words)
    program = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not program:
        parser.error("name the command that fails, as in: irlens bisect -- python test.py")
    if not shutil.which(program[0]):
        if not (program[0].endswith(".py") and os.path.isfile(program[0])):
            raise InputError(f"{program[0]}: no such command. Name one that fails, such as `python test.py`.")
        program = [sys.executable, *program]
    command = Command(program, arguments.only, arguments.timeout)
    with as_interrupt():
        result = bisect_command(command, arguments.output, find_all=arguments.all, progress=note)
    print_result(result, arguments)
    return 0 if result.outcome == "found" else 1
