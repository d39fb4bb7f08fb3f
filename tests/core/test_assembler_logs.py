"""Registers come only from a whole log that is about the compile's own code."""

import json
import shutil
from pathlib import Path

import pytest

from support import cli, cli_json

AMDGCN = """\
amdhsa.kernels:
  - .agpr_count:     0
    .name:           softmax
    .private_segment_fixed_size: 48
    .vgpr_count:     256
    .vgpr_spill_count: 12
amdhsa.target:   amdgcn-amd-amdhsa--gfx942
\t.end_amdgpu_metadata
"""


@pytest.fixture
def log(dump):
    """Of a kernel that is one config of an autotuner, so that `list` has its registers too."""
    shutil.copytree(next(dump("format_1_later_triton").glob("passes_dump_*")), "d", copy_function=shutil.copyfile)
    manifest = Path("d/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"config": {"BLOCK": 64}}))
    return Path("d/artifacts/ptxas.log")


def kernel():
    (found,) = cli_json("memory", "d")["kernels"]
    return found


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: None, "the dump has no log of ptxas"),
        (lambda text: "", "ptxas.log is empty"),
        (lambda text: text.partition("Used")[0], "ptxas.log is cut short"),
        (lambda text: text.replace("softmax", "matmul"), "ptxas.log is about matmul"),
        (lambda text: text.replace("for 'sm_", "for 'sm_1"), "ptxas.log is for sm_1"),
        (lambda text: "wgmma is serialized in the function 'softmax'\n" + text, "ptxas.log is about another compile"),
    ],
)
def test_a_log_that_cannot_be_believed_gives_unknown_with_the_reason(log, damage, reason):
    text = damage(log.read_text())
    log.unlink() if text is None else log.write_text(text)
    (row,) = cli_json("list", "d")["compiles"]
    assert kernel()["registers"] is kernel()["spill_bytes"] is row["registers"] is None
    assert reason in kernel()["unknown_because"] and reason in row["registers_unknown_because"]
    assert f"softmax: registers unknown, since {reason}" in cli("memory", "d").out
    assert f"unknown: {reason}" in cli("list", "d").out


def test_a_log_that_is_cut_anywhere_gives_all_or_nothing(log):
    text = log.read_text().replace(" 0 bytes spill stores", " 120 bytes spill stores")
    answers = set()
    for size in range(0, len(text) + 1, 7):
        for part in (text[:size], text[size:]):
            log.write_text(part)
            (row,) = cli_json("list", "d")["compiles"]
            answers.add((row["registers"], row["spill_bytes"]))
    assert answers == {(None, None), (17, 120)}


def test_cut_amdgcn_has_unknown_registers(log):
    manifest = Path("d/manifest.json")
    manifest.write_text(manifest.read_text().replace("kernel.ptx", "kernel.amdgcn"))
    code = log.with_name("kernel.amdgcn")
    code.write_text(AMDGCN)
    assert (kernel()["registers"], kernel()["spill_bytes"]) == (256, 48)
    code.write_text(AMDGCN.partition("2\namdhsa.target")[0])
    assert (kernel()["registers"], kernel()["unknown_because"]) == (None, "kernel.amdgcn is cut short")
