"""The kernels of a TIR function in one snapshot: their shared buffers, and the statements that use them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from irlens_instrument.ir.brackets import closing, split_commas
from irlens_instrument.ir.memory import targets
from irlens_instrument.ir.memory.liveness import Access
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, Array, declaration
from irlens_instrument.ir.script.memory.flow import line_of, mentions
from irlens_instrument.ir.script.syntax import CallSyntax, Definition, Statement, parse_assignment, parse_call

MERGED = re.compile(r"buf_(?:dyn_)?shmem(?:_\d++)?")
"""The allocation that MergeSharedMemoryAllocations makes."""

_LAUNCH = re.compile(r"(?:with |\w++ = )T\.(?:launch_thread|Kernel)\(|for .* in T\.thread_binding\(")
_THREAD = re.compile(r'(?:(\w++) = |for (\w++) in |with )T\.\w++\([^"]*+"threadIdx\.x"[^)]*+\)(?: as (\w++))?')
_WITH = re.compile(r"with (.*) as (\w++):")
_STATES_NOTHING = re.compile(r"#|(?:with )?T\.(?:reads|writes|\w*attr)\(")
_DYNAMIC_BYTES = re.compile(r'"dyn_shared_memory_buf": (?:T\.int\d++\()?(\d{1,18})[,})]')
_MEETS = re.compile(r"barrier_sync|sync_threads|tvm_storage_sync")
_WAITS = re.compile(rf"barrier\w*?[._]wait|wait_barrier|named_barrier|{_MEETS.pattern}")
_ARRIVES = re.compile(r"arrive_barrier|barrier\w*?[._]arrive")
# The position of the mask among the arguments.
_MASKED = {"tvm_access_ptr": 4, "access_ptr": -1, "region": 1}
_POINTER = re.compile(rf"\bT\.(?:\w++\.)*?({'|'.join(_MASKED)}|address_of)\(")
_MODES = {"1": "reads", "2": "writes", "3": "updates", '"r"': "reads", '"w"': "writes", '"rw"': "updates"}
# LowerIntrin drops the masks. What an instruction does with a pointer to shared memory then follows from its name.
_LOADS = re.compile(r"ldmatrix|load_matrix|descriptor|tma_store|tma_reduce|mma|gemm|ds_read|\blds\d")
_STORES = re.compile(r"cp[._]async|tma_load|stmatrix|store_matrix|\bsts\d")


@dataclass(eq=False)
class Shared:
    """An allocation, or a buffer that a merge placed in one."""

    name: str
    array: Array | None
    """For a buffer in a merged allocation, what its views claim, which can be wrong."""
    scope: str
    line: int
    inside: Shared | None = None
    offset: str | None = None
    """In bytes, as printed. None if the merge added it to the subscripts."""
    first_index: str | None = None
    """The subscript of its first plain load or store."""
    is_in_block: bool = False
    """Whether passes may yet move it and shrink it."""


@dataclass(eq=False)
class KernelText:
    function: str
    number: int
    """Among the kernels of its function, from 0."""
    statements: Sequence[Statement]
    architecture: str | None
    dynamic_bytes: int | None
    buffers: dict[str, Shared] = field(default_factory=dict)
    """By a name that is unique in the kernel, which `accesses` uses too."""
    owners: dict[str, Shared] = field(default_factory=dict)
    """By the name of any view."""
    accesses: dict[Statement, Access] = field(default_factory=dict)
    threads: set[str] = field(default_factory=set)
    """The variables that number a block's threads."""


def kernels_of(definition: Definition) -> list[KernelText]:
    """Those with shared memory. A function has several kernels until the host and the device are split."""
    body = definition.statement.children
    if not any("shared" in each.text or "smem" in each.text for each in definition.statement.walk()):
        return []
    attributes = next((each.text for each in body if each.text.startswith("T.func_attr(")), "")
    launched = _DYNAMIC_BYTES.search(attributes)
    launches = list(_launches(body))
    kernels = []
    for number, own in enumerate(launches or [[]]):
        others = {statement for launch in launches if launch is not own for statement in launch}
        dynamic_bytes = int(launched[1]) if launched and not others else None
        kernel = KernelText(definition.name, number, body, targets.architecture(attributes), dynamic_bytes)
        _Reader(kernel, others).block(body, {})
        if others:
            _drop_unused(kernel)
        kernels.append(kernel)
    return [kernel for kernel in kernels if kernel.buffers]


def _launches(statements: Sequence[Statement]) -> Iterator[Sequence[Statement]]:
    """The statements of each kernel. A launch that opens no block covers all that follows it."""
    for position, statement in enumerate(statements):
        if not _LAUNCH.match(statement.text):
            yield from _launches(statement.children)
        elif statement.children:
            yield [statement]
        else:
            yield statements[position:]
            return


def _drop_unused(kernel: KernelText) -> None:
    """What is allocated outside the launches belongs to the kernels that use it."""
    used = {kernel.buffers[name] for access in kernel.accesses.values() for name in access.names}
    used |= {each.inside for each in used if each.inside}
    kernel.buffers = {name: each for name, each in kernel.buffers.items() if each in used}


class _Reader:
    def __init__(self, kernel: KernelText, skipped: set[Statement]) -> None:
        self._kernel, self._skipped = kernel, skipped
        self._announced: set[Shared] = set()

    def block(self, statements: Sequence[Statement], outer: Mapping[str, Shared]) -> None:
        """The printer uses a name again once its block has ended."""
        visible = dict(outer)
        for statement in statements:
            text = statement.text
            if statement in self._skipped:
                continue
            if thread := _THREAD.match(text):
                self._kernel.threads.update(filter(None, thread.groups()))
            if not self._declare(statement, visible) and not _STATES_NOTHING.match(text):
                self._use(statement, visible)
            if statement.children:
                self.block(statement.children, visible)

    def _declare(self, statement: Statement, visible: dict[str, Shared]) -> bool:
        if opened := _WITH.fullmatch(statement.text):
            value, name = opened.groups()
        else:
            name, _, value = parse_assignment(statement.text)
        call = parse_call(value) if name.isidentifier() else None
        if call is None:
            return False
        if ALLOCATES.fullmatch(call.callee) or (call.callee == "T.Buffer" and "data" not in call.keywords):
            self._allocate(name, call, statement, visible)
            return True
        if call.name not in ("handle_add_byte_offset", "view") and call.callee not in DECLARES:
            return False
        data = call.keywords.get("data") or (call.callee if call.name == "view" else "".join(call.arguments[:1]))
        if owner := next((visible[each[1]] for each in mentions(data) if each[1] in visible), None):
            visible[name] = self._kernel.owners[name] = self._part(owner, name, call, statement)
        else:
            visible.pop(name, None)
        return True

    def _allocate(self, name: str, call: CallSyntax, statement: Statement, visible: dict[str, Shared]) -> None:
        """A bare `T.Buffer` announces a buffer, which may get views before an allocation takes over its data."""
        shape, dtype, scope, settings = declaration(call)
        earlier = visible.get(settings.get("data", name).removesuffix(".data"))
        visible.pop(name, None)
        if not scope.startswith("shared") or scope == "shared.tmem":
            return
        array = Array.parse(shape, dtype)
        is_in_block = "sblock" in call.callee or len(array.dimensions) > 1
        buffer = Shared(name, array, scope, line_of(statement), is_in_block=is_in_block)
        if earlier and earlier in self._announced:
            self._announced.remove(earlier)
            earlier.array, earlier.line, earlier.is_in_block = array, buffer.line, is_in_block
            buffer = visible[earlier.name] = earlier
        if call.callee == "T.Buffer":
            self._announced.add(buffer)
        else:
            self._add(buffer)
        visible[name] = buffer

    def _part(self, owner: Shared, name: str, call: CallSyntax, statement: Statement) -> Shared:
        """What a view is of. One that is directly on a merged allocation is a buffer of its own."""
        array = Array.parse(*declaration(call)[:2]) if call.callee == "T.decl_buffer" else None
        if owner.inside is None and MERGED.fullmatch(owner.name) and not MERGED.fullmatch(name):
            offset = "".join(call.arguments[-1:]) if call.name == "handle_add_byte_offset" else None
            known = self._kernel.buffers.get(name)
            if known and known.inside is owner and known.offset == offset:
                return known
            return self._add(Shared(name, array, owner.scope, line_of(statement), owner, offset))
        if owner.inside and array and (array.bytes or 0) > ((owner.array and owner.array.bytes) or 0):
            owner.array = array
        return owner

    def _add(self, buffer: Shared) -> Shared:
        if buffer.name in self._kernel.buffers:
            buffer.name += f"#{buffer.line}"
        self._kernel.buffers[buffer.name] = self._kernel.owners[buffer.name] = buffer
        return buffer

    def _use(self, statement: Statement, visible: Mapping[str, Shared]) -> None:
        text = statement.text
        modes: dict[str, set[str]] = {"reads": set(), "writes": set(), "updates": set(), "touches": set()}
        for mention in mentions(text) if any(name in text for name in visible) else ():
            if (buffer := visible.get(mention[1])) and buffer not in self._announced:
                modes[_mode(text, mention)].add(buffer.name)
                if buffer.first_index is None and text.startswith("[", mention.end()):
                    buffer.first_index = text[mention.end() + 1 : closing(text, mention.end())]
        waits = bool(_WAITS.search(text))
        barrier = text if _MEETS.search(text) else ""
        signals = bool(barrier or _ARRIVES.search(text))
        if waits or signals or any(modes.values()):
            line = line_of(statement)
            self._kernel.accesses[statement] = Access(line, **modes, waits=waits, signals=signals, barrier=barrier)


def _mode(text: str, mention: re.Match[str]) -> str:
    """The field of `Access` for a buffer that is named here."""
    if mention.start() == 0 and parse_assignment(text)[0].endswith("]"):
        return "writes"
    for pointer in _POINTER.finditer(text, 0, mention.start()):
        arguments = split_commas(text[pointer.end() : closing(text, pointer.end() - 1)])
        position = int(pointer[1] == "tvm_access_ptr")
        if arguments[position:] and text.find(arguments[position], pointer.end()) == mention.start():
            mask = _MASKED.get(pointer[1])
            given = arguments[mask] if mask is not None and mask < len(arguments) else ""
            return _MODES.get(given) or _by_instruction(text[: pointer.start()])
    return "reads" if text.startswith("[", mention.end()) else _by_instruction(text[: mention.start()])


def _by_instruction(call: str) -> str:
    head = call.partition("T.address_of(")[0]
    if "atomic" in head.lower():
        return "updates"
    if _STORES.search(head) and not re.search("s2g|shared_to_global|shared2global", head):
        return "writes"
    return "reads" if _LOADS.search(head) else "touches"
