"""What a kernel missed and why, against the code that TileLang generates with and without the advice."""

import importlib.util
import random
import re
import textwrap
from itertools import count
from pathlib import Path

import pytest
import tilelang
from tilelang_attention import target_for

import irlens
from generated_accesses import global_accesses
from irlens_instrument.analysis.hints.kernels import hints as hints_of
from irlens_instrument.analysis.kernel.statements import generated_statements, surveys
from irlens_instrument.analysis.kernel.table import tables
from irlens_instrument.analysis.kernel.wording import by_loop

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

_NUMBERS = count()


class Kernel:
    """The function `main` of a text, lowered. A line is named by a part of it."""

    def __init__(self, text, arch="sm_80", config=None):
        self.text = f"import tilelang.language as T\n{text}"
        self.file = Path(f"kernel_{next(_NUMBERS)}.py").absolute()
        self.file.write_text(self.text)
        spec = importlib.util.spec_from_file_location(self.file.stem, self.file)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        context = tilelang.tvm.transform.PassContext(config=config)
        with irlens.trace(self.file.stem) as recording, target_for(arch) as target, context:
            self.code = tilelang.lower(module.main, target=target).kernel_source
        self.recording, self.compile = recording, recording.compiles[-1]._listing.open()
        (self.survey,) = surveys(self.compile)

    def line(self, part):
        return next(number for number, line in enumerate(self.text.splitlines(), 1) if part in line)

    def why(self, part):
        return self.recording.why(f"{self.file}:{self.line(part)}")

    def does(self, part):
        return [found for found in self.survey.activities if found.source == f"{self.file}:{self.line(part)}"]

    def missed(self, part, what):
        return list(dict.fromkeys(miss for found in self.does(part) for miss in found.missed if miss.what == what))

    def statements(self, part):
        return generated_statements(self.compile, self.file.name, self.line(part))

    def accesses(self, part):
        return global_accesses(self.code, [text for _, text in self.statements(part)])


IM2COL = """
@T.prim_func
def main(X: T.Tensor((8, 32, 32, 128), "float16"), W: T.Tensor((1152, 128), "float16"), O: T.Tensor((8192, 128))):
    with T.Kernel(128, threads=256) as b:
        x, w = T.alloc_shared((64, 32), "float16"), T.alloc_shared((32, 128), "float16")
        acc = T.alloc_fragment((64, 128), "float32")
        T.clear(acc)
        for j in T.Pipelined(36, num_stages=3):
            T.im2col(X, x, b, j, 3, 1, 1, 1)
            T.copy(W[j * 32, 0], w)
            T.gemm(x, w, acc)
        T.copy(acc, O[b * 64, 0])
"""


def test_a_tma_load_has_its_own_call_and_its_mbarrier_as_its_wait():
    kernel = Kernel(IM2COL, "sm_90a")
    copy = kernel.why("T.copy(W")
    assert copy.to_json()["code_calls"] == ["tl::tma_load"]
    assert kernel.why("im2col").to_json()["code_calls"] == ["tl::tma_load_im2col"]
    assert "It signals the mbarrier mbarrier[0:3]" in copy.reasons[-1] and "mbarrier_wait_parity" in copy.reasons[-1]
    assert "tma_load(W_desc, mbarrier[(j % 3)]" in kernel.code and "mbarrier[(j_1 % 3)].wait" in kernel.code
    assert not kernel.missed("T.copy(W", "pipeline") and kernel.survey.threads == 384


def test_the_accesses_in_a_loop_are_counted_apart_from_those_before_it():
    kernel = Kernel(IM2COL)
    loads = [(own.width, own.executions, bool(own.loop)) for own in kernel.does("im2col") if own.kind == "load"]
    assert loads == [(16, 1, False), (16, 1, False), (2, 272, True)]
    assert kernel.accesses("im2col") == {("load", "", 2), ("load", "", 16)}
    assert kernel.why("im2col").reasons[0].startswith("It ends as scalar")
    assert sum(own.executions for own in kernel.does("T.gemm") if own.kind == "matmul") == 36 * 16


def test_the_generated_statements_of_a_line_have_their_numbers_in_the_code():
    kernel = Kernel(IM2COL)
    lines = kernel.code.splitlines()
    parts = ("T.clear", "im2col", "T.copy(W", "T.gemm", "T.copy(acc")
    found = {part: dict(kernel.statements(part)) for part in parts}
    assert all(lines[number - 1] == text for own in found.values() for number, text in own.items())
    assert sum(map(len, found.values())) == len(set().union(*found.values()))
    for part, mark in zip(parts[1:], (r"\bX(?:\[| \+)", r"\bW\[", "mma_sync<|ldmatrix", r"\(O \+"), strict=True):
        marked = {number for number, line in enumerate(lines, 1) if re.search(mark, line)}
        assert marked and marked <= found[part].keys()
    assert generated_statements(kernel.compile, kernel.file.name, 1) == []


def test_a_reduction_and_an_atomic_have_the_line_that_asks_for_them():
    kernel = Kernel("""
@T.prim_func
def main(A: T.Tensor((64, 4096)), B: T.Tensor((64,))):
    with T.Kernel(64, threads=128) as b:
        row, top, total = T.alloc_fragment((4096,), "float32"), T.alloc_fragment((1,), "float32"), T.alloc_fragment((1,), "float32")
        T.copy(A[b, 0], row)
        T.reduce_max(row, top, dim=0)

        T.reduce_sum(row, total, dim=0)
        T.atomic_add(B[b], top[0] + total[0])
""")  # noqa: E501
    for part, op in (("reduce_max", "MaxOp"), ("reduce_sum", "SumOp")):
        assert [own.means for own in kernel.does(part) if own.kind == "reduction"] == ["shared memory"]
        assert [op in text for _, text in kernel.statements(part) if "AllReduce" in text] == [True]
        assert "a reduction across threads" in kernel.why(part).reasons[0]
    assert [(own.kind, own.space, own.width) for own in kernel.does("atomic_add")] == [("atomic", "global", 4)]


ELEMENTWISE = """
n, m = T.dynamic("n"), T.dynamic("m")
@T.prim_func
def main({parameters}):
    with T.Kernel({blocks}, threads={threads}) as b:
        for i in T.Parallel({tile}):
            {test}
                out[{row}b * {tile} + i] = {first}[{index}] + {second}[{row}b * {tile} + i]
"""
"""`second` and the unused parameters are innocent."""


def elementwise(seed, cause, *, is_mended):
    """A kernel, and what the cause and the fix must say."""
    choice = random.Random(seed)
    first, second, *unused = choice.sample(["src", "bias", "gate", "mask", "scale"], 4)
    dtype, lanes = choice.choice([("float16", 8), ("bfloat16", 8), ("float32", 4)])
    threads, odd = choice.choice([64, 128]), choice.choice([1, 3, 5])
    tile = threads * lanes * choice.choice([1, 2])
    size, at = 16 * tile, f"b * {tile} + i"
    shapes = {"out": (size,), first: (4 * size,), second: (size,), **dict.fromkeys(unused, (size + odd,))}
    parts = {"blocks": 8, "test": "if True:", "row": "", "index": at}
    if cause == "offset":
        parts["index"] = f"{at} + {lanes if is_mended else odd}"
        said = f"the index of {first} has the offset `{odd}`", f"multiple of {lanes}"
    elif cause == "argument":
        parts["index"] = f"{at} + {f'{lanes} * (shift % 4)' if is_mended else 'shift % 4'}"
        said = f"the index of {first} has the offset `shift % 4`", f"multiple of {lanes}"
    elif cause == "stride":
        parts["index"] = at if is_mended else f"({at}) * 2"
        said = f"of {first} has a stride of 2", f"Lay {first} out"
    elif cause == "rows":
        shapes[first], parts["index"] = (8, tile + (lanes if is_mended else odd)), "b, i"
        said = f"the row stride of {first} is {tile + odd}", f"Pad the rows of {first} to a multiple of {lanes}"
    elif cause == "dynamic rows":
        shapes[first], parts["index"] = (8, f"{lanes} * m" if is_mended else "m"), "b, i"
        shapes[unused[0]] = ("m",)
        said = f"the row stride of {first} is m", f"`{lanes} * m`"
    elif cause == "bounds":
        shapes["out"] = (size if is_mended else "n",)
        said = "the bounds check that LegalizeSafeMemoryAccess added", "Make n a constant"
    else:
        parts["test"] = f"if {at} < {6 * tile + (lanes if is_mended else odd)}:"
        said = f"< {6 * tile + odd}` can differ", f"multiple of {lanes}"
    tensors = [f'{name}: T.Tensor(({", ".join(map(str, shape))},), "{dtype}")' for name, shape in shapes.items()]
    parameters = ", ".join(choice.sample([*tensors, "shift: T.int32", "count: T.int32"], len(tensors) + 2))
    names = {"parameters": parameters, "threads": threads, "tile": tile, "first": first, "second": second}
    return ELEMENTWISE.format(**names, **parts), said, [second, *unused, "count"]


@pytest.mark.parametrize(
    ("seed", "cause"), list(enumerate(["offset", "argument", "stride", "rows", "dynamic rows", "bounds", "condition"]))
)
def test_a_narrow_access_has_its_planted_cause_and_the_fix_widens_it(seed, cause):
    text, (reason, fix), innocent = elementwise(seed, cause, is_mended=False)
    planted, mended = Kernel(text), Kernel(elementwise(seed, cause, is_mended=True)[0])
    missed = planted.missed("out[", "vectorize")
    assert missed and all(reason in miss.cause and fix in miss.fix for miss in missed)
    assert not any(name in miss.cause for name in innocent for miss in missed)
    widths = {width for _, _, width in planted.accesses("out[")}
    assert max(widths) < 16 and {miss.seen for miss in missed} == {f"{width} bytes, not 16" for width in widths}
    assert mended.accesses("out[") == {("load", "", 16), ("store", "", 16)} and not mended.missed("out[", "vectorize")


GEMM = """
@T.prim_func
def main(A: T.Tensor((512, {row}), T.{stored}), B: T.Tensor((512, 512), T.{dtype}), C: T.Tensor((512, 512)), on: T.Tensor((16,), "int32")):
    with T.Kernel(4, 4, threads={threads}) as (x, y):
        a, b = T.alloc_shared(({rows}, 32), T.{dtype}), T.alloc_shared(({columns}, 32), T.{dtype})
        acc, staged = T.alloc_fragment(({rows}, {columns}), "float32"), T.alloc_shared(({rows}, {columns}), "float32")
        T.clear(acc)
        for k in {loop}:
            if {test}:
                {copy}
            T.copy(B[x * {columns}, k * 32], b)
            T.gemm(a, b, acc, transpose_B=True)
        T.copy(acc, staged)
        T.copy(staged, C[y * {rows}, x * {columns}])
"""  # noqa: E501


def gemm(seed, **planted):
    choice = random.Random(seed)
    dtype = planted.get("dtype") or choice.choice(["float16", "bfloat16"])
    parts = {
        "dtype": dtype,
        "stored": dtype,
        "row": choice.choice([512, 520]),
        "threads": 128,
        "rows": choice.choice([64, 128]),
        "columns": choice.choice([64, 128]),
        "loop": f"T.Pipelined(16, num_stages={choice.choice([2, 3])})",
        "test": "True",
        "copy": "T.copy(A[y * 64, k * 32], a)",
    }
    return GEMM.format(**parts | planted)


COMPUTES = "for i, j in T.Parallel(64, 32):\n                    a[i, j] = A[y * 64 + i, k * 32 + j] * 2"
OF_LOADS = [
    ({"stored": "float32"}, "asynchronous", "the copy casts float32 to", "Give A and a the same type"),
    ({"row": 513}, "asynchronous", "needs 4: the row stride of A is 513", "Pad the rows of A"),
    ({"test": "on[k] > 0"}, "asynchronous", "it is under `if on[k] > 0`", "outside the `if`"),
    (
        {"copy": COMPUTES, "rows": 64},
        "asynchronous",
        "it computes on what it loads",
        "Copy A unchanged to other shared memory",
    ),
    ({"loop": "T.serial(16)"}, "pipeline", "has no num_stages", "T.Pipelined"),
]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(OF_LOADS)))
def test_a_synchronous_load_has_its_planted_cause_and_the_fix_makes_it_asynchronous(seed, case):
    change, what, cause, fix = case
    planted, mended = Kernel(gemm(seed, **change)), Kernel(gemm(seed))
    (miss,) = planted.missed("A[", what)
    assert cause in miss.cause and fix in miss.fix and ", and it" not in miss.cause
    assert {means for _, means, _ in planted.accesses("A[")} == {""}
    assert bool(planted.missed("B[", "asynchronous")) == (what == "pipeline")
    assert mended.accesses("A[") == {("load", "cp.async", 16)}
    assert not any(activity.missed for activity in mended.survey.activities)


@pytest.mark.parametrize(
    ("change", "config", "mended", "cause"),
    [
        ({"rows": 32}, None, {}, "M is 32, and wgmma needs 64"),
        ({"threads": 64}, None, {}, "the kernel has 64 threads, and wgmma needs a multiple of 128"),
        ({}, {"tl.disable_wgmma": True}, {}, 'the pass config "tl.disable_wgmma" is set'),
        (
            {"dtype": "float32"},
            None,
            {"dtype": "tfloat32"},
            "its operands are float32, which TileLang does not give to wgmma",
        ),
    ],
)
def test_a_gemm_on_an_older_mma_has_its_planted_cause_and_the_fix_gives_wgmma(change, config, mended, cause):
    planted, mended = Kernel(gemm(0, **change), "sm_90a", config), Kernel(gemm(0, **mended), "sm_90a")
    assert [(miss.seen, miss.cause) for miss in planted.missed("T.gemm", "mma")] == [("mma.sync, not wgmma", cause)]
    assert "tl::mma_sync<" in planted.code and "tl::wgmma_ss<" in mended.code
    assert not any(activity.missed for activity in mended.survey.activities)
    precisions = {own.precision for kernel in (planted, mended) for own in kernel.does("T.gemm")}
    assert ("tf32" in precisions) == ("dtype" in change) == ("kTensorFloat32" in planted.code)


def copying(size):
    return Kernel(f"""
m = T.dynamic("m")
@T.prim_func
def main(A: T.Tensor(({size},), "float16"), B: T.Tensor((4, 1024), "float16"), unused: T.Tensor((m,))):
    with T.Kernel(4, threads=128) as b:
        tile = T.alloc_shared((1024,), "float16")
        T.copy(A[b * 1024], tile)
        T.copy(tile, B[b, 0])
""")


@pytest.mark.parametrize(("size", "fix", "padded"), [(1001, "Pad A", 1008), ("m", "`8 * m`", "8 * m")])
def test_a_copy_that_may_reach_past_the_end_has_the_size_as_its_cause(size, fix, padded):
    planted = copying(size)
    (miss,) = planted.missed("T.copy(A", "vectorize")
    assert f"bounds check, and the size {size} of A" in miss.cause and fix in miss.fix
    assert planted.accesses("T.copy(A") == {("load", "", 2)} and copying(padded).accesses("T.copy(A") == {
        ("load", "", 16)
    }


def test_rows_that_tma_cannot_take_are_the_cause_of_a_producers_plain_loads():
    planted = Kernel(gemm(0, row=514), "sm_90a")
    assert [miss.cause for miss in planted.missed("A[", "asynchronous")] == [
        "the row stride of A is 514, and TMA needs a multiple of 8"
    ]
    assert planted.accesses("A[") == {("load", "", 4)} and planted.accesses("B[") == {("load", "TMA", None)}


def test_a_gemm_without_an_mma_says_so():
    kernel = Kernel(gemm(0, dtype="float32"), "sm_75")
    assert {(own.means, own.precision) for own in kernel.does("T.gemm") if own.kind == "matmul"} == {("FMA", "f32")}
    (miss,) = kernel.missed("T.gemm", "mma")
    assert miss.cause == "its operands are float32, for which sm_75 has no MMA" and "mma_sync" not in kernel.code


def test_a_loop_whose_only_copy_casts_is_not_called_pipelined():
    kernel = Kernel("""
@T.prim_func
def main(H: T.Tensor((1024, 60), "float16"), O: T.Tensor((64, 64), "float32")):
    with T.Kernel(1, threads=128):
        s, acc = T.alloc_shared((64, 32), "float32"), T.alloc_fragment((64, 32), "float32")
        T.clear(acc)
        for j in T.Pipelined(16, num_stages=3):
            T.copy(H[j * 64, 0], s)
            for x, y in T.Parallel(64, 32):
                acc[x, y] += s[x, y]
        T.copy(acc, O[0, 0])
""")
    said = kernel.why("T.Pipelined").reasons[0]
    assert "no asynchronous load" in said and f":{kernel.line('T.copy(H')} is synchronous" in said
    assert "casts float16 to float32" in kernel.missed("T.copy(H", "asynchronous")[0].cause
    assert "pipelined" not in said and "cp_async_gs" not in kernel.code


def test_a_target_for_which_no_loop_is_pipelined_is_the_cause():
    old, new = Kernel(gemm(0), "gfx942"), Kernel(gemm(0), "gfx950")
    assert [miss.cause for miss in old.missed("A[", "pipeline")] == ["TileLang pipelines no loop for gfx942"]
    assert not new.missed("A[", "pipeline") and new.survey.shared_bytes >= old.survey.shared_bytes
    assert [
        len([text for _, text in kernel.statements("A[") if re.search(r"\bA\b", text)]) > 1 for kernel in (old, new)
    ] == [False, True]


def hints(kernel):
    return sorted({hint.rule for table in tables(kernel.compile) for hint in hints_of(table)})


def filling(fill, arch="sm_80", *, loop="for k in T.Pipelined(16, num_stages=2):", last="T.gemm(a, b, acc)"):
    """A gemm whose left operand is filled by some statements."""
    body = textwrap.indent("\n".join([*fill, "T.copy(B[k * 32, 0], b)", last]), " " * 12)
    text = f"""
@T.prim_func
def main(A: T.Tensor((512, 512), T.float16), B: T.Tensor((512, 64), T.float16), Q: T.Tensor((64, 512), T.int8), C: T.Tensor((64, 64)), n: T.int32):
    with T.Kernel(1, threads=128):
        a, raw = T.alloc_shared((64, 32), T.float16), T.alloc_shared((64, 32), T.float16)
        b, turned = T.alloc_shared((32, 64), T.float16), T.alloc_shared((32, 64), T.float16)
        acc, held = T.alloc_fragment((64, 64), T.float32), T.alloc_fragment((64, 32), T.float16)
        trip = T.alloc_var(T.int32, 0)
        T.clear(acc)
        {loop}
{body}
        T.copy(acc, C)
"""  # noqa: E501
    return Kernel(text, arch)


TILE, ELEMENT = "for i, j in T.Parallel(64, 32):", "A[i, k * 32 + j]"
PLAIN = "T.copy(A[0, k * 32], a)"


def test_a_while_is_a_loop_that_is_not_pipelined():
    kernel = filling(["k = trip", PLAIN], loop="while trip < n:", last="T.gemm(a, b, acc)\ntrip += 1")
    assert {own.loop for own in kernel.does(PLAIN)} == {f"{kernel.file}:{kernel.line('while')}"}
    assert {own.loop for own in kernel.does("T.copy(acc")} == {None}
    (miss,) = kernel.missed(PLAIN, "pipeline")
    assert "is a `while`" in miss.cause and hints(kernel) == ["not-pipelined"]
    assert miss.cause in " ".join(str(kernel.why("while")).split())


@pytest.mark.parametrize(
    ("fill", "cause", "hinted"),
    [
        ([f"  a[i, j] = T.if_then_else(i < n, {ELEMENT}, 0)"], "it masks what it loads", True),
        (["  if i < n:", f"    a[i, j] = {ELEMENT}", "  else:", "    a[i, j] = 0"], "an `else` stores", True),
        ([f"  a[i, j] = {ELEMENT} * 2"], "it computes on what it loads", True),
        (["  a[i, j] = T.cast(Q[i, k * 32 + j], T.float16) * 2"], "it computes on what it loads", False),
    ],
)
def test_what_is_no_plain_copy_is_not_pipelined_and_has_a_hint_unless_it_dequantizes(fill, cause, hinted):
    kernel = filling([TILE, *fill])
    (miss,) = kernel.missed("k * 32 + j]", "pipeline")
    assert miss.cause.startswith(cause) and miss.fix.endswith("other shared memory, and fill a from that")
    assert hints(kernel) == ["not-pipelined"] * hinted


def test_a_mask_between_two_shared_buffers_leaves_the_copy_asynchronous():
    kernel = filling(["T.copy(A[0, k * 32], raw)", TILE, "  a[i, j] = T.if_then_else(i < n, raw[i, j], 0)"])
    assert kernel.accesses("T.copy(A") == {("load", "cp.async", 16)} and not hints(kernel)


def test_an_operand_that_is_loaded_into_registers_has_a_hint():
    assert hints(filling(["T.copy(A[0, k * 32], held)"], last="T.gemm(held, b, acc)")) == ["not-pipelined"]


def test_a_transposed_operand_has_one_fix_in_either_order_of_its_loops():
    for loops in (TILE, "for j, i in T.Parallel(32, 64):"):
        kernel = filling([loops, "  a[i, j] = A[k * 32 + j, i]"])
        (miss,) = kernel.missed("a[i, j]", "vectorize")
        assert miss.fix == "Give a the order of dimensions that A has, and let T.gemm transpose it"
        assert hints(kernel) == ["scalar-access"]
    mended = filling(["T.copy(A[k * 32, 0], turned)"], last="T.gemm(turned, b, acc, transpose_A=True)")
    assert mended.accesses("T.copy(A") == {("load", "cp.async", 16)} and not hints(mended)


def test_a_producer_and_a_consumer_are_counted_apart_and_static_shared_memory_is_padded():
    kernel = filling([PLAIN], "sm_90a")
    waits = [own for own in kernel.does("T.Pipelined") if own.kind == "wait"]
    assert [{own.warps for own in part} for part in by_loop(waits)] == [{"producer"}, {"consumer"}]
    assert "extern __shared__ __align__(1024)" in kernel.code and kernel.survey.shared_bytes == 1024 + 4 * 4096


def test_a_copy_on_gfx950_is_synchronous_whatever_its_call_is_named():
    (miss,) = filling([PLAIN], "gfx950").missed(PLAIN, "asynchronous")
    template = (Path(tilelang.__file__).parent / "src/tl_templates/hip/copy.h").read_text()
    assert "through registers" in miss.cause and "*(uint4 *)lds_base_ptr = *(const uint4 *)global_base_ptr" in template


def test_the_fix_for_an_older_mma_on_blackwell_names_all_that_tcgen05_needs():
    (miss,) = filling([PLAIN], "sm_100a").missed("T.gemm", "mma")
    assert all(part in miss.fix for part in ("T.alloc_tmem", "T.alloc_barrier(1)", "clear_accum", "fragment"))
    mended = Kernel(
        """
@T.prim_func
def main(A: T.Tensor((64, 512), T.float16), B: T.Tensor((512, 64), T.float16), C: T.Tensor((64, 64))):
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((64, 32), T.float16), T.alloc_shared((32, 64), T.float16)
        acc, read, done = T.alloc_tmem((64, 64), T.float32), T.alloc_fragment((64, 64), T.float32), T.alloc_barrier(1)
        for k in T.Pipelined(16, num_stages=2):
            T.copy(A[0, k * 32], a)
            T.copy(B[k * 32, 0], b)
            T.gemm(a, b, acc, mbar=done, clear_accum=k == 0)
        T.copy(acc, read)
        T.copy(read, C)
""",
        "sm_100a",
    )
    assert "tl::tcgen05mma" in mended.code and not mended.missed("T.gemm", "mma")


def moving(*statements, threads=128, config=None):
    body = textwrap.indent("\n".join(statements), " " * 8)
    text = f"""
s = T.dynamic("s")
@T.macro
def load(source, tile):
    T.copy(source, tile)
@T.prim_func
def main(X: T.Tensor((32, 32), T.float16), Y: T.Tensor((32, 32), T.float16), Odd: T.Tensor((32, 33), T.float16), S: T.StridedTensor((32, 32), (s, 1), T.float16), Q: T.Tensor((32, 32), T.int8)):
    with T.Kernel(1, threads={threads}):
        one, two = T.alloc_shared((32, 32), T.float16), T.alloc_shared((32, 32), T.float16)
        held = T.alloc_fragment((32, 32), T.float32)
{body}
"""  # noqa: E501
    return Kernel(text, config=config)


SQUARE = "for i, j in T.Parallel(32, 32):"
TURNED = ["T.copy(X, one)", SQUARE, "  two[i, j] = one[j, i]", "T.copy(two, Y)"]
UNALIGNED = "T.copy(Odd[:, 0:32], held)"


@pytest.mark.parametrize(
    ("statements", "settings", "cause", "fix", "mended"),
    [
        ([SQUARE, "  Y[i, j] = X[j, i]"], {}, "dimension 0 of X", "a shared tile each", TURNED),
        (["T.copy(X, one)", SQUARE, "  Y[i, j] = one[j, i]"], {}, "dimension 0 of one", "a second shared", TURNED),
        (["T.copy(S, Y)"], {}, "of S is s,", "`T.assume(s % 8 == 0)`", ["T.assume(s % 8 == 0)", "T.copy(S, Y)"]),
        (["T.copy(X, Y, coalesced_width=2)"], {}, "coalesced_width of 2", "Leave", ["T.copy(X, Y)"]),
        (["T.copy(X, Y)"], {"config": {"tirx.disable_vectorize": True}}, "disable_vectorize", "Leave", None),
        (["T.copy(X, Y)"], {"threads": 96}, "1024 elements do not divide among 96 threads", "8 times", None),
        (
            [UNALIGNED, "T.copy(held, Y)"],
            {},
            "the layout of the fragment held",
            "to shared memory first",
            [UNALIGNED, "T.copy(held, one)", "T.copy(one, Y)"],
        ),
        ([SQUARE, "  Y[j, i] = X[j, i]"], {}, "dimension 0 of X", "Let the innermost loop", None),
    ],
)
def test_a_narrow_store_has_one_cause_and_a_fix_that_widens_it(statements, settings, cause, fix, mended):
    (miss,) = moving(*statements, **settings).missed(statements[-1], "vectorize")
    assert cause in miss.cause and fix in miss.fix
    assert not mended or ("store", "", 16) in moving(*mended).accesses(mended[-1])


def test_a_dequantizing_load_is_not_told_to_change_its_type():
    (miss,) = moving("T.copy(Q, Y)", threads=64).missed("T.copy(Q", "vectorize")
    assert "casts between int8 and float16" in miss.cause and miss.fix is None


def test_a_scalar_product_has_the_precision_that_its_operands_are_cast_to():
    product = "    held[i, j] += T.cast(X[i, k], T.float32) * T.cast(Odd[k, j], T.float32)"
    kernel = moving("T.clear(held)", SQUARE, "  for k in T.serial(32):", product, "T.copy(held, Y)")
    assert {own.precision for own in kernel.does(product) if own.kind == "matmul"} == {"f32"}


def test_the_call_of_a_macro_leads_to_the_macros_lines():
    kernel = moving("load(X, one)", "T.copy(one, Y)")
    with pytest.raises(irlens.InputError, match=f"macro, ask about {kernel.file.name}:{kernel.line('T.copy(source')}"):
        kernel.why("load(X")


def test_the_operands_of_a_float64_gemm_are_narrow_by_their_layout():
    kernel = Kernel(gemm(0, dtype="float64", rows=32, columns=32).replace('"float32"', '"float64"'))
    (miss,) = kernel.missed("A[", "vectorize")
    assert "swizzled layout" in miss.cause and kernel.accesses("A[") == {("load", "cp.async", 8)}
