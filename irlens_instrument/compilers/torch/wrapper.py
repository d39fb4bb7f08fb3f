"""Reading the Python that Inductor generates: its kernels, and the calls and buffers of its function `call`."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.fx.graphs import ALIAS, BUFFER, REUSE, Node
from irlens_instrument.ir.fx.opcodes import VIEWS, opcode_of_target
from irlens_instrument.ir.fx.ops import EXTERN, SUM
from irlens_instrument.ir.fx.tensors import annotation
from irlens_instrument.ir.protocol import lines_of

TRITON, CPP = "triton", "cpp"
_LIBRARY = re.compile(r"extern_kernels\.|torch\.ops\.|aten\.|inductor_ops\.|_quantized\.|\w++\.(?:copy|set)_$")
_PARTIAL_SUMS = re.compile(
    r"workspace\w*+\[.*\]\.view\([^,]*+, (.*?)\)\.\w++\(dim=0[^)]*+\)(?:\.to\((torch\.\w++)\))?.*"
)
_PARAMETERS = re.compile(r'(?:@triton\.jit\ndef \w++|extern "C"[^(]*+)\(([^)]*+)')


class Definition(NamedTuple):
    kind: str
    source: str

    @property
    def parameters(self) -> list[str]:
        """Inductor names each by what the kernel does with it: `in_ptr0`, `out_ptr1`, `in_out_ptr0`."""
        listed = _PARAMETERS.findall(self.source)[-1:]
        return [re.findall(r"\w++", f"_ {text}".partition(":")[0])[-1] for own in listed for text in own.split(",")]


@dataclass(eq=False)
class Call:
    kind: str
    target: str
    reads: list[str] = field(default_factory=list)
    """In the order of its arguments."""
    writes: list[str] = field(default_factory=list)
    items: dict[str, int | None] = field(default_factory=dict)
    """The buffers that it returns, each with its position if there are several."""


@dataclass
class Wrapper:
    definitions: dict[str, Definition] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    buffers: dict[str, Node] = field(default_factory=dict)
    """Their declarations. What a library returns has no annotation."""
    calls: list[Call] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def read(code: str) -> Wrapper | None:
    """None for code that is cut short, or whose calls are in C++, as with `cpp_wrapper`."""
    tree = _tree(code)
    functions = _functions(tree) if tree else {}
    if tree is None or "call" not in functions:
        return None
    reader = _Reader(lines_of(code), functions, definitions(code))
    reader.run(functions["call"].body)
    return reader.wrapper if reader.has_returned else None


def definitions(code: str) -> dict[str, Definition]:
    found = {}
    tree = _tree(code)
    for statement in tree.body if tree else ():
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(ast.Name("async_compile"), kind), arguments)):
                texts = [own.value for own in arguments if isinstance(own, ast.Constant) and isinstance(own.value, str)]
                found[name] = Definition(CPP if kind.startswith(CPP) else kind, "".join(texts[-1:]))
    return found


@lru_cache(maxsize=2)
def _tree(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _functions(tree: ast.Module) -> dict[str, ast.FunctionDef]:
    methods = (inner for outer in tree.body if isinstance(outer, ast.ClassDef) for inner in outer.body)
    return {own.name: own for own in (*tree.body, *methods) if isinstance(own, ast.FunctionDef)}


class _Reader:
    def __init__(self, lines: Sequence[str], functions: dict[str, ast.FunctionDef], kernels: dict[str, Definition]):
        self.wrapper, self.has_returned = Wrapper(kernels), False
        self._lines, self._functions = lines, functions
        self._meant: dict[str, list[str]] = {}
        """The buffers that a name stands for. A list of arguments stands for several."""
        self._results: dict[str, Call] = {}
        self._unwritten: set[str] = set()

    def run(self, statements: Sequence[ast.stmt], *, is_partition: bool = False) -> None:
        for statement in statements:
            match statement:
                case ast.With(body=body):
                    self.run(body, is_partition=is_partition)
                case ast.Assign([ast.Tuple(names)], ast.Name("args")) if not is_partition:
                    self.wrapper.inputs = list(map(ast.unparse, names))
                    self._meant |= {name: [name] for name in self.wrapper.inputs}
                case ast.Return(ast.Tuple(values)) if not is_partition:
                    self.wrapper.outputs = [next(self._buffers_in(value), "None") for value in values]
                    self.has_returned = True
                case ast.If() | ast.While():
                    self._control_flow(statement)
                case ast.Assign([target], value):
                    self._assign(target, value, self._lines[statement.lineno - 1])
                case ast.Expr(ast.Call() as call):
                    self._call(call)

    def _assign(self, target: ast.expr, value: ast.expr, text: str) -> None:
        name = target.id if isinstance(target, ast.Name) else ""
        bases, how = list(self._buffers_in(value)), REUSE if text.rstrip().endswith("# reuse") else ALIAS
        match value:
            case ast.Call(ast.Name(function), [extents, strides, *rest]) if function.startswith("empty_strided"):
                words = " ".join(map(ast.unparse, (*rest, *value.keywords)))
                dtype = "".join(re.findall(r"torch\.\w++", words)[:1])
                device = re.match(r"\w*?(?:strided_([a-z]++)(?!\d)|$)", function)
                place = (device and device[1]) or "".join(re.findall(r"'([a-z]++)", words)[:1])
                self._declare(name, annotation(dtype, ast.unparse(extents), ast.unparse(strides), place), BUFFER)
            case ast.Call(ast.Name("reinterpret_tensor"), [_, extents, strides, *_]) if bases:
                self._declare_view(name, bases[0], how, ast.unparse(extents), ast.unparse(strides))
            case ast.Call() if bases and (total := _PARTIAL_SUMS.fullmatch(ast.unparse(value))):
                self._sum(name, bases[0], total[1], total[2])
            case ast.Name() if bases and how == REUSE:
                self._declare(name, self._annotation_of(bases[0]), REUSE, bases[0])
            case ast.Subscript(ast.Name(result), index) if result in self._results:
                position = index.value if isinstance(index, ast.Constant) and isinstance(index.value, int) else None
                self._returned(self._results[result], name, position)
            case ast.Call() if call := self._call(value):
                if isinstance(target, ast.Tuple):
                    for position, item in enumerate(target.elts):
                        self._returned(call, ast.unparse(item), position)
                elif bases and _gives_operand(call):
                    self._meant[name] = bases[:1]
                else:
                    self._results[name] = call
                    self._returned(call, name, None)
            case ast.Name() | ast.List() if bases:
                self._meant[name] = bases

    def _sum(self, name: str, workspace: str, extent: str, dtype: str | None) -> None:
        device = self._annotation_of(workspace).rpartition("]")[2]
        self._declare(name, annotation(dtype or "float32", f"[{extent}]", "[1]", device), BUFFER)
        self._unwritten.discard(name)
        self.wrapper.calls.append(Call(SUM, "aten.sum", [workspace], [name]))

    def _declare(self, name: str, annotated: str, opcode: str, base: str | None = None) -> None:
        operands = [base] if base else []
        self.wrapper.buffers[name] = Node(name, annotated, opcode, f"{opcode}({base or ''})", operands)
        self._meant[name] = [name]
        self._unwritten.add(name)

    def _declare_view(self, name: str, base: str, how: str, extents: str, strides: str) -> None:
        known = re.fullmatch(r"(\w++)\[.*\]([a-z]*+)", self._annotation_of(base))
        element, device = known.groups() if known else ("", "")
        self._declare(name, element + annotation("", extents, strides, device), how, base)

    def _annotation_of(self, buffer: str) -> str:
        return self.wrapper.buffers[buffer].annotation if buffer in self.wrapper.buffers else ""

    def _returned(self, call: Call, name: str, position: int | None) -> None:
        """What was taken for a buffer proves to be a tuple once an item is taken out of it."""
        for whole in [own for own, at in call.items.items() if at is None and position is not None]:
            del call.items[whole], self.wrapper.buffers[whole]
            call.writes.remove(whole)
        self._declare(name, "", BUFFER)
        self._unwritten.discard(name)
        call.items[name] = position
        call.writes.append(name)

    def _call(self, call: ast.Call) -> Call | None:
        target = ast.unparse(call.func)
        if partition := re.fullmatch(r"(?:self\.)?partitions?(?:\[|_)(\d++)\]?", target):
            function = self._functions.pop(f"partition_{partition[1]}", None)
            self.run(function.body if function else (), is_partition=True)
            return None
        if definition := self.wrapper.definitions.get(name := target.removesuffix(".run")):
            found = self._launch(name, definition, call.args)
        elif _LIBRARY.match(target):
            out = [name for keyword in call.keywords if keyword.arg == "out" for name in self._buffers_in(keyword)]
            reads = [name for name in self._buffers_in(call) if name not in out]
            is_method = not target.startswith(("extern", "torch", "aten", "inductor", "_quantized"))
            target = f"aten.{target.rpartition('.')[2]}" if is_method else target
            found = Call(EXTERN, target, reads, out or reads[: _is_in_place(target)])
        elif target in self._functions:
            found = Call(EXTERN, "torch.ops.higher_order.invoke_subgraph", list(self._buffers_in(call)))
        else:
            return None
        self._unwritten.difference_update(found.writes)
        self.wrapper.calls.append(found)
        return found

    def _launch(self, name: str, definition: Definition, arguments: Sequence[ast.expr]) -> Call:
        call = Call(definition.kind, name)
        parameters = definition.parameters
        for number, argument in enumerate(arguments):
            parameter = parameters[number] if number < len(parameters) else ""
            for buffer in self._buffers_in(argument):
                declared = self.wrapper.buffers.get(buffer)
                is_fresh = buffer in self._unwritten and not re.fullmatch(r"in_ptr\d++", parameter)
                if is_fresh or re.fullmatch(r"(?:in_)?out_ptr\d++", parameter):
                    call.writes.append(buffer)
                if not parameter.startswith("out_ptr") and not is_fresh:
                    call.reads.append(buffer)
                elif parameter.startswith("in_out_ptr") and declared and self._holds_data(declared):
                    call.reads.append(declared.operands[0])
        return call

    def _holds_data(self, declared: Node) -> bool:
        """A kernel that works in place gets its operand under the name of its result."""
        return declared.opcode == REUSE and declared.operands[0] not in self._unwritten

    def _control_flow(self, statement: ast.If | ast.While) -> None:
        """It stands as one call. The kernels of its branches or its body are not listed."""
        assignments = [own for own in ast.walk(statement) if isinstance(own, ast.Assign)]
        runs = [own for own in assignments if isinstance(own.value, ast.Call)]
        if any(ast.unparse(getattr(own.value, "func", own)) in self._functions for own in runs):
            op = "cond" if isinstance(statement, ast.If) else "while_loop"
            call = Call(EXTERN, f"torch.ops.higher_order.{op}", list(dict.fromkeys(self._buffers_in(statement))))
            self.wrapper.calls.append(call)
            names = (re.match(r"buf\d++\b", ast.unparse(own.targets[0])) for own in assignments)
            self._results |= {name[0]: call for name in names if name}

    def _buffers_in(self, tree: ast.AST) -> Iterator[str]:
        if isinstance(tree, ast.Name):
            is_constant = re.match(r"_tensor_constant|_frozen_param|constant\d", tree.id)
            yield from self._meant.get(tree.id, [tree.id] if is_constant else ())
        for child in ast.iter_child_nodes(tree):
            yield from self._buffers_in(child)


def _is_in_place(target: str) -> bool:
    return re.search(r"[a-z]_(?:\.\w++)?$", target) is not None


def _gives_operand(call: Call) -> bool:
    return opcode_of_target(call.target) in VIEWS or _is_in_place(call.target)
