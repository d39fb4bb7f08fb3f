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


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    arguments = parser.parse_args(words)
    if arguments.command[:1] == ["--"]:
        del arguments.command[0]
    if not arguments.command:
        parser.error("name the command that fails, as in: irlens bisect -- python test.py")
    return arguments


def run(arguments: argparse.Namespace) -> int:
    words = arguments.command
    if not shutil.which(words[0]):
        if not (words[0].endswith(".py") and os.path.isfile(words[0])):
            raise InputError(f"{words[0]}: no such command. Name one that fails, such as `python test.py`.")
        words = [sys.executable, *words]
    command = Command(words, arguments.only, arguments.timeout)
    with as_interrupt():
        result = bisect_command(command, arguments.output, find_all=arguments.all, progress=note)
    print_result(result, arguments)
    return 0 if result.outcome == "found" else 1
