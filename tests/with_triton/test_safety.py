"""Recording Triton changes no kernel, runs no frontend again, and stores no credential."""

import struct
import types
from pathlib import Path

import pytest
import triton
import triton.language as tl
import triton_no_driver
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language import core

import irlens
import warm_programs
from leaks import everything_shown
from support import WORKLOADS, manifest, script

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*nothing-recorded", "error:(?!.*nothing-recorded):irlens.IrlensWarning"
)

X = triton_no_driver.Tensor()
TOKEN = "FAKE_TOKEN.abc123-xyz"
SHORT = "hunter2"
# Triton keeps no watch on what a module holds, and leaves it out of the cache's key.
state = types.ModuleType("state")


@pytest.fixture(autouse=True)
def _driver():
    triton.runtime.driver.set_active(triton_no_driver.Driver("sm_90"))


def make_kernels():
    state.traces, captured = 0, types.ModuleType("captured")

    @triton.constexpr_function
    def factor():
        state.traces += 1
        return state.value + captured.value

    @triton.jit
    def plain(x, SIZE: tl.constexpr):
        tl.store(x + tl.arange(0, SIZE), factor())

    @triton.jit
    def looping(x, SIZE: tl.constexpr):
        for start in range(0, 1024, SIZE):
            plain(x + start, SIZE)

    @triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=["SIZE"])
    @triton.jit
    def tuned(x, SIZE: tl.constexpr):
        tl.store(x + tl.arange(0, SIZE), -factor())

    @gluon.jit
    def staged(x, SIZE: gl.constexpr):
        gl.store(x + gl.arange(0, SIZE, gl.BlockedLayout([1], [32], [4], [0])), factor())

    kernels = {"plain": plain, "looping": looping, "tuned": tuned, "staged": staged}

    def call(name, size, value):
        state.value, captured.value = value, value * 1000
        return kernels[name][(1,)](X, SIZE=size).asm["ptx"], state.traces

    return call


@pytest.mark.parametrize("seed", [0])
def test_blocks_change_no_kernel_and_no_count_of_traces(seed, monkeypatch):
    program = warm_programs.generate(seed, ["plain", "looping", "tuned", "staged"], 5)
    results = []
    for with_blocks in (False, True):
        monkeypatch.setenv("TRITON_CACHE_DIR", str(Path(f"cache_{with_blocks}").absolute()))
        results.append(warm_programs.run(program, make_kernels(), with_blocks=with_blocks))
    assert results[0] == results[1] and results[0][-1][1] > 0


def test_a_kernel_from_the_disk_is_the_one_that_runs_and_that_is_recorded():
    first, _ = make_kernels()("plain", 64, 1.5)
    cached = {path: path.stat().st_ino for path in Path("cache").rglob("*.*")}
    with irlens.trace() as recording:
        assert make_kernels()("plain", 64, 2.5) == (first, 0)
    (compile,) = recording.compiles
    assert (compile.code["kernel.ptx"].read_text(), len(compile.passes) > 50) == (first, True)
    assert {path: path.stat().st_ino for path in Path("cache").rglob("*.*")} == cached


def test_a_warm_kernel_that_cannot_be_lowered_as_it_was_is_recorded_as_it_is(monkeypatch):
    call = make_kernels()
    code, _ = call("plain", 64, 1.5)
    monkeypatch.setenv("DISABLE_LLVM_OPT", "1")
    with irlens.trace("d"):
        call("plain", 64, 1.5)
    (compile,) = irlens.load("d").compiles
    assert (compile.status, compile.code["kernel.ptx"].read_text()) == ("cached", code)
    assert "DISABLE_LLVM_OPT has changed" in manifest(compile)["notes"][0]


def test_a_warm_kernel_that_is_too_large_to_launch_is_recorded(monkeypatch):
    call = make_kernels()
    monkeypatch.setattr(triton.runtime.driver.active, "load_binary", lambda *_: (1, 1, 0, 0, 32))
    with pytest.raises(triton.OutOfResources):
        call("plain", 64, 1.5)
    with irlens.trace(level="final") as recording, pytest.raises(triton.OutOfResources):
        call("plain", 64, 1.5)
    assert ([compile.status for compile in recording.compiles], state.traces) == (["complete"], 1)


@triton.jit
def fill(x, NAME: tl.constexpr, PASSWORD: tl.constexpr, MODE: tl.constexpr):
    tl.store(x, 1.0)


@triton.jit
def calling(x, NAME: tl.constexpr, PASSWORD: tl.constexpr, MODE: tl.constexpr):
    fill(x, NAME, PASSWORD, MODE)
    fill(x, (NAME, 1), (PASSWORD, PASSWORD), MODE)


def test_a_credential_in_a_constexpr_or_a_config_is_in_no_file_not_even_in_a_mangled_name():
    tuned = triton.autotune([triton.Config({"PASSWORD": SHORT, "NAME": TOKEN})], key=[])(calling)
    for recompile in (True, True, False):
        with irlens.trace("d", recompile=recompile):
            tuned[(1,)](X, MODE="train")
        calling.device_caches.clear()
    compiles = irlens.load("d").compiles
    assert [compile.signature["static"]["MODE"] for compile in compiles] == ["'train'"] * 3
    assert "train" in compiles[0].frontend and not irlens.load("d").compile_table().recompiled_because
    shown = everything_shown("d")
    assert b"abc123" not in shown and SHORT.encode() not in shown


@core.extern
def look(index, _semantic=None):
    symbols = {(core.dtype("int32"),): ("table_look", core.dtype("fp32"))}
    return core.extern_elementwise("", "", [index], symbols, is_pure=True, _semantic=_semantic)


@pytest.mark.parametrize(("arch", "space"), [("sm_90", 1), ("gfx942", 4)])
def test_a_table_in_a_library_of_the_users_is_stored_only_with_constants(arch, space, monkeypatch):
    # Triton 3.6 needs PyTorch for these.
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")

    @triton.jit
    def looking(x):
        tl.store(x, look(tl.program_id(0)))

    values = [12345.625 + number for number in range(128)]
    elements = ", ".join(f"float {value:.8e}" for value in values)
    Path("table.ll").write_text(f"""
        @table = internal addrspace({space}) constant [128 x float] [{elements}]
        define float @table_look(i32 %index) {{
          %at = getelementptr float, ptr addrspace({space}) @table, i32 %index
          %value = load float, ptr addrspace({space}) %at
          ret float %value
        }}""")
    triton.runtime.driver.set_active(triton_no_driver.Driver(arch))
    raw = struct.pack("<f", values[1])
    spellings = [struct.pack(">d", values[1]).hex(), raw[::-1].hex(), ", ".join(map(str, raw)), "12346.6", "1.23466"]
    for constants in (False, True):
        with irlens.trace(f"d{constants}", level="final", constants=constants) as recording:
            looking[(1,)](X, extern_libs={"table": "table.ll"})
        code = [path.read_text().lower() for path in recording.compiles[0].code.values()]
        assert [any(spelling in text for spelling in spellings) for text in code] == [constants] * 2


def test_a_full_disk_costs_one_warning_wherever_it_fills(tmp_path):
    program = """
        import resource
        import irlens, triton, triton_no_driver as fake

        triton.runtime.driver.set_active(fake.Driver("sm_90"))
        kernel = fake.double[(1,)](fake.Tensor(), 16, BLOCK=64)
        # The second leaves room for all but the binary.
        for limit in (1000, len(kernel.asm["cubin"]) - 1):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            with irlens.trace(f"d{limit}", level="final"):
                print(fake.double[(1,)](fake.Tensor(), 16, BLOCK=64) is kernel)
    """
    result = script(program, tmp_path, PYTHONPATH=WORKLOADS, TMPDIR=tmp_path)
    assert (result.out, result.err.count("\n"), result.err.count("write-failed")) == ("True\nTrue\n", 2, 2)
