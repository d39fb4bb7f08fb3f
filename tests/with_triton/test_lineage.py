"""The links of MLIR's ops, against source lines that the matcher does not get to see."""

import random
import re
import runpy
from pathlib import Path

import pytest

import irlens
from link_oracle import verdicts
from support import at_level_final, cli, cli_json, sized
from triton_kernels import build, two_loops

UNARY = ["tl.exp({x})", "tl.abs({x})", "tl.trans({x})", "tl.load(x + at + count * {n})", "{x} * {n}.5"]
BINARY = ["{x} + {y}", "{x} * {y}", "{x} - {y}", "tl.maximum({x}, {y})", "tl.dot({x}, {y})"]
START = """import triton
import triton.language as tl

@triton.jit
def kernel(x, y, count):
    at = tl.arange(0, 16)[:, None] * count + tl.arange(0, 16)[None, :]
    v0 = tl.load(x + at)
    v1 = tl.load(y + at)
"""


def program(seed):
    """Look-alike ops, each on a line of its own, in loops and branches. No two compute the same, and some are dead."""
    generator, lines, written = random.Random(seed), [], set()

    def block(values, count, indent):
        values = list(values)
        while (count := count - 1) >= 0:
            name, kind = f"v{len(lines) + 2}", generator.random()
            if kind < 0.2 and len(indent) < 12:
                header = f"for i{len(lines)} in range(count):" if kind < 0.14 else f"if count > {len(lines)}:"
                lines.extend([f"{indent}{name} = {values[-1]}", indent + header])
                lines.append(f"{indent}    {name} = {block([*values, name], 4, indent + '    ')}")
            else:
                x, y = generator.choice(values[-2:]), generator.choice(values)
                form = generator.choice(UNARY if kind < 0.55 or x == y else BINARY)
                if (key := (form, frozenset((x, y) if "{y}" in form else [x]))) in written:
                    continue
                written.add(key)
                lines.append(f"{indent}{name} = {form.format(x=x, y=y, n=len(lines) + 2)}")
            values.append(name)
        return values[-1]

    last = block(["v0", "v1"], 14, "    ")
    return START + "\n".join([*lines, f"    tl.store(y + at, {last})\n"])


def does_work(op):
    """Passes give constants, conversions and what only forms an address the line of some op near them."""
    return op.role in ("load", "store", "matmul", "loop") or re.fullmatch(r"math\..*|arith\..*f", op.opcode)


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(3, 30)))
def test_no_link_leads_to_an_op_of_another_line(seed):
    Path("kernel.py").write_text(program(seed))
    with irlens.trace("d"):
        build(
            runpy.run_path("kernel.py")["kernel"],
            ["sm_90", "sm_80", "gfx942"][seed % 3],
            "fp32",
            num_stages=2,
            num_warps=1,
        )
    counts, wrong = verdicts(Path("d"), does_work)
    assert wrong == []
    assert counts["checked"] > 10 and counts["edited"] > 2
    assert counts["lost"] < 0.2 * counts["checked"]


def test_an_op_is_followed_by_what_it_is_and_not_by_its_name(recorded):
    _, compile = recorded(build, two_loops)
    step = compile.find("tritongpu-pipeline")
    lines = step.after.splitlines()
    first = next(n for n, line in enumerate(lines, 1) if "async_copy_global_to_local" in line)
    name = lines[first - 1].split()[0]
    story = cli_json("why", compile.path, f"{name}@{first}", "--at", step.id)
    assert story["introduced"]["pass"] == "frontend"
    assert story["history"][-1]["detail"] == "tt.load -> ttg.async_copy_global_to_local"
    assert cli("show", compile.path, "%nonesuch", code=2).err.count("has no instruction %nonesuch") == 1


def test_a_line_that_repeats_another_is_told_from_one_that_is_dead():
    body = ["again = tl.load(y + at)", "p = v0 * v1", "q = v0 * again", "dead = v0 - v1", "tl.store(y + at, p / q)"]
    Path("kernel.py").write_text(START + "".join(f"    {line}\n" for line in body))
    with irlens.trace("d") as recording:
        build(runpy.run_path("kernel.py")["kernel"], "sm_90", "fp32")
    for line, holder in {9: "tt.load, kernel.py:8", 11: "arith.mulf, kernel.py:10"}.items():
        answer = recording.why(f"kernel.py:{line}")
        assert "no op of its own" in str(answer) and f"({holder})" in answer.reasons[0]
    dead = recording.why("kernel.py:12")
    assert re.search("became +nothing", str(dead)) and not dead.reasons


def test_a_line_that_is_merged_with_another_branch_has_not_become_nothing():
    branches = ["if count > 3:", "    w = tl.load(x + 128 + at)", "else:", "    w = tl.load(x + 256 + at)"]
    body = [*branches, "if count > tl.program_id(0):", "    dead = tl.load(x + at)", "tl.store(y + at, w)"]
    Path("kernel.py").write_text(START + "".join(f"    {line}\n" for line in body))
    with irlens.trace("d") as recording:
        build(runpy.run_path("kernel.py")["kernel"], "sm_90", "fp32")
    kept, merged, dead = (recording.why(f"kernel.py:{line}", at="final") for line in (10, 12, 14))
    assert kept.became and merged.became is None and dead.became == {}


def test_without_the_passes_nothing_is_called_dead_or_put_down_to_the_program():
    Path("kernel.py").write_text(START + "    dead = v0 - v1\n    tl.store(y + at, tl.dot(v0, v1))\n")
    with irlens.trace("d") as recording:
        build(runpy.run_path("kernel.py")["kernel"], "sm_90", "fp32")
    assert "dropped or merged" in cli_json("why", at_level_final("d", "short"), "kernel.py:9")["reasons"][0]
    Path("lone.mlir").write_text(recording.compiles[0].find("tritongpu-accelerate-matmul").after)
    assert "which one decided it is unknown" in cli_json("why", "lone.mlir", "kernel.py:10")["reasons"][0]
