"""MLIR as irlens reads it and as `jaxlib.mlir` does, and the logs of jaxlib's own pass manager."""

import io
import itertools
import os
import re
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax._src.interpreters.mlir import make_ir_context
from jax._src.lib import tpu
from jax.experimental import pallas as pl
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

import irlens
from irlens_instrument.ir.mlir.module import Mlir
from support import OWN_DUMPS

pytestmark = [pytest.mark.one_release, pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")]

IMPLICIT = ("scf.yield", "tpu.yield")
"""The custom form leaves these out where they have no operands."""


def model(x):
    def step(carry, row):
        carry = lax.switch(row[0].astype(int), [jnp.sin, jnp.cumsum, jnp.sort], carry)
        return lax.fori_loop(2, 9, lambda i, c: jnp.tanh(c).at[i].add(row[i] * row[i]), carry), jnp.argmax(row)

    return lax.scan(step, x[0], jax.nn.relu(x))


def stablehlo():
    return jax.jit(model).lower(jnp.ones((5, 16))).as_text(debug_info=True)


def mosaic():
    """From this jaxlib, since each changes the dialect's syntax. Lowering for a TPU needs none."""

    def kernel(x, out):
        out[...] = lax.fori_loop(0, 5, lambda _, total: total @ x[...], x[...])

        @pl.when(pl.program_id(0) == 0)
        def _():
            out[...] -= out[...].max(axis=1, keepdims=True)

    x = jax.ShapeDtypeStruct((128, 128), jnp.float32)
    with redirect_stdout(io.StringIO()) as printed:
        jax.jit(pl.pallas_call(kernel, x, grid=(4,), debug=True)).trace(x).lower(lowering_platforms=("tpu",))
    return re.search(r"(?ms)^module .*?^}", printed.getvalue())[0]


def kernel_dump(name, suffix):
    compiles = {each.name: each for each in irlens.load(OWN_DUMPS / "triton-kernel-dump.tar.xz").compiles}
    return (compiles[name].path / f"{name}.{suffix}").read_text()


def lowered(pass_name):
    (compile,) = irlens.load(OWN_DUMPS / "mlir-opt-before-and-after.log.xz").compiles
    return next(each for each in compile.passes if each.name == pass_name).after


TEXTS = {
    "stablehlo": stablehlo,
    "mosaic": mosaic,
    "scf": lambda: lowered("lower-affine"),
    "cf": lambda: lowered("convert-scf-to-cf"),
    # The newest MLIR refuses a constant whose attribute is of another type.
    "llvm": lambda: lowered("convert-to-llvm").replace(" : index) : i64", " : i64) : i64"),
}
DIALECTS = [tpu]
# jaxlib 0.12 comes without Triton's dialect.
if find_spec("jax._src.lib.triton"):
    DIALECTS.append(import_module("jax._src.lib.triton").dialect)
    TEXTS["ttir"] = lambda: kernel_dump("matmul", "ttir")


def parsed(text):
    context = make_ir_context()
    for dialect in DIALECTS:
        dialect.register_dialect(context)
    context.load_all_available_dialects()
    return ir.Module.parse(text, context)


def theirs(operation, *, is_generic):
    """Each op's name, its number of operands, and the same for each block of each region."""
    is_short = not is_generic and " applies " in str(operation).partition("\n")[0]
    regions = [
        [
            [theirs(each.operation, is_generic=is_generic) for each in block if is_printed(each, is_generic)]
            for block in region
        ]
        for region in ([] if is_short else operation.regions)
    ]
    return operation.name, len(operation.operands), list(filter(None, regions))


def is_printed(view, is_generic):
    return is_generic or view.operation.name not in IMPLICIT or len(view.operation.operands) > 0


def ours(operation):
    regions = [[list(map(ours, block.operations)) for block in region] for region in operation.regions if region]
    return operation.name, len(operation.operands), regions


@pytest.mark.parametrize("name", TEXTS)
def test_operations_and_their_nesting_are_as_jaxlib_reads_them(name):
    module = parsed(TEXTS[name]())
    skeletons = []
    for is_generic, has_locations, is_local in itertools.product([False, True], repeat=3):
        text = module.operation.get_asm(
            print_generic_op_form=is_generic, enable_debug_info=has_locations, use_local_scope=is_local
        )
        read = Mlir(text, name, {})
        assert not read.gaps
        assert list(map(ours, read.source.roots)) == [theirs(module.operation, is_generic=is_generic)]
        Path("m.mlir").write_text(text)
        skeleton = irlens.load("m.mlir").skeleton()
        skeletons.append((skeleton.computation, skeleton.communication, skeleton.lower_bound))
    assert all(each == skeletons[0] for each in skeletons)
    assert name != "stablehlo" or (skeletons[0][0]["stablehlo.tanh"], skeletons[0][2]) == (5 * 7, False)


@contextmanager
def stderr_to(path):
    kept = os.dup(2)
    with open(path, "w") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)


PASSES = [
    "func.func(cse)",
    "func.func(canonicalize)",
    "symbol-dce",
    "inline",
    "func.func(sccp)",
    "func.func(cse)",
    "cse",
]


@pytest.mark.parametrize("sides", ["before", "after", "before after"])
@pytest.mark.parametrize(
    "form", [{}, {"print_module_scope": True}, {"print_generic_op_form": True}, {"tree_printing_dir_path": "tree"}]
)
def test_a_log_gives_the_modules_that_running_each_pass_alone_gives(sides, form):
    text = stablehlo()
    module, states = parsed(text), []
    for name in ["", *PASSES]:
        PassManager.parse(f"builtin.module({name})", module.context).run(module.operation)
        states.append(module.operation.get_asm(print_generic_op_form="print_generic_op_form" in form))
    module = parsed(text)
    module.context.enable_multithreading("print_module_scope" not in form)
    manager = PassManager.parse(f"builtin.module({','.join(PASSES)})", module.context)
    manager.enable_ir_printing(print_before_all="before" in sides, print_after_all="after" in sides, **form)
    with stderr_to("passes.log"):
        manager.run(module.operation)
    (compile,) = irlens.load(form.get("tree_printing_dir_path", "passes.log")).compiles
    assert [each.name for each in compile.passes] == [name.strip(")").rpartition("(")[2] for name in PASSES]
    unknown = {"before": len(PASSES), "after": 1}.get(sides)
    for step, (before, after) in zip(compile.passes, itertools.pairwise(states), strict=True):
        if step.index != unknown:
            assert (step.status == "no-op") == (before == after), step
            assert all(
                segment.same
                for each in Mlir(step.after, "", {}).align(Mlir(after, "", {}))
                for segment in each.segments
            )
