"""XLA's messages on stderr, and which pass wrote each."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from irlens_instrument.dumps.passes import Pass, log_entry

# Most compiles log nothing, so the patterns are compiled on use.
# `W0131 12:00:00.000001  77 file.cc:12] `, and in old versions `2026-01-31 12:00:00.000001: W path/file.cc:12] `.
_PREFIX = (
    r"(?:(?P<level>[IWEF])\d{4} \d\d:\d\d:(?P<second>\d\d\.\d++) ++(?:\d++ ++)?"
    r"|\d{4}-\d\d-\d\d \d\d:\d\d:(?P<old_second>\d\d\.\d++): (?P<old_level>[IWEF]) )"
    r"(?:\S*/)?(?P<source>[\w.-]++:\d++)\] "
)
_WRITERS = {
    "spmd-partitioning": r"^spmd_partitioner\w*\.cc|Involuntary full rematerialization",
    "constant_folding": r"Constant folding an instruction is taking",
    "rematerialization": r"^hlo_rematerialization\.cc",
    "algsimp": r"^algebraic_simplifier\.cc",
}


class Message(NamedTuple):
    level: str
    """`W`, `E` or `F`."""
    time: float
    text: str
    """From its source position on."""

    def could_be_from(self, step: Pass) -> bool:
        """Most passes are named after the file that defines them."""
        if step.name in _WRITERS:
            return re.search(_WRITERS[step.name], self.text) is not None
        return self.text.startswith(f"{step.name.replace('-', '_')}.cc:")


def messages(text: str, arrival: float = 0) -> list[Message]:
    """The warnings and errors in what was read from stderr at `arrival`. All else in it is someone else's."""
    prefixes = list(re.finditer(_PREFIX, text))
    found = []
    for prefix, end in zip(prefixes, [*(each.start() for each in prefixes[1:]), len(text)], strict=False):
        level = prefix["level"] or prefix["old_level"]
        # Python's `absl.logging` has the same prefix.
        if level != "I" and ".py:" not in prefix["source"]:
            # The seconds alone place it, with no need for the year or the time zone.
            delay = (arrival - float(prefix["second"] or prefix["old_second"])) % 60
            found.append(Message(level, arrival - delay, f"{prefix['source']}: {text[prefix.end() : end].strip()}"))
    return found


def with_logs(steps: Sequence[Pass], logs: Mapping[Pass, str]) -> list[Pass]:
    if not logs:
        return list(steps)
    return [replace(step, nested=tuple(with_logs(step.nested, logs)), log=logs.get(step, "")) for step in steps]


def after_death(steps: Sequence[Pass], stderr: str) -> tuple[list[Pass], tuple[str, ...]]:
    """The passes of a process that died, and the warnings that are not known to be the running pass's."""
    unfinished = [inner for step in steps for inner in step.walk() if inner.after is None]
    running = unfinished[-1] if unfinished else None
    log, others = "", []
    for message in messages(stderr):
        if running and (message.level == "F" or message.could_be_from(running)):
            log += log_entry("error" if message.level == "F" else "warning", message.text)
        else:
            others.append(message.text)
    return with_logs(steps, {running: log} if running else {}), tuple(others)
