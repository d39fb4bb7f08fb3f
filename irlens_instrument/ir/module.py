"""What an analysis may ask of an IR, whatever its language. Line numbers count from 0."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING

from irlens_instrument.errors import InputError
from irlens_instrument.ir.matching.sequences import line_segments
from irlens_instrument.ir.matching.textual import align_text, lines_of
from irlens_instrument.ir.protocol import Action, Alignment, Function, Gap, Query, Site, Symbol, Uncounted
from irlens_instrument.ir.structure import Entries, Nest, Node, Placement, placements, synchronous

if TYPE_CHECKING:
    from irlens_instrument.ir.traits.lineage import Descent, Subject
    from irlens_instrument.ir.matching.statements import Body
    from irlens_instrument.ir.traits.mechanisms import Mechanisms
    from irlens_instrument.ir.memory.model import Space, Unplaced

_NAME = re.compile(r"[%@][\w.$-]++|(?<![.\w])[^\W\d]\w*+(?!\.)")


class Module:
    """One parsed text. This class knows only its lines, and a language's subclass overrides what it can answer."""

    def __init_subclass__(cls) -> None:
        # As a method, `is_whole` would always be true.
        for name in ("functions", "gaps", "is_whole", "is_empty", "has_structure", "warnings"):
            if isinstance(vars(cls).get(name), FunctionType):
                raise TypeError(f"{cls.__name__}.{name} must be a property, not a method")

    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        self.text = text
        self.origin = origin
        """Names the text in messages."""
        self.sources = sources
        """The user's `file:line` for lines of the text, where the dump keeps that apart from the text."""

    @property
    def functions(self) -> Sequence[Function]:
        """In the order of the text."""
        return ()

    @property
    def gaps(self) -> Sequence[Gap]:
        """Every line that is neither understood nor a comment, and every sign that text is missing."""
        return ()

    @property
    def is_whole(self) -> bool:
        """False if the text was cut short."""
        return True

    @property
    def is_empty(self) -> bool:
        """Whether it is known to hold no code. Having no `functions` may only mean that they are not recognized."""
        return False

    @property
    def has_structure(self) -> bool:
        """Whether its ops are known, so that finding none means that there are none."""
        return type(self).structure is not Module.structure

    @property
    def warnings(self) -> Sequence[str]:
        """What the user should know before trusting a result."""
        if self.is_whole:
            return ()
        return [f"{self.origin} is truncated. This is what could be read: the totals are incomplete."]

    def structure(self) -> Sequence[Node]:
        """What runs inside what. Raises `InputError` if that cannot be told."""
        raise InputError(
            f"{self.origin}: this is not HLO, MLIR or Python-syntax IR, so it has no skeleton. "
            "`irlens show` and `irlens diff` take any text."
        )

    def bodies(self) -> Sequence[Body] | None:
        """Each function's statements without their variables' names. With these, `align` can see past renaming."""
        return None

    def align(self, after: Module) -> Sequence[Alignment]:
        """The clean diff: every real change, and no renaming that can be proven to be one."""
        old, new = (self.bodies(), after.bodies()) if type(after) is type(self) else (None, None)
        if old is None or new is None:
            return align_text(self, after)
        # Imported here, since `irlens skeleton` must start at once.
        from irlens_instrument.ir.matching.statements import align_bodies

        rest = line_segments(*self._outside_bodies(), *after._outside_bodies())
        return [Alignment(None, None, rest), *align_bodies(old, new)]

    def find(self, query: Query) -> Sequence[Site]:
        """The nodes of the structure that match, or for a text the lines."""
        placed = self._placements()
        if query.text is None:
            sites = ((each.node, self._site(each)) for each in placed)
            return [site for node, site in sites if _matches(node.op, site.source, query)]
        by_line: dict[int | None, list[Site]] = {}
        for each in placed:
            by_line.setdefault(each.node.line, []).append(self._site(each))
        return [
            site
            for number, line in enumerate(lines_of(self.text))
            if query.text.search(line)
            for site in by_line.get(number) or [Site(self._function_at(number), number, Nest(exact=False), 1, None)]
        ]

    def actions(self) -> Sequence[Action] | None:
        """For a language whose passes replace a statement by others that do not keep its source line."""
        return None

    def opcodes(self) -> set[str]:
        """The names that `Query.op` can match here."""
        return {each.node.op for each in self._placements()}

    def source_lines(self) -> Mapping[int, str]:
        """The user's `file:line` for each line of the IR that has one."""
        return {site.line: site.source for site in self.find(Query(text=re.compile(""))) if site.source}

    def symbols(self) -> Sequence[Symbol]:
        """The names that the viewer can follow, in the order of the text."""
        return ()

    def loop_nests(self) -> Counter[Nest]:
        """How many loops have each nest inside them."""
        return Counter(placed.inner_nest for placed in self._placements() if placed.node.kind == "loop")

    def entries(self) -> Mapping[str, Entries]:
        """How each function is reached, in a language where a pass may go on with it and without its callers."""
        return {}

    def uncalled(self) -> frozenset[str]:
        """The `entries` that cannot run: they are private, and no function of the module calls them."""
        return frozenset()

    def inventory(self) -> Sequence[tuple[range, Hashable]]:
        """The lines of each statement, with a value that neither a renaming nor the loss of other lines changes."""
        statements = (each for body in self.bodies() or () for each in body.statements if each.text)
        return [(each.lines, _NAME.sub("", each.text)) for each in statements]

    def may_gain_collectives(self) -> bool:
        """Whether it is sharded and not yet partitioned, so that most of its communication is still to come."""
        return False

    def collective_count(self) -> int:
        """How many instructions communicate, however often each runs."""
        return len({id(each.node) for each in self._placements() if each.node.kind == "communication"})

    def uncounted(self) -> Sequence[Uncounted]:
        """The communication that `structure` lacks, such as a library's."""
        return ()

    def elided(self) -> int:
        """How many values the printer left out with nothing, such as a digest, in their place."""
        return 0

    def written_bytes(self) -> Mapping[int, int]:
        """By line, for the ops of `structure` that only move data, or that are whole kernels."""
        return {}

    def memory(self, earlier: Iterable[Module]) -> Sequence[Space] | None:
        """None if the text does not say where anything lies. `earlier` are the snapshots before it, the last first."""
        return None

    def unplaced(self) -> Sequence[Unplaced]:
        """The memory that `memory` leaves out."""
        return ()

    def has_transient_functions(self) -> bool:
        """Whether it has functions with memory of their own, which the compiler takes out before its last pass."""
        return False

    def on_chip_bytes(self) -> Iterable[tuple[str, str, int | None]]:
        """The function, the space and the bytes of what is reserved on the chip. It is cheaper than `memory`."""
        return ()

    def instruction_names(self) -> Sequence[str] | None:
        """None for a language whose instructions cannot be followed one by one."""
        return None

    def instruction_arrays(self) -> Mapping[str, Sequence[tuple[str, tuple[int, ...]]]]:
        """The type and the dimensions of each array that an instruction gives, for those outside fusions."""
        return {}

    def instructions_around(self, name: str) -> Sequence[str]:
        """The loops, calls and conditionals that run an instruction, the innermost first."""
        return ()

    def instruction_readers(self, name: str) -> frozenset[str]:
        """The instructions of its function that use its result, also through a tuple or a bitcast."""
        return frozenset()

    def instruction_line(self, name: str) -> int | None:
        return None

    def instruction_name(self, line: int) -> str | None:
        return None

    def source_at(self, line: int) -> str | None:
        """The user's `file:line` that the instruction which begins on a line has itself."""
        return None

    def subject(self, line: int) -> Subject | None:
        """The instruction that begins on a line."""
        return None

    def program_name(self) -> str | None:
        return None

    def specialization(self) -> Mapping[str, str]:
        """What the text shows that it was compiled for, such as the type of each argument, by a name for a message."""
        return {}

    def is_scheduled(self) -> bool:
        """Whether its ops run in the order of the text, and each is as synchronous as it will be."""
        return False

    def completion(self, line: int) -> int | None:
        """The line that waits for an asynchronous op. None unless both are in one function, whose order is fixed."""
        return None

    def excerpt(self, name: str) -> str:
        """An instruction's text, with that of the functions which it runs."""
        return ""

    def reasons(self, line: int) -> Sequence[str]:
        """What the text itself shows about why an instruction is there."""
        return ()

    def descent(self, earlier: Module, *, keeps_names: bool) -> Descent | None:
        """`keeps_names` is false after a pass that may have given one instruction's name to another."""
        return None

    def duties(self) -> Mapping[int, str]:
        """By line, the ops that passes may respell but must keep while they are needed, as `loads` or `dots`."""
        return {}

    def mechanisms(self) -> Mechanisms | None:
        """For a language of kernels."""
        return None

    def _outside_bodies(self) -> tuple[list[str], list[int]]:
        """All lines as the clean diff compares them, and the numbers of those that `bodies` does not cover."""
        lines = lines_of(self.text)
        covered = {line for body in self.bodies() or () for each in body.statements for line in each.lines}
        return lines, [number for number, line in enumerate(lines) if number not in covered and line.strip()]

    def _placements(self) -> list[Placement]:
        return list(placements(self.structure())) if self.has_structure else []

    def _site(self, placed: Placement) -> Site:
        line = placed.node.line or 0
        source = placed.node.source or self.sources.get(line)
        return Site(self._function_at(line), line, placed.nest, placed.paths, source, placed.node.op)

    def _function_at(self, line: int) -> str:
        return next((each.name for each in self.functions if each.start <= line < each.stop), "")


def _matches(op: str, source: str | None, query: Query) -> bool:
    if query.op is not None:
        return synchronous(op) == synchronous(query.op)
    return source is not None and query.names_source(source)
