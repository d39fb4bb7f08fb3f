"""Text that only has the syntax of TVM's IR is refused by name, and still gets a text diff."""

from pathlib import Path

import pytest

from support import EXAMPLES, cli, cli_json, refusal, write_dump

FX = """\
class GraphModule(torch.nn.Module):
    def forward(self, arg0_1: "f32[8, 16]", arg1_1: "f32[16, 4]"):
         # File: model.py:7 in f, code: return T.matmul(x, w)
        mm: "f32[8, 4]" = torch.ops.aten.mm.default(arg0_1, arg1_1);  arg0_1 = arg1_1 = None
        return (mm,)
"""
TRACED = 'V0102 08:05:25.964000 1435 torch/_dynamo/output_graph.py:1] {"dynamo_output_graph": {}}\n'
TRACED += "".join(f"\t{line}\n" for line in FX.splitlines())
PROGRAM = "Python that is not the IR of TVM"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (FX, "an FX graph"),
        (FX + FX, "an FX graph"),
        ("def forward(self, x, w):\n    mm = x @ w;  x = w = None\n    return mm\n", "an FX graph"),
        (TRACED * 2, "a TORCH_TRACE log"),
        ("async_compile = AsyncCompile()\nk = '''\n#include <x.h>\n'''\ndef call(a):\n    mm(a)\n", "Inductor"),
        (
            "op0: SchedulerNode(ComputedBuffer)\nclass op0_loop_body:\n    def body(self, ops):\n        mm\n",
            "Inductor",
        ),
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


def test_numbered_fx_graphs_get_text_diffs_and_numbered_scripts_are_no_dump():
    graphs = write_dump(Path("graphs"), FX, ("Fuse", FX.replace("mm", "addmm")))
    assert "an FX graph" in refusal("blame", graphs, "--op", "mm")
    assert "addmm" in cli("diff", graphs, 1).out
    Path("scripts").mkdir()
    for name in ("1_load.py", "2_train.py"):
        Path("scripts", name).write_text("import os\ndef main():\n    print(os.name)\n")
    assert "this is no dump" in refusal("blame", "scripts", "--op", "print")
