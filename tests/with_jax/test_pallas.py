"""Pallas kernels as children of a compile. A CPU's XLA refuses them, but only after it has been handed them."""

import io
import re
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax import export, lax
from jax.experimental import pallas

import irlens
from irlens_instrument.compilers.xla.kernel_calls import kernel_calls
from irlens_instrument.compilers.xla.pallas import kernel_ir
from irlens_instrument.dumps.choice import choose_for_line
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_xla import internals
from pallas_kernels import on_tpu, on_triton, product
from support import cli, cli_json, line_of, refusal

ARGUMENTS = jax.ShapeDtypeStruct((256, 128), jnp.float32), jax.ShapeDtypeStruct((128, 128), jnp.float32)
LINE = line_of(product, "jnp.tanh")
BACKENDS = {"mosaic": (on_tpu, "tpu", "tpu.matmul", (4,))}
if find_spec("jaxlib.triton"):
    BACKENDS["triton"] = on_triton, "cuda", "tt.dot", (4, 1, 1)


def lowered(compiler):
    kernel, platform, *_ = BACKENDS[compiler]

    def layers(a, b):
        first = kernel(a, b)
        second = kernel(a, b)
        return first * second, kernel(a[:128], b)

    return jax.jit(layers).trace(*ARGUMENTS).lower(lowering_platforms=(platform,)).as_text(debug_info=True)


def record(text, **keywords):
    with irlens.trace("d", only="*", **keywords), pytest.raises(Exception, match=r"tpu_custom_call|gpu\.triton"):
        internals.compile_text(text, {}, jax.devices()[0])
    return open_recording(Path("d"))


@pytest.mark.parametrize("compiler", BACKENDS)
def test_equal_kernels_are_one_child_with_their_lines_and_their_grid(compiler):
    *_, matmul, grid = BACKENDS[compiler]
    recording = record(lowered(compiler))
    parent, whole, half = cli_json("list", "d")["compiles"]
    assert [(row["name"], row["compiler"], row["parent"]) for row in (whole, half)] == [("product", compiler, 1)] * 2
    assert (parent["grid"], tuple(whole["grid"]), half["grid"][0]) == (None, grid, 2)
    assert whole["recompiled_because"] == half["recompiled_because"] == []
    assert len(cli_json("list", "d", "--module", "layers")["compiles"]) == 3

    assert cli_json("why", "d", LINE, "--module", 2)["became"][matmul] == 1
    assert cli_json("show", "d")["name"] == "jit_layers"
    assert choose_for_line(LINE, recording, None, None)[0] is recording.listings[1]
    assert choose_for_line(line_of(lowered, "first * second"), recording, None, None)[0] is recording.listings[0]

    compile = recording.listings[0].open()
    found = kernel_ir(compile, half["parent_op"])
    assert found.grid == tuple(half["grid"]) and matmul in found.snapshot.text()
    assert found.snapshot.text() in cli("show", "d", "%" + half["parent_op"]).out
    assert kernel_ir(compile, "multiply.1") is None
    for listing in recording.listings:
        assert SourceFiles(listing.open()).line(LINE) == ("out[...] = jnp.tanh(a[...] @ b[...])", True)


def test_the_printed_kernel_has_the_ops_that_pallas_itself_prints():
    with redirect_stdout(io.StringIO()) as printed:
        call = jax.jit(pallas.pallas_call(product, ARGUMENTS[1], debug=True))
        text = call.trace(ARGUMENTS[1], ARGUMENTS[1]).lower(lowering_platforms=("tpu",)).as_text(debug_info=True)
    theirs = re.search(r"(?ms)^module .*?^}", printed.getvalue())[0]
    ours = record(text, level="final").listings[1].open().frontend.text()
    opcodes = re.compile(r"(?m)^ +(?:%\w+ = )?([a-z]+\.[a-z_]+)")
    assert opcodes.findall(ours) == opcodes.findall(theirs) != []


def test_locations_that_jax_keeps_apart_are_put_back_where_they_were():
    def kernel(x, out):
        out[...] = lax.fori_loop(0, 5, lambda _, total: total @ x[...], x[...])
        lax.cond(pallas.program_id(0) == 0, lambda: product(x, x, out), lambda: None)

    option, texts = "jax_mosaic_unzip_debug_locations", []
    for is_apart in (False, True):
        if hasattr(jax.config, option):
            jax.config.update(option, is_apart)
        call = jax.jit(pallas.pallas_call(kernel, ARGUMENTS[1], grid=(2,)))
        text = call.trace(ARGUMENTS[1]).lower(lowering_platforms=("tpu",)).as_text()
        assert ("debug_locations" in text) == (is_apart and hasattr(jax.config, option))
        Path("a.mlir").write_text(text)
        texts.append(cli("show", "a.mlir", "%0").out.partition("\n")[2])
    assert texts[0] == texts[1] and "test_pallas.py" in texts[0]


@pytest.mark.parametrize("compiler", BACKENDS)
def test_a_file_with_only_the_bytecode_is_printed_by_jaxlib_and_a_damaged_one_refused(compiler):
    text = lowered(compiler)
    name = next(kernel_calls(text)).op
    Path("a.mlir").write_text(text)
    comment, ir = cli("show", "a.mlir", f"%{name}").out.split("\n", 1)
    assert comment.startswith("// ") and len(comment) < 1000 and BACKENDS[compiler][2] in ir
    Path("a.mlir").write_text(re.sub(r"(?<=TUzv).{400}|(?<=MLIR).{40}[^\\]*", "", text))
    assert "which the installed jaxlib cannot read" in refusal("show", "a.mlir", f"%{name}")


def test_a_kernel_that_cannot_be_printed_is_a_note():
    (listing,) = record(re.sub(r"(?<=TUzv).{400}", "", lowered("mosaic"))).listings
    assert "could not be read by jaxlib" in listing.open().notes[0]


@pytest.mark.parametrize("config", ['{ir = "\\4"}', "{ir = 7}", '"{ir = \\"\\x', "{}", ""])
def test_a_damaged_call_holds_no_kernel(config):
    call = f'%a = f32[] custom-call(), custom_call_target="__gpu$xla.gpu.triton", backend_config={config}'
    assert list(kernel_calls(call)) == []


def test_hlo_may_quote_the_config():
    config = r'"{grid_x = 2 : i32, ir = \"ML\\EF\\\\\\22\"}"'
    (call,) = kernel_calls(
        f'a = f32[] custom-call(), custom_call_target="__gpu$xla.gpu.triton", backend_config={config}'
    )
    assert (call.op, call.code, call.settings) == ("a", b'ML\xef\\"', {"grid_x": 2})


def test_a_cpu_is_not_asked_for_the_logs_that_can_crash_it(monkeypatch):
    x = jnp.arange(4096.0)
    monkeypatch.setenv("IRLENS_KERNELS", "1")
    with irlens.trace("d") as recording:
        jax.jit(lambda x: jnp.sin(x) * 2)(x)
    (compile,) = recording.compiles
    assert compile.status == "complete" and "mlir-fusion" not in compile.artifacts["debug_options"].read_text()


def test_the_source_files_of_a_compile_have_digests_and_those_of_an_export_none():
    def double(x):
        return x * 2

    exported = export.export(jax.jit(double))(jnp.ones(3))
    x = jnp.ones(3)
    with irlens.trace("d", level="final"):
        jax.jit(double)(x)
        jax.jit(exported.call)(x)
    own, foreign = (listing.open() for listing in open_recording(Path("d")).listings)
    assert SourceFiles(own).line(line_of(double, "x * 2")) == ("return x * 2", True)
    assert foreign.source_digests == {}
