"""The run time of a ring exchange on 8 CPU devices, with and without `irlens.xla.gather_to_permute()`.

Each measurement is a fresh process. The two variants alternate, and the best of each counts.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

VARIANTS = {"all-gather": False, "collective-permute": True}
DEVICES, CALLS = 8, 5


def measure(variant: str, mebibytes: int) -> None:
    """Print the seconds of the fastest call, and a digest of the result."""
    import jax
    import numpy as np

    import irlens.xla

    sys.path.append(str(Path(__file__).parent / "workloads"))
    workload = import_module("jax_gather_slice")

    columns = (mebibytes << 20) // (4 * workload.ROWS)
    x = np.random.default_rng(0).random((DEVICES * workload.ROWS, columns), np.float32)
    with irlens.xla.gather_to_permute() if VARIANTS[variant] else contextlib.nullcontext():
        exchange = workload.build("ring").lower(x).compile()
    if [op for op in VARIANTS if f" {op}(" in exchange.as_text()] != [variant]:
        sys.exit(f"the program did not compile to one {variant}")
    x = jax.device_put(x, exchange.input_shardings[0][0])
    digest = hashlib.sha256(np.asarray(exchange(x)).tobytes()).hexdigest()
    seconds = []
    for _ in range(CALLS):
        start = time.perf_counter()
        exchange(x).block_until_ready()
        seconds.append(time.perf_counter() - start)
    print(min(seconds), digest)


def compare(rounds: int, mebibytes: int) -> None:
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(DEVICES)}
    times: dict[str, list[float]] = {variant: [] for variant in VARIANTS}
    digests = set()
    for _ in range(rounds):
        for variant in VARIANTS:
            command = [sys.executable, __file__, "--measure", variant, "--mebibytes", str(mebibytes)]
            seconds, digest = subprocess.check_output(command, env=environment, text=True).split()
            times[variant].append(float(seconds))
            digests.add(digest)
    if len(digests) != 1:
        sys.exit("the results differ")
    print(f"ring exchange, {DEVICES} CPU devices, {mebibytes} MiB a shard, best of {rounds} processes")
    for variant, each in times.items():
        print(f"  {variant:<18} {min(each) * 1e3:8.1f} ms  (slowest process: {max(each) * 1e3:.1f} ms)")
    before, after = map(min, times.values())
    print(f"  gather_to_permute() is {before / after:.1f}x as fast, with an identical result")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mebibytes", type=int, default=4, help="the size of each device's shard")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--measure", choices=VARIANTS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure, arguments.mebibytes)
    else:
        compare(arguments.rounds, arguments.mebibytes)
