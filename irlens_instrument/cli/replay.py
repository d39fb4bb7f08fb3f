"""`irlens replay`."""

from __future__ import annotations

import os
from argparse import ArgumentParser
from typing import get_args

from irlens_instrument.api.results.replay import replay
from irlens_instrument.cli import arguments as shared
from irlens_instrument.cli.answers import CommandInput, print_result
from irlens_instrument.cli.output import note
from irlens_instrument.dumps.passes import Level
from irlens_instrument.errors import InputError
from irlens_instrument.rerun.termination import as_interrupt


def run(parser: ArgumentParser, words: list[str]) -> None:
    shared.add_path(parser)
    parser.add_argument(
        "--flag",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="compile with this option too, and compare with the original (repeatable)",
    )
    parser.add_argument("--level", choices=get_args(Level), default="all", help="how much to record (default: all)")
    parser.add_argument("-o", "--output", metavar="DIR", help="the new recording (default: passes_dump_<time>)")
    shared.add_json(parser)
    arguments = parser.parse_intermixed_args(words)
    flags = dict(map(_flag, arguments.flag))
    ask = CommandInput(arguments.path, arguments)._request(arguments.module, arguments.rank)
    if os.environ.get("XLA_FLAGS", "").strip():
        note("a replay has the recorded flags, and not those of your XLA_FLAGS. --flag adds one.")
    with as_interrupt():
        result = replay(ask, flags, arguments.level, arguments.output, note)
    print_result(result, arguments)


def _flag(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.lstrip("-")):
        raise InputError(f"--flag takes NAME=VALUE, such as xla_cpu_enable_fast_math=true, not {text!r}.")
    return name.lstrip("-"), value
