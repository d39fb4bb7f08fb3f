"""A build, and the compiles in it. TileLang's autotuner lowers several kernels in one, and merges their device code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from irlens.plugin import guarded
from irlens_tvm.entry import function_names
from irlens_tvm.internals import tvm
from irlens_tvm.session import Compiler, Session

_MERGED = "Its device code was generated together with other kernels', so the generated code has those too."


@dataclass(eq=False, repr=False)
class Unit:
    """One compile, recorded or not."""

    session: Session | None
    functions: frozenset[str] = frozenset()
    """The name of every function that its module has had so far."""
    error: BaseException | None = None
    """The exception from its last pass, or from its code generation."""

    def notify(self, action: Callable[[Session], None]) -> None:
        """Call `action` with the session. If that raises, warn, and record no more of this compile."""
        if session := self.session:
            self.session = None
            with guarded("record a pass"):
                action(session)
                self.session = session
            if self.session is None:
                with guarded("close the dump"):
                    session.abandon("irlens failed while recording")

    def show(self, mod: Any, action: Callable[[Session, Any], None], *, is_merged: bool) -> None:
        self.notify(lambda session: action(session, self._own_part(mod, session) if is_merged else mod))

    def finish(self, error: BaseException | None) -> None:
        self.notify(lambda session: session.finish(error or self.error))

    def _own_part(self, mod: Any, session: Session) -> Any:
        session.writer.note(_MERGED)
        own = {name: function for name, function in mod.functions.items() if name.name_hint in self.functions}
        return tvm.IRModule(own, attrs=mod.attrs)


@dataclass(eq=False, repr=False)
class Build:
    """One call of a `build` or a `lower`."""

    compiler: Compiler
    units: list[Unit] = field(default_factory=list)

    def add(self, mod: Any, session: Session | None) -> Unit:
        self.units.append(Unit(session, function_names(mod)))
        return self.units[-1]

    def units_of(self, mod: Any, last: tuple[Unit, ...]) -> tuple[Unit, ...]:
        """The compiles that own the functions of `mod`. Empty if the functions belong to a new kernel."""
        names = function_names(mod) if self.compiler.groups_kernels and isinstance(mod, tvm.IRModule) else None
        return tuple(unit for unit in self.units if unit.functions & names) if names else last

    def note_output(self, units: Sequence[Unit], mod: Any) -> None:
        if self.compiler.groups_kernels and len(units) == 1:
            units[0].functions |= function_names(mod)
