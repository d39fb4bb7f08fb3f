"""The entry point: picks a command, and turns errors into one message and an exit status."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NoReturn

from irlens_instrument import __version__
from irlens_instrument.analysis.collector import collecting_seldom
from irlens_instrument.cli.output import note
from irlens_instrument.cli.ticker import ticking
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import printable, without_credentials

# Each command has a function here that takes a parser and the words to parse, and gives the exit status or None.
# Only the module of the one that is used gets imported.
_BY_QUESTION = {
    "Where do I start?": {
        "run": ("run.run", "record a Python program, as `python` would run it"),
        "summary": ("questions.summary", "show what was compiled, what it costs, and what to fix first"),
        "view": ("view.run", "write all of it as one HTML file, and open that in a browser"),
    },
    "Why is it slow, or out of memory?": {
        "cost": ("questions.cost", "show what each op or line computes and moves, and how long that takes"),
        "memory": ("questions.memory", "show what fills the memory, from which line, and what reuses what"),
        "skeleton": ("questions.skeleton", "show what runs, in which loops, and how often"),
        "list": ("questions.list_compiles", "list the compiles, and why a function was compiled again"),
    },
    "What did the compiler do to my program?": {
        "why": ("questions.why", "tell where one instruction came from and why, or what a source line became"),
        "passes": ("questions.passes", "show which passes changed the IR"),
        "show": ("questions.show", "print the IR before or after a pass, or an op's machine code"),
        "diff": ("questions.diff", "show what a pass changed, or how two files differ"),
        "blame": ("questions.blame", "find the passes that introduced, moved or removed something"),
    },
    "What has changed, or made my numbers wrong?": {
        "compare": ("questions.compare", "show where two compiles, or the ranks of a job, part ways"),
        "bisect": ("bisect.run", "find the pass or the setting without which a failing command succeeds"),
        "replay": ("replay.run", "compile a recording's input again, with every pass or with another flag"),
    },
    "How do I keep it fast?": {
        "check": ("questions.check", "list every finding and hint, and fail on a finding or over a budget"),
        "rewrite": ("rewrite.run", "turn each all-gather of which a device keeps one shard into a permute"),
    },
}
COMMANDS = {name: command for commands in _BY_QUESTION.values() for name, command in commands.items()}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # It may quote a file's name that a glob has put on the command line.
        super().error(printable(without_credentials(message)))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        if sys.stdout is None and arguments[:1] != ["run"]:
            raise InputError("standard output is closed, so there is nowhere to write the answer.")
        status = _dispatch(arguments, is_whole_process=argv is None)
        sys.stdout.flush()
    except InputError as error:
        for text in (*getattr(error, "__notes__", ()), str(error)):
            note(text)
    except MemoryError:
        note("out of memory. The input is too large for this machine.")
    except BrokenPipeError:
        # Python would try to flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        note(f"{error.filename or 'output'}: {error.strerror or error}.")
    except KeyboardInterrupt:
        return 130
    else:
        return status
    return 2


def _dispatch(arguments: list[str], *, is_whole_process: bool) -> int:
    if not arguments or arguments[0] in ("-h", "--help", "--version"):
        _overview().parse_args(arguments or ["--help"])
    name = arguments.pop(0) if arguments[0] in COMMANDS else _shorthand(arguments[0])
    home, summary = COMMANDS[name]
    module, function = home.split(".")
    command = getattr(import_module(f"{__package__}.{module}"), function)
    parser = _Parser(prog=f"irlens {name}", description=summary.capitalize() + ".")
    # A timer would outlive the command, and kill the program that `run` turns into.
    with nullcontext() if name == "run" else ticking(), collecting_seldom():
        try:
            return command(parser, arguments) or 0
        finally:
            # Python would otherwise search all that the command has made for garbage, now and again on its way out.
            if is_whole_process:
                gc.freeze()
            gc.enable()


def _shorthand(first: str) -> str:
    """`irlens FILE [flags]` is short for `irlens skeleton`."""
    if first.isalpha() and not os.path.exists(first):
        raise InputError(f"{first!r} is neither a command nor a file. The commands are {', '.join(COMMANDS)}.")
    return "skeleton"


def _overview() -> argparse.ArgumentParser:
    groups = [
        "\n".join([question, *(f"  {name:10}{summary}" for name, (_, summary) in commands.items())])
        for question, commands in _BY_QUESTION.items()
    ]
    parser = _Parser(
        prog="irlens",
        usage="irlens COMMAND [PATH] [options]",
        description="\n\n".join(["What did the compiler do to my program, and why is it slow?", *groups]),
        epilog="`irlens FILE` is short for `irlens skeleton FILE`. `irlens COMMAND --help` says more.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"irlens {__version__}")
    return parser
