"""What `ptxas -v` prints, and whether that can be about a given kernel."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from irlens_instrument.ir.memory.model import Kernel

_REPORT = re.compile(
    r"Compiling entry function '(?P<name>[\w$]++)'(?: for '(?P<target>\w++)')?"
    r"(?P<text>(?>(?:(?!Compiling entry)[\s\S])*))"
)
_USED = re.compile(r"Used (\d{1,9}) registers.*\n")
_REGISTERS_OF_A_BLOCK = 65_536
_LOSS = re.compile(r"Potential Performance Loss: (.+?)(?: (?:for|in)(?: the)? function '.*)?$", re.MULTILINE)
_FEWEST_REGISTERS = 32
"""ptxas may raise a limit below this."""


class Entry(NamedTuple):
    """What a compile's code says of one kernel."""

    name: str
    architecture: str | None
    ptx: str = ""
    """From its first line on, if the code is PTX."""


def entries_in(ptx: str) -> list[Entry]:
    target = re.search(r"^\s*+\.target\s++(sm_\w++)[\s,]", ptx, re.MULTILINE)
    starts = re.finditer(r"^(?:\.\w++\s++)?\.entry\s++([\w$]++)\s*+\(", ptx, re.MULTILINE)
    return [Entry(start[1], target[1] if target else None, ptx[start.start() :]) for start in starts]


def names_in(log: str) -> list[str]:
    return list(dict.fromkeys(report["name"] for report in _REPORT.finditer(log)))


def kernel_in(log: str, origin: str, entry: Entry) -> Kernel:
    """`origin` names the log in the reason why the registers are unknown."""
    reports = list(_REPORT.finditer(log))
    named = [report for report in reports if report["name"] == entry.name]
    own = [report for report in named if _is_for(report["target"], entry.architecture)]
    if not log.strip():
        reason = "is empty"
    elif not reports:
        reason = "is cut short"
    elif not named:
        reason = f"is about {reports[0]['name']}, and has nothing on this kernel"
    elif not own:
        reason = f"is for {named[0]['target']}, and the code is for {entry.architecture}"
    elif (kernel := _kernel(own[-1])) is None:
        reason = "is cut short"
    elif sign := _contradiction(log, own[-1], kernel, entry.ptx):
        reason = f"is about another compile: {sign}"
    else:
        return kernel
    return Kernel(entry.name, unknown_because=f"{origin} {reason}")


def _is_for(given: str | None, wanted: str | None) -> bool:
    """A build may add or drop the letter of `sm_90a`."""
    return not given or not wanted or given.rstrip("af") == wanted.rstrip("af")


def _kernel(report: re.Match[str]) -> Kernel | None:
    # The functions that a kernel calls have properties of their own.
    frame = re.search(rf"Function properties for {re.escape(report['name'])}\s++(.*spill loads)", report["text"])
    used = _USED.search(report["text"])
    if frame is None or used is None:
        return None
    stores, loads, stack = (_bytes(frame[1], what) for what in ("spill stores", "spill loads", "stack frame"))
    own = (
        found[1]
        for found in _LOSS.finditer(report.string)
        if f"'{report['name']}'" in found[0] or "function '" not in found[0]
    )
    static = _bytes(used[0], "smem") or 0
    return Kernel(report["name"], int(used[1]), stores, loads, stack, static, warnings=tuple(dict.fromkeys(own)))


def _contradiction(log: str, report: re.Match[str], kernel: Kernel, ptx: str) -> str | None:
    """Two configs of one kernel have the same name, so these are all that can tell their logs apart."""
    if not ptx:
        return None
    directives, registers = ptx.partition("{")[0], kernel.registers or 0
    block = re.search(r"\.(?:req|max)ntid\s++([\d, ]{1,40})", directives)
    threads = math.prod(map(int, re.findall(r"\d++", block[1]))) if block else 1
    if registers * threads > _REGISTERS_OF_A_BLOCK:
        return f"{threads} threads cannot have {registers} registers each"
    limit = re.search(r"\.maxnreg\s++(\d{1,9})", directives)
    if limit and registers > max(int(limit[1]), _FEWEST_REGISTERS):
        return f"it has {registers} registers, and the code allows {limit[1]}"
    if "wgmma." not in ptx and re.search(rf"wgmma.*'{re.escape(report['name'])}'", log):
        return "it speaks of wgmma, which the code has not"
    if "bar" not in ptx and "call" not in ptx and re.search(r"used [1-9]\d*+ barriers", report["text"]):
        return "it counts barriers, which the code has not"
    return None


def _bytes(text: str, what: str) -> int | None:
    match = re.search(rf"(\d{{1,12}}) bytes {what}", text)
    return int(match[1]) if match else None
