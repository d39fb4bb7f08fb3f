"""`bisect` on TVM."""

import ast
import re
import sys
from pathlib import Path

import pytest

from support import DATA, WORKLOADS, cli, python, sized

pytestmark = pytest.mark.slow

PLANTED = DATA / "questions" / "tvm_planted.py"
MATMUL = f"""
import sys, tvm
sys.path.append({str(WORKLOADS)!r})
from tvm_matmul import scheduled
with tvm.transform.PassContext(config=eval(sys.argv[2])):
    code = tvm.compile(scheduled(), target="llvm").mod.inspect_source()
sys.exit(eval(sys.argv[1]))
"""


def bisect(*arguments, code=0):
    return cli("bisect", "--json", "--", sys.executable, *arguments, code=code).json


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(1, 6)))
def test_a_faulty_pass_that_was_planted_at_a_random_place_is_found_and_its_workaround_works(seed, tmp_path):
    result = bisect(PLANTED, seed)
    faulty = Path(result["history"][0]["log"]).read_text().split()[0]
    (culprit,) = result["culprits"]
    assert (culprit["pass"], culprit["nested"], result["runs"] <= 20) == (faulty, None, True)
    assert "T.min(" in str(culprit["diff"])
    assert f"PassContext(disabled_pass=[{faulty!r}])" in culprit["workaround"]
    python(PLANTED, seed, faulty, cwd=tmp_path)


def test_a_pass_that_cannot_be_skipped_is_found_by_its_config(tmp_path):
    failure = "'fmuladd.v8f32' in code and 'for_body_j_1_s' not in code"
    (culprit,) = bisect("-c", MATMUL, failure, "{}")["culprits"]
    assert (culprit["pass"], culprit["option"]) == ("VectorizeLoop", "tirx.disable_vectorize")
    config = re.search(r"config=(\{.*\})", culprit["workaround"])[1]
    assert ast.literal_eval(config) == {"tirx.disable_vectorize": True}
    python("-c", MATMUL, failure, config, cwd=tmp_path)


def test_a_failure_that_no_pass_causes_gives_no_pass_and_a_broken_build_is_not_bad():
    result = bisect("-c", MATMUL, "1", "{}", code=1)
    assert (result["outcome"], result["culprits"]) == ("no-pass", [])
    assert {"FlattenBuffer", "LowerOpaqueBlock"} <= set(result["untestable"])
    assert "CommonSubexprElim" in result["tried"] and "MakePackedAPI" in result["never_skipped"]
    assert not any("MakePackedAPI" in run["off"] for run in result["history"])
