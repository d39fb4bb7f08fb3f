"""Which functions of the generated code a name or a source line means."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from irlens_instrument.analysis.instructions import find_instruction, instruction_meant, runners_of
from irlens_instrument.analysis.selection import names_function, no_such_function
from irlens_instrument.compilers.generated import GeneratedCode
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import function_names, module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.launches import Runner, Runners
from irlens_instrument.ir.protocol import Query
from irlens_instrument.phrases import command, listed


class Found(NamedTuple):
    functions: Sequence[str]
    runners: Sequence[Runner] = ()
    """Of the ops that were meant."""
    notes: Sequence[str] = ()


class Search(ABC):
    def __init__(self, compile: Compile, code: GeneratedCode) -> None:
        self._compile, self._code = compile, code
        self._final = branches.final(compile)
        self._module = module_of(self._final)

    @abstractmethod
    def kernels(self, kind: str | None) -> Sequence[str]:
        """All that the compile has."""

    @abstractmethod
    def named(self, name: str) -> Found: ...

    @abstractmethod
    def on_line(self, query: Query) -> Found: ...

    def of_functions(self) -> Mapping[str, Sequence[str]]:
        """The code of each function of the final IR, for a compiler that generates it by the function."""
        return {}

    def _not_in_final(self, query: Query) -> InputError:
        why = command("irlens", "why", self._compile.path, query.source or "")
        return InputError(f"{self._compile.path}: no op of the final IR is from {query.source}. See `{why}`.")


def search_in(compile: Compile, code: GeneratedCode) -> Search:
    runners = runners_of(compile)
    return _ByOp(compile, code, runners) if runners else _ByFunction(compile, code)


class _ByOp(Search):
    """For a compiler that generates a kernel for an op."""

    def __init__(self, compile: Compile, code: GeneratedCode, runners: Runners) -> None:
        super().__init__(compile, code)
        self._runners = runners

    def kernels(self, kind: str | None) -> Sequence[str]:
        return list(dict.fromkeys(launch.kernel for own in self._runners.launches().values() for launch in own))

    def named(self, name: str) -> Found:
        meant, notes = instruction_meant(self._compile, name)
        # An op may start several kernels, and a kernel may call functions.
        if not self._module.ops.named(name.lstrip("%")) and self._code.defines(name):
            return Found([name], notes=notes)
        return self._of_ops([find_instruction(self._compile, self._final, meant).lines.start])._replace(notes=notes)

    def on_line(self, query: Query) -> Found:
        if sites := self._module.find(query):
            return self._of_ops(site.line for site in sites)
        raise self._not_in_final(query)

    def _of_ops(self, lines: Iterable[int]) -> Found:
        runners = {runner.op: runner for runner in map(self._runners.of, dict.fromkeys(lines)) if runner}.values()
        return Found(list(dict.fromkeys(launch.kernel for own in runners for launch in own.launches)), list(runners))


class _ByFunction(Search):
    """For a compiler that generates code for each function of its IR."""

    def kernels(self, kind: str | None) -> Sequence[str]:
        kinds = self._code.required_kinds()
        defined = self._code.functions(kind if kind in kinds else kinds[0])
        own = self._symbols(function.name for function in self._module.functions)
        return [name for name in defined if name in own] or defined

    def named(self, name: str) -> Found:
        bare = name.lstrip("%@")
        is_variable = _assignment(bare).search(self._compile.frontend.text()) is not None
        if symbols := self._symbols(self._with_callees(self._functions_named(bare))):
            others = self._symbols(self._with_callees(self._callees_giving(bare))) if is_variable else []
            if not others or others == symbols or name.startswith("%"):
                return Found(others or symbols)
            return Found(symbols, notes=[f"this is the function {bare}. %{bare} is the variable of that name."])
        if self._code.defines(bare):
            return Found([bare])
        if callees := self._callees_giving(bare):
            return Found(self._symbols(self._with_callees(callees)))
        if self._module.ops.named(bare.partition("@")[0]):
            return Found(self._symbols([find_instruction(self._compile, self._final, name).function]))
        if self._functions_named(bare):
            return Found([])
        known = [function.name for function in self._module.functions] or self.kernels(None)
        if is_variable:
            lack = f"{bare} has no code of its own, since a pass has fused or removed it"
            raise InputError(f"{self._compile.path}: {lack}. The functions are {listed(known)}.")
        raise no_such_function(self._compile.path, bare, known)

    def on_line(self, query: Query) -> Found:
        if sites := self._module.find(query):
            ops = [(site.function, self._module.ops.at(site.line)) for site in sites]
            return Found(self._symbols(name for home, op in ops for name in (op and self._callees(op)) or [home]))
        # Lowering may give an op the line of a macro, or none.
        if module_of(self._compile.frontend).find(query) and len(kernels := self.kernels(None)) == 1:
            return Found(kernels, notes=[f"no op of the final IR has kept {query.source}. This is the only kernel."])
        raise self._not_in_final(query)

    def of_functions(self) -> Mapping[str, Sequence[str]]:
        return {function.name: self._symbols([function.name]) for function in self._module.functions}

    def _symbols(self, functions: Iterable[str]) -> list[str]:
        """Their names in the code, which have no class."""
        spellings = compiler_of(self._compile).code.symbols
        names = dict.fromkeys(name for function in functions for name in (function, function.rpartition(".")[2]))
        return [symbol for name in names for symbol in spellings(name) if self._code.defines(symbol)]

    def _functions_named(self, name: str) -> list[str]:
        name = name.removeprefix("cls.")
        return [function.name for function in self._module.functions if names_function(name, function.name)]

    def _with_callees(self, functions: Sequence[str]) -> list[str]:
        """A host's function only launches the kernels that do its work."""
        reached = list(functions)
        for function in map(self._module.ops.function, reached):
            called = (callee for op in (function.walk() if function else ()) for callee in self._callees(op))
            reached += [callee for callee in dict.fromkeys(called) if callee not in reached]
        return reached

    def _callees(self, op: Op) -> list[str]:
        """Those that the final IR has."""
        return [name for callee in op.callees for name in self._functions_named(callee)]

    def _callees_giving(self, variable: str) -> list[str]:
        """Of the last call that was bound to it. One in a function that was fused away no longer runs its callee."""
        assignment = _assignment(variable)
        survivors = function_names(self._final)
        for snapshot in dict.fromkeys(step.after for step in reversed(self._compile.passes) if step.after):
            with suppress(InputError):
                homes = module_of(snapshot).ops.functions if assignment.search(snapshot.text()) else ()
                if calls := [(home, op) for home in homes for op in home.walk() if op.name == variable and op.callees]:
                    return [name for home, op in calls if home.name in survivors for name in self._callees(op)]
        return []


def _assignment(variable: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.]){re.escape(variable)}(?::.*)? = ")
