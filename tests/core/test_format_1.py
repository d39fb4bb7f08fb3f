"""Dumps of format 1, one from each compiler. Every later version must open them whole: never regenerate them."""

import pytest

import irlens
from support import cli, cli_json


@pytest.mark.parametrize(
    ("compiler", "passes", "no_ops", "step", "code"),
    [
        ("xla", 100, 86, "fusion", "define "),
        ("tvm", 52, 41, "VectorizeLoop", "define "),
        ("tilelang", 73, 41, "LowerTileOp", "__global__"),
    ],
)
def test_a_dump_of_format_1_opens_whole(dump, compiler, passes, no_ops, step, code):
    path = dump(f"format_1_{compiler}")
    (compile,) = irlens.load(path).compiles
    assert (compile.compiler, compile.status, len(compile.passes)) == (compiler, "complete", passes)
    assert sum(p.status == "no-op" for p in compile.passes) == no_ops
    assert compile.find(step).status == "changed"
    assert any(p.nested for p in compile.passes)
    assert code in cli("show", path, "code").out
    assert cli_json("compare", path, path)["same"] is True


def test_the_source_positions_of_format_1_are_read(dump):
    events = cli_json("blame", dump("format_1_tilelang"), "--op", "gemm")["events"]
    assert (events[-1]["pass"], events[-1]["sources"]) == ("LowerTileOp", ["workloads/tilelang_gemm.py:29"])
