"""Shared memory against what TileLang launches with, and registers against ptxas."""

import inspect
import itertools
import json
import random
import re
import subprocess
from pathlib import Path

import pytest
import tilelang
import tilelang.language as T
from tilelang import tvm
from tilelang.contrib import nvcc
from tilelang_attention import attention, target_for

import irlens
from support import cli, cli_json, sized, write_dump

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

AGGRESSIVE = {"tl.enable_aggressive_shared_memory_merge": True}


def lowered(function, arch="sm_80", config=None, level="all", path="d"):
    target = target_for(arch)
    with irlens.trace(path, level=level) as recording, target, tvm.transform.PassContext(config=config):
        functions = tilelang.lower(function, target=target).device_mod.functions
    launched = {name.name_hint: int(each.attrs["dyn_shared_memory_buf"]) for name, each in functions.items()}
    return recording.compiles[-1], launched


def dynamic(compile):
    return {each.function: each for each in compile.memory(registers=False).spaces if each.space == "shared.dyn"}


def gemm(rows=64, depth=32, stages=2):
    @T.prim_func
    def gemm(
        A: T.Tensor((256, 2048), "float16"), B: T.Tensor((2048, 64), "float16"), C: T.Tensor((256, 64), "float16")
    ):
        with T.Kernel(256 // rows, threads=128) as y:
            a = T.alloc_shared((rows, depth), "float16")
            b = T.alloc_shared((depth, 64), "float16")
            c = T.alloc_fragment((rows, 64), "float32")
            T.clear(c)
            for k in T.Pipelined(2048 // depth, num_stages=stages):
                T.copy(A[y * rows, k * depth], a)
                T.copy(B[k * depth, 0], b)
                T.gemm(a, b, c)
            T.copy(c, C[y * rows, 0])

    return gemm


@pytest.mark.parametrize(("arch", "limit"), [("sm_80", 166912), ("sm_90a", 232448), ("gfx942", 65536)])
@pytest.mark.fuzz
def test_attention_has_the_users_buffers_and_each_planted_overlap_is_judged(arch, limit):
    compile, launched = lowered(attention(), arch)
    space = dynamic(compile)["attention_kernel"]
    assert (space.total, space.limit, space.conflicts) == (launched["attention_kernel"], limit, ())
    stages = 1 if arch == "gfx942" else 2
    assert {each.name: (each.shape, each.stages, each.bytes) for each in space.buffers} == {
        name: ("float16[64,64]", count, 8192 * count)
        for name, count in zip("qkvpo", (1, stages, stages, 1, 1), strict=True)
    }
    lines, first = inspect.getsourcelines(attention)
    assert all(lines[int(each.source.split(":")[1]) - first].split()[0] == each.name for each in space.buffers)
    printed = re.findall(r"void\* (\w) = .*buf_dyn_shmem \+ (\d+)", next(iter(compile.code.values())).read_text())
    assert {each.name: each.offset for each in space.buffers} == {name: int(offset) for name, offset in printed}
    assert re.search(r"(?m)^o .* q$", cli("memory", "d", "--no-registers").out)
    merge = compile.find("MergeSharedMemoryAllocations")
    assert merge.summary.endswith(f"; shared.dyn {sum(each.bytes for each in space.buffers)} -> {space.total} B")

    # Unpipelined, k is dead before p and v are written. The output is written after the loop.
    harmless = {"qo", "ko", "vo", "po", *(("kv", "kp") if stages == 1 else ())}
    earlier = [(step.name, step.after) for step in compile.passes[: merge.index] if step.status != "no-op"]
    # A conflict, a harmless overlap, and one that only pipelining makes a conflict.
    pairs = sized(["qk", "po", "kv"], itertools.combinations("qkvpo", 2))
    for one, other in pairs:
        for form, text in (("merged", merge.after), ("lowered", compile.final)):
            moved = re.sub(rf"(?m)^( +[{one}{other}]: T.handle.*data, )\d+", r"\g<1>65536", text)
            dump = write_dump(Path(form + one + other), compile.frontend, *earlier, ("Planted", moved))
            found = [(set(each.buffers), each.culprit.pass_name) for each in irlens.load(dump).memory().findings]
            assert found == ([] if one + other in harmless else [({one, other}, "Planted")]), (form, one, other)


def test_a_pass_that_is_planted_in_the_pipeline_is_named(monkeypatch):
    @tvm.tirx.transform.prim_func_pass(opt_level=0, name="PackTighter")
    def planted(function, module, context):
        def at_zero(call):
            is_offset = getattr(call.op, "name", "").endswith("handle_add_byte_offset")
            return tvm.tirx.Call(call.dtype, call.op, [call.args[0], 0]) if is_offset else None

        return function.with_body(tvm.tirx.stmt_functor.ir_transform(function.body, None, at_zero, ["tirx.Call"]))

    merge = tilelang.transform.MergeSharedMemoryAllocations
    monkeypatch.setattr(
        tilelang.transform, "MergeSharedMemoryAllocations", lambda **given: lambda mod: planted(merge(**given)(mod))
    )
    lowered(gemm())
    (finding,) = cli_json("check", "d", code=1)["findings"]
    assert (finding["rule"], finding["introduced_by"]["pass"]) == ("memory-conflict", "PackTighter")
    assert sorted(*cli_json("memory", "d", "--no-registers")["spaces"][0]["conflicts"]) == ["a", "b"]


def test_the_aggressive_merge_races_with_a_producer_warp():
    """The consumer writes `p` over a stage of `k` that it has already handed back to the producer."""
    (finding,) = lowered(attention(), "sm_90a", AGGRESSIVE)[0].memory(registers=False).findings
    assert (set(finding.buffers), finding.culprit.pass_name) == ({"p", "k"}, "MergeSharedMemoryAllocations")


def chain(seed):
    """Tiles of random sizes are filled and read in random orders, some in loops and some under a condition."""
    generator = random.Random(seed)
    sizes = [generator.choice([64, 128, 384, 1024]) for _ in range(5)]
    body = [f"s{n} = T.alloc_shared(({size},), 'float32')" for n, size in enumerate(sizes)]
    order = generator.sample(range(5), 5)
    for group in (order[:2], order[2:3], order[3:]):
        opening = generator.choice(["for k in T.serial(3):", "if x == 0:", "for k in T.Pipelined(4, num_stages=2):"])
        fills = [f"T.copy(A[0], s{n})" for n in group]
        reads = [f"for i in T.Parallel({sizes[n]}): C[i] += s{n}[{sizes[n] - 1} - i]" for n in group]
        steps = (
            [*fills, *reads]
            if generator.random() < 0.5
            else [each for pair in zip(fills, reads, strict=True) for each in pair]
        )
        outside = generator.choice([0, 1])
        body += [*steps[:outside], opening, *(f"    {step}" for step in steps[outside:])]
    header = "@T.prim_func\ndef chain(A: T.Tensor((1024,), 'float32'), C: T.Tensor((1024,), 'float32')):\n"
    source = header + "    with T.Kernel(2, threads=64) as x:\n" + "".join(f"        {line}\n" for line in body)
    path = Path(f"chain{seed}.py").resolve()
    path.write_text(source)
    names = {"T": T}
    exec(compile(source, path, "exec"), names)
    return names["chain"], sizes


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(2, 6)))
def test_generated_kernels_have_the_total_that_is_launched_and_no_conflict(seed):
    function, sizes = chain(seed)
    compile, launched = lowered(function, ["sm_80", "gfx942"][seed % 2])
    space = dynamic(compile)["chain_kernel"]
    assert (space.total, space.conflicts) == (launched["chain_kernel"], ())
    assert {each.name: each.bytes // each.stages for each in space.buffers} == {
        f"s{n}": 4 * s for n, s in enumerate(sizes)
    }
    assert 0 <= space.total - max(each.offset + each.bytes for each in space.buffers) < 16


def test_two_kernels_of_one_function_keep_their_own_buffers_before_and_after_the_split():
    @T.prim_func
    def both(A: T.Tensor((64, 64), "float32"), C: T.Tensor((4096,), "int32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float32")
            fixed = T.alloc_shared((64, 64), "float32", scope="shared")
            T.copy(A, fixed)
            T.copy(fixed, tile)
            T.copy(T.view(tile, (4096,), "int32"), C)
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            T.copy(A, tile)
            T.copy(tile, A)

    compile, launched = lowered(both)
    assert {name: each.total for name, each in dynamic(compile).items()} == launched
    for at in ("frontend", "LowerTileOp", "final"):
        spaces = compile.memory(at=at, registers=False).spaces
        found = [(buffer.name, each.space, each.total) for each in spaces for buffer in each.buffers]
        assert sorted(found) == [
            ("fixed", "shared", 16384),
            ("tile", "shared.dyn", 8192),
            ("tile", "shared.dyn", 16384),
        ]
    assert [each.limit for each in spaces] == [166912, 49152, 166912]


def test_a_kernel_that_does_not_fit_says_so_first():
    lowered(gemm(rows=128, depth=128, stages=5))
    text = cli("memory", "d", "--no-registers").out
    assert text.startswith("memory-limit: gemm_kernel needs 245,760 B of shared memory, 78,848 B over the limit")
    assert [each["rule"] for each in cli_json("check", "d", code=1)["findings"]] == ["memory-limit"]
    # The advice: fewer stages.
    lowered(gemm(rows=128, depth=128, stages=3), path="fewer")
    cli("check", "fewer", "--max-memory", "144KiB")
    cli("check", "fewer", "--max-memory", "143KiB", code=1)
    assert re.search(r"-65,536 B .* a .*\(5 -> 3 stages\)", cli("memory", "d", "fewer", "--no-registers").out)


def test_a_recording_of_only_the_final_ir_guesses_no_size():
    compile, launched = lowered(attention(), "sm_90a", level="final")
    space = dynamic(compile)["attention_kernel"]
    assert (space.total, space.conflicts) == (launched["attention_kernel"], None)
    true = {"q": 8192, "k": 16384, "v": 16384, "p": 8192, "o": 8192}
    assert all(each.bytes in (None, true[each.name]) for each in space.buffers)


def test_a_size_that_is_known_only_at_run_time_passes_no_budget():
    n = T.dynamic("n")

    @T.prim_func
    def sized(A: T.Tensor((n,), "float32")):
        with T.Kernel(1, threads=32):
            first, second = T.alloc_shared((n,), "float32"), T.alloc_shared((n,), "float32")
            for i in T.serial(n):
                first[i] = A[i]
                second[i] = A[n - 1 - i]
            for i in T.serial(n):
                A[i] = first[i] * second[i]

    with irlens.trace("d"), target_for("sm_80") as target:
        tilelang.lower(sized, target=target)
    (space,) = cli_json("memory", "d", "--no-registers")["spaces"]
    assert (space["total"], space["peak"], space["conflicts"]) == (None, None, None)
    assert sorted((each["offset"] for each in space["buffers"]), key=bool) in ([0, None], [None, 0])
    assert "only at run time" in cli("check", "d", "--max-memory", "1GB", code=2).out


@pytest.mark.nvcc
@pytest.mark.parametrize(("arch", "flags"), [("sm_80", ["--use_fast_math"]), ("sm_90a", [])])
def test_registers_and_spills_are_those_of_ptxas(arch, flags):
    compile, _ = lowered(gemm(rows=256, depth=64), arch, {"tl.device_compile_flags": flags} if flags else None)
    code = compile.code["device.cu"].read_text()
    options = nvcc.default_compile_options(flags)
    Path("k.ptx").write_bytes(nvcc.compile_cuda(code, "ptx", [f"-arch={arch}"], options=options))
    log = subprocess.run(["ptxas", "-v", f"-arch={arch}", "k.ptx"], capture_output=True, text=True, check=True).stderr
    expected = [int(re.search(pattern, log)[1]) for pattern in (r"(\d+) registers", r"(\d+) bytes spill stores")]
    (kernel,) = cli_json("memory", "d")["kernels"]
    assert [kernel["registers"], kernel["spill_bytes"]] == expected
    (compile.path / "artifacts" / "ptxas.log").write_text(log)
    assert cli_json("memory", "d", "--no-registers")["kernels"] == [kernel]


@pytest.mark.nvcc
def test_a_flag_in_a_dump_cannot_make_nvcc_run_a_program():
    compile, _ = lowered(gemm(), level="final")
    manifest = compile.path / "manifest.json"
    fields = json.loads(manifest.read_text())
    for flag in ("-ccbin=./mine", "-DX=$(touch${IFS}ran)", "-Xptxas -v;touch"):
        manifest.write_text(json.dumps(fields | {"device_flags": [flag]}))
        result = cli("memory", "d")
        assert "registers unknown" in result.out and f"{flag!r}, which irlens does not pass on" in result.err


def test_a_buffer_is_live_under_every_name_that_lowering_gives_it():
    (space,) = lowered(gemm(stages=3))[0].memory(at="LowerTileOp").spaces
    assert space.peak == space.total == 24576 and {each.allocation for each in space.buffers} == {"a", "b"}


def test_an_atomic_does_not_repair_what_was_written_over_its_buffer():
    @T.prim_func
    def count(A: T.Tensor((128,), "int32"), C: T.Tensor((128,), "int32")):
        with T.Kernel(1, threads=128):
            bins = T.alloc_shared((128,), "int32")
            tile = T.alloc_shared((128,), "int32")
            T.clear(bins)
            T.copy(A, tile)
            T.copy(tile, C)
            for i in T.Parallel(128):
                T.atomic_add(bins[A[i]], 1)
            T.copy(bins, C)

    compile, _ = lowered(count)
    moved = re.sub(r"(byte_offset\(buf_dyn_shmem.data, )\d+", r"\g<1>0", compile.final)
    before = compile.find("MergeSharedMemoryAllocations").before
    (finding,) = irlens.load(write_dump(Path("e"), before, ("Planted", moved))).memory().findings
    assert finding.buffers == ("tile", "bins")
