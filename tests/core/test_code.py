"""From an op to its code, on recordings from an H100. The profiles of the same executables are the oracle."""

import re
import shutil
from pathlib import Path

import pytest

import irlens
from h100_profiles import launches_in, unpacked
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.ir.machine.languages import LLVM, PTX, C
from irlens_instrument.ir.machine.routines import function_alone, functions_in
from support import at_level_final, cli, cli_json, refusal

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("profiles"))


def entries(ptx):
    return re.findall(r"\.entry (\w+)\(", ptx)


def edited(dump, name, old, new):
    """A copy of a recording, with a word replaced in its artifacts."""
    for path in Path(shutil.copytree(dump(name), "d")).glob("*/artifacts/*"):
        path.write_text(re.sub(old, new, path.read_text()))
    return "d"


@pytest.mark.parametrize("path", ["h100_conv", "h100_mixed", "h100_scan", "h100_twice/first"])
def test_every_fusion_leads_to_its_kernel_or_is_a_memcpy(dump, path):
    top, _, inner = path.partition("/")
    (compile,) = irlens.load(dump(top) / inner).compiles
    shown = set()
    for name in re.findall(r"%(\S+) = .* (?:fusion|async-start|async-done)\(", compile.final):
        answer = compile.show(f"%{name}", code=True)
        if answer.kernels:
            assert entries(answer.text) == list(answer.kernels) and len(answer.kernels) == 1
            shown.update(answer.kernels)
        else:
            assert [library for _, library in answer.library_calls] == ["the driver's memcpy"]
    assert shown == {entry for file in compile.code.values() for entry in entries(file.read_text())}


def test_each_op_has_the_kernel_that_ran_for_it(profiles):
    for path, profile in [("gpt/dump", "gpt/no_graphs_profile"), ("mixed/no_graphs", "mixed/no_graphs_profile")]:
        compile = open_recording(profiles / path).listings[0].open()
        names = compiler_of(compile).code.kernel_names(compile)
        ran = {(launch.op, launch.kernel) for launch in launches_in(profiles / profile) if launch.op in names}
        # One branch of `mixed` never ran.
        assert ran <= set(names.items()) and len(ran) >= 0.8 * len(names) > 25


def test_the_launch_is_the_one_that_the_profile_has(profiles):
    recording = irlens.load(profiles / "mixed/no_graphs")
    compared = 0
    for ran in launches_in(profiles / "mixed/no_graphs_profile"):
        for kernel in recording.why(ran.op).to_json()["code"]["kernels"]:
            own = kernel["name"], kernel["grid"], kernel["threads"], kernel["dynamic_shared_bytes"]
            assert own == (ran.kernel, ran.grid, ran.threads, ran.dynamic_shared_bytes)
            assert (kernel["registers"], kernel["unknown_because"]) == (None, "the dump has no PTX of it")
            compared += 1
    assert compared > 25


def test_each_kernel_of_a_profile_leads_to_an_op_or_is_said_to_be_a_librarys(profiles):
    for path, profile in [("gpt/dump", "gpt/no_graphs_profile"), ("mixed/no_graphs", "mixed/no_graphs_profile")]:
        thunks = next((profiles / path).rglob("*thunk_sequence.txt")).read_text()
        recording = irlens.load(profiles / path)
        for kernel in {launch.kernel for launch in launches_in(profiles / profile)}:
            if f" {kernel} grid:" in thunks:
                assert recording.why(kernel).to_json()["code"]["kernels"][0]["name"] == kernel
            else:
                with pytest.raises(irlens.InputError, match=r"kernel of a library.*irlens cost .* --profile DIR"):
                    recording.why(kernel)


@pytest.mark.parametrize("version", ["0.9.2", "0.10.2", "0.11.2", "0.12.2"])
def test_each_version_says_which_ops_share_a_kernel(profiles, version):
    told = cli("why", profiles / "nested" / version, "loop_add_fusion_2", "--json")
    code = told.json["code"]
    assert code["op"] == "loop_add_fusion.2" and "loop_add_fusion.1" in code["kernels"][0]["shared_with"]
    assert "ops share the kernel loop_add_fusion_2" in told.err


def test_an_op_inside_a_fusion_has_the_emitter_and_the_kernel_of_that(dump):
    path = dump("h100_scan")
    inner = re.search(r"%(\S+) = \S+ dot\(", cli("show", path, "gemm_fusion_dot").out)[1]
    text = cli("why", path, inner).out
    assert re.search(r"emitter +Triton \(tile \d+x\d+, 8 warps", text) and re.search(r"kernel +gemm_fusion_dot\n", text)
    assert "128 blocks of 256 threads" in text and "192.0 KiB of shared memory" in text
    assert entries(cli("show", path, inner, "--code").out) == ["gemm_fusion_dot"]
    assert cli_json("why", path, "gemm_fusion_dot", "--at", "priority-fusion")["code"] is None


def test_an_instruction_hides_another_ops_kernel_of_its_name_and_says_so(dump):
    path = edited(dump, "h100_scan", r"loop_multiply_fusion(?= grid|\(|_param)", "loop_broadcast_fusion_x")
    for file in Path(path).glob("*/artifacts/*"):
        text = re.sub(r"loop_broadcast_fusion(?= grid|\(|_param)", "other", file.read_text())
        file.write_text(text.replace("loop_broadcast_fusion_x", "loop_broadcast_fusion"))
    told = cli("show", path, "loop_broadcast_fusion", "--code")
    assert entries(told.out) == ["other"] and "The kernel of that name runs %loop_multiply_fusion." in told.err
    assert "The kernel of that name runs" in cli("why", path, "loop_broadcast_fusion").err
    assert not cli("show", path, "%loop_broadcast_fusion", "--code").err


@pytest.mark.parametrize(
    ("name", "op", "library"),
    [
        ("h100_scan", "custom-call.1", "cuBLAS (algorithm"),
        ("h100_conv", "cudnn-conv.3", "cuDNN (algorithm"),
        ("h100_mixed", "dot_product_attention_bwd.8", "cuDNN"),
        ("h100_mixed", "cholesky.0", "cuSOLVER"),
    ],
)
def test_a_library_call_says_who_runs_it(dump, name, op, library):
    assert re.search(rf"run by +{re.escape(library)}", cli("why", dump(name), op).out)
    text = cli("show", dump(name), op, "--code").out
    assert text.startswith(f"%{op} is run by {library}") and "has no code" in text


def test_a_line_gives_the_kernels_that_hold_its_ops_and_names_its_library_calls(dump):
    path = dump("h100_conv")
    told = cli("show", path, "others.py:36", "--code")
    holders = [cli_json("why", path, name)["code"] for name in cli_json("why", path, "others.py:36")["instructions"]]
    assert set(entries(told.out)) == {kernel["name"] for code in holders for kernel in code["kernels"]} != set()
    assert "run by cuDNN" in told.err
    assert "no op of the final IR is from others.py:1." in refusal("show", path, "others.py:1", "--code")


def test_the_name_may_follow_the_flag_and_the_level_may_be_final(dump):
    path = dump("h100_scan")
    at_level_final(path, "final")
    expected = cli("show", path, "loop_add_fusion", "--code", "ptx").out
    for words in (["--code", "loop_add_fusion"], ["--code", "loop_add_fusion", "ptx"]):
        assert cli("show", path, *words).out == expected
    assert cli("show", "final", "--code", "--function", "loop_add_fusion").out == expected


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [
        ("h100_scan", ["--code"], "needs an op, a kernel or a FILE:LINE"),
        ("h100_scan", ["loop_add_fusion", "--code", "x86"], "must be one of ptx,"),
        ("h100_scan", ["loop_add_fusion", "--code", "cuda"], "no CUDA of loop_add_fusion. Ask for ptx or sass."),
        ("h100_scan", ["loop_add_fusion", "--code", "--before"], "takes no --before"),
        ("h100_scan", ["loop_add_fusio", "--code"], "Did you mean loop_add_fusion"),
        ("h100_scan", ["x.1", "--code", "--function", "y"], "takes one name"),
        ("h100_oom", ["--code", "%nothing"], "has no instruction %nothing"),
        ("gpu_hoisting_auto_every_pass", ["loop_add_fusion", "--code"], "there is no generated code in it"),
    ],
)
def test_what_cannot_be_shown_is_refused(dump, name, words, message):
    assert message in cli("show", dump(name), *words, code=2).err


def test_a_kernel_whose_text_is_cut_short_is_not_shown_and_has_no_registers(dump):
    path = edited(dump, "h100_scan", r"(?s)\tret;.*", "")
    assert "lacks the code of loop_add_fusion" in refusal("show", path, "loop_add_fusion", "--code")
    assert re.search(r"registers +unknown, since the dump has no PTX of it", cli("why", path, "loop_add_fusion").out)


@pytest.mark.parametrize(("files", "fact"), [("thunk*", "kernel"), ("*.ptx", "registers")])
def test_a_file_that_cannot_be_read_takes_only_its_own_facts_away(dump, files, fact):
    for path in Path(shutil.copytree(dump("h100_scan"), "d")).glob(f"*/artifacts/{files}"):
        path.write_bytes(bytes(range(256)) * 8)
    text = cli("why", "d", "loop_add_fusion").out
    assert re.search(rf"{fact} +unknown, since .*artifacts", text) and "introduced" in text


def test_a_compile_that_failed_has_no_kernels_and_says_why(dump):
    name = re.search(r"%(\S+) = .* fusion\(", cli("show", dump("h100_oom")).out)[1]
    assert re.search(r"kernel +unknown, since the compile is failed", cli("why", dump("h100_oom"), name).out)


def test_a_hosts_function_and_a_line_lead_to_the_kernel_of_tilelang(dump):
    path = dump("format_1_later_tilelang")
    line = cli_json("blame", path, "--op", "gemm")["events"][0]["sources"][0]
    for words in ([], ["gemm"], ["gemm_kernel"], [line]):
        answer = cli_json("show", path, *words, "--code")
        assert (answer["kind"], answer["kernels"]) == ("cuda", ["gemm_kernel"])


TEXTS = {
    PTX: """
.version 8.0
.target sm_90a
.global .align 4 .b8 table[4] = {1, 2, 3, 4};
.global .align 4 .b8 unused_table[4] = {1, 2, 3, 4};
.func (.param .b32 out) helper(.param .b32 in);
.visible .entry unused(.param .u64 p)
{
    ret; // }
}
.visible .entry wanted(.param .u64 p)
{
{
    call.uni (r), helper, (a);
}
    ret;
}
.func (.param .b32 out) helper(.param .b32 in)
{
    mov.u64 %rd1, table;
}
""",
    LLVM: """
target triple = "nvptx64"
@table = global i32 0
@unused_table = global i32 0
define void @unused() #1 {
  ret void, !dbg !1
}
define void @wanted() #0 {
  call void @"helper"()
}
define internal void @"helper"() {
  store i32 0, ptr @table
}
attributes #0 = { nounwind }
attributes #1 = { "unused" }
!nvvm.annotations = !{!1}
!1 = !{ptr @unused}
""",
    C: """
#include <cuda.h>
template <typename T>
__device__ T helper(T x) { return table[x]; }
extern "C" __global__ void unused(float* x);
extern "C" __global__ void __launch_bounds__(128) unused(float* x) {
  printf("}"); // }
}
extern "C" __global__ void __launch_bounds__(128, 1) wanted(float* x) {
  if (x) { helper(0); }
}
""",
}


@pytest.mark.parametrize("language", TEXTS, ids=lambda language: language.name)
def test_a_function_keeps_what_it_needs_and_nothing_of_another_kernel(language):
    text = TEXTS[language]
    alone = function_alone(text, language, "wanted")
    assert functions_in(alone, language) == [name for name in functions_in(text, language) if name != "unused"]
    assert "unused" not in alone and alone.count("{") == alone.count("}")
    assert alone.count("helper") == text.count("helper") and "table" in alone and text.split("\n")[1] in alone
