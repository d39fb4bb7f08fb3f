"""Recording `torch.compile` changes no result, no code and no key, traces nothing again, and stores no credential."""

import json
import linecache
import os
import re
import runpy
from pathlib import Path

import pytest
import torch
from torch._dynamo.utils import counters

import irlens
from leaks import everything_shown
from support import ROOT, cli, cli_json, line_of, script, walk

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*nothing-recorded", "error:(?!.*nothing-recorded):irlens.IrlensWarning"
)

X = torch.linspace(0, 1, 16).reshape(4, 4)
TOKEN = "FAKE_TOKEN.abc123-xyz"
STEP = """
import json, os, pathlib, re, torch
from torch._inductor.utils import run_and_get_code
from torch_programs import Net

torch.manual_seed(0)
model = Net()

def step():
    loss = torch.compile(lambda x: model(torch.dropout(x, 0.1, True)))(torch.randn(2, 3, 8, 8))
    loss.backward()
    return [loss.item().hex(), *(weight.grad.sum().item().hex() for weight in model.parameters())]

numbers, code = run_and_get_code(step)
cache = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
keys = [*cache.glob("fxgraph/*/*"), *cache.glob("aotautograd/*")]
print(json.dumps([numbers, code, sorted(key.name for key in keys), torch.rand(1).item()]))
"""


def square(x):
    return x @ x


def test_results_code_and_keys_are_the_same(tmp_path):
    def run(**variables):
        for name in ("fxgraph", "aotautograd"):
            if (kept := Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], name)).exists():
                kept.rename(tmp_path / f"{name}{len(variables)}")
        return script(STEP, tmp_path, PYTHONPATH=ROOT / "tests", **variables)

    plain, recorded = run(), run(IRLENS_DUMP="d")
    assert recorded.json == plain.json
    _, code, keys, _ = plain.json
    assert len(code) == 2 and len(keys) == 3
    (compile,) = irlens.load("d").compiles
    assert [compile.artifacts[f"{half}.py"].read_text() for half in ("forward", "backward")] == code


def test_a_warm_function_is_not_traced_again():
    compiled, weight = torch.compile(square), X.clone().requires_grad_()
    compiled(weight).backward(X)
    graphs = counters["stats"]["unique_graphs"]
    with irlens.trace("d") as recording:
        for _ in range(2):
            compiled(weight).backward(X)
    assert counters["stats"]["unique_graphs"] == graphs
    (compile,) = recording.compiles
    assert (compile.name, compile.status) == ("square", "cached")
    assert compile.site.startswith(__file__)
    assert recording.cost().to_json()["matmul_flops"] == 3 * 2 * 4**3
    assert "compiled before the block" in " ".join(recording.pass_table().notes)


def test_the_cache_is_bypassed_unless_that_is_refused():
    torch.compile(square)(X)
    statuses = []
    for recompile in (None, False):
        torch.compiler.reset()
        with irlens.trace(f"d{recompile}", recompile=recompile) as recording:
            assert torch.equal(torch.compile(square)(X), square(X))
        statuses.append((recording.compiles[0].status, len(recording.compiles[0].passes) > 10))
        assert recording.cost().to_json()["matmul_flops"] == 2 * 4**3
    assert statuses == [("complete", True), ("cached", False)]


def test_level_final_has_the_same_final_ir():
    finals = []
    for level in ("all", "final"):
        torch.compiler.reset()
        with irlens.trace(level, level=level) as recording:
            torch.compile(square)(X.clone().requires_grad_()).backward(X)
        finals.append(re.sub(r" key=\w+", "", recording.show().text))
    assert finals[0] == finals[1] and "schedule backward" in finals[0]
    assert {each.name for each in recording.compiles[0].passes} == {"all-passes"}


def test_a_backward_pass_after_the_block_writes_nothing():
    with irlens.trace("d") as recording:
        result = torch.compile(square)(X.clone().requires_grad_())
    files = sorted(Path("d").rglob("*"))
    result.backward(X)
    assert sorted(Path("d").rglob("*")) == files
    assert "did not while this was recorded" in " ".join(recording.cost().notes)


def test_a_pass_that_fails_is_named_and_the_error_is_the_programs():
    def explode(graph):
        raise ValueError("no such luck")

    with irlens.trace("d") as recording, pytest.raises(Exception, match="no such luck"):
        torch.compile(square, options={"post_grad_custom_pre_pass": explode})(X)
    (compile,) = recording.compiles
    assert compile.status == "failed"
    assert [each.name for each in walk(compile.passes) if each.error] == ["explode"]


def test_only_leaves_other_functions_alone():
    with irlens.trace("d", only="square") as recording:
        torch.compile(lambda x: x @ x.T)(X.clone().requires_grad_()).backward(X)
        torch.compile(square)(X)
    assert [each.name for each in recording.compiles] == ["square"]


def test_the_hooks_are_taken_out():
    from torch._dynamo.output_graph import OutputGraph
    from torch._inductor import compile_fx, scheduler

    def state():
        owners = (OutputGraph, compile_fx, scheduler.Scheduler, torch._logging)
        return [{name: own for name, own in vars(owner).items() if callable(own)} for owner in owners]

    before = state()
    with irlens.trace("d"):
        assert state() != before
    assert state() == before


def test_no_credential_and_no_value_is_stored():
    def labelled(x, token):
        print(TOKEN)
        return x @ torch.tensor([[1234.5] * 40] * 4) if token else x

    compiled = torch.compile(labelled)
    with irlens.trace("d"):
        compiled(X, TOKEN)
        compiled(X, TOKEN[::-1])
    assert "token" in json.dumps([each["guards"] for each in cli_json("list", "d")["compiles"]])
    shown = everything_shown("d")
    assert TOKEN.encode() not in shown and b"1234.5" not in shown


def test_a_failure_in_dynamo_is_recorded_with_its_line():
    def printing(x):
        print(x)

    with irlens.trace("d") as recording:
        for function, argument in ((printing, X), (square, X[:2])):
            with pytest.raises(Exception, match=r"print|reduction dim"):
                torch.compile(function, fullgraph=True)(argument)
    assert [each.status for each in recording.compiles] == ["failed"] * 2
    assert cli_json("passes", "d", "--module", 1)["error"].endswith(line_of(printing, "print(x)"))
    assert "computes 0" not in cli("summary", "d").out


def test_a_graph_that_another_program_left_in_the_cache_has_no_lines(tmp_path):
    Path("old.py").write_text("def old(x):\n    return x @ x.T @ x\n")
    torch.compile(runpy.run_path(str(tmp_path / "old.py"))["old"])(X)
    # Only this process's tracing has put it there.
    linecache.cache.pop(str(tmp_path / "old.py"), None)
    compiled = torch.compile(lambda x: x @ x.T @ x)
    compiled(X)
    with irlens.trace("d") as recording:
        compiled(X)
    assert recording.compiles[0].name == "graph" and "old.py" not in recording.show().text
    assert "from another program" in " ".join(recording.cost().notes)
