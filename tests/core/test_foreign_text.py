"""Text that only has the syntax of TVM's IR is refused by name, and still gets a text diff."""

from pathlib import Path

import pytest

from support import EXAMPLES, cli, cli_json, refusal, write_dump

PROGRAM = "Python that is not the IR of TVM"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("async_compile = AsyncCompile()\ndef call(a):\n    b = torch.ops.aten.mm(a)\n", "Inductor's generated code"),
        ("V0104 17:52:23.148000 185 torch/graph.py:28] [0/0] [__graph_code] y = x.mm(x)\n", "TORCH_TRACE=DIR"),
        ("@triton.jit\ndef mm(a):\n    tl.load(a)\n", "a Triton kernel"),
        ("{ lambda ; a:f32[2]. let mm:f32[2] = tanh a in (mm,) }\n", "a jaxpr"),
        ("def mm(a, b):\n    return a.T.dot(b)\n", PROGRAM),
        ("y = w1[0]\ndef mm(a):\n    return a\n", PROGRAM),
        ("import torchvision.transforms as T\ndef mm(a):\n    return T.Resize(4)(a)\n", PROGRAM),
        ("@tf.function\ndef mm(a):\n    return a\n", PROGRAM),
        ("def mm(a_ref):\n    pl.load(a_ref, pl.program_id(0))\n", PROGRAM),
    ],
)
def test_what_is_no_known_ir_is_refused_by_name_and_taken_as_text(text, name):
    Path("a.py").write_text(text)
    Path("b.py").write_text(text.replace("mm", "bmm"))
    questions = [["blame", "--op", "mm"], ["skeleton"], ["why", "model.py:7"], ["memory"], ["check"], ["passes"]]
    for command, *rest in [*questions, ["compare", "b.py"]]:
        assert name in refusal(command, "a.py", *rest)
    assert cli("show", "a.py").out == text
    assert "bmm" in cli("diff", "a.py", "b.py").out
    assert cli_json("blame", "a.py", "--text", "mm")["found"] is True


@pytest.mark.parametrize(
    "text",
    [
        "import numpy\n@T.prim_func\ndef f(A):\n    A[0] = 1\n",
        "@tir.prim_func(private=True)\ndef f(A):\n    A[0] = 1\n",
        "def f(A):\n    for i in T.serial(4):\n        A[i] = 1\n",
        "import pypto.language as pl\ndef f(a: pl.Tensor[[4], pl.FP32]):\n    return a\n",
    ],
)
def test_a_decorator_or_the_ops_of_an_excerpt_show_a_known_dialect(text):
    Path("a.py").write_text(text)
    assert cli("skeleton", "a.py").out.startswith("function f")


def test_a_module_that_is_pasted_below_its_script_and_jaxpr_is_found():
    before = "```\ndef f(x):\n    return x\n```\n```\n{ lambda ; a. let in (a,) }\n```\n"
    Path("issue.md").write_text(f"{before}```\n{(EXAMPLES / 'tiny-hlo.txt').read_text()}```\n")
    assert cli("skeleton", "issue.md").out.startswith("ENTRY")


def test_numbered_kernels_get_text_diffs_and_numbered_scripts_are_no_dump():
    kernel = "@triton.jit\ndef mm(a):\n    tl.load(a)\n"
    kernels = write_dump(Path("kernels"), kernel, ("Fuse", kernel.replace("mm", "addmm")))
    assert "a Triton kernel" in refusal("blame", kernels, "--op", "mm")
    assert "addmm" in cli("diff", kernels, 1).out
    Path("scripts").mkdir()
    for name in ("1_load.py", "2_train.py"):
        Path("scripts", name).write_text("import os\ndef main():\n    print(os.name)\n")
    assert "this is no dump" in refusal("blame", "scripts", "--op", "print")
