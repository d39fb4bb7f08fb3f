"""Replacing a proven all-gather and its slices by a collective-permute.

The permute takes the gather's place in the schedule, so collectives keep their order and the shard is read
when it was before. Whatever carried all the shards now carries one, and each slice becomes a copy.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count

from irlens_instrument.ir.hlo.execution import flow
from irlens_instrument.ir.hlo.execution.flow import Ref
from irlens_instrument.ir.hlo.execution.origins import Path
from irlens_instrument.ir.hlo.execution.scopes import Scope
from irlens_instrument.ir.hlo.spmd.partitions import dimensions
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.module import HloModule
from irlens_instrument.transforms.dead_code import CallSite, sweep
from irlens_instrument.transforms.drafts import Draft, ModuleDraft, Statement
from irlens_instrument.transforms.gather_slice import Match

_MISLEADING = re.compile("gather|slice|fusion")
_OF_A_GATHER = frozenset({"replica_groups", "dimensions", "use_global_device_ids", "constrain_layout"})
_OF_A_COPY = frozenset({"metadata", "sharding", "frontend_attributes", "control-predecessors"})


def permuted(module: HloModule, matches: Sequence[Match]) -> str:
    """The module's text with each match replaced."""
    rewrite = _Rewrite(module)
    for match in matches:
        rewrite.replace(match)
    return rewrite.finish()


class _Rewrite:
    def __init__(self, module: HloModule) -> None:
        self._module = ModuleDraft(module)
        self._callers: dict[Draft, CallSite] = {}
        self._suspects: list[tuple[Draft, str]] = []
        self._copies: dict[Draft, set[str]] = {}
        self._touched: dict[Draft, None] = {}

    def finish(self) -> str:
        # Copying a computation gives what it calls a second caller.
        self._callers = {callee: site for callee, site in self._callers.items() if not self._module.is_shared(callee)}
        sweep(self._module, self._suspects, self._callers)
        for draft in reversed(self._callers):
            self._unwrap(draft)
        for draft, keys in self._copies.items():
            self._drop_copies(draft, keys)
        names = self._fresh_names()
        for draft in self._touched:
            _rename(draft, names)
        return self._module.text()

    def replace(self, match: Match) -> None:
        around = {outer for scope in match.gather.scopes for outer in scope.outwards()}
        for ref, axis in match.carriers.items():
            draft = self._draft(ref.scope, around)
            self._touched[draft] = None
            statement = draft.statements[ref.name]
            shape = _with_element(statement.shape, ref.path, _one_shard(ref, axis, match.parts))
            opcode = statement.opcode
            if opcode == "all-gather-done":
                opcode = "collective-permute-done"
            draft.change(ref.name, shape=shape, opcode=opcode)
        for use in match.slices:
            draft, slice = self._draft(use.operand.scope, around), use.instruction
            self._become_copy(draft, slice.name)
            self._suspects += ((draft, name) for offset in slice.operands[1:] for name in flow.mentions(offset))
        gather = match.gather.instruction
        pairs = "{" + ",".join(f"{{{source},{target}}}" for source, target in match.pairs) + "}"
        attributes = {"channel_id": gather.attributes["channel_id"], "source_target_pairs": pairs}
        attributes |= {key: value for key, value in gather.attributes.items() if key not in _OF_A_GATHER}
        opcode = gather.opcode.replace("all-gather", "collective-permute")
        self._module.draft(match.gather.computation.name).change(gather.name, opcode=opcode, attributes=attributes)

    def _draft(self, scope: Scope, around: set[Scope]) -> Draft:
        """The draft in which to edit a scope.

        A shared computation is copied first, unless the match holds for all its callers.
        """
        if scope in around or scope.parent is None or scope.caller is None:
            return self._module.draft(scope.computation.name)
        caller = self._draft(scope.parent, around)
        callee = self._module.own_callee(caller, scope.caller.name)
        self._callers[callee] = caller, scope.caller.name
        return callee

    def _become_copy(self, draft: Draft, key: str) -> None:
        statement = draft.statements[key]
        attributes = {name: value for name, value in statement.attributes.items() if name in _OF_A_COPY}
        draft.change(key, opcode="copy", operands=statement.operands[:1], attributes=attributes)
        self._copies.setdefault(draft, set()).add(key)

    def _unwrap(self, callee: Draft) -> None:
        """Turn a fusion or a call that has nothing left to do but copy its operand into that copy."""
        caller, key = self._callers[callee]
        call = caller.statements.get(key)
        match list(callee.statements.values()):
            case [Statement(opcode="parameter") as given, Statement(opcode="copy", is_root=True) as copy]:
                if call and call.opcode in ("fusion", "call") and copy.operands == (given.name,):
                    self._module.release(call)
                    self._become_copy(caller, key)

    def _drop_copies(self, draft: Draft, keys: Iterable[str]) -> None:
        """Let the permute stand for its copy, under the copy's name so that the users stay as they are.

        Once a module is scheduled, nothing will insert copies again. There the result may share its buffer with
        a loop's state or a donated argument that is still being read, and so the copy has to stay.
        """
        module = draft.computation.module
        if module.is_scheduled and (draft.computation is not module.entry or "input_output_alias" in module.attributes):
            return
        users = Counter(name for statement in draft.statements.values() for name in statement.inputs)
        for key in keys:
            copy = draft.statements.get(key)
            source = draft.statements.get(copy.operands[0]) if copy else None
            if copy and source and users[copy.operands[0]] == 1 and _can_stand_for(source, copy):
                draft.change(copy.operands[0], name=copy.name, is_root=copy.is_root)
                self._module.remove(draft, key)

    def _fresh_names(self) -> Callable[[str], str]:
        taken = set(re.findall(r"(?:collective-permute|copy)[\w.-]*", self._module.module.text))
        numbers = count(1)
        return lambda stem: next(name for number in numbers if (name := f"{stem}.{number}") not in taken)


def _rename(draft: Draft, fresh_name: Callable[[str], str]) -> None:
    """A permute that is called `all-gather` misleads. Still, no line is touched only to change a name in it."""
    fixed = {
        name
        for key, each in draft.statements.items()
        for name in each.inputs
        if key not in draft.edited or name not in each.operands or "control-predecessors" in each.attributes
    }
    names = {}
    for key, each in draft.statements.items():
        stem = each.opcode.replace("async", "collective-permute") if "gather" in each.name else each.opcode
        is_ours = key in draft.edited and stem.startswith(("collective-permute", "copy"))
        if is_ours and each.name not in fixed and _MISLEADING.search(each.name):
            names[each.name] = fresh_name(stem)
    for key in draft.edited & draft.statements.keys():
        each = draft.statements[key]
        draft.change(key, name=names.get(each.name, each.name), operands=tuple(names.get(o, o) for o in each.operands))


def _can_stand_for(source: Statement, copy: Statement) -> bool:
    is_permute = source.opcode in ("collective-permute", "collective-permute-done", "async-done")
    return is_permute and source.shape == copy.shape and "control-predecessors" not in copy.attributes


def _one_shard(ref: Ref, axis: int, parts: int) -> str:
    sizes = [size // parts if at == axis else size for at, size in enumerate(dimensions(ref.shape))]
    return re.sub(r"\[[^\]]*\]", f"[{','.join(map(str, sizes))}]", ref.shape, count=1)


def _with_element(shape: str, path: Path, element: str) -> str:
    if not path:
        return element
    elements = list(shapes.elements(shape) or ())
    elements[path[0]] = _with_element(elements[path[0]], path[1:], element)
    return f"({', '.join(elements)})"
