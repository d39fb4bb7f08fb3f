"""The table of a kernel, its hints and its code by line, held against the machine code and the assembler's report."""

import random
import re
import subprocess
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import triton
import triton_matmul

import irlens
import triton_kernels as kernels
from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.kernels.occupancy import occupancy
from irlens_instrument.ir.memory.model import Kernel
from mutations import Outcomes, mutated
from planted_kernels import Program, matmul
from support import EXAMPLES, cli, line_of, python, rounds

TOOLS = Path(triton.__file__).parent / "backends/nvidia"
COPY = "i = tl.program_id(0) * 1024 + tl.arange(0, 1024)\nv = tl.load(x + i, i < n)\ntl.store(y + i, v, i < n)"
CHAIN = """
i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
s = tl.dot(tl.load(x + i), tl.load(w + i))
v = tl.load(y + i)
o = tl.dot(s.to(tl.float16), v)
tl.store(y + i, o)
"""
LARGE = """
i = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :]
j = tl.arange(0, 64)[:, None] * 128 + tl.arange(0, 128)[None, :]
total = tl.zeros((128, 128), tl.float32)
for s in range(n):
    total = tl.dot(tl.load(x + s * 8192 + i), tl.load(w + s * 8192 + j), total)
tl.store(y + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :], total)
"""
MASKS = """
i = tl.arange(0, 16384)
m = tl.load(y + i) > 0
for r in range(rows):
    v = tl.load(x + r * n + i); tl.store(y + r * n + i, tl.where(m, v, -v))
"""


def lines_of(recording):
    return {Path(line["source"] or "").name: line for line in recording.cost().to_json()["lines"]}


def loads_in(ptx):
    """The bytes of each, by its line. Inside inline assembly, a `.loc` counts on with the assembly's own lines."""
    found, line, is_inline = Counter(), None, False
    for text in ptx.split("\n"):
        is_inline = "begin inline asm" in text or (is_inline and "end inline asm" not in text)
        if (loc := re.match(r"\s*\.loc\s+1 (\d+)", text)) and not is_inline:
            line = int(loc[1])
        elif load := re.search(r"ld\.global\S*?(?:\.v(\d))?\.b(\d+)\s", text):
            found[line, int(load[1] or 1) * int(load[2]) // 8] += 1
        elif copy := re.search(r"cp\.async\.c[ag].*\], (0x\w+)", text):
            found[line, int(copy[1], 16)] += 1
    return found


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    "program",
    [
        Program(COPY, ("n",)),
        Program(COPY, ("n",), frozenset("n")),
        Program(CHAIN),
        matmul(dtype="fp32"),
        replace(matmul(), unaligned=frozenset({"pitch"})),
    ],
)
def test_a_line_has_the_loads_that_the_ptx_has(program, arch):
    _, ptx, recording = program.compile(arch, "k")
    told = Counter()
    for place, line in lines_of(recording).items():
        for access in line["accesses"]:
            if (access["kind"], access["space"]) == ("load", "global"):
                told[int(place.rpartition(":")[2]), access["width"]] += access["executions"]
        loads = (
            count for opcode, count in line["instructions"].items() if re.match(r"ld\.global|cp.async.c[ag]", opcode)
        )
        assert sum(loads) == sum(count for (number, _), count in told.items() if place == f"kernel.py:{number}")
    assert told == loads_in(ptx) != {}


def test_a_narrow_load_has_its_cause_and_no_pass():
    program = Program(COPY, ("n",), frozenset("n"))
    recording = program.compile("sm_80", "k")[2]
    answer = recording.why(program.line("tl.load"))
    assert '2 bytes, not 16: the mask "i < n" is not aligned, since n is not known to be a multiple of 16.' in str(
        answer
    )
    assert [miss["what"] for miss in answer.to_json()["missed"]] == ["vectorize"] and not answer.reasons
    assert not recording.check().hints, "it is in no loop"


@pytest.mark.one_release
def test_tritons_own_remarks_tell_a_mask_from_a_pointer_as_irlens_does(monkeypatch, capfd):
    monkeypatch.setenv("MLIR_ENABLE_DIAGNOSTICS", "remarks")
    for culprit, mask in (("n", 1), ("x", 16)):
        program = Program(COPY, ("n",), frozenset(culprit))
        recording = program.compile("sm_80", culprit)[2]
        assert re.search(rf"kernel.py:5:.*vectorization fails vec = 1 .* mask is {mask}\b", capfd.readouterr().err)
        assert ("the mask" in recording.why("kernel.py:5").missed[0].cause) == (mask == 1)


@pytest.mark.one_release
@pytest.mark.parametrize(("arch", "means", "moved"), [("sm_80", "nothing", None), ("gfx942", "shared memory", 8192)])
def test_what_a_conversion_costs(arch, means, moved):
    program = Program(CHAIN)
    recording = program.compile(arch, "k")[2]
    line = lines_of(recording)[program.line("o = ")]
    assert [(own["means"], own["bytes"]) for own in line["operations"] if own["kind"] == "conversion"] == [
        (means, moved)
    ]
    assert any(re.match(r"st\.shared|stmatrix|ds_write", opcode) for opcode in line["instructions"]) == bool(moved)


def test_the_precision_of_a_dot():
    program = matmul(dtype="fp32")
    _, ptx, recording = program.compile("sm_89", "k")
    assert "mma.sync m16n8k8 in TF32" in str(recording.why(program.line("tl.dot"))) and ".tf32.tf32" in ptx


def test_atomics_and_reductions():
    program = Program(
        "i = tl.arange(0, 1024)\ns = tl.sum(tl.load(x + i))\ntl.atomic_add(y + i, s, sem='relaxed')", dtype="fp32"
    )
    _, ptx, recording = program.compile("sm_90", "k")
    assert "a reduction (shuffles and shared memory)" in str(recording.why("kernel.py:5")) and "shfl.sync" in ptx
    assert "2 global atomics of 16 bytes each (fadd, relaxed)" in str(recording.why("kernel.py:6"))
    assert len(re.findall(r"(?:atom|red)\.global\S*v4", ptx)) == 2


def test_a_loop_tells_of_each_of_its_loads():
    program = replace(matmul(), unaligned=frozenset({"pitch"}))
    text = str(program.compile("sm_80", "k")[2].why(program.line("for k")))
    assert re.search(r"kernel.py:8 +\d global loads of 16 bytes each \(cp.async\)", text)
    assert "kernel.py:7: Not pipelined and synchronous" in text and "kernel.py:8: " not in text


def test_the_prologue_of_an_inner_loop_misses_nothing():
    inner = "".join(f"    {line}\n" for line in matmul().body.strip("\n").split("\n"))
    program = replace(matmul(), body=f"for tile in range(flag):\n{inner}")
    assert not program.compile("sm_80", "k")[2].why(program.line("value =")).missed


def test_spills_are_those_of_the_binary_and_what_ptxas_says_is_a_hint():
    program = Program(LARGE, ("n",), options={"maxnreg": 128})
    kernel, _, recording = program.compile("sm_90", "k")
    Path("kernel.cubin").write_bytes(kernel.asm["cubin"])
    sass = subprocess.check_output([TOOLS / "bin/nvdisasm", "-c", "kernel.cubin"], text=True)
    assert sum(line["spills"] for line in lines_of(recording).values()) == len(re.findall(r"\b(?:STL|LDL)\b", sass)) > 0
    result = recording.check()
    spills, warning = result.hints
    stores = re.search(r"(\d+) bytes spill stores", recording.compiles[0].artifacts["ptxas.log"].read_text())
    assert (spills.rule, spills.bytes) == ("spills", int(stores[1])) and "kernel.py:" in spills.message
    assert warning.rule == "assembler-warning" and "serialized" in warning.message
    assert result.passed and result.to_json()["hints"][0]["rule"] == "spills"
    assert "hint spills" in cli("check", recording.path).out
    assert "1 finding" in cli("check", recording.path, "--rule", "spills", code=1).out
    assert "No findings" in cli("check", recording.path, "--rule", "not-pipelined").out


@pytest.mark.one_release
def test_scalar_registers_spill_too():
    _, code, recording = Program(MASKS, ("n", "rows"), dtype="fp32").compile("gfx942", "k")
    count = int(re.search(r"\.sgpr_spill_count: +(\d+)", code)[1])
    assert count and f"{count} scalar registers spilled" in str(recording.memory())
    assert [hint.rule for hint in recording.check().hints] == ["spills"]
    assert sum(line["spills"] for line in lines_of(recording).values()) == len(re.findall("v_(?:write|read)lane", code))


def test_the_other_hints():
    program = replace(matmul(), unaligned=frozenset({"pitch"}))
    hints = program.compile("sm_80", "narrow")[2].check().hints
    assert [(hint.rule, Path(hint.source).name) for hint in hints] == [
        ("scalar-access", "kernel.py:7"),
        ("not-pipelined", "kernel.py:7"),
    ]
    program = matmul(dtype="fp32").edited("right, total)", 'right, total, input_precision="ieee")')
    assert "no-tensor-cores" in [hint.rule for hint in program.compile("sm_80", "ieee")[2].check().hints]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "gfx942"])
def test_a_sound_kernel_has_no_hint(arch, recorded):
    assert not recorded(triton_matmul.build, arch)[1].check().hints
    assert not recorded(kernels.build, kernels.softmax, arch)[1].check().hints


@pytest.mark.one_release
def test_tensor_memory_and_too_much_of_it():
    kernel, _, recording = matmul().compile("sm_100", "fits")
    assert f"{kernel.metadata.tmem_size} of 512 columns" in str(recording.cost())
    assert f"{kernel.metadata.tmem_size} of 512 columns of tensor memory" in str(recording.memory())
    body = LARGE.replace("(0, 128)[:, None]", "(0, 256)[:, None]").replace("(0, 128)[None", "(0, 512)[None")
    body = body.replace("(128, 128)", "(256, 512)").rpartition("tl.store")[0] + "tl.store(y, tl.sum(total))"
    kernel, _, recording = Program(body, ("n",), options={"num_warps": 8, "num_stages": 1}).compile(
        "sm_100", "large", "final"
    )
    (finding,) = recording.check().findings
    assert finding.rule == "memory-limit" and f"needs {kernel.metadata.tmem_size} columns" in finding.message


def test_compare_leads_with_the_cause_and_the_rows():
    strided = replace(matmul().edited("k + s[None, :]", "(k + s[None, :]) * flag"), ones=frozenset({"flag"}))
    first, second = (
        program.compile("sm_80", name)[2]
        for name, program in (("a", strided), ("b", replace(strided, ones=frozenset())))
    )
    result = irlens.compare(first, second)
    lines = str(result).split("\n")
    assert lines[3:5] == ["Kernel, from A to B", "  Cause: flag is no longer 1"]
    assert lines[5].startswith("  line 7: cp.async, 16 bytes -> synchronous, 2 bytes")
    assert "llvm." not in str(result) and "llvm." in str(irlens.compare(first, second, at="final").to_json())


def test_compare_follows_lines_that_an_edit_has_moved():
    moved = replace(
        matmul().edited("total = tl.zeros", "\n\ntotal = tl.zeros"), unaligned=frozenset({"pitch", "length", "flag"})
    )
    result = irlens.compare(matmul().compile("sm_80", "a")[2], moved.compile("sm_80", "b")[2])
    assert re.findall(r"line \d.*?:", str(result)) == ["line 7, now 9:"]


@pytest.mark.parametrize(
    ("arch", "kind", "load"),
    [("sm_90", "ptx", "ld.global"), ("sm_90", "sass", "LDG"), ("gfx942", "amdgcn", "global_load_dwordx2")],
)
def test_a_line_shows_its_own_instructions(arch, kind, load, recorded):
    compile = recorded(kernels.build, kernels.scale, arch)[1]
    loading, storing = (compile.show(line_of(kernels.scale.fn, op), code=kind).text for op in ("tl.load", "tl.store"))
    assert loading.count(load) == 1 and load not in storing
    assert set(loading.split("\n")) < set(compile.show(kind).text.split("\n"))


@pytest.mark.parametrize("level", ["all", "final"])
def test_answers_are_about_the_last_ttgir(level, recorded):
    kernel, compile = recorded(triton_matmul.build, "sm_90", level=level)
    assert compile.show("ttgir").text.split() == kernel.asm["ttgir"].split()
    line = line_of(triton_matmul.matmul.fn, "tl.dot")
    for ask in (lambda **at: compile.why(line, **at), compile.skeleton, lambda **at: compile.blame(source=line, **at)):
        assert "warp_group_dot" in str(ask()) and "llvm." not in str(ask()) and "llvm." in str(ask(at="final"))


def test_being_lowered_is_not_being_removed(recorded):
    compile = recorded(triton_matmul.build, "sm_90")[1]
    for op in ("tt.load", "tt.dot", "tt.store", "ttng.warp_group_dot"):
        assert [event.kind for event in compile.blame(op=op, at="final").events][-1] == "lowered"
    assert compile.blame(op="llvm.inline_asm").found


def test_the_time_of_llvm_is_told_from_the_assemblers(recorded):
    assert re.search(
        r"s in LLVM, [\d.]+ s in the assembler", str(recorded(triton_matmul.build, "sm_90")[1].pass_table(sort="time"))
    )


def test_the_example_of_the_manual(tmp_path):
    assert (
        "line 20: cp.async, 16 bytes -> synchronous, 2 bytes" in python(EXAMPLES / "slow_kernel.py", cwd=tmp_path).out
    )


OCCUPANCY = """
#include <cstdio>
#include "cuda_occupancy.h"
int main() {
  cudaOccDeviceProp d; cudaOccFuncAttributes f; cudaOccDeviceState state; cudaOccResult r;
  int threads; size_t shared;
  while (scanf("%d %d %d %zu %d %d %zu", &d.computeMajor, &d.computeMinor, &d.maxThreadsPerMultiprocessor,
               &d.sharedMemPerMultiprocessor, &threads, &f.numRegs, &shared) == 7) {
    d.maxThreadsPerBlock = f.maxThreadsPerBlock = 1024; d.regsPerBlock = d.regsPerMultiprocessor = 65536;
    d.warpSize = 32; d.numSms = f.numBlockBarriers = 1; d.sharedMemPerBlock = 49152;
    d.reservedSharedMemPerBlock = d.computeMajor < 8 ? 0 : 1024;
    d.sharedMemPerBlockOptin = f.maxDynamicSharedSizeBytes = d.sharedMemPerMultiprocessor - d.reservedSharedMemPerBlock;
    f.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &d, &f, &state, threads, shared)) return 1;
    printf("%d\\n", r.activeBlocksPerMultiprocessor);
  }
}
"""


@pytest.mark.one_release
def test_blocks_on_an_sm_are_those_of_nvidias_calculator():
    devices = {75: (1024, 64), 80: (2048, 164), 86: (1536, 100), 89: (1536, 100), 90: (2048, 228), 120: (1536, 100)}
    cases = list(product(devices, (32, 96, 128, 384, 1024), (16, 41, 60, 129, 255), (0, 5000, 32_768, 49_153, 150_000)))
    Path("occupancy.cc").write_text(OCCUPANCY)
    subprocess.run(["c++", "-I", TOOLS / "include", "occupancy.cc", "-o", "occupancy"], check=True)
    rows = ((sm // 10, sm % 10, devices[sm][0], devices[sm][1] * 1024, *rest) for sm, *rest in cases)
    theirs = subprocess.check_output(
        ["./occupancy"], input="\n".join(" ".join(map(str, row)) for row in rows), text=True
    )
    ours = [
        occupancy(f"sm_{sm}", Survey("k", (), threads, shared), Kernel("k", registers)).blocks
        for sm, threads, registers, shared in cases
    ]
    assert ours == list(map(int, theirs.split()))


@pytest.mark.fuzz
@pytest.mark.parametrize("arch", ["sm_90", "gfx942"])
def test_a_damaged_kernel_gives_an_answer_or_one_message(arch):
    program = replace(matmul(), unaligned=frozenset({"pitch"}))
    text = program.compile(arch, "k", "final")[0].asm["ttgir"]
    generator, outcomes = random.Random(arch), Outcomes()
    for number in range(rounds(40)):
        path = Path(f"{number}.ttgir")
        path.write_text(mutated(text, generator), errors="replace")
        for command, *rest in (["cost"], ["check"], ["why", program.line("value =")]):
            outcomes.survives(command, path, *rest)
    assert outcomes.answered > 0.3


def test_a_file_of_ttgir_gets_hints_too():
    program = replace(matmul(), unaligned=frozenset({"pitch"}))
    Path("kernel.ttgir").write_text(program.compile("sm_80", "k", "final")[0].asm["ttgir"])
    assert "hint scalar-access: a load in a loop takes 2 bytes, not 16: pitch" in cli("check", "kernel.ttgir").out


@pytest.mark.one_release
def test_amds_transposing_reads_and_the_layout_of_wmma(recorded):
    kernel, compile = recorded(triton_matmul.build, "gfx950")
    assert "ds_read_b64_tr_b16" in kernel.asm["amdgcn"]
    assert re.search("shared loads of 8 bytes", str(compile.why(line_of(triton_matmul.matmul.fn, "right ="))))
    _, code, recording = matmul().compile("gfx1100", "k")
    stores = len(re.findall(r"(?:global|buffer)_store_\w*b16", code))
    assert f"{stores} global stores of 2 bytes each" in str(recording.why(matmul().line("tl.store")))


def test_compare_says_what_a_line_has_gained():
    first, second = Program(COPY, ("n",)), Program(COPY.replace("y + i, v,", "y + i, tl.cumsum(v),"), ("n",))
    result = irlens.compare(first.compile("sm_80", "a")[2], second.compile("sm_80", "b")[2])
    assert "line 6: now also a scan (shuffles and shared memory)" in str(result)
