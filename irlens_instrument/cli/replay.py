"""`irlens replay`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import get_args

from irlens_instrument.api.reruns import replay_recording
from irlens_instrument.cli import arguments as shared
from irlens_instrument.cli.answers import CommandInput, print_result
from irlens_instrument.cli.output import note
from irlens_instrument.dumps.passes import Level
from irlens_instrument.errors import InputError
from irlens_instrument.rerun.termination import as_interrupt


def add_arguments(parser: ArgumentParser) -> None:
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


def run(arguments: Namespace) -> int:
    flags = dict(map(_flag, arguments.flag))
    source, (module, rank) = CommandInput(arguments.path, arguments), shared.choice(arguments).values()
    if os.environ.get("XLA_FLAGS", "").strip():
        note("a replay has the recorded flags, and not those of your XLA_FLAGS. --flag adds one.")
    with as_interrupt():
        result = replay_recording(source, flags, arguments.level, arguments.output, module, rank, note)
    print_result(result, arguments)
    return 0


def _flag(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.lstrip("-")):
        raise InputError(f"--flag takes NAME=VALUE, such as xla_cpu_enable_fast_math=true, not {text!r}.")
    return name.lstrip("-"), value
