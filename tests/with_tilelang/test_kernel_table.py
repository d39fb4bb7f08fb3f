"""The table of a TileLang kernel with what only nvcc can tell."""

import re

import tilelang
import tilelang_gemm

import irlens
from support import cli


def test_the_registers_come_from_nvcc_and_its_ptx_has_no_line_of_the_program():
    target = tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    with irlens.trace("d") as recording, target:
        tilelang.lower(tilelang_gemm.kernel(2), target=target)
    (kernel,) = recording.memory().kernels
    told = recording.cost().to_json()["kernel"]
    assert told["registers"] == kernel.registers and told["blocks_per_sm"] >= 1
    assert recording.cost(registers=False).to_json()["kernel"]["registers"] is None
    assert (
        "add --rule spills" in cli("check", "d").out and "add --rule" not in cli("check", "d", "--rule", "spills").out
    )
    line = next(line["source"] for line in recording.cost(registers=False).to_json()["lines"] if line["accesses"])
    shown = cli("show", "d", line, "--code", "ptx")
    assert re.search("which part of the PTX is from .* is unknown", shown.err) and ".entry" in shown.out
