"""irlens names the one cause that was planted, and the machine code shows that its advice works."""

import re

import pytest

from planted_kernels import Planted, Program, matmul, narrow, slow
from support import sized

WIDE = r"ld\.global\.v(?:4\.b32|2\.b64)|_load_dwordx4 v"
TARGETS = ["sm_80", "gfx942", "sm_90"]
NARROW = ["stride", "offset", "mask", "pointer", "step", "constant", "inclusive", "loaded", "renamed", "rows"]


def named_and_mended(planted, arch, part):
    """The assembly before and after."""
    _, before, recording = planted.program.compile(arch, "planted", "final")
    (miss,) = (own for own in recording.why(planted.program.line(part)).missed if own.what == planted.what)
    assert re.search(planted.cause, miss.cause) and planted.fix in miss.fix
    assert not set(re.findall(r"\w+", miss.cause)) & set(planted.innocent)
    _, after, recording = planted.mended.compile(arch, "mended", "final")
    assert planted.what not in [own.what for own in recording.why(planted.mended.line(part)).missed]
    assert not recording.check().hints
    return before, after


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(2, 12) * len(NARROW)))
def test_the_cause_of_a_narrow_load(seed):
    arch = TARGETS[seed % len(TARGETS)]
    before, after = named_and_mended(narrow(NARROW[seed % len(NARROW)], seed, arch), arch, "value =")
    assert re.search(WIDE, after) and not re.search(WIDE, before)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "gfx942"])
@pytest.mark.parametrize("cause", ["branch", "while", "stages", "narrow"])
def test_the_cause_of_a_load_that_is_not_pipelined(cause, arch):
    before, after = named_and_mended(slow(cause, len(cause)), arch, "value = tl.load")
    if arch == "gfx942":
        # A pipelined load has a copy before the loop.
        assert len(re.findall(WIDE, after)) > len(re.findall(WIDE, before))
    else:
        assert after.count("cp.async.cg") > before.count("cp.async.cg") and "ld.global" not in after


@pytest.mark.parametrize(
    ("cause", "arch", "instruction"),
    [
        ("rows", "sm_90", "wgmma.mma_async"),
        ("rows", "sm_100", "tcgen05.mma"),
        ("warps", "sm_90", "wgmma.mma_async"),
        ("ieee", "sm_80", "mma.sync"),
    ],
)
def test_the_cause_of_a_weak_dot(cause, arch, instruction):
    before, after = named_and_mended(slow(cause, 1), arch, "tl.dot")
    assert instruction in after and instruction not in before


def test_a_loops_counter_is_not_blamed_for_its_factor():
    body = """
i = tl.arange(0, 1024)
for t in range(n):
    value = tl.load(x + t * (h // 2) + i)
    tl.store(y + i, value)
"""
    program = Program(body, ("n", "h"), frozenset("nh"))
    mended = program.edited("(h // 2)", "tl.multiple_of(h // 2, 16)")
    planted = Planted(
        program, "vectorize", r'^"h // 2" \(kernel.py:6\) is not', "tl.multiple_of", mended, ("n", "step")
    )
    before, after = named_and_mended(planted, "sm_80", "value =")
    assert re.search(WIDE, after) and not re.search(WIDE, before)


@pytest.mark.one_release
@pytest.mark.parametrize(("dtype", "what"), [("fp32", "vectorize"), ("fp8e4nv", "pipeline")])
def test_an_operand_that_wgmma_cannot_transpose(dtype, what):
    program = matmul(dtype=dtype).edited("total + flag", "total.to(y.dtype.element_ty)")
    mended = program.edited("(k + s[:, None]) * 64 + n", "k + s[:, None] + n * pitch")
    before, after = named_and_mended(
        Planted(program, what, "contiguous along K", "K as its", mended, ()), "sm_90", "right ="
    )
    assert after.count("cp.async.cg") > before.count("cp.async.cg")


def test_a_dot_that_is_too_small_for_amds_mma():
    square = (
        "i = tl.arange(0, {0})[:, None] * 16 + tl.arange(0, 16)[None, :]\nd = tl.dot(tl.load(x + i), tl.load(w + i).T)"
    )
    program, mended = (Program(square.format(side) + "\ntl.store(y, tl.sum(d))") for side in (8, 16))
    before, after = named_and_mended(Planted(program, "mma", "8 x 8", "16 rows", mended, ()), "gfx942", "tl.dot")
    assert "v_mfma" in after and "v_mfma" not in before
