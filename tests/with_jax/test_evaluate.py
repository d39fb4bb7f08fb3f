"""The evaluator of offsets agrees with XLA, at the edges of each integer type too."""

import itertools

import numpy as np
import pytest

from hlo_runner import run
from irlens_instrument.ir.hlo.execution.evaluate import Evaluator, Frame
from irlens_instrument.ir.hlo.execution.values import limits
from irlens_instrument.ir.hlo.syntax.module import HloModule

pytestmark = pytest.mark.one_release

TYPES = ["s8", "u8", "s16", "s32", "u32", "s64", "u64"]
BINARY = "add subtract multiply divide remainder minimum maximum and or xor".split()  # noqa: SIM905
SHIFTS = ["shift-left", "shift-right-logical", "shift-right-arithmetic"]


def literal(values):
    return f"constant({{{', '.join(map(str, values))}}})"


def assert_agrees(given, results):
    """`results` are right-hand sides, each of which is compared on all 8 partitions."""
    names = [f"r{number}" for number in range(len(results))]
    lines = [
        "%unused = f32[1] parameter(0)",
        "%id = u32[] partition-id()",
        *given,
        *(f"%{name} = {result}" for name, result in zip(names, results, strict=True)),
        f"ROOT %all = ({', '.join(result.split()[0] for result in results)}) tuple({', '.join(names)})",
    ]
    text = "HloModule m, num_partitions=8\n\nENTRY %main {\n  " + "\n  ".join(lines) + "\n}\n"
    actual = run(text, np.zeros((8, 1), np.float32))
    for partition in range(8):
        frame = Frame(Evaluator(partition), HloModule(text).entry)
        for name, result, rows in zip(names, results, actual, strict=True):
            assert list(frame.value(name).values) == rows[partition].ravel().tolist(), (result, partition)


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.slow
def test_arithmetic_overflows_and_divides_as_xla_does(element):
    within = limits(element)
    edges = [within.start, within.start + 1, -7, -1, 0, 1, 2, 7, 8, 31, 32, 63, 64, within.stop - 2, within.stop - 1]
    left, right = zip(*itertools.product([edge for edge in edges if edge in within], repeat=2), strict=True)
    array, flags = f"{element}[{len(left)}]", f"pred[{len(left)}]"
    # The partition id keeps XLA from folding the constants, so this is the generated code's arithmetic.
    given = [
        f"%small = {element}[] convert(%id)",
        f"%spread = {array} broadcast(%small), dimensions={{}}",
        f"%left = {array} {literal(left)}",
        f"%right = {array} {literal(right)}",
        f"%a = {array} add(%left, %spread)",
        f"%b = {array} subtract(%right, %spread)",
        f"%less = {flags} compare(%a, %b), direction=LT",
        f"%high = {array} maximum(%b, %spread)",
    ]
    results = [
        *(f"{array} {op}(%a, %b)" for op in BINARY + SHIFTS),
        *(f"{array} {op}(%a)" for op in ["negate", "not", *(["abs", "sign"] if element[0] == "s" else [])]),
        *(f"{flags} compare(%a, %b), direction={way}" for way in ["EQ", "NE", "LE", "GT", "GE"]),
        *(f"{other}[{len(left)}] convert(%a)" for other in [*TYPES, "pred"]),
        f"{array} select(%less, %a, %b)",
        f"{array} clamp(%spread, %a, %high)",
        f"{array} convert(%less)",
        f"{flags} not(%less)",
    ]
    assert_agrees(given, results)


def test_tables_are_rearranged_and_looked_up_as_xla_does():
    given = [
        "%flat = s32[24] " + literal(range(100, 124)),
        "%cube = s32[2,3,4] reshape(%flat)",
        "%me = s32[] convert(%id)",
        "%three = s32[] constant(3)",
        "%low = s32[] subtract(%me, %three)",
        "%huge = u32[] not(%id)",
        "%row = s32[4] iota(), iota_dimension=0",
        "%spread = s32[4] broadcast(%low), dimensions={}",
        "%places = s32[4] multiply(%row, %spread)",
        "%column = s32[4,1] reshape(%places)",
    ]
    results = [
        "s32[4,2,3] transpose(%cube), dimensions={2,0,1}",
        "s32[2,3,4] reverse(%cube), dimensions={0,2}",
        "s32[1,2,2] slice(%cube), slice={[1:2], [0:3:2], [1:3]}",
        "s32[2,6,4] concatenate(%cube, %cube), dimensions={1}",
        "s32[2,4,3] broadcast(%row), dimensions={1}",
        "s32[3,5] iota(), iota_dimension=1",
        "s32[1,2,2] dynamic-slice(%cube, %me, %low, %me), dynamic_slice_sizes={1,2,2}",
        "s32[3] dynamic-slice(%flat, %huge), dynamic_slice_sizes={3}",
        "s32[4] gather(%flat, %column), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, "
        "index_vector_dim=1, slice_sizes={1}",
        "u32[] bitcast-convert(%low)",
    ]
    assert_agrees(given, results)
