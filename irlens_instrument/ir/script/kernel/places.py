"""Each statement of a TIR function with what is around it: its buffers, loops, conditions and named values."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from irlens_instrument.ir.brackets import closing, split_commas
from irlens_instrument.ir.core.types import element_bits
from irlens_instrument.ir.memory import targets
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, declaration, integer
from irlens_instrument.ir.script.kernel.indices import NAME
from irlens_instrument.ir.script.loops import Loop, loops_of, plain_integers
from irlens_instrument.ir.script.syntax import (
    CallSyntax,
    Definition,
    Statement,
    parameters,
    parse_assignment,
    parse_call,
)

_INDEXED = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)\[")
_NAMED = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)(?=\[|\.data\b)")
_POINTER = re.compile(r'^\w++: T\.handle\("(\w++)", "([\w.]++)"\)')
_VIEW = re.compile(r"(\w++)\.view")
_AXES = re.compile(r"(\w++(?>(?:, \w++)*)) = T\.axis\.(\w++)\((.*)\)")
_HAS_NO_VALUE = re.compile(r"T\.(?:launch_thread\w*|env_thread)\(|T\.\w++\((?:is_size_var=True)?\)$")
_TARGET_KIND = re.compile(r'"kind": ?"(cuda|hip|rocm|nvptx|metal|opencl|vulkan|webgpu)"')
_TILELANG = re.compile(r'tilelang|"tl[._]|"tma_descriptor_args"|"thread_extent": \{')
_THREADS = re.compile(r'T\.launch_thread\("(threadIdx\.\w)", (.*?)\)(?: as \w++:|:)?$')
_LONGEST_VALUE = 2000


class Buffer(NamedTuple):
    name: str
    """That of the allocation or the parameter, for a view of one."""
    dtype: str
    scope: str
    shape: tuple[str, ...] = ()
    strides: tuple[str, ...] = ()
    """Empty if it is dense."""

    @property
    def space(self) -> str:
        """`global`, `shared`, `tensor`, `barrier` or `local`."""
        special = {"shared.tmem": "tensor", "shared.barrier": "barrier", "shared.cluster_barrier": "barrier"}
        return special.get(self.scope) or self.scope.partition(".")[0]

    @property
    def bits(self) -> int | None:
        return element_bits(self.dtype) or None


class Target(NamedTuple):
    kind: str
    """Empty for a CPU, or where the function has no target yet."""
    architecture: str
    is_tilelang: bool

    @property
    def is_amd(self) -> bool:
        return self.architecture.startswith("gfx")

    @property
    def capability(self) -> int:
        """90 for `sm_90a`, and 0 for another vendor's."""
        match = re.match(r"sm_(\d{1,3})", self.architecture)
        return int(match[1]) if match else 0


class Subscript(NamedTuple):
    buffer: Buffer
    text: str
    """Of its index."""
    start: int
    """Where the buffer's name is in the statement's `text`."""


class Condition(NamedTuple):
    text: str
    depth: int
    """How many blocks are around it."""
    buffers: Mapping[str, Buffer]


class Place(NamedTuple):
    statement: Statement
    around: tuple[Statement, ...]
    """The blocks, the outermost first."""
    buffers: Mapping[str, Buffer]
    """Those that it indexes, or whose data it names."""
    values: Mapping[str, str]
    """What the names of scalars and of a block's axes stand for."""
    conditions: tuple[Condition, ...]
    target: Target

    @property
    def line(self) -> int:
        return self.statement.lines.start

    @property
    def text(self) -> str:
        return plain_integers(self.statement.text)

    @property
    def reductions(self) -> list[Statement]:
        """The blocks around it that are a reduction across threads."""
        return [block for block in self.around if '"reduce_scope"' in block.text]

    def subscripts(self, text: str | None = None) -> Iterator[Subscript]:
        """In the statement, or in a part of it."""
        text = self.text if text is None else text
        for match in _INDEXED.finditer(text):
            if buffer := self.buffers.get(match[1]):
                yield Subscript(buffer, text[match.end() : closing(text, match.end() - 1)], match.start())

    def loops(self) -> list[tuple[Statement, Loop]]:
        """Those that one thread runs, the outermost first."""
        return [(block, loop) for block in self.around for loop in _loops_in(block) if not loop.is_thread]

    def as_written(self, text: str) -> str:
        """With the user's names for buffers, which the printer changes where they clash with its own."""
        known = {**{name: buffer for test in self.conditions for name, buffer in test.buffers.items()}, **self.buffers}
        return _INDEXED.sub(lambda name: f"{known[name[1]].name}[" if name[1] in known else name[0], text)

    def spelled_out(self, text: str) -> str:
        """With what each name stands for in its place."""
        for _ in self.values:
            longer = NAME.sub(lambda name: f"({self.values[name[0]]})" if name[0] in self.values else name[0], text)
            if longer == text or len(longer) > _LONGEST_VALUE:
                break
            text = longer
        return text


class Functions:
    """The places of a module, which are found when they are first needed."""

    def __init__(self, definitions: Sequence[Definition], text: str) -> None:
        self._definitions, self.text = definitions, text

    @cached_property
    def places(self) -> dict[str, list[Place]]:
        is_tilelang = _TILELANG.search(self.text) is not None
        return {function.name: _places_in(function, is_tilelang=is_tilelang) for function in self._definitions}

    @cached_property
    def by_line(self) -> dict[int, Place]:
        return {place.line: place for places in self.places.values() for place in places}


def _loops_in(block: Statement) -> list[Loop]:
    if block.keyword == "while":
        return [Loop("", "serial", "", None, {})]
    return loops_of(block) if block.keyword == "for" else []


def _places_in(function: Definition, *, is_tilelang: bool) -> list[Place]:
    attributes = next(
        (child.text for child in function.statement.children if child.text.startswith("T.func_attr(")), ""
    )
    kind = _TARGET_KIND.search(attributes)
    walker = _Walker(Target(kind[1] if kind else "", targets.architecture(attributes) or "", is_tilelang))
    for name, annotation in parameters(function.statement.text):
        walker.declare(name, parse_call(annotation))
        walker.point(f"{name}: {annotation}")
    return list(walker.block((function.statement,), {}, ()))


def threads_of(places: Sequence[Place]) -> int | None:
    """Of one block of a lowered kernel."""
    extents = {axis[1]: integer(axis[2]) for place in places if (axis := _THREADS.search(place.text))}
    return None if None in extents.values() else math.prod(filter(None, extents.values()))


def stem(name: str) -> str:
    """A name without what the printer and the code generator add to keep it apart from others."""
    return re.sub(r"(?>(?:_(?:\d++|ptr|handle)(?![^_]))+)$", "", name)


class _Walker:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._known: dict[str, Buffer] = {}
        """A name is declared anew for each view, so the latest declaration holds."""

    def block(
        self, around: tuple[Statement, ...], outer: Mapping[str, str], conditions: tuple[Condition, ...]
    ) -> Iterator[Place]:
        values = dict(outer)
        tested: tuple[Condition, ...] = ()
        for statement in around[-1].children:
            text, keyword = statement.text, statement.keyword
            self._bind(text, values)
            indexed = {name: self._known[name] for name in _NAMED.findall(text) if name in self._known}
            if text.startswith("T.where("):
                conditions += (Condition(plain_integers(text[len("T.where(") : -1]), len(around), indexed),)
            yield Place(statement, around, indexed, values, conditions, self._target)
            # An `else` depends on the tests before it.
            tested = tested if keyword in ("elif", "else") else ()
            if keyword in ("if", "elif"):
                tested += (Condition(plain_integers(text[len(keyword) : -1].strip()), len(around), indexed),)
            if statement.children:
                yield from self.block((*around, statement), values, conditions + tested)

    def declare(self, name: str, call: CallSyntax | None) -> bool:
        """Whether the call declares a buffer."""
        if call and (view := _VIEW.fullmatch(call.callee)) and view[1] in self._known:
            viewed = self._known[view[1]]
            dtype = next((given.strip('"') for given in call.arguments if given.startswith('"')), viewed.dtype)
            self._known[name] = Buffer(viewed.name, dtype, viewed.scope)
            return True
        if not call or not (call.callee in DECLARES or ALLOCATES.fullmatch(call.callee)):
            return False
        shape, dtype, scope, settings = declaration(call)
        data = settings.get("data", name).removesuffix(".data")
        owner = self._known.get(data) if data != name else None
        scope = scope or (owner.scope if owner else "global")
        root = owner.name if owner else data if data.isidentifier() else name
        if (parameter := settings.get("of", "").removesuffix("_handle")) and re.fullmatch(
            rf"{re.escape(parameter)}_\d++", root
        ):
            root = parameter
        self._known[name] = Buffer(root, dtype, scope, _items(shape), _items(settings.get("strides", "")))
        return True

    def point(self, text: str) -> bool:
        """Whether the text declares a typed pointer."""
        if pointer := _POINTER.match(text):
            name = text.partition(":")[0]
            self._known[name] = Buffer(name, pointer[1], pointer[2])
        return pointer is not None

    def _bind(self, text: str, values: dict[str, str]) -> None:
        name, _, value = parse_assignment(text)
        if self.point(text):
            return
        if axes := _AXES.fullmatch(plain_integers(text)):
            given = split_commas(axes[3])[1:2]
            bound = _items("".join(given)) if axes[2] == "remap" else tuple(given)
            values.update(zip(axes[1].split(", "), bound, strict=False))
        elif name.isidentifier() and not self.declare(name, parse_call(value)) and not _HAS_NO_VALUE.match(value):
            values[name] = plain_integers(value)


def _items(sequence: str) -> tuple[str, ...]:
    """The printer quotes a variable that nothing else names."""
    return tuple(re.sub(r'^"(.*)"$', r"\1", item) for item in split_commas(plain_integers(sequence)[1:-1]))
