"""Opening the inputs of one question, and gathering what is to be said about them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, SupportsIndex, runtime_checkable

from irlens_instrument.analysis.scope import Scope, of_choice
from irlens_instrument.analysis.work import Work
from irlens_instrument.compilers.registry import without_glue
from irlens_instrument.dumps import model
from irlens_instrument.dumps.choice import Needs, choose, choose_for_line, how_to_replay, matching, narrowed
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.locations import input_path
from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import Query

if TYPE_CHECKING:
    from irlens_instrument.compilers.timing import ProfileFiles

Chooser = Callable[[model.Recording, str | None, int | None], tuple[model.Listing, str | None]]
"""As `choose`."""


@runtime_checkable
class Source(Protocol):
    """A recording or a compile."""

    def _recording(self) -> model.Recording: ...


class OwnedPass:
    """What a request knows of a `Pass`."""

    id: str
    _compile: model.Compile

    def _belongs_to(self, compile: model.Compile | model.Listing) -> bool:
        return (compile.path, compile.name) == (self._compile.path, self._compile.name)


Other = Source | str | os.PathLike[str]
"""An input besides the one that is asked."""
PassName = str | int | OwnedPass
"""`57`, `"57.3"`, `"fusion"`, `"Simplify#2"`, `"frontend"`, `"final"`, `"code"`, or a `Pass`."""


class Request:
    def __init__(self, source: Source, module: str | int | None, rank: int | None, work: Work) -> None:
        self.source, self.rank, self.work = source, rank, work
        self.module = None if module is None else str(module)
        self._chooser: Chooser | None = None
        self.is_narrowed = False
        """Whether the user picked each compile that was opened."""
        self.notes: list[str] = []
        self.losses: list[str] = []
        """Why an input lacks compiles, which may be why there is no answer."""
        self.scope = Scope()
        self.others: dict[int, model.Listing] = {}
        """The compiles that were not picked, by their numbers."""
        self.replays: list[str] = []
        """For each compile that was opened and lacks its passes, how to get them."""

    def recording(self, other: Other | None = None) -> model.Recording:
        source = self.source if other is None else other
        whole = source._recording() if isinstance(source, Source) else open_recording(input_path(source))
        recording = narrowed(whole, self.module, self.rank)
        self.losses += recording.missing
        self.notes += recording.notes
        return recording

    def matching(self, recording: model.Recording) -> Sequence[model.Listing]:
        return matching(recording, self.module, self.rank)

    def profile(self, path: Path) -> ProfileFiles:
        """From now on, of several compiles the one that it ran is picked."""
        from irlens_instrument.analysis.skeleton.profiled import choose_profiled, open_profile

        files = open_profile(path)
        self._chooser = partial(choose_profiled, files)
        return files

    def about(self, subject: object) -> Query | None:
        """For a subject that is a `FILE:LINE`. From now on, a child is picked if only it has that line."""
        if not isinstance(subject, str) or not re.fullmatch(r".+:\d+", subject):
            return None
        self._chooser = partial(choose_for_line, subject)
        return Query(source=subject)

    def cover(self, recording: model.Recording, chosen: Sequence[model.Listing]) -> None:
        self.scope |= of_choice(recording, chosen, is_narrowed=self.module is not None)
        self.others = {number: other for number, other in enumerate(recording.listings, 1) if other not in chosen}

    def compile(
        self, at: object = None, other: Other | None = None, *, needs: Needs | None = None, with_notes: bool = True
    ) -> model.Compile:
        """A `Pass` picks its own compile."""
        recording = self.recording(other)
        own = [listing for listing in self.matching(recording) if isinstance(at, OwnedPass) and at._belongs_to(listing)]
        chooser = self._chooser or partial(choose, needs=needs)
        listing, remark = (own[0], None) if len(own) == 1 else chooser(recording, self.module, self.rank)
        self.is_narrowed = remark is None and (self.is_narrowed or not self.scope.compiles)
        self.cover(recording, [listing])
        # An answer about one compile makes no claim about the eager operations around it.
        self.scope = replace(self.scope, eager=(), choices=(*self.scope.choices, *filter(None, [remark])))
        compile = listing.open()
        self.replays += how_to_replay(recording, listing, compile)
        self.notes += filter(None, (remark, *(compile.notes if with_notes else ())))
        return compile

    def place(self, at: PassName | None) -> tuple[model.Compile, str]:
        """Without `at`, the end of the compile, where that leaves out the passes that only spell a kernel out."""
        compile = self.compile(at)
        return (without_glue(compile), "final") if at is None else (compile, self.word(at, compile))

    @staticmethod
    def word(at: object, compile: model.Compile) -> str:
        """A pass as the command line names it."""
        if isinstance(at, str | SupportsIndex):
            return str(at)
        if not isinstance(at, OwnedPass):
            raise InputError(f"{at!r} is no pass. Give its number, its name or a `Pass`.")
        owner = at._compile
        if not at._belongs_to(compile):
            raise InputError(
                f"{at!r} belongs to {owner.name} in {owner.path}, not to {compile.name} in {compile.path}."
            )
        return at.id
