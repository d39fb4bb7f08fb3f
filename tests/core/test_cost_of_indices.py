"""The cost of generated loop nests of TIR, against running them."""

import itertools
import random
from pathlib import Path

import pytest

import irlens
from support import sized

SIDE = 64
HEADER = f"""# from tvm.script import tirx as T

@T.prim_func
def main(a: T.Buffer(({SIDE}, {SIDE}), "float32"), b: T.Buffer(({SIDE}, {SIDE}), "float32")):
"""


def index(rng):
    """It stays below `SIDE` for variables below 6."""
    terms = [f"{name} * {rng.choice([1, 1, 2, 3, 4])}" for name in rng.sample("ijk", rng.randint(1, 2))]
    text = f"({' + '.join(terms)} + {rng.randint(0, 3)})"
    return rng.choice([text, text, f"{text} // {rng.choice([2, 4])}", f"{text} % {rng.choice([2, 4])}", f"50 - {text}"])


def condition(rng):
    sums = ["i", "j", "k", "i * 4 + j", index(rng)]
    parts = (
        f"{rng.choice(sums)} {rng.choice(['<', '<=', '>', '>=', '=='])} {rng.randint(0, 6)}"
        for _ in range(rng.randint(1, 2))
    )
    return " and ".join(parts)


def generated(rng):
    """Its text, and the flops and the bytes that running it takes."""
    extents = rng.randint(1, 6), 4, rng.randint(2, 6)
    guard, choice = rng.choice(["True", condition(rng)]), condition(rng)
    target, first, second = (f"{index(rng)}, {index(rng)}" for _ in range(3))
    is_choice = rng.random() < 0.4
    value = (
        f"T.if_then_else({choice}, a[{first}] * 2 + 1, a[{second}] + 1)" if is_choice else f"a[{first}] + a[{second}]"
    )
    lines = [f"for i, j, k in T.grid{extents}:", *[f"if {guard}:"] * (guard != "True"), f"b[{target}] = {value}"]
    flops, read, written = 0, set(), set()
    for values in itertools.product(*map(range, extents)):
        names = dict(zip("ijk", values, strict=True))
        runs, is_first, *elements = eval(f"{guard}, {choice}, ({target}), ({first}), ({second})", names)
        if runs:
            written.add(elements[0])
            read.update([elements[1 if is_first else 2]] if is_choice else elements[1:])
            flops += 2 if is_choice and is_first else 1
    text = HEADER + "".join(f"{'    ' * depth}{line}\n" for depth, line in enumerate(lines, 1))
    return text, {"flops": flops, "bytes": 4 * (len(read) + len(written))}


@pytest.mark.fuzz
def test_a_figure_is_exact_or_a_true_upper_bound():
    claims = []
    for seed in range(sized(200, 5000)):
        text, true = generated(random.Random(seed))
        Path(f"{seed}.py").write_text(text)
        cost = irlens.load(f"{seed}.py").cost()
        for figure, amount in true.items():
            found, claim = getattr(cost.total, figure), cost.bounds[figure]
            assert found == amount if claim == "exact" else claim == "at most" and found >= amount, (figure, text)
            claims.append(claim)
    assert claims.count("exact") > len(claims) // 3
