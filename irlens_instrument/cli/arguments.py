"""The arguments that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser

from irlens_instrument.dumps.locations import input_path

PATH_HELP = (
    "a recording, a compile, an --xla_dump_to directory, a file or a URL (default: the newest passes_dump* here)"
)


def add_path(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=input_path, metavar="PATH", help=PATH_HELP)
    add_choice(parser)


def add_choice(parser: ArgumentParser) -> None:
    parser.add_argument("--module", help="which compile: a glob on its name, or its number in `irlens list`")
    parser.add_argument("--rank", type=int, help="which process of a job")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_rates(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--peak-flops",
        action="append",
        metavar="[PRECISION=]RATE",
        help="the device's, for each second: 989T, tf32=495T",
    )
    parser.add_argument("--peak-bandwidth", metavar="RATE", help="of the device's memory: 3.35TB/s")
