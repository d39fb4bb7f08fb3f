"""What a GPU kernel in plain TIR missed and why, against the CUDA that TVM generates."""

import inspect

import pytest
import tvm
from tvm.s_tir import dlight
from tvm.script import tirx as T

import irlens
from generated_accesses import global_accesses
from irlens_instrument.analysis.kernel.statements import generated_statements, surveys

SM_80 = {"kind": "cuda", "arch": "sm_80", "max_shared_memory_per_block": 49152, "max_threads_per_block": 1024}


def built(build, *arguments, config=None, target=SM_80):
    """For the line that ends in `# this`: its activities, its generated statements and its `why`. Then all the code."""
    with irlens.trace("d") as recording, tvm.transform.PassContext(config=config):
        tvm.compile(build(*arguments), tvm.target.Target(target, host="llvm" if target is SM_80 else "c"))
    lines, first = inspect.getsourcelines(build)
    line = next(first + number for number, text in enumerate(lines) if text.endswith("# this\n"))
    compile = recording.compiles[-1]._listing.open()
    own = [found for survey in surveys(compile) for found in survey.activities if found.source == f"{__file__}:{line}"]
    statements = [text for _, text in generated_statements(compile, __file__, line)]
    code = "".join(compile.artifacts[name].read_text() for name in compile.code if name.endswith(".cu"))
    return own, statements, recording.why(f"{__file__}:{line}"), code


def causes(activities, what):
    return {miss.cause for activity in activities for miss in activity.missed if miss.what == what}


def shifted(stride, offset):
    @T.prim_func
    def copy(A: T.Buffer((2048,), "float32"), B: T.Buffer((512,), "float32")):
        T.launch_thread("blockIdx.x", 1)
        t = T.launch_thread("threadIdx.x", 128)
        for v in T.vectorized(4):
            B[t * 4 + v] = A[t * 8 + stride * v + offset]  # this

    return copy


@pytest.mark.parametrize(
    ("stride", "offset", "cause"), [(1, 1, "has the offset `1`"), (2, 0, "has a stride of 2"), (1, 4, None)]
)
def test_a_vector_that_is_not_aligned_or_not_dense_is_four_scalar_loads(stride, offset, cause):
    own, statements, why, code = built(shifted, stride, offset)
    width, count = (4, 4) if cause else (16, 1)
    assert [(found.kind, found.width, found.executions) for found in own] == [("store", 16, 1), ("load", width, count)]
    assert global_accesses(code, statements) == {("store", "", 16), ("load", "", width)}
    assert ("scalar loads" in " ".join(why.reasons)) == bool(cause)
    assert [cause in said for said in causes(own, "vectorize")] == ([True] if cause else [])


def staged(annotations):
    @T.prim_func(s_tir=True)
    def sums(A: T.Buffer((16, 128), "float32"), B: T.Buffer((16, 128), "float32")):
        for _ in T.thread_binding(1, thread="blockIdx.x"):
            for t in T.thread_binding(128, thread="threadIdx.x"):
                for k in T.serial(16, annotations=annotations):
                    with T.sblock():
                        tile = T.sblock_alloc_buffer((128,), "float32", scope="shared")
                        tile[t] = A[k, t]  # this
                        B[k, t] = tile[127 - t] * 2

    return sums


PLAN = {"software_pipeline_stage": [0, 1], "software_pipeline_order": [0, 1]}
ASYNCHRONOUS = {**PLAN, "software_pipeline_async_stages": [0]}


@pytest.mark.parametrize(
    ("annotations", "is_on", "what", "cause"),
    [
        ({}, True, "pipeline", 'has no "software_pipeline_stage"'),
        (PLAN, True, "asynchronous", 'has no "software_pipeline_async_stages"'),
        (ASYNCHRONOUS, False, "asynchronous", 'the pass config "tirx.use_async_copy" is not set'),
    ],
)
def test_a_synchronous_load_has_the_annotation_or_the_config_that_it_lacks(annotations, is_on, what, cause):
    own, statements, _, _ = built(staged, annotations, config={"tirx.use_async_copy": is_on})
    (said,) = causes(own, what)
    assert said.endswith(cause) and ", and" not in said and statements and "async" not in "".join(statements)


def test_with_the_advice_followed_the_load_is_asynchronous():
    own, statements, _, _ = built(staged, ASYNCHRONOUS, config={"tirx.use_async_copy": True})
    loads = [(found.means, found.width, found.executions, found.missed) for found in own if found.kind == "load"]
    assert loads == [("cp.async", 4, 1, []), ("cp.async", 4, 15, [])]
    assert sum("async" in text for text in statements) == 2


def scheduled():
    @T.prim_func(s_tir=True)
    def matmul(A: T.Buffer((1, 512, 512)), B: T.Buffer((512, 512)), C: T.Buffer((1, 512, 512))):
        for b, i, j, k in T.grid(1, 512, 512, 512):
            with T.sblock("C"):
                vb, vi, vj, vk = T.axis.remap("SSSR", [b, i, j, k])
                with T.init():
                    C[vb, vi, vj] = T.float32(0)
                C[vb, vi, vj] = C[vb, vi, vj] + A[vb, vi, vk] * B[vj, vk]  # this

    with tvm.target.Target(SM_80):
        return dlight.ApplyDefaultSchedule(dlight.gpu.Matmul())(tvm.IRModule({"main": matmul}))


def test_the_copies_that_a_schedule_adds_belong_to_the_line_that_they_serve():
    own, statements, _, code = built(scheduled)
    accesses = {(found.kind, found.means, found.width) for found in own if found.space == "global"}
    assert accesses == global_accesses(code, statements) == global_accesses(code)
    assert {(found.kind, bool(found.loop)) for found in own if found.space == "global"} == {
        ("load", True),
        ("store", False),
    }
    assert causes(own, "mma") == {"the product is written as loops over single elements"}


def on_a_cpu():
    @T.prim_func(s_tir=True)
    def double(A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32")):
        for i in range(64):
            B[i] = A[i] * 2  # this

    return double


def test_a_function_for_a_cpu_has_no_survey_but_has_its_statements_in_c():
    own, statements, _, _ = built(on_a_cpu, target={"kind": "c"})
    assert own == [] and [text.split()[0] for text in statements] == ["for", "B[i]"]


def in_rows(stride, lanes):
    @T.prim_func
    def copy(A: T.Buffer((64, stride), "float32"), B: T.Buffer((64, 1024), "float32")):
        b = T.launch_thread("blockIdx.x", 64)
        t = T.launch_thread("threadIdx.x", 128)
        for v in T.vectorized(lanes):
            B[b, t * lanes + v] = A[b, t * lanes + v]  # this

    return copy


@pytest.mark.parametrize(("stride", "lanes", "width"), [(1026, 4, 4), (1028, 8, 4), (1026, 2, 8)])
def test_rows_that_are_no_multiple_of_the_vector_are_a_cause(stride, lanes, width):
    own, statements, _, code = built(in_rows, stride, lanes)
    (cause,) = causes([found for found in own if found.kind == "load"], "vectorize")
    assert f"the row stride of A is {stride}, which is not a multiple of {max(lanes, 4)}" in cause
    assert ("load", "", width) in global_accesses(code, statements)


def test_a_vector_of_32_bytes_is_two_accesses():
    own, _, why, code = built(in_rows, 1024, 8)
    assert "BindTarget" not in " ".join(why.reasons)
    assert [(found.width, found.executions) for found in own] == [(16, 2), (16, 2)] and "ulonglong4" in code


def summed(threads):
    @T.prim_func(s_tir=True)
    def total(A: T.Buffer((8, 1024), "float32"), S: T.Buffer((8,), "float32")):
        for i, k in T.grid(8, 1024):
            with T.sblock("S"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    S[vi] = T.float32(0)
                S[vi] = S[vi] + A[vi, vk]  # this

    schedule = tvm.s_tir.Schedule(total)
    row, column = schedule.get_loops(schedule.get_sblock("S"))
    schedule.bind(row, "blockIdx.x")
    schedule.bind(schedule.split(column, [None, threads])[1], "threadIdx.x")
    return schedule.mod


@pytest.mark.parametrize(("threads", "means"), [(32, "shuffles"), (256, "shared memory")])
def test_the_steps_of_a_reduction_across_threads_are_one_reduction(threads, means):
    own, _, _, code = built(summed, threads)
    assert [found.means for found in own if found.kind == "reduction"] == [means] and code.count("__shfl_down") > 4
