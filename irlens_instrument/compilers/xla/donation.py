"""Which donated arguments XLA reuses for outputs, and why it does not reuse the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.provenance import argument_name
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers
from irlens_instrument.ir.hlo.syntax.module import HloModule
from irlens_instrument.ir.hlo.syntax.shapes import arrays, byte_size
from irlens_instrument.ir.memory.model import Donation
from irlens_instrument.phrases import listed

_UNUSED = "the function does not use it, so JAX dropped it"


def donations(compile: Compile, final: HloModule) -> list[Donation]:
    entry = final.entry
    if entry is None or entry.root is None:
        return []
    reused = final.aliased_parameters
    offered = final.donated_parameters | _offered_at_start(compile)
    arguments = (compile.invocation.signature or {}).get("arguments") or []
    if not offered and not any(argument.get("donated") for argument in arguments):
        return []
    found = (each for _, each in entry.holding(" parameter(") if each.opcode == "parameter")
    parameters = {number: each for each in found for number in integers(each.arguments)}
    users_names = compile.invocation.argument_names
    names = {number: argument_name(parameter) for number, parameter in parameters.items()}
    names = {number: users_names.get(name, name) for number, name in names.items()}
    if len(arguments) == len(parameters):
        names |= {number: str(each["name"]) for number, each in enumerate(arguments) if each.get("name")}
    # Some releases of JAX only warn of a donation that they cannot use, and leave it out of the IR.
    donated = [str(each.get("name")) for each in arguments if each.get("donated")]
    numbers = {name: number for number, name in names.items()}
    offered |= {numbers[name] for name in donated if name in numbers}
    outputs = arrays(entry.root.shape)
    taken = Counter(str(shape) for number in reused & parameters.keys() for shape in arrays(parameters[number].shape))
    result = []
    for number in sorted(offered & parameters.keys()):
        reason = None if number in reused else _reason(parameters[number], outputs, taken)
        result.append(Donation(names[number], number in reused, byte_size(parameters[number].shape), reason))
    return [*result, *_dropped(donated, set(names.values()))]


def _dropped(donated: Sequence[str], kept: set[str]) -> Iterator[Donation]:
    # Without names in the module, a missing name proves nothing.
    if not any(name.startswith("%") for name in kept):
        yield from (Donation(name, False, None, _UNUSED) for name in donated if name not in kept)


def _reason(parameter: Instruction, outputs: Sequence[ArrayType], taken: Mapping[str, int]) -> str | None:
    own = arrays(parameter.shape)
    if len(own) != 1:
        return None
    shape = str(own[0])
    alike = sum(str(output) == shape for output in outputs)
    if alike:
        return f"every output that is {shape} already reuses another argument" if alike <= taken.get(shape, 0) else None
    near = [each for each in outputs if each.dimensions == own[0].dimensions] or outputs
    names = list(dict.fromkeys(map(str, near)))
    return f"it is {shape}, and no output is" + (f" (there is {listed(names, 3)})" if names else "")


def _offered_at_start(compile: Compile) -> set[int]:
    """A pass drops the donors that it has looked at."""
    start = module_of(compile.start) if "buffer_donor" in compile.start.text() else None
    return start.module.offered_parameters if isinstance(start, Hlo) else set()
