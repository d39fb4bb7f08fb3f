"""One input of a comparison, and whether two of them were seen to differ."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

from irlens_instrument.analysis.compare.pass_alignment import Divergence, PassAlignment
from irlens_instrument.analysis.diff.lines import status_of
from irlens_instrument.analysis.scope import Scope, of_ending, of_text
from irlens_instrument.analysis.selection import pass_number, snapshot_at
from irlens_instrument.analysis.wording import elided_values
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import elided, module_of
from irlens_instrument.dumps.snapshot import Snapshot, digest
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.languages import language_of_file

_NAME = re.compile(r"[%@][\w.$-]++|(?<![.\w])[^\W\d]\w*+(?!\.)")


class Code:
    """The generated files of a compile, whatever their names."""

    def __init__(self, compile: Compile) -> None:
        self._paths = {name: compile.artifacts[name] for name in compile.code}
        self._normalize = compiler_of(compile).code.normalize

    def differs(self, other: Code) -> bool:
        return self._as_written != other._as_written and self._normalized != other._normalized

    @cached_property
    def _as_written(self) -> Counter[tuple[str, str]]:
        return Counter((language_of_file(name).name, digest(read_text(path))) for name, path in self._paths.items())

    @cached_property
    def _normalized(self) -> Counter[str]:
        texts = (language_of_file(name).normalize(read_text(path)) for name, path in self._paths.items())
        return Counter(digest(self._normalize(text)) for text in texts)


class Side:
    def __init__(self, label: str, compile: Compile, at: str, *, stops_early: bool) -> None:
        """`stops_early` is for a dump that may have been cut short, although it does not say so."""
        self.label, self.compile, self.at = label, compile, at
        is_cut = compile.is_cut_short or stops_early
        try:
            self.snapshot = snapshot_at(compile, at)
            self.is_cut = is_cut and at == "final"
            """Whether it did not get as far as the IR that is to be compared."""
        except InputError:
            if not compile.is_cut_short:
                raise
            self.snapshot, self.is_cut = snapshot_at(compile, "final"), True
        self.scope = of_text(self.snapshot)
        if stops_early and self.is_cut:
            self.scope |= Scope(missing=(f"{compile.path}: it stops at a pass that the other dump goes on from",))
        elif self.is_cut or at == "final":
            self.scope |= of_ending(compile)

    @cached_property
    def code(self) -> Code | None:
        return Code(self.compile) if self.compile.code and self.at == "final" and not self.is_cut else None

    @cached_property
    def has_counts(self) -> bool:
        return self.scope.complete and module_of(self.snapshot).ops.are_known

    def blind_spots(self) -> Iterator[str]:
        """What is in a whole dump, and yet cannot be compared."""
        # What is elided after a translation was computed from the frontend, so the frontend's digests cover it.
        is_translated = self.compile.frontend.language is not self.snapshot.language
        if count := max(elided(self.compile.frontend), 0 if is_translated else elided(self.snapshot)):
            yield f"{self.label}: {elided_values(count)}"


def are_printed_alike(first: Side, second: Side) -> bool:
    one, other = (compiler_of(side.compile) for side in (first, second))
    return one is not other or one.route(first.compile) == other.route(second.compile)


def results_differ(first: Side, second: Side) -> bool:
    is_seen = not first.is_cut and not second.is_cut and are_printed_alike(first, second)
    return is_seen and differs(first.snapshot, second.snapshot)


def first_divergence(first: Side, second: Side) -> Divergence | None:
    if not all(side.compile.passes or side.is_cut for side in (first, second)) or not are_printed_alike(first, second):
        return None
    alignment = PassAlignment(first.compile, second.compile, is_cut=(first.is_cut, second.is_cut))
    is_named = first.at not in ("final", "code") and not first.is_cut
    found = alignment.first_difference(differs, pass_number(first.compile, first.at) if is_named else None)
    if found is None and not alignment.has_passes and results_differ(first, second):
        return Divergence(len(first.compile.passes), "final")
    return found


def differs(first: Snapshot, second: Snapshot) -> bool:
    """Whether a difference was seen. What a damaged text lacks is none."""
    if first.same_as(second):
        return False
    status = status_of(first, second)
    damaged = [each for each in (first, second) if status == "changed" and not of_text(each).complete]
    if len(damaged) == 1 and first.language is second.language:
        sides = zip(_statements(damaged[0]), _statements(second if damaged[0] is first else first), strict=True)
        return not any(own <= other for own, other in sides)
    return status == "changed" and not damaged


@lru_cache(maxsize=2)
def _statements(snapshot: Snapshot) -> tuple[Counter[str], Counter[str]]:
    """Those that were read, in two forms: what they do, and their text, which the loss of other lines cannot change.

    One that touches a gap may have lost a part to it, and so may the first of a damaged text.
    """
    module = module_of(snapshot)
    doubtful = {line for gap in module.gaps for line in (0, *range(gap.lines.start - 1, gap.lines.stop + 1))}
    statements = (statement for body in module.bodies() or () for statement in body.statements)
    read = [statement for statement in statements if doubtful.isdisjoint(statement.lines)]
    return Counter(statement.template for statement in read), Counter(
        _NAME.sub("", statement.text) for statement in read
    )
