"""The links of TIR's statements, against source lines that the matcher does not get to see."""

import random
import runpy
from pathlib import Path

import pytest
import tilelang
from tilelang_attention import target_for

import irlens
from link_oracle import verdicts
from support import sized

BUFFERS = ["A", "B", "s0", "s1", "s2"]
START = """import tilelang.language as T

@T.prim_func
def kernel(A: T.Tensor((64, 64), "float32"), B: T.Tensor((64, 64), "float32")):
    with T.Kernel(1, threads=128):
        s0 = T.alloc_shared((64, 64), "float32")
        s1 = T.alloc_shared((64, 64), "float32")
        s2 = T.alloc_shared((64, 64), "float32")
"""


def program(seed):
    """Look-alike stores, each on a line of its own, in loops that passes split, vectorize, unroll and drop."""
    generator, lines = random.Random(seed), []
    for _ in range(10):
        target, x, y = generator.sample(BUFFERS, 3)
        indent = " " * 8
        if generator.random() < 0.4:
            kind = generator.choice(["serial(3)", "serial(1)", "unroll(2)", "Pipelined(4)"])
            lines.append(f"{indent}for k in T.{kind}:")
            indent += "    "
        lines.append(f"{indent}for i, j in T.Parallel(64, 64):")
        for store in range(generator.choice([1, 1, 2])):
            value = f"{x}[i, j] {generator.choice('+*')} {target if store else y}[i, j]"
            lines.append(f"{indent}    {target}[i, j] = {value}")
    return START + "\n".join(lines) + "\n"


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(2, 30)))
def test_no_link_leads_to_a_statement_of_another_line(seed):
    Path(f"kernel_{seed}.py").write_text(program(seed))
    target = target_for("sm_80")
    with irlens.trace("d"), target:
        tilelang.lower(runpy.run_path(str(Path(f"kernel_{seed}.py").resolve()))["kernel"], target=target)
    counts, wrong = verdicts(Path("d"), lambda op: op.role == "store")
    assert wrong == []
    assert counts["checked"] > 100 and counts["edited"] > 10
    assert counts["lost"] < 0.25 * counts["checked"]
