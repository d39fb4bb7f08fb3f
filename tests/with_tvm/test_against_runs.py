"""Generated loop nests, whose counts are checked by running them."""

import random
from pathlib import Path

import numpy as np
import pytest
import tvm
from tvm.script import ir as I, tirx as T

import irlens
from claims import assert_summaries
from support import WORKLOADS, cli_json, python

COUNTERS = 64


class Nests:
    """A module in which each store adds one to a counter of its own."""

    def __init__(self, seed):
        self.random, self.counters, self.variables = random.Random(seed), 0, 0
        functions = [("leaf", [], "(private=True)"), ("inner", ["leaf"], "(private=True)")]
        lines = ["@I.ir_module", "class Module:"]
        for name, callees, options in functions:
            lines += [f"    @T.prim_func{options}", f'    def {name}(data: T.handle("int32")):']
            lines += [f'        A = T.decl_buffer(({COUNTERS},), "int32", data=data)', *self.block(2, 2, callees)]
        lines += ["    @T.prim_func", f'    def main(A: T.Buffer(({COUNTERS},), "int32")):']
        lines += [*self.block(2, 3, ["inner", "leaf"]), "        Module.inner(A.data)", "        Module.leaf(A.data)"]
        self.text = "\n".join(lines) + "\n"

    def block(self, indent, depth, callees):
        lines = []
        for _ in range(self.random.randint(1, 2)):
            kind = self.random.choice(["loop"] * 3 * bool(depth) + ["store", *callees])
            if kind == "loop":
                lines += ["    " * indent + self.loop(), *self.block(indent + 1, depth - 1, callees)]
            elif kind == "store":
                lines.append("    " * indent + f"A[{self.counters}] = A[{self.counters}] + 1")
                self.counters += 1
            else:
                lines.append("    " * indent + f"Module.{kind}(A.data)")
        return lines

    def loop(self):
        self.variables += 1
        i, low, high = f"i{self.variables}", self.random.randint(0, 2), self.random.randint(3, 6)
        return self.random.choice(
            [
                f"for {i} in range({high}):",
                f"for {i} in range({low}, {high}):",
                f"for {i} in T.serial({low}, {high}, step=2):",
                f"for {i} in T.unroll({high}):",
                f"for {i}, {i}_inner in T.grid({high}, 2):",
            ]
        )


@pytest.mark.parametrize("seed", range(10))
def test_the_executions_of_each_store_are_those_of_a_run(seed):
    nests = Nests(seed)
    module = tvm.script.from_source(nests.text, {"I": I, "T": T})
    Path("m.py").write_text(module.script())
    counters = tvm.runtime.tensor(np.zeros(COUNTERS, np.int32))
    tvm.compile(module, target="llvm")["main"](counters)
    ran = counters.numpy()[: nests.counters].tolist()
    counted = [cli_json("blame", "m.py", "--text", rf"^A\[{n}\] = ")["final_count"] for n in range(nests.counters)]
    assert counted == ran
    assert cli_json("skeleton", "m.py")["computation"]["by_op"]["store"] == sum(ran)


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["tvm_matmul.py", "tvm_relax_mlp.py"])
def test_every_summary_of_a_workload_agrees_with_counts_made_from_the_text(workload, tmp_path):
    python("-m", "irlens", "run", "-o", "d", WORKLOADS / workload, cwd=tmp_path)
    checked, total = map(sum, zip(*map(assert_summaries, irlens.load("d").compiles), strict=True))
    assert checked > total / 2
