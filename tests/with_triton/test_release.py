"""The test of `make versions`: whatever depends on the release of Triton."""

import re
import subprocess
from pathlib import Path

import pytest
import triton
import triton_failing
import triton_matmul

import irlens
import triton_kernels as kernels
from claims import assert_summaries
from support import WORKLOADS, cli, cli_json, line_of, python

pytestmark = pytest.mark.filterwarnings("error::irlens.IrlensWarning")

TARGETS = ("sm_80", "sm_90", "gfx942")
# The passes, and the no-ops among them, as counted in Triton's own log.
COUNTS = {
    "3.9.0": {"sm_80": (73, 43), "sm_90": (72, 44), "gfx942": (64, 37)},
    "3.6.0": {"sm_80": (65, 41), "sm_90": (65, 40), "gfx942": (56, 33)},
}


def reasons(compile, kernel, text):
    return " ".join(compile.why(line_of(kernel.fn, text)).reasons)


def in_a_cluster():
    return kernels.build(kernels.described, "sm_90", num_ctas=2)


@pytest.mark.parametrize("target", TARGETS)
def test_the_passes_and_snapshots_are_those_of_tritons_own_log(target, recorded, tmp_path):
    _, compile = recorded(triton_matmul.build, target)
    # The IR has the module's name, so it must not be `__main__`.
    program = f"import triton_matmul; triton_matmul.build({target!r})"
    python("-c", program, cwd=WORKLOADS, MLIR_ENABLE_DUMP=1, MLIR_DUMP_PATH=tmp_path / "log")
    # Each header names a pass, and the module before it follows. Nested passes have headers too.
    dumps = re.findall(r"IR Dump Before \S+ ?\(?([\w-]+).*\n((?:(?!// -----//).*\n)*)", Path("log").read_text())
    remaining = iter(dumps)
    for step in compile.passes:
        assert any((name, text.strip()) == (step.name, step.before.strip()) for name, text in remaining), step
    assert [each.name for each in compile.passes] == [each.name for each in irlens.load("log").compiles[0].passes]
    counts = len(compile.passes), sum(each.status == "no-op" for each in compile.passes)
    assert counts == COUNTS.get(triton.__version__, {target: counts})[target] and counts[0] > 50
    assert list(dict.fromkeys(each.stage for each in compile.passes)) == ["ttir", "ttgir", "llir"]
    assert all(each.seconds > 0 for each in compile.passes)


@pytest.mark.parametrize("target", TARGETS)
def test_the_binary_and_the_cache_key_are_those_without_recording(target, recorded):
    kernel, compile = recorded(triton_matmul.build, target)
    plain = triton_matmul.build(target)
    assert (kernel.hash, kernel.kernel, dict(kernel.asm)) == (plain.hash, plain.kernel, dict(plain.asm))
    code = {path.suffix[1:]: path.read_text() for path in compile.code.values()}
    assert code == {name: plain.asm[name] for name in ("llir", "amdgcn" if target == "gfx942" else "ptx")}


@pytest.mark.parametrize(
    ("build", "args"),
    [
        *((triton_matmul.build, (target,)) for target in (*TARGETS, "sm_100", "gfx950")),
        *((kernels.build, (kernel, "sm_90")) for kernel in (kernels.scale, kernels.softmax, kernels.staged)),
        (kernels.build, (kernels.two_loops, "sm_80")),
        (kernels.build, (kernels.described, "sm_90")),
        (kernels.build, (kernels.calling, "sm_90")),
        (kernels.build, (kernels.specialized, "sm_100")),
        (in_a_cluster, ()),
    ],
)
def test_memory_is_what_the_kernel_asks_for_and_its_buffers_fill_it(build, args, recorded):
    kernel, compile = recorded(build, *args)
    (space,) = compile.memory().to_json()["spaces"]
    assert (space["total"], space["space"]) == (kernel.metadata.shared, "shared")
    placed = re.findall(
        r"allocation\.offset = (\d+)", compile.find(space["lines_after"] or "1").after.partition("\n  }")[0]
    )
    assert sorted(each["offset"] for each in space["buffers"]) == sorted(map(int, placed))
    assert all(each["bytes"] for each in space["buffers"] if each["made_by"] == "local_alloc")
    assert any(each["made_by"] != "call" for each in space["buffers"]) == bool(kernel.metadata.shared)
    ends = [each["offset"] + each["bytes"] for each in space["buffers"] if each["bytes"] is not None]
    # Releases before 3.9 do not print the size of an op's scratch.
    if len(ends) == len(space["buffers"]):
        assert max(ends, default=0) == kernel.metadata.shared
    assert max(ends, default=0) <= kernel.metadata.shared
    # Triton's allocator gives no byte to two buffers that are live at once.
    for one, other in ((a, b) for a in space["buffers"] for b in space["buffers"] if a is not b and a["bytes"]):
        if one["offset"] <= other["offset"] < one["offset"] + one["bytes"]:
            assert one["live"][1] < other["live"][0] or other["live"][1] < one["live"][0]


@pytest.mark.parametrize(
    ("build", "args"),
    [
        *((triton_matmul.build, (target,)) for target in TARGETS),
        (kernels.build, (kernels.calling, "sm_90")),
        (kernels.build, (kernels.specialized, "sm_100")),
    ],
)
@pytest.mark.one_release
def test_every_summary_agrees_with_counts_made_from_the_text(build, args, recorded):
    checked, total = assert_summaries(recorded(build, *args)[1])
    assert checked > total / 2


def test_registers_and_spills_are_the_assemblers(recorded):
    kernel, compile = recorded(kernels.build, kernels.two_loops, "sm_80", maxnreg=32)
    Path("kernel.cubin").write_bytes(kernel.kernel)
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", "kernel.cubin"], text=True)
    (found,) = compile.memory().kernels
    assert f"REG:{found.registers} STACK:{found.stack_bytes} " in usage and found.spill_bytes > 0
    kernel, compile = recorded(triton_matmul.build, "gfx942")
    (found,) = compile.memory().kernels
    assert re.search(rf"\.vgpr_count: +{found.registers}\n", kernel.asm["amdgcn"]) and found.spill_bytes == 0


@pytest.mark.parametrize(
    ("target", "instruction", "shape"),
    [("sm_80", "mma.sync", "m16n8k16"), ("sm_90", "wgmma", "m64n128k16"), ("gfx942", "mfma", "32x32x8")],
)
def test_why_names_the_mma_that_a_dot_became_and_the_pass_that_chose_it(target, instruction, shape, recorded):
    kernel, compile = recorded(triton_matmul.build, target)
    said = reasons(compile, triton_matmul.matmul, "tl.dot")
    assert re.search(rf"It ends as {instruction}; the shape {shape}\. Decided by pass \d+, \S+-accelerate-matmul", said)
    assert re.search(rf"{instruction}\S*{shape}", kernel.asm["amdgcn" if target == "gfx942" else "ptx"])


@pytest.mark.one_release
def test_why_tells_whether_a_load_became_asynchronous_and_how_wide(recorded):
    said = reasons(recorded(triton_matmul.build, "sm_90")[1], triton_matmul.matmul, "left =")
    assert re.search(r"asynchronous copy to shared memory \(cp.async\)\. Decided by pass \d+, tritongpu-pipeline", said)
    assert re.search(r"global loads of 16 bytes each\. Decided by pass \d+, tritongpu-coalesce", said)
    assert "asynchronous" not in reasons(recorded(triton_matmul.build, "sm_90", 1)[1], triton_matmul.matmul, "left =")
    assert "by TMA" in reasons(recorded(kernels.build, kernels.described, "sm_90")[1], kernels.described, ".load(")
    # Without a count that is divisible, the mask keeps the accesses narrow, whatever the layout allows.
    kernel, compile = recorded(kernels.build, kernels.scale, "sm_90", aligned=(0, 1))
    said = str(compile.why(line_of(kernels.scale.fn, "tl.load")))
    assert "8 global loads of 2 bytes each" in said and "Decided" not in said and "ld.global.v" not in kernel.asm["ptx"]


def test_why_gives_the_width_of_an_unmasked_load_and_of_a_store_in_an_mmas_layout(recorded):
    kernel, compile = recorded(kernels.build, kernels.softmax, "sm_90")
    assert (
        "loads of 16 bytes each." in reasons(compile, kernels.softmax, "tl.load")
        and "ld.global.v4" in kernel.asm["ptx"]
    )
    kernel, compile = recorded(triton_matmul.build, "gfx942")
    said = reasons(compile, triton_matmul.matmul, "tl.store")
    assert re.search(r"stores of 8 bytes each\. Decided by pass \d+, tritonamdgpu-optimize-epilogue", said)
    assert set(re.findall(r"_store_(\w+)", kernel.asm["amdgcn"])) == {"dwordx2"}


def test_in_a_specialized_kernel_no_load_is_called_removed_and_the_warps_are_told_apart(recorded):
    compile = recorded(kernels.build, kernels.specialized, "sm_100")[1]
    for load in ("left =", "right ="):
        answer = compile.why(line_of(kernels.specialized.fn, load))
        assert "by TMA" in " ".join(answer.reasons) or "lost" in [each.event for each in answer.history]
    assert re.findall(r"warps of (\w+):", str(compile.skeleton(at="convert-scf-to-cf")))[-2:] == [
        "partition0",
        "partition1",
    ]
    assert [each.stages for each in compile.memory().spaces[0].buffers if each.shape == "f16[128,64]"] == [3, 3]


@pytest.mark.one_release
def test_why_names_the_pass_that_left_a_layout_conversion(recorded):
    compile = recorded(triton_matmul.build, "sm_90")[1]
    said = reasons(compile, triton_matmul.matmul, "tl.store")
    step = compile.find(
        re.search(r"conversion \(convert_layout\) from nvidia_mma to blocked\. Decided by pass (\d+)", said)[1]
    )
    converts = re.compile(r"convert_layout .*xf16, #mma> -> ")
    assert converts.search(step.after) and not converts.search(step.before)
    assert "conversion" not in reasons(compile, triton_matmul.matmul, "left =")


@pytest.mark.parametrize("level", ["all", "final"])
@pytest.mark.parametrize(
    ("case", "failed_pass", "told"),
    [
        ("crash", "convert-triton-gpu-to-llvm", "Unsupported rounding mode for conversion"),
        ("error", "gluon-resolve-auto-encodings", "Failed to infer return type"),
        ("assembler", None, "the assembler, in the stage cubin, raised PTXASError"),
        ("frontend", None, "the frontend raised CompilationError"),
    ],
)
def test_each_failure_is_told_as_what_it_is(case, failed_pass, told, level, capfd):
    with pytest.raises(Exception) as plain:
        triton_failing.build(case)
    capfd.readouterr()
    with pytest.raises(plain.type), irlens.trace("d", level=level) as recording:
        triton_failing.build(case)
    (compile,) = recording.compiles
    failed = [each for each in compile.passes if each.status == "failed"]
    assert compile.status == "failed" and told in cli("passes", "d").out
    assert [each.name for each in failed] == ([failed_pass if level == "all" else "all-passes"] if failed_pass else [])
    assert all(told in each.error and told in capfd.readouterr().err for each in failed)
    assert cli_json("check", "d", code=2)["passed"] is None
    assert ("kernel.ptx" in compile.code) == (case == "assembler")


def test_launches_warm_ups_and_the_autotuner_are_recorded_with_their_configs(tmp_path):
    for dump in ("", "d"):
        done = python(WORKLOADS / "triton_no_driver.py", cwd=tmp_path, IRLENS_DUMP=dump)
        assert done.out == "kernels: 5, launches: 5\n"
    compiles = cli_json("list", "d")["compiles"]
    assert [each["signature"]["static"]["BLOCK"] for each in compiles] == ["64", "128", "256", "512", "1024"]
    assert [each["config"] and each["config"]["BLOCK"] for each in compiles] == [None, None, 256, 512, 1024]
    assert compiles[1]["recompiled_because"] == ["BLOCK: 64 -> 128 (static)"]
    assert all(each["status"] == "complete" and "triton_no_driver.py:" in each["site"] for each in compiles)
    assert all(each["registers"] > 0 for each in compiles[2:])


def test_a_narrow_buffer_load_has_its_cause():
    signature = {"x": "*fp16", "y": "*fp16", "count": "i32", "BLOCK": "constexpr"}
    known = {(number,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for number in (0, 1)}
    source = triton.compiler.ASTSource(kernels.scale, signature, {"BLOCK": 2048}, known)
    with irlens.trace("d", level="final") as recording:
        kernel = triton.compile(source, target=triton_matmul.target("gfx942"))
    (miss,) = recording.why(line_of(kernels.scale.fn, "tl.load")).missed
    assert (miss.seen, miss.cause.partition("since ")[2]) == (
        "2 bytes, not 16",
        "count is not known to be a multiple of 16",
    )
    assert "buffer_load_ushort" in kernel.asm["amdgcn"]
