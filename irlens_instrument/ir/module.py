"""What an analysis may ask of an IR, whatever its language. Line numbers count from 0."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import FunctionType
from typing import TYPE_CHECKING, TypeVar

from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import Body, Function, Gap, Query, Site, Symbol, lines_of
from irlens_instrument.ir.structure import Node

# `ir.core` is imported on use, since `irlens skeleton` must start at once.
if TYPE_CHECKING:
    from irlens_instrument.ir.core.ops import Ops

Trait = TypeVar("Trait")


class Module:
    """One parsed text. A language's subclass gives its `ops`, from which the rest follows, or overrides the rest."""

    def __init_subclass__(cls) -> None:
        # As a method, `is_whole` would always be true.
        for name in ("ops", "functions", "gaps", "is_whole", "traits"):
            if isinstance(vars(cls).get(name), FunctionType):
                raise TypeError(f"{cls.__name__}.{name} must be a property, not a method")

    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        self.text = text
        self.origin = origin
        """Names the text in messages."""
        self.sources = sources
        """The user's `file:line` for lines of the text, where the dump keeps that apart from the text."""

    @cached_property
    def ops(self) -> Ops:
        from irlens_instrument.ir.core.drawn import DrawnOps

        is_drawn = type(self).structure is not Module.structure
        return DrawnOps(self.text, self.sources, self.functions, self.structure() if is_drawn else None)

    @cached_property
    def functions(self) -> Sequence[Function]:
        """In the order of the text."""
        own = self.ops.functions if self._is_parsed else ()
        return [Function(op.name, op.lines.start, op.lines.stop) for op in own]

    @property
    def gaps(self) -> Sequence[Gap]:
        """Every line that is neither understood nor a comment, and every sign that text is missing."""
        return ()

    @property
    def is_whole(self) -> bool:
        """False if the text was cut short."""
        return True

    @property
    def traits(self) -> Sequence[object]:
        """What `get` chooses from, besides the module itself."""
        return ()

    def get(self, trait: type[Trait]) -> Trait | None:
        """What only some languages have. None if this text does not."""
        if isinstance(self, trait):
            return self
        return next((own for own in self.traits if isinstance(own, trait)), None)

    def structure(self) -> Sequence[Node]:
        """What runs inside what. Raises `InputError` if that cannot be told."""
        if not self._is_parsed:
            raise InputError(
                f"{self.origin}: this is not HLO, MLIR or Python-syntax IR, so it has no skeleton. "
                "`irlens show` and `irlens diff` take any text."
            )
        return self._tree

    def bodies(self) -> Sequence[Body] | None:
        """Each function's statements without their variables' names. With these, a diff can see past renaming."""
        lines = lines_of(self.text)
        return [function.body(lines) for function in self.ops.functions] if self._is_parsed else None

    def symbols(self) -> Sequence[Symbol]:
        """The names that the viewer can follow, in the order of the text."""
        from irlens_instrument.ir.core.symbols import symbols

        return symbols(self.ops, lines_of(self.text))

    def specialization(self) -> Mapping[str, str]:
        """What the text shows that it was compiled for, such as the type of each argument, by a name for a message."""
        return {}

    def find(self, query: Query) -> Sequence[Site]:
        """The ops that match, or for a text that is not parsed the lines."""
        return self.ops.find(query)

    @property
    def _is_parsed(self) -> bool:
        return type(self).ops is not Module.ops

    @cached_property
    def _tree(self) -> Sequence[Node]:
        from irlens_instrument.ir.core.tree import TreeBuilder

        return tuple(TreeBuilder(self.ops).roots())
