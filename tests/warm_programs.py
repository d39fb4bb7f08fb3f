"""Generated programs that call warm and cold kernels, and change what those read, inside and outside blocks."""

import contextlib
import random
from typing import NamedTuple

import irlens


class Step(NamedTuple):
    only: str | None
    is_in_block: bool
    calls: list[tuple[str, int, float]]
    """The kernel, its size, and the value that its global and its closure have by then."""


def generate(seed, kernels, steps):
    rng = random.Random(seed)
    program = []
    for number in range(steps):
        # The first step warms every kernel but one, and the second calls them all in a block.
        names = kernels[1:] if number == 0 else kernels if number == 1 else rng.choices(kernels, k=3)
        calls = [
            (name, 64 if number < 2 else rng.choice([64, 64, 128]), rng.randrange(2, 1000) + 0.5) for name in names
        ]
        only = rng.choice([None, None, f"{rng.choice(kernels)}*"]) if number > 1 else None
        program.append(Step(only, number == 1 or (number > 1 and rng.random() < 0.7), calls))
    return program


def run(program, call, *, with_blocks):
    """What each call gave. `call` gives a kernel's code and what else a block must not change.

    Each block must hold the code of the kernels that it called and wanted, once, and nothing else.
    """
    results = []
    for number, step in enumerate(program):
        is_recorded = with_blocks and step.is_in_block
        with irlens.trace(f"block{number}", only=step.only) if is_recorded else contextlib.nullcontext() as recording:
            own = [call(*arguments) for arguments in step.calls]
        results += own
        wanted = {
            (name, size): code
            for (name, size, _), (code, *_) in zip(step.calls, own, strict=True)
            if name.startswith((step.only or "").rstrip("*"))
        }
        if is_recorded and wanted:
            recorded = [[path.read_text() for path in compile.code.values()] for compile in recording.compiles]
            assert all(
                (compile.status, len(compile.passes) > 20) == ("complete", True) for compile in recording.compiles
            )
            assert all(any(code in texts for texts in recorded) for code in wanted.values())
            # An autotuner also compiles the configs that lose.
            assert len(recorded) == len(wanted) or any(name == "tuned" for name, _ in wanted)
    return results
