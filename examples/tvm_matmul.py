"""Record the compile of a scheduled matmul. Usage: tvm_matmul.py [DIR]."""

import sys

import tvm
from tvm import te

import irlens

a, b = te.placeholder((64, 64), name="A"), te.placeholder((64, 64), name="B")
k = te.reduce_axis((0, 64), name="k")
c = te.compute((64, 64), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")

schedule = tvm.s_tir.Schedule(te.create_prim_func([a, b, c]))
rows, columns, depth = schedule.get_loops(schedule.get_sblock("C"))
outer, lanes = schedule.split(columns, [None, 8])
schedule.reorder(rows, outer, depth, lanes)
schedule.vectorize(lanes)

with irlens.trace(sys.argv[1] if len(sys.argv) > 1 else None) as recording:
    tvm.compile(schedule.mod, target="llvm")

print(f"Recorded {len(recording.compiles[0].passes)} passes into {recording.path.name}")
