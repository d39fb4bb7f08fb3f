"""The work of a module of Relax and TIR. Where Relax calls a function of TIR, that is one op, as a fusion is."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache

from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.blocks import Block, Branches, Label, Repeat
from irlens_instrument.ir.cost.folding import folded
from irlens_instrument.ir.cost.rules import copy, work_of
from irlens_instrument.ir.cost.work import Operation, Work, merged, unknown
from irlens_instrument.ir.script.cost import relax
from irlens_instrument.ir.script.cost.tir import TirWork
from irlens_instrument.ir.script.cost.types import tensors_in
from irlens_instrument.ir.script.syntax import Definition, Statement, parameters, parse_assignment, parse_call

_CALLEE = re.compile(r"\b(?:cls|Module)\.(\w++)")
_ELEMENT = re.compile(r"(\w++)\[(\d{1,9})\]")
_OPERAND = re.compile(r"R\.const\([^()]*+\)|metadata\[[^\]]*+\]\[\d++\]|\w++")
Types = dict[str, Sequence[ArrayType]]


def entries(definitions: Sequence[Definition], ops: Ops) -> list[str]:
    """Beside Relax, a function of TIR that nothing calls does not run."""
    relax = {definition.name for definition in definitions if _is_relax(definition)}
    return [name for name in ops.calls.roots if name not in ops.uncalled and (name in relax or not relax)]


class ScriptWork:
    def __init__(self, definitions: Sequence[Definition], sources: Mapping[int, str]) -> None:
        self._definitions = {definition.name: definition for definition in definitions}
        self._sources = sources
        self._blocks: dict[str, Block] = {}
        self._tir = cache(lambda name: TirWork(self._definitions[name], sources).statements)

    def program(self, entries: Sequence[str]) -> Block:
        return Block(inner=[Repeat(self._function(name), 1, Label("", 0, None)) for name in entries])

    def _function(self, name: str) -> Block:
        if name not in self._blocks:
            definition = self._definitions[name]
            label = Label(name, definition.statement.lines.start, None)
            self._blocks[name] = Block([unknown(f"a recursive call of {name}")], lambda: [label])
            if _is_relax(definition):
                types: Types = {
                    own: tensors_in(annotation) for own, annotation in parameters(definition.statement.text)
                }
                self._blocks[name] = self._block(definition.statement.children, types)
            elif any(decorator.text.startswith("@T.") for decorator in definition.decorators):
                statements = self._tir(name)
                labels = [own._replace(within=name) for own, _ in statements]
                self._blocks[name] = Block([work for _, work in statements], lambda: labels)
            else:
                self._blocks[name] = Block([unknown(f"{name}, which is neither Relax nor TIR")], lambda: [label])
        return self._blocks[name]

    def _block(self, statements: Sequence[Statement], types: Types) -> Block:
        found: list[tuple[Label, Work]] = []
        inner: list[Repeat | Branches] = []
        for statement in statements:
            label = Label(
                parse_assignment(statement.text)[0], statement.lines.start, self._sources.get(statement.lines.start)
            )
            if not statement.children:
                if isinstance(own := self._binding(statement.text, types), Work):
                    found.append(
                        (label._replace(name=label.name or own.op, source=label.source or self._source_in(own.op)), own)
                    )
                elif own:
                    inner.append(Repeat(own, 1, label))
            elif statement.keyword == "else" and inner and isinstance(inner[-1], Branches):
                blocks = [*inner[-1].blocks, self._block(statement.children, types)]
                inner[-1] = inner[-1]._replace(blocks=blocks, has_else=True)
            else:
                body = self._block(statement.children, types)
                times = 1 if statement.keyword == "with" else None
                is_branch = statement.keyword == "if"
                inner.append(Branches([body], label, has_else=False) if is_branch else Repeat(body, times, label))
        return Block([work for _, work in found], lambda: [label for label, _ in found], inner)

    def _binding(self, text: str, types: Types) -> Work | Block | None:
        target, annotation, value = parse_assignment(text.removeprefix("return "))
        call = parse_call(value)
        declared = call and (call.keywords.get("out_ty") or call.keywords.get("out_sinfo"))
        results = types[target] = tensors_in(annotation or declared or "")
        if call is None:
            element = _ELEMENT.fullmatch(value)
            known = types.get(element[1], ())[int(element[2]) :][:1] if element else types.get(value, ())
            types[target] = results or known
            return None
        words = (word for argument in call.arguments for word in _OPERAND.findall(argument))
        operands = [array for word in words for array in types.get(word, _constant(word))]
        callee = _CALLEE.match(call.callee) or (call.name.startswith("call_") and _CALLEE.search(value))
        if callee and callee[1] in self._definitions:
            return self._called(callee[1], operands, results)
        return relax.work(call, operands, results)

    def _called(self, name: str, operands: Sequence[ArrayType], results: Sequence[ArrayType]) -> Work | Block:
        definition, block = self._definitions[name], self._function(name)
        if not _is_relax(definition):
            return merged(block.works, sum(work.bytes for work in block.works), _last_result(block))._replace(op=name)
        if not any('"Primitive"' in statement.text for statement in definition.statement.children[:2]):
            return block
        # `FuseOps` has made it a function that will be one kernel.
        parts = [folded(block).work]
        boundary = work_of(Operation(name, operands, results), copy) or unknown(name)
        return merged([*parts, *([boundary] if boundary.unknown else [])], boundary.bytes)._replace(op=name)

    def _source_in(self, name: str) -> str | None:
        """That of the costliest statement of a function of TIR."""
        statements = self._tir(name) if name in self._definitions and not _is_relax(self._definitions[name]) else ()
        placed = [(work.flops, label.source) for label, work in statements if label.source]
        return max(placed)[1] if placed else None


def _is_relax(definition: Definition) -> bool:
    return any(decorator.text.startswith("@R.") for decorator in definition.decorators)


def _constant(word: str) -> Sequence[ArrayType]:
    """The text does not have the shape of one that it leaves out."""
    return [ArrayType("f32", None)] if word.startswith("metadata[") else ()


def _last_result(block: Block) -> ArrayType | None:
    return block.works[-1].array if block.works else None
