"""`irlens run`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import get_args

from irlens_instrument.dumps.passes import Level
from irlens_instrument.errors import InputError
from irlens_instrument.rerun.launch import exec_python, recording_environment

_VALUED = ("-o", "--output", "--only", "--level")


def run(parser: argparse.ArgumentParser, words: list[str]) -> int:
    parser.usage = "irlens run [options] SCRIPT | -m MODULE [ARGS ...]"
    parser.add_argument("-o", "--output", metavar="DIR", help="the recording (default: passes_dump_<time>)")
    parser.add_argument("--only", metavar="GLOB", help="record only the compiles with such a name")
    parser.add_argument("--level", choices=get_args(Level), help="how much to record (default: all)")
    parser.add_argument("--constants", action="store_true", help="print large constants in full")
    # All from the script or `-m` on is the program's, whatever it looks like.
    start = 0
    while start < len(words) and words[start].startswith("-") and not words[start].startswith(("-m", "-c")):
        start += 2 if words[start] in _VALUED else 1
        if words[start - 1 : start] == ["--"]:
            break
    arguments = parser.parse_args([word for word in words[:start] if word != "--"])
    program = words[start:]
    if program in ([], ["-m"]):
        parser.error("name a script, or a module with -m")
    if not program[0].startswith("-") and not os.path.exists(program[0]):
        raise InputError(f"{program[0]}: no such file. Name a Python script, or a module with -m.")
    output = Path(arguments.output) if arguments.output else None
    variables = recording_environment(output, only=arguments.only, level=arguments.level, constants=arguments.constants)
    return exec_python(program, variables)
