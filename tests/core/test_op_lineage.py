"""Ops of MLIR and TVM's IR that have no source position, across passes that could mislead a diff."""

from pathlib import Path

import pytest

from support import cli_json, write_dump


def function(*lines):
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @f(%a: memref<f32>, %b: memref<f32>, %n: index) {{\n{body}  return\n}}\n"


def history(before, after, name, suffix=".mlir"):
    write_dump(Path("d"), before, ("Pass", after), suffix=suffix)
    return [(step["event"], step["name"]) for step in cli_json("why", "d", name)["history"]]


def test_two_chains_that_swap_places_and_numbers_keep_their_ops():
    def chains(first, second, stored):
        loads = [f"%0 = memref.load {first}[] : memref<f32>", f"%1 = memref.load {second}[] : memref<f32>"]
        powers = ["%2 = math.exp %0 : f32", "%3 = math.exp %1 : f32"]
        return function(*loads, *powers, f"memref.store {stored}, %a[] : memref<f32>")

    assert history(chains("%a", "%b", "%2"), chains("%b", "%a", "%3"), "%2") == [("introduced", "3")]


@pytest.mark.parametrize("event", ["hoisted", "sunk"])
def test_ops_that_cross_a_loops_header_have_moved_although_the_diff_moves_the_header(event):
    loop, end = ["scf.for %i = %n to %n step %n {"], ["memref.store %e, %b[] : memref<f32>", "}"]
    work = ["%x = memref.load %a[] : memref<f32>", "%e = math.exp %x : f32"]
    sides = [function(*loop, *work, *end), function(*work, *loop, *end)]
    assert history(*sides[:: 1 if event == "hoisted" else -1], "%e")[1:] == [(event, "e")]


def test_an_op_of_relax_is_the_call_that_it_is_legalized_to():
    def module(value):
        tensor = 'R.Tensor((4, 4), dtype="float32")'
        head = f"@R.function\ndef main(x: {tensor}):\n    cls = Module\n"
        return f"{head}    {value.format(tensor)}\n    return y\n"

    before, after = module("y: {} = R.exp(x)"), module("y = R.call_tir(cls.exp, (x,), out_ty={})")
    assert history(before, after, "y", ".py") == [("introduced", "y"), ("rewritten", "y")]


def test_a_view_that_is_spelled_anew_is_not_new():
    def kernel(view):
        return f'@T.prim_func\ndef f(w: T.Buffer((8, 8), "float32")):\n    flat = {view}\n    flat[0] = T.float32(0)\n'

    before, after = kernel("w.view(T.int64(64))"), kernel("T.decl_buffer((64,), data=w.data)")
    assert history(before, after, "flat", ".py") == [("introduced", "flat"), ("rewritten", "flat")]
