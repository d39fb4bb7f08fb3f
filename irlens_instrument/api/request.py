"""Opening the inputs of one question, and gathering what is to be said about them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, SupportsIndex

from irlens_instrument.analysis.scope import Scope, of_choice
from irlens_instrument.dumps import model
from irlens_instrument.dumps.choice import Needs, choose, how_to_replay, matching, narrowed
from irlens_instrument.errors import InputError

if TYPE_CHECKING:
    from irlens_instrument.api.questions import PassName, Questions
    from irlens_instrument.compilers.xla.profiles.sessions import ProfileFiles

Chooser = Callable[[model.Recording, str | None, int | None], tuple[model.Listing, str | None]]
"""As `choose`."""


class Request:
    def __init__(self, module: str | None, rank: int | None) -> None:
        self.module, self.rank = module, rank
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

    def recording(self, source: Questions) -> model.Recording:
        recording = narrowed(source._recording(), self.module, self.rank)
        self.losses += recording.missing
        self.notes += recording.notes
        return recording

    def profile(self, path: Path) -> ProfileFiles:
        """From now on, of several compiles the one that it ran is picked."""
        from irlens_instrument.analysis.skeleton.profiled import choose_profiled
        from irlens_instrument.compilers.xla.profiles.sessions import ProfileFiles

        files = ProfileFiles(path)
        self._chooser = partial(choose_profiled, files)
        return files

    def cover(self, recording: model.Recording, chosen: Sequence[model.Listing]) -> None:
        self.scope |= of_choice(recording, chosen, is_narrowed=self.module is not None)
        self.others = {number: each for number, each in enumerate(recording.listings, 1) if each not in chosen}

    def compile(
        self, source: Questions, at: object = None, *, needs: Needs | None = None, with_notes: bool = True
    ) -> model.Compile:
        """A `Pass` picks its own compile."""
        recording = self.recording(source)
        owner = getattr(at, "_owner_key", None)
        own = [each for each in matching(recording, self.module, self.rank) if (each.path, each.name) == owner]
        chooser = self._chooser or partial(choose, needs=needs)
        listing, remark = (own[0], None) if len(own) == 1 else chooser(recording, self.module, self.rank)
        self.is_narrowed = remark is None and (self.is_narrowed or not self.scope.compiles)
        self.cover(recording, [listing])
        # An answer about one compile makes no claim about the eager operations around it.
        self.scope = replace(self.scope, eager=())
        compile = listing.open()
        self.replays += how_to_replay(recording, listing, compile)
        self.notes += filter(None, (remark, *(compile.notes if with_notes else ())))
        return compile

    def place(self, source: Questions, at: PassName) -> tuple[model.Compile, str]:
        compile = self.compile(source, at)
        return compile, self.word(at, compile)

    @staticmethod
    def word(at: object, compile: model.Compile) -> str:
        """A pass as the command line names it."""
        if isinstance(at, str | SupportsIndex):
            return str(at)
        from irlens_instrument.api.compiles import Pass

        if not isinstance(at, Pass):
            raise InputError(f"{at!r} is no pass. Give its number, its name or a `Pass`.")
        owner = at._compile
        if at._owner_key != (compile.path, compile.name):
            raise InputError(
                f"{at!r} belongs to {owner.name} in {owner.path}, not to {compile.name} in {compile.path}."
            )
        return at.id
