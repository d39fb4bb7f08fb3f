"""From an op to its LLVM IR on a CPU, whose files each release lays out differently."""

import re

import jax
import jax.numpy as jnp
import pytest

import irlens
from support import cli, line_of, script

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

KERNEL = re.compile(r"^define (?!internal).*?@\"?([\w.-]+)", re.MULTILINE)


def layers(x, weights, rows):
    def layer(h, w):
        return jnp.tanh(h @ w) * 2, h.sum()

    h, sums = jax.lax.scan(layer, x, weights)
    ordered = jnp.sort(jnp.exp(h) + 1, axis=0)
    branch = jax.lax.cond(sums[0] > 0, lambda: jnp.sin(ordered) + 1, lambda: jnp.cos(ordered) * 3)
    small = jax.lax.fori_loop(0, 5, lambda step, value: value * 1.5 + step, sums)
    return branch.at[rows].add(1.0), small, jnp.linalg.cholesky(ordered)


def twins(x, y):
    first = jnp.sqrt(x) * 3 + 1
    second = jnp.sqrt(y) * 3 + 1
    other = jnp.sqrt(y * y) * 5 + 1
    return first, second, other


def recorded(function, *arguments, level="all"):
    with irlens.trace("d", level=level) as recording:
        jax.jit(lambda *own: function(*own)).lower(*arguments).compile()
    return recording.compiles[-1]


@pytest.mark.parametrize("level", ["all", "final"])
def test_every_fusion_leads_to_one_function_or_to_a_library(level):
    shapes = [jax.ShapeDtypeStruct(shape, "float32") for shape in ((64, 64), (3, 64, 64))]
    compile = recorded(layers, *shapes, jax.ShapeDtypeStruct((4,), "int32"), level=level)
    for name, kind in re.findall(r"%(\S+) = .* fusion\(.*kind=(\w+)", compile.final):
        answer = compile.show(f"%{name}", code=True)
        assert KERNEL.findall(answer.text) == list(answer.kernels)
        assert (len(answer.kernels), len(answer.library_calls)) == ((0, 1) if kind == "kCustom" else (1, 0))
    call = re.search(r"(%\S+) = .* custom-call\(.*lapack", compile.final)[1]
    assert "run by LAPACK" in compile.show(call, code=True).text
    assert "1.500000e+00" in compile.show(line_of(layers, "fori_loop"), code="llvm").text


def test_equal_fusions_may_share_a_kernel_and_no_other_does():
    compile = recorded(twins, *[jax.ShapeDtypeStruct((512, 64), "float32")] * 2)
    first, second, other = (
        compile.show(line_of(twins, f"{name} ="), code=True) for name in ("first", "second", "other")
    )
    assert all("3.000000e+00" in own.text and "5.000000e+00" not in own.text for own in (first, second))
    assert "5.000000e+00" in other.text
    defined = [name for file in compile.code.values() for name in KERNEL.findall(file.read_text())]
    assert set(defined) == {*first.kernels, *second.kernels, *other.kernels}
    (kernel,) = compile.why(first.kernels[0]).to_json()["code"]["kernels"]
    assert len(kernel["shared_with"]) == (first.kernels == second.kernels) and kernel["grid"] is None


@pytest.mark.one_release
def test_xlas_own_dump_has_the_code_too(tmp_path):
    program = "import jax, numpy\njax.jit(lambda x: jax.numpy.sqrt(x) * 3 + 1)(numpy.ones((64, 64), 'float32'))"
    script(program, tmp_path, XLA_FLAGS="--xla_dump_to=raw")
    text = cli("show", "raw", "program.py:2", "--code").out
    assert len(KERNEL.findall(text)) == 1 and "llvm.sqrt" in text
