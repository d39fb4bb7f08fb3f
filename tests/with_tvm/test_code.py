"""One function of the LLVM IR that TVM generates for a model."""

import re

import tvm
from tvm import relax
from tvm.script import ir as I, relax as R

import irlens
from support import cli, refusal


def model():
    @I.ir_module
    class Model:
        @R.function
        def main(x: R.Tensor((8, 16), "float32"), w: R.Tensor((16, 16), "float32")):
            with R.dataflow():
                hidden = R.matmul(x, w)
                active = R.nn.relu(hidden)
                shares = R.nn.softmax(active)
                R.output(shares)
            return shares

    return Model


def exported(*words):
    return re.findall(r"^define .*@__tvm_ffi_(\w+)\(", cli("show", "d", *words, "--code").out, re.MULTILINE)


def test_a_function_is_found_by_its_name_and_by_the_variable_of_its_call():
    with irlens.trace("d"):
        tvm.compile(model(), target="llvm")
    assert exported("matmul") == exported("hidden") == exported("__tvm_ffi_matmul") == ["matmul"]
    assert exported("cls.relu") == ["relu"] and exported("main") == ["matmul", "relu", "softmax"]
    text = cli("show", "d", "matmul", "--code").out
    assert "@matmul_compute_(" in text and "relu" not in text and "softmax" not in text
    used = set(re.findall(r"@[\w.]+|#\d+|!\d+", text))
    assert used <= set(re.findall(r"^(?:(?:define|declare) .*?|attributes )?(@[\w.]+|#\d+|!\d+)", text, re.MULTILINE))
    assert "It has main, matmul, relu, softmax." in refusal("show", "d", "attention", "--code")


def test_a_variable_that_was_fused_away_does_not_lead_to_its_old_callee():
    with irlens.trace("d"):
        tvm.compile(
            model(),
            target="llvm",
            relax_pipeline=tvm.transform.Sequential([relax.get_pipeline("zero"), relax.get_pipeline("default_build")]),
        )
    assert exported("fused_matmul_relu") == ["fused_matmul_relu"] and exported("shares") == ["softmax"]
    assert "hidden has no code of its own" in refusal("show", "d", "hidden", "--code")


def test_why_leads_from_a_whole_function_to_its_lines():
    with irlens.trace("d"):
        tvm.compile(model(), target="llvm")
    assert "softmax is a whole function" in refusal("why", "d", "softmax")
