"""Finding the modules and computations in a text, without parsing their instructions.

XLA prints one instruction to a line, and one regex steps over such a computation. Any other text that
XLA can parse, with comments and wrapped lines, goes through a tokenizer.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from irlens_instrument.ir.brackets import STRING, closing
from irlens_instrument.ir.hlo.syntax.frames import TABLE
from irlens_instrument.ir.hlo.syntax.instruction import COMMENT, without_comments

_GAP = rf"(?>(?:\s++|{COMMENT})*)"
_NAME = r"%?([A-Za-z_][\w.-]*+)"

_BLANK = re.compile(_GAP)
_SEPARATOR = re.compile(r"^// -----", re.MULTILINE)
_MODULE = re.compile(r"HloModule\s++%?([\w.-]++)")
_ATTRIBUTE = re.compile(rf"{_GAP},{_GAP}[\w-]++\s*+=\s*+(?:{STRING}|[\w.+-]++|(?=[{{(\[]))")
PLAIN_OPCODES = (
    "parameter|constant|multiply|add|bitcast|broadcast|convert|copy|dynamic-slice|compare|subtract|reduce|reshape"
    "|select|transpose|dot|divide|get-tuple-element|dynamic-update-slice|slice|tuple|and|concatenate|maximum|negate"
    "|sqrt|rsqrt|iota|pad|exponential|reduce-window|clamp|scatter|sign|shift-right-logical|shift-left|or|minimum"
    "|is-finite|tanh|abs|power|partition-id|cosine|bitcast-convert|xor|sine|not|log|log-plus-one|gather|remainder"
    "|reduce-precision|convolution|logistic|erf|floor|reverse"
)
"""A regex for opcodes that neither run a computation as a program nor communicate, the most frequent first."""
# This runs over most of the text, and an ASCII class is three times faster than `\w`.
_LINE = r"\n  (?:ROOT |)[%A-Za-z0-9_.-]++ = "
_PLAIN_LINE = rf"{_LINE}(?:[a-z0-9]++\[[!-~]*+|\([^()\n]*+\)) (?:{PLAIN_OPCODES})\(.*+"
_PRINTED = re.compile(
    rf"(ENTRY )?{_NAME} (?:\(.*)?\{{(?={_LINE})((?>(?:{_PLAIN_LINE})*))((?>(?:{_LINE}.*+)*))\n\}}"
    r"(?: //.*+)?(?:\n++(?![\s,)}])|\s*+\Z)"
)
_HEADER = re.compile(rf"(ENTRY\s++)?{_NAME}{_GAP}(?=[({{])")
_ARROW = re.compile(rf"{_GAP}->{_GAP}(?:b(?=\()|\w++\[[^\]]*+\](?:\{{[\d,\s]*+(?::[^{{}}]*+)?\}})?)?")
_ASSIGNMENT = r"(?:ROOT\s++)?%?[\w.-]++\s*+="
_ARRAY = r"\w++\[[^\[\]]*+\](?:\s*+\{(?>(?:[^{}]++|\{[^{}]*+\})*)\})?"
_SHAPE = rf"(?>(?:{_ARRAY}|b(?=\()|[(),]|\s++|{COMMENT})*)"
_INSTRUCTION = re.compile(rf"{_ASSIGNMENT}{_SHAPE}[a-z][\w-]*+\s*+(?=\()")
_INSTRUCTION_ATTRIBUTE = re.compile(rf"{_GAP},{_GAP}[\w-]++\s*+=\s*+(?:{STRING}|[\w%.+?>-]*+)")
# As in `[2,4]<=[8]T(1,0)` and `mesh['x'=2] {'x'}`.
_VALUE_GOES_ON = re.compile(r"\s*+<=\s*+|\s*+(?=\{)|(?:T|->)?")
_STARTS_ANEW = re.compile(r"HloModule\s|ENTRY\s|%?[\w.-]++ (?:\(.*)?\{$", re.MULTILINE)
_OPENS_OR_CLOSES = re.compile(r"^[ \t]*+(?:HloModule|ENTRY)\s|^\}[ \t]*+$", re.MULTILINE)
_BARE_INSTRUCTION = re.compile(rf"{_ASSIGNMENT}\s*+(?:\(|\w++\[)")


class Extent(NamedTuple):
    """Where a computation lies in the text."""

    name: str
    is_entry: bool
    start: int
    body: int
    """Just after the opening brace."""
    stop: int
    """At the closing brace, or at the end of a text that was cut."""
    attributes: str
    """What follows the closing brace, such as an execution thread."""
    instructions: list[tuple[int, int]] | None
    """None when each line of the body is one instruction."""
    is_plain: bool = False
    """Whether it is already certain that no instruction calls or communicates, as for most fused computations."""


@dataclass
class ModuleExtent:
    start: int
    name: str | None = None
    attributes: str = ""
    header_stop: int = 0
    tables: dict[str, str] = field(default_factory=dict)
    computations: list[Extent] = field(default_factory=list)
    cut: bool = False
    """A computation does not end."""
    skipped: list[tuple[int, int]] = field(default_factory=list)
    """Where each text between computations that was not understood starts and stops."""


def index(text: str) -> list[ModuleExtent]:
    modules = [ModuleExtent(0)]
    position = 0
    # Instructions outside any computation are the whole program only if there is no computation. Otherwise they are
    # the end of one whose start was cut off.
    may_be_bare = _OPENS_OR_CLOSES.search(text) is None
    while (start := _skip(text, position)) < len(text):
        header = _MODULE.match(text, start)
        follows = modules[-1].computations and (header or _SEPARATOR.search(text, position, start))
        if follows or (header and modules[-1].name):
            modules.append(ModuleExtent(text.rfind("\n", 0, start) + 1))
        module = modules[-1]
        if header:
            position = _after_attributes(text, header.end())
            module.name, module.attributes = header[1], without_comments(text[header.end() : position])
            module.start, module.header_stop = start, position
        elif table := TABLE.match(text, start):
            module.tables[table[1]], position = table[2], table.end()
        elif (stop := _printed(text, start, module.computations)) > start:
            position = stop
        elif found := _computation(text, start, bare=may_be_bare):
            module.computations.append(found)
            module.cut |= found.body > found.start and not text.startswith("}", found.stop)
            position = found.stop + 1 + len(found.attributes)
        else:
            # Stepping over the brackets that were just scanned keeps a text full of them linear.
            header = _HEADER.match(text, start)
            scanned = _after_group(text, header.end()) if header and text[header.end()] == "(" else start
            position = text.find("\n", scanned) + 1 or len(text)
            module.skipped.append((start, position))
    return modules


def scan_body(text: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """Where each instruction starts and stops, and where the body's closing brace is. Other text is stepped over."""
    instructions: list[tuple[int, int]] = []
    position = _skip(text, start)
    while position < len(text) and text[position] != "}":
        if stop := _instruction_stop(text, position):
            instructions.append((position, stop))
        elif text[position - 1] == "\n" and _STARTS_ANEW.match(text, position):
            return instructions, position - 1
        position = _skip(text, stop or text.find("\n", position) + 1 or len(text))
    return instructions, position


def stray_text(text: str, extent: Extent) -> Iterator[tuple[int, int]]:
    """Where each text in a computation that is neither an instruction nor a comment starts and stops."""
    if extent.instructions is not None:
        bounds = [extent.body, *chain.from_iterable(extent.instructions), extent.stop]
        for after, before in zip(bounds[::2], bounds[1::2], strict=True):
            if (start := _skip(text, after)) < before:
                yield start, start + len(text[start:before].rstrip()) + 1


def _instruction_stop(text: str, start: int) -> int:
    """The end of the instruction at `start`, or 0 if there is none."""
    head = _INSTRUCTION.match(text, start)
    if head is None:
        return 0
    stop = _after_group_within(text, head.end())
    while stop and (attribute := _INSTRUCTION_ATTRIBUTE.match(text, stop)):
        stop = attribute.end()
        if text.startswith(("{", "(", "["), stop):
            stop = _after_group_within(text, stop)
            while stop and (more := _VALUE_GOES_ON.match(text, stop)):
                opens = text.startswith(("{", "(", "["), more.end())
                if more.end() == stop and not opens:
                    break
                stop = _after_group_within(text, more.end()) if opens else more.end()
    return stop


def _after_group_within(text: str, position: int) -> int:
    """As `_after_group`, but 0 for a bracket that its own line leaves open where a new instruction follows."""
    end = text.find("\n", position)
    line = text[position : end if end >= 0 else len(text)]
    if (stop := closing(line, 0)) >= 0:
        return position + stop + 1
    is_in_place = line.rstrip().endswith("{") or line.count('"') % 2 == 1
    if end < 0 or (not is_in_place and _INSTRUCTION.match(text, _skip(text, end))):
        return 0
    return closing(text, position) + 1


def _printed(text: str, position: int, found: list[Extent]) -> int:
    """Step over a run of computations as XLA prints them."""
    while match := _PRINTED.match(text, position):
        body, (others, stop) = match.start(3), match.span(4)
        if not _is_closed(text[text.rfind("\n", body, stop) : stop]):
            break
        found.append(Extent(match[2], match[1] is not None, position, body, stop + 1, "", None, others == stop))
        position = match.end()
    return position


def _computation(text: str, start: int, *, bare: bool) -> Extent | None:
    if (header := _HEADER.match(text, start)) and (body := _after_signature(text, header.end())):
        instructions, stop = scan_body(text, body)
    elif bare and _BARE_INSTRUCTION.match(text, start):
        instructions, stop = scan_body(text, start)
        return Extent("main", True, start, start, stop, "", instructions)
    else:
        return None
    attributes = text[stop + 1 : _after_attributes(text, stop + 1)]
    return Extent(header[2], bool(header[1]), start, body, stop, attributes, instructions)


def _is_closed(line: str) -> bool:
    """Whether a brace on the next line lies outside every string and comment."""
    escaped = line.count('\\"') if "\\" in line else 0
    return (line.count('"') - escaped) % 2 == 0 and ("*" not in line or line.rfind("/*") <= line.rfind("*/"))


def _after_signature(text: str, position: int) -> int:
    """The position after the body's opening brace, or 0 if this is no computation."""
    if text[position] == "(":
        arrow = _ARROW.match(text, _after_group(text, position))
        if arrow is None:
            return 0
        position = _after_group(text, arrow.end()) if text.startswith("(", arrow.end()) else arrow.end()
        position = _skip(text, position)
    return position + 1 if text.startswith("{", position) else 0


def _after_group(text: str, position: int) -> int:
    return closing(text, position) + 1 or len(text)


def _after_attributes(text: str, position: int) -> int:
    while attribute := _ATTRIBUTE.match(text, position):
        position = attribute.end()
        if text.startswith(("{", "(", "["), position):
            position = _after_group(text, position)
    return position


def _skip(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position
