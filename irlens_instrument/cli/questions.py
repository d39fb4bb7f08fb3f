"""The commands that ask one question. A flag has the name of the keyword that it stands for in the method.

Each imports what its help needs when it runs, so that the others do not pay for it.
"""

from __future__ import annotations

import gc
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from irlens_instrument.api import questions
from irlens_instrument.api.questions import Questions, R
from irlens_instrument.api.results.result import Result
from irlens_instrument.cli.answers import CommandInput, print_result
from irlens_instrument.cli.arguments import PATH_HELP, add_choice, add_json, add_path, add_rates
from irlens_instrument.cli.output import note
from irlens_instrument.cli.progress import with_progress
from irlens_instrument.dumps.locations import input_path, looks_like_path
from irlens_instrument.dumps.parsed import keeping_modules
from irlens_instrument.errors import InputError

_PASS_HELP = "57, 57.3 (nested), a name, Simplify#2 (its second run), a stage (ttgir), frontend, final or code"
_DEFAULT_PASS = "(default: final, and for Triton the last TTGIR)"
_FUNCTION_HELP = "only this function or HLO computation (a glob)"


def _parsed(parser: ArgumentParser, words: list[str]) -> Namespace:
    add_json(parser)
    return parser.parse_intermixed_args(words)


def _answer(method: Callable[..., R], arguments: Namespace) -> R:
    keywords = {name: value for name, value in vars(arguments).items() if name not in ("path", "json")}
    result = method(CommandInput(arguments.path, arguments), **keywords)
    print_result(result, arguments)
    return result


def _add_no_registers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-registers", dest="registers", action="store_false", help="do not run nvcc to count registers and spills"
    )


def summary(parser: ArgumentParser, words: list[str]) -> None:
    add_path(parser)
    parser.add_argument("--profile", metavar="DIR", help="add where the time went in a profile of JAX or PyTorch")
    parser.add_argument("--markdown", action="store_true", help="print it for a bug report or a pull request")
    arguments = _parsed(parser, words)
    if arguments.markdown and arguments.json:
        parser.error("--markdown and --json exclude each other")
    _answer(Questions.summary, arguments)


def list_compiles(parser: ArgumentParser, words: list[str]) -> None:
    add_path(parser)
    parser.add_argument("--registers", action="store_true", help="run nvcc for the registers of an autotuner's configs")
    _answer(Questions.compile_table, _parsed(parser, words))


def passes(parser: ArgumentParser, words: list[str]) -> None:
    from irlens_instrument.api.results.passes import ORDERS

    add_path(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--changed", action="store_true", help="only the passes that are not no-ops")
    which.add_argument("--no-op", action="store_true", help="only the passes that did nothing")
    parser.add_argument("--nested", action="store_true", help="also the passes that ran inside others")
    parser.add_argument("--sort", choices=ORDERS, default="order", help="`time` puts the slowest first")
    parser.add_argument("--top", type=int, metavar="N", help="rows, 0 for all (default: 15 with --sort time, else all)")
    parser.add_argument("--function", metavar="NAME", help=_FUNCTION_HELP)
    _answer(Questions.pass_table, _parsed(parser, words))


def show(parser: ArgumentParser, words: list[str]) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help=PATH_HELP)
    parser.add_argument(
        "at", nargs="?", metavar="PASS", help=f"{_PASS_HELP} (default: final); an instruction's name; or ptx, sass..."
    )
    parser.add_argument("--before", action="store_true", help="the pass's input instead of its output")
    parser.add_argument("--function", metavar="NAME", help=_FUNCTION_HELP)
    parser.add_argument(
        "--code",
        nargs="?",
        const=True,
        default=False,
        metavar="KIND",
        help="the machine code of an op, a kernel or a FILE:LINE: ptx, sass, llvm, cuda, hip, amdgcn or c",
    )
    add_choice(parser)
    arguments = _parsed(parser, words)
    path, at = arguments.path, arguments.at
    if isinstance(arguments.code, str) and os.path.exists(arguments.code) and looks_like_path(arguments.code):
        # In `show --code PATH NAME`, the flag has taken the path for its kind.
        path, at, arguments.code = arguments.code, path, at or True
    elif at is None and path is not None and not _is_path(path, may_name_op=bool(arguments.code)):
        path, at = None, path
    arguments.path = input_path(path) if path else None
    arguments.at = at or "final"
    _answer(Questions.show, arguments)


def _is_path(word: str, *, may_name_op: bool) -> bool:
    """The name of an op has a dot, as a path has, and a FILE:LINE may have a slash too."""
    return os.path.exists(word) if may_name_op else looks_like_path(word)


def diff(parser: ArgumentParser, words: list[str]) -> None:
    from irlens_instrument.api.results.diff import MODES

    parser.usage = "irlens diff [PATH] PASS [PASS] | FILE FILE  [options]"
    parser.add_argument("sides", nargs="+", metavar="PATH, PASS, FILE", help=f"PASS is {_PASS_HELP}")
    parser.add_argument(
        "--mode",
        choices=MODES,
        default="clean",
        help="clean (the default) leaves out renaming; structure compares the skeletons",
    )
    parser.add_argument("-U", "--context", type=int, default=3, metavar="N", help="unchanged lines around a change")
    parser.add_argument("--function", metavar="NAME", help=_FUNCTION_HELP)
    add_choice(parser)
    arguments = _parsed(parser, words)
    arguments.path = input_path(arguments.sides.pop(0)) if looks_like_path(arguments.sides[0]) else None
    _answer(_diff_of_sides, arguments)


def _diff_of_sides(source: Questions, sides: list[str], **keywords: Any) -> Result:
    if len(sides) not in (1, 2):
        raise InputError("diff takes a dump and one or two passes, or two files. `irlens passes` lists the passes.")
    return source.diff(*sides, **keywords)


def skeleton(parser: ArgumentParser, words: list[str]) -> None:
    from irlens_instrument.api.results.skeleton import OPS

    add_path(parser)
    parser.add_argument("--at", metavar="PASS", help=f"{_PASS_HELP} {_DEFAULT_PASS}")
    parser.add_argument("--op", choices=OPS, default="all", help="which ops")
    parser.add_argument("--name", action="store_true", help="add the names of instructions and loops")
    parser.add_argument("--topology", action="store_true", help="add replica groups and source-target pairs")
    parser.add_argument("--bytes", action="store_true", help="add the bytes of each collective, copy and fusion")
    parser.add_argument("--fusion-stats", action="store_true", help="total the fusions by subtype")
    parser.add_argument("--compact", action="store_true", help="short lines, with sizes in KiB, MiB and GiB")
    parser.add_argument("--overlap", action="store_true", help="show instead what runs during each collective")
    parser.add_argument(
        "--profile", metavar="DIR", help="show instead where the time went in a profile of JAX or PyTorch"
    )
    # One module is read, and all of it is needed until the end.
    gc.disable()
    _answer(Questions.skeleton, _parsed(parser, words))


def cost(parser: ArgumentParser, words: list[str]) -> None:
    from irlens_instrument.api.results.cost import GROUPINGS

    add_path(parser)
    parser.add_argument("--by", choices=GROUPINGS, help="a row for each op (the default), source line or kind of op")
    parser.add_argument("--function", metavar="NAME", help="the table of this GPU kernel (a glob)")
    _add_no_registers(parser)
    parser.add_argument("--top", type=int, default=10, metavar="N", help="rows, 0 for all (default: 10)")
    parser.add_argument("--profile", metavar="DIR", help="add the times of a profile of JAX or PyTorch")
    add_rates(parser)
    parser.add_argument("--at", default="final", metavar="PASS", help="count the IR after this pass (default: final)")
    # One module is read, and all of it is needed until the end.
    gc.disable()
    _answer(Questions.cost, _parsed(parser, words))


def blame(parser: ArgumentParser, words: list[str]) -> None:
    add_path(parser)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--op", metavar="OPCODE", help="an HLO opcode in all its forms, an MLIR op, or a call in TVM's IR"
    )
    what.add_argument("--text", metavar="REGEX", help="instructions or statements that match")
    what.add_argument("--source", metavar="FILE:LINE", help="what came from this line of your program")
    parser.add_argument("--at", metavar="PASS", help=f"the last pass to look at {_DEFAULT_PASS}")
    parser.add_argument("--all", action="store_true", help="also show the events that cancel out in a long history")
    arguments = _parsed(parser, words)
    result = _answer(Questions.blame, arguments)
    if arguments.json and not result.events:
        # The text has the hint at what to try instead.
        note(str(result))


def why(parser: ArgumentParser, words: list[str]) -> None:
    add_path(parser)
    parser.add_argument(
        "subject", metavar="NAME|FILE:LINE", help="an instruction, as all-gather.99, a kernel, or a source line"
    )
    parser.add_argument("--passes", action="store_true", help="for a source line, also what each pass did to it")
    parser.add_argument("--at", metavar="PASS", help=f"the pass whose output has it {_DEFAULT_PASS}")
    # What is built to follow an instruction is needed until the end, and searching it for garbage is slow.
    gc.disable()
    with keeping_modules():
        _answer(Questions.why, _parsed(parser, words))


def compare(parser: ArgumentParser, words: list[str]) -> int:
    from irlens_instrument.cli import reports

    parser.add_argument(
        "paths",
        nargs="*",
        type=input_path,
        metavar="PATH",
        help="two or more compiles or files, or one recording of a job",
    )
    parser.add_argument("--at", metavar="PASS", help=f"compare the IR after this pass {_DEFAULT_PASS}")
    parser.add_argument("--profile", action="append", metavar="DIR", help="a profile, once for each PATH")
    add_choice(parser)
    add_json(parser)
    reports.add_output(parser, "also write the comparison as one HTML file, and open that in a browser")
    arguments = parser.parse_intermixed_args(words)
    if arguments.output:
        reports.checked(arguments.output, arguments.paths)
    inputs = [CommandInput(path, arguments) for path in arguments.paths or [None]]
    result = questions.compare(
        *inputs, at=arguments.at, profile=arguments.profile, module=arguments.module, rank=arguments.rank
    )
    print_result(result, arguments)
    if arguments.output:
        reports.write(arguments.output, result.page(with_progress), show=not arguments.no_open)
    return 1 if result.same is False else 0


def memory(parser: ArgumentParser, words: list[str]) -> None:
    from irlens_instrument.api.results.memory import GROUPINGS

    add_path(parser)
    parser.add_argument(
        "other", nargs="?", type=input_path, metavar="OTHER", help="explain the difference from this one"
    )
    parser.add_argument("--function", metavar="NAME", help="only this kernel or function (a glob)")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="rows in each table, 0 for all (default: 10)")
    parser.add_argument("--by", choices=GROUPINGS, default="buffer", help="a row for each buffer, or each source line")
    parser.add_argument("--at", default="final", metavar="PASS", help="for a kernel, after this pass (default: final)")
    parser.add_argument("--limit", action="append", metavar="[SPACE=]SIZE", help="how much fits: 80GiB, Vec=192KiB")
    _add_no_registers(parser)
    # All that is read is needed until the end.
    gc.disable()
    with keeping_modules():
        _answer(Questions.memory, _parsed(parser, words))


def check(parser: ArgumentParser, words: list[str]) -> int:
    from irlens_instrument.api.results.check import rule_names

    add_path(parser)
    parser.add_argument("--rule", action="append", metavar="NAME", help=f"only these rules: {', '.join(rule_names())}")
    parser.add_argument("--max-bytes", metavar="SIZE", help="fail if a device communicates more: 4096, 2MB, 1.5GiB")
    parser.add_argument("--max-count", action="append", metavar="OP=N", help="fail if a collective runs more often")
    parser.add_argument("--max-memory", metavar="SIZE", help="fail if a device, or a kernel on its chip, needs more")
    parser.add_argument("--max-flops", metavar="N", help="fail if a device computes more in one run: 2e9, 240G, 1.5T")
    parser.add_argument("--max-compiles", metavar="N", help="fail if one function is compiled more often")
    parser.add_argument("-v", "--verbose", action="store_true", help="say which condition failed for each collective")
    result = _answer(Questions.check, _parsed(parser, words))
    return {True: 0, False: 1, None: 2}[result.passed]
