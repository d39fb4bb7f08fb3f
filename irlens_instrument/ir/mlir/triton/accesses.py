"""The loads, stores and atomics of a kernel in global memory: how wide each is, and why it is no wider."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from irlens_instrument.ir.kernels.activity import WIDEST, Activity, Kind, Miss
from irlens_instrument.ir.kernels.advice import Advice, explained, together
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton.advice import advice_on
from irlens_instrument.ir.mlir.triton.alignment import pointee_bytes
from irlens_instrument.ir.mlir.triton.kernel import Kernel
from irlens_instrument.ir.mlir.triton.layouts import Spread, spread
from irlens_instrument.ir.mlir.triton.limits import Limits, Operands, limits
from irlens_instrument.ir.mlir.triton.types import Shaped, all_shaped, shaped
from irlens_instrument.ir.mlir.triton.values import Ref, verb
from irlens_instrument.phrases import counted

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("load", "buffer_load", "async_copy_global_to_local", "buffer_load_to_local"), "load"),
    **dict.fromkeys(("store", "buffer_store", "async_copy_local_to_global"), "store"),
    **dict.fromkeys(("atomic_rmw", "atomic_cas", "buffer_atomic_rmw", "buffer_atomic_cas"), "atomic"),
}
_COPIES = ("async_copy_global_to_local", "buffer_load_to_local", "async_copy_local_to_global")
_BULK = re.compile(r"async_(tma|tdm)_(copy_global_to_local|gather|copy_local_to_global|scatter|reduce)")
_BULK_KINDS: dict[str, Kind] = {"copy_global_to_local": "load", "gather": "load", "reduce": "atomic"}
_MASKS = {"load": 1, "store": 2, "atomic_rmw": 2, "buffer_load": 2, "buffer_store": 3, "buffer_atomic_rmw": 3}
"""Which operand is the mask, where no word marks it."""
_ATOMIC = re.compile(r"atomic_(?:rmw (\w++), |cas )(\w++)")
_FEWEST_WORTH_WIDENING = 4
"""Accesses of one thread."""


def bulk_copy(kernel: Kernel, operation: Operation) -> Activity | None:
    """One thread asks for the whole tile."""
    if (found := _BULK.fullmatch(verb(operation))) is None:
        return None
    tiles = all_shaped(kernel.values.text(operation).partition(" : ")[2])
    size = max((math.prod(tile.sizes) * tile.element_bytes for tile in tiles), default=None)
    activity = kernel.activity(operation, _BULK_KINDS.get(found[2], "store"))
    return activity._replace(means=found[1].upper(), space="global", is_asynchronous=True, bytes=size)


def observed_width(kernel: Kernel, operation: Operation, purposes: Collection[str], space: str) -> Counter[int]:
    own = (found for found in kernel.instructions(operation) if found.purpose in purposes and found.space == space)
    # AMD's scalar unit loads the kernel's arguments, on any line.
    return Counter(found.width for found in own if found.width and not found.opcode.startswith("s_"))


class Access:
    def __init__(self, kernel: Kernel, operation: Operation) -> None:
        self._kernel, self._operation, self._name = kernel, operation, verb(operation)
        self._text = kernel.values.text(operation)
        self.tensor = _tensor(kernel, operation, self._text)
        # Before Triton 3.7, a buffer op spells only the type of its values.
        self._element = (
            pointee_bytes(self._text) if "!tt.ptr" in self._text or not self.tensor else self.tensor.element_bytes
        )
        self._spread = spread(self.tensor) if self.tensor else None

    def activity(self) -> Activity:
        kind, is_copy = KINDS[self._name], self._name in _COPIES
        activity = self._kernel.activity(self._operation, kind)._replace(
            means=self._means(), space="global", element_bytes=self._element, is_asynchronous=is_copy
        )
        if self.tensor is None:
            return activity._replace(width=self._element)
        widths = observed_width(self._kernel, self._operation, ["copy" if is_copy else kind], "global")
        # Most accesses are as wide as can be, and need no explaining.
        found = None if widths and min(widths) >= WIDEST else self._limits()
        expected = self._expected(found) if found else None
        moved = Counter({size: size * count for size, count in widths.items()})
        # LLVM may join neighbouring accesses that Triton has left apart.
        width = expected if 3 * moved[expected or 0] >= moved.total() else moved.most_common(1)[0][0]
        if width is None:
            return activity._replace(count=None)
        count = self._spread and max(self._spread.held * self._element // width, 1)
        is_narrow = width < WIDEST and self._can_be_wide() and math.prod(self.tensor.sizes) > 1
        missed = [self._miss(found if width == expected else None, width, count or 0)] if is_narrow else []
        return activity._replace(width=width, count=count, missed=missed)

    @cached_property
    def turning(self) -> Advice | None:
        """If it goes to a buffer whose rows are its columns. wgmma transposes only 16-bit operands by itself."""
        if self.tensor is None or self._element == 2 or self._kernel.attributes.capability != 90:
            return None
        users = (user for user in self._kernel.users(self._operation) if verb(user) == "local_alloc")
        texts = [self._text] if self._name in _COPIES else map(self._kernel.values.text, users)
        buffers = (own for text in texts for own in all_shaped(text.replace("-> <", "-> memdesc<")))
        orders = {"transposed = true" in own.layout for own in buffers if own.kind == "nvmma_shared"}
        if orders != {self.tensor.parameter("order")[:1] != [0]} or len(self.tensor.sizes) != 2:
            return None
        cause = f"wgmma needs {8 * self._element}-bit operands contiguous along K, so each element is copied on its own"
        return Advice(cause, "Keep this operand in memory with K as its contiguous dimension", True)

    def _means(self) -> str:
        if self._name in _COPIES:
            return "direct to LDS" if self._kernel.attributes.is_amd else "cp.async"
        atomic = _ATOMIC.search(self._text)
        return f"{atomic[1] or 'cas'}, {atomic[2]}" if atomic else ""

    def _can_be_wide(self) -> bool:
        """Only an addition of floats has a vector atomic, from Hopper on."""
        if KINDS[self._name] != "atomic":
            return True
        return "rmw fadd" in self._text and self._element in (2, 4) and self._kernel.attributes.capability >= 90

    def _limits(self) -> Limits | None:
        operands = self._operands()
        return limits(self._kernel.values, operands, max(WIDEST // self._element, 1)) if operands else None

    def _operands(self) -> Operands | None:
        refs, template = self._kernel.values.operands(self._operation), self._operation.clauses[0].template
        uses = template.partition(self._operation.name)[2]
        if self.tensor is None or not refs or self._operation.text.startswith('"') or '"(' in uses[:2]:
            return None

        def after(pattern: str) -> Ref | None:
            found = re.search(pattern, uses)
            return next(iter(refs[uses.count("%", 0, found.end()) :]), None) if found else None

        unnamed = refs[: re.split(r"\b(?:stride|other|mask)\b", uses)[0].count("%")]
        mask = after(r"\bmask ") or next(iter(unnamed[_MASKS.get(self._name, len(refs)) :]), None)
        offsets = after(r"\[") if self._name.startswith("buffer_") else None
        base = refs[refs.index(offsets) - 1] if offsets else None
        pointers = offsets or refs[self._name == "async_copy_local_to_global"]
        return Operands(pointers, base, mask, self.tensor.sizes, self._element)

    def _expected(self, found: Limits) -> int | None:
        if self._spread is None:
            return None
        if not self._can_be_wide():
            # Halves are added in pairs, which this does not follow.
            return self._element if self._element >= 4 else None
        if self._name in _COPIES and self.turning:
            return self._element
        return min(min(found.elements, self._spread.run(found.old_dimension)) * self._element, WIDEST)

    def _miss(self, found: Limits | None, width: int, count: int) -> Miss:
        """`found` is None where the rules do not yield the width that the code has."""
        if found is None or self.tensor is None or self._spread is None:
            return Miss("vectorize", _seen(width, WIDEST))
        if self._name in _COPIES and self.turning:
            return Miss("vectorize", _seen(width, WIDEST), *self.turning)
        elements, wanted = width // self._element, WIDEST // self._element
        own, room = self._of_layout(self.tensor, self._spread, found, wanted)
        goal = min(found.reachable, wanted)
        if goal <= elements:
            own, goal = self._of_rows(self.tensor, found, elements), wanted
            if own is None:
                return Miss("vectorize", _seen(width, WIDEST))
        of_values = advice_on(self._kernel, found) if found.elements < goal else None
        if of_values and room > elements:
            # Mending the values alone gains something.
            goal, own = min(goal, room), None
        said = together(list(filter(None, (of_values, own if room < goal or not of_values else None))))
        is_gain = bool(said and said.is_likely_gain) and count >= _FEWEST_WORTH_WIDENING
        return explained("vectorize", _seen(width, goal * self._element), said, is_gain=is_gain)

    def _of_layout(self, tensor: Shaped, held: Spread, found: Limits, wanted: int) -> tuple[Advice | None, int]:
        """What limits the neighbours that a thread holds, and to how many."""
        total, threads = math.prod(tensor.sizes), self._kernel.threads(self._operation)
        run = held.run(found.dimension)
        if threads and run >= (share := max(total // threads, 1)) < wanted:
            return _small_tile(total, threads, share), share
        if tensor.kind != "blocked":
            whose = "a dot" if re.search(r"mma|mfma|dot_op", tensor.layout) else "the ops that use it"
            return Advice(f"it has the layout of {whose}, in which a thread holds {_neighbours(run)}"), run
        if self._kernel.has_own_layouts:
            return Advice(
                f"in its layout a thread holds {_neighbours(run)}", f"Give it a size_per_thread of {wanted}"
            ), run
        if found.of_address:
            # The layout follows from the addresses, and would change with them.
            share = max(total // threads, 1) if threads else wanted
            return (_small_tile(total, threads, share) if threads and share < wanted else None), min(share, wanted)
        return Advice(f"in its layout a thread holds {_neighbours(run)}"), run

    def _of_rows(self, tensor: Shaped, found: Limits, elements: int) -> Advice | None:
        if tensor.sizes[found.dimension] > elements or elements == 1:
            return None
        fix = "Make the tile longer along the dimension that is contiguous in memory"
        return Advice(f"a row of the tile has only {counted(elements, 'element')}", fix)


def _tensor(kernel: Kernel, operation: Operation, text: str) -> Shaped | None:
    """The one whose layout the addresses have. A buffer op may not spell that of its offsets."""
    tensors = [found for found in all_shaped(text.partition(" : ")[2]) if "shared" not in found.kind]
    if tensors or verb(operation) != "buffer_load_to_local":
        return next(iter(tensors), None)
    offsets = operation.operands[1:2]
    return kernel.values.result(offsets[0].operation) if offsets and offsets[0].operation else shaped(text)


def _small_tile(total: int, threads: int, share: int) -> Advice:
    left = f"only {share} for each of" if total >= threads else "fewer than the"
    return Advice(f"its tile has {total} elements, {left} {threads} threads", "Use a larger tile, or fewer warps")


def _neighbours(count: int) -> str:
    return f"only {count} neighbouring elements" if count > 1 else "no neighbouring elements"


def _seen(width: int, goal: int) -> str:
    return f"{counted(width, 'byte')}, not {goal}"
