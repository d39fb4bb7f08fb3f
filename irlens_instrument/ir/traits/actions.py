"""For a language whose passes replace a statement by others that do not keep its source line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Site


class Action(NamedTuple):
    """A call or a store, with what it can be recognized by after a pass has dropped its source line."""

    sites: Sequence[Site]
    """One for each nest of loops that it runs in."""
    buffers: frozenset[str]
    blocks: tuple[str, ...]
    """The source lines of the blocks around it, the innermost first."""


class Actions:
    def actions(self) -> Sequence[Action]:
        return ()


def actions_of(module: Module) -> Sequence[Action]:
    return (module.get(Actions) or Actions()).actions()
