"""irlens names the one cause that was planted, and the machine code shows that its advice works."""

import re

import pytest

from planted_kernels import narrow, slow

WIDE = r"ld\.global\.v(?:4\.b32|2\.b64)|_load_dwordx4 v"
TARGETS = ["sm_80", "gfx942", "sm_90"]
NARROW = ["stride", "offset", "mask", "pointer", "step", "constant", "inclusive", "loaded"]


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


@pytest.mark.parametrize("seed", range(2 * len(NARROW)))
def test_the_cause_of_a_narrow_load(seed):
    planted = narrow(NARROW[seed % len(NARROW)], seed)
    before, after = named_and_mended(planted, TARGETS[seed % len(TARGETS)], "value =")
    assert re.search(WIDE, after)
    # AMD's LLVM joins some of the loads that Triton has left apart.
    assert not re.search(WIDE, before)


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
