"""An op as the rules see it, and what one execution of it costs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.doubts import BOTH, Doubt, distinct

Kind = Literal["matmul", "convolution", "attention", "reduction", "elementwise", "copy", "collective", "other"]

_MOST_ELEMENTS = 1 << 63
_ON_HOST = "S(5)"


class Product(NamedTuple):
    """A matmul. A convolution and attention have the sizes of the matmul that they come to."""

    flops: int
    precision: str
    """What it multiplies in. For f32 it may be `default`, `high` or `highest`, whose meaning depends on the device."""
    sizes: tuple[int, int, int, int] | None = None
    """The batch, M, N and K."""


class Work(NamedTuple):
    kind: Kind
    op: str
    """The opcode that it mainly is."""
    array: ArrayType | None = None
    """The largest that it works on."""
    flops: int = 0
    bytes: int = 0
    """Read and written in the device's memory."""
    transcendentals: int = 0
    """They are not among the flops."""
    products: tuple[Product, ...] = ()
    """Their flops are among the others."""
    unknown: tuple[str, ...] = ()
    """The ops in it that no rule covers. The figures are without them."""
    doubts: tuple[Doubt, ...] = ()
    most_bytes: int | None = None
    """For code that irlens does not see: its operands and results."""
    role: str = ""
    """For one that is no forward pass: `backward`, `input gradient` or `filter gradient`."""
    spared_flops: int = 0
    """Of `flops`, those of elements that a fusion never needs. XLA counts them, and a floor does not."""

    @property
    def product(self) -> Product | None:
        """The largest."""
        return max(self.products, default=None, key=lambda product: product.flops)

    @property
    def product_flops(self) -> int:
        return sum(product.flops for product in self.products)

    @property
    def least_flops(self) -> int:
        is_sure = not any("flops" in doubt.less or doubt.counts_a_trip for doubt in self.doubts)
        return self.flops if is_sure else 0

    @property
    def all_doubts(self) -> tuple[Doubt, ...]:
        return (*self.doubts, *(Doubt(name, more=BOTH) for name in self.unknown))

    def doubted(self, *doubts: Doubt) -> Work:
        return self._replace(doubts=distinct([*self.doubts, *doubts]))


class Operation(NamedTuple):
    """Its opcode, its attributes and its element types are spelled as in HLO, which has the most of them."""

    opcode: str
    operands: Sequence[ArrayType]
    results: Sequence[ArrayType]
    attributes: Mapping[str, str] = {}
    combiners: Sequence[Work] = ()
    """What each of its functions of single elements does."""

    def work(self, kind: Kind, flops: int = 0, *, moved: int | None = None, transcendentals: int = 0) -> Work:
        """Unless `moved` says otherwise, it reads its operands and writes its results once."""
        arrays = (*self.results, *self.operands)
        moved = size(arrays) if moved is None else moved
        return Work(kind, self.opcode, max(arrays, key=elements, default=None), flops, moved, transcendentals)


def elements(array: ArrayType) -> int:
    """Raises `ValueError` if that is not known."""
    count = array.size
    if count is None or count > _MOST_ELEMENTS:
        raise ValueError(array)
    return count


def dimensions(array: ArrayType) -> tuple[int, ...]:
    elements(array)
    return array.dimensions or ()


def size(arrays: Iterable[ArrayType]) -> int:
    """Their bytes in the device's memory."""
    return sum((elements(array) * (array.bits or 0) + 7) // 8 for array in arrays if _ON_HOST not in array.layout)


def unknown(name: str) -> Work:
    return Work("other", name, unknown=(name,))


def repeated(work: Work, times: int) -> Work:
    products = tuple(
        Product(flops * times, precision, sizes and (sizes[0] * times, *sizes[1:]))
        for flops, precision, sizes in work.products
    )
    return work._replace(
        flops=work.flops * times,
        bytes=work.bytes * times,
        transcendentals=work.transcendentals * times,
        products=products,
        spared_flops=work.spared_flops * times,
    )


def merged(parts: Sequence[Work], moved: int, written: ArrayType | None = None) -> Work:
    """The ops of one kernel, which moves only `moved` bytes. `written` is its largest result."""
    main = _main(parts, (written and written.size) or 0) or Work("copy", "copy")
    return Work(
        main.kind,
        main.op,
        written if written and main.kind in ("elementwise", "copy") else main.array,
        sum(part.flops for part in parts),
        moved,
        sum(part.transcendentals for part in parts),
        tuple(product for part in parts for product in part.products),
        tuple(dict.fromkeys(name for part in parts for name in part.unknown)),
        distinct(doubt for part in parts for doubt in part.doubts),
        role=main.role,
        spared_flops=sum(part.spared_flops for part in parts),
    )


def _main(parts: Sequence[Work], written: int) -> Work | None:
    """A kernel exists for its matmul. Arithmetic on much less than it writes is that of indices or of a scale."""
    if products := [part for part in parts if part.products]:
        return max(products, key=lambda part: part.flops)
    large = [part for part in parts if 4 * (part.flops + part.transcendentals - part.spared_flops) >= max(written, 1)]
    whole = [part for part in parts if part.unknown or part.kind == "collective"]
    for group in (whole, [part for part in large if part.kind != "elementwise"], large):
        if group:
            return max(reversed(group), key=lambda part: part.flops + 2 * part.transcendentals)
    moves = [part for part in parts if part.kind != "elementwise"]
    return max(moves or parts, key=lambda part: (part.kind != "copy", part.op != "copy", part.bytes), default=None)
