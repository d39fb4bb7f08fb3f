"""Every benchmark, each as a ratio to a baseline from the same run. `docs/performance.md` has the figures."""

from __future__ import annotations

import argparse
import lzma
import os
import re
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from measure import VARIABLES, Command, best, report, run

HERE = Path(__file__).resolve().parent
DATA = HERE.parent / "tests" / "data"
IRLENS = [sys.executable, "-m", "irlens"]
JAXLIB_PARSE = """
import sys
from jaxlib._hlo import hlo_module_from_text
module = hlo_module_from_text(open(sys.argv[1]).read())
listed = [[(each.name, each.opcode) for each in c.instructions()] for c in module.computations()]
"""
ANALYSES = {
    "passes": [],
    "blame": ["--op", "all-reduce"],
    "diff": ["fusion"],
    "check": [],
    "memory": [],
    "skeleton": [],
    "view": ["-o", "report.html", "--no-open"],
}


@dataclass(frozen=True)
class Bench:
    runs: int
    scratch: Path
    pythons: dict[str, str]
    """Of the compilers that have an environment of their own."""

    def python(self, workload: str) -> str:
        return self.pythons.get(workload.partition(":")[0], sys.executable)

    def can_compile(self, workload: str) -> bool:
        if not (exists := os.path.exists(self.python(workload))):
            print(f"{workload}: left out, since there is no {self.python(workload)}")
        return exists

    def compile(self, workload: str, observer: str, *directory: Path) -> Command:
        return [self.python(workload), HERE / "compile_once.py", workload, observer, *directory]

    def dump(self, workload: str, observer: str = "all") -> Path:
        directory = self.scratch / re.sub(r"\W", "_", f"{workload} {observer.encode().hex()}")
        if not directory.exists():
            run(self.compile(workload, observer, directory))
        return directory

    def overhead(self, workload: str, level: str, baseline: str, target: float | None = None) -> None:
        commands = [self.compile(workload, observer) for observer in dict.fromkeys([level, baseline, "none"])]
        case, *baselines = best(commands, self.runs, self_timed=[True] * len(commands))
        against = "unrecorded" if baseline == "none" else f"the compiler's own dump ({baseline})"
        report(f"record {workload} at level {level}", case, baselines[0], against, target)
        if baseline != "none":
            report("  the same", case, baselines[1], "unrecorded")

    def large_hlo(self, copies: int) -> Path:
        path = self.scratch / f"large_{copies}.hlo"
        # A child's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_large_hlo, path, copies).result()
        return path


def write_large_hlo(path: Path, copies: int) -> None:
    """The 22 MB module, or one that calls several renamed copies of it."""
    text = lzma.decompress((HERE / "workloads" / "transformer_22mb.hlo.xz").read_bytes()).decode()
    if copies > 1:
        start, entry = text.index("\n%"), re.findall(r"(?m)^ENTRY (%\S+)", text)[0]
        bodies = (re.sub(r"%(?=[a-zA-Z_])", f"%c{n}_", text[start:]).replace("\nENTRY ", "\n") for n in range(copies))
        calls = "".join(f"  %call.{n} = () call(), to_apply=%c{n}_{entry[1:]}\n" for n in range(copies))
        text = f"{text[:start]}{''.join(bodies)}\nENTRY %all {{\n{calls}  ROOT %end = () tuple()\n}}\n"
    path.write_text(text)


def record_jax(bench: Bench) -> None:
    bench.overhead("scan:4", "all", "none", 1.3)
    bench.overhead("unrolled:12", "all", ".+", 1.1)
    bench.overhead("unrolled:12", "changed", ".*", 1.1)
    bench.overhead("unrolled:12", "timed", ".*", 1.1)


def disk(bench: Bench) -> None:
    def megabytes(directory: Path) -> float:
        files = {status.st_ino: status.st_size for path in directory.rglob("*.*") if (status := path.stat())}
        return sum(files.values()) / 1e6

    ours, raw = megabytes(bench.dump("unrolled:12")), megabytes(bench.dump("unrolled:12", ".+"))
    print(f"disk use: {ours / raw:.2f}x the raw dump (target 0.4x); {ours:.0f} MB / {raw:.0f} MB", flush=True)


def record_tvm(bench: Bench) -> None:
    bench.overhead("relax:16", "all", "DumpIR", 0.7)


def record_tilelang(bench: Bench) -> None:
    if bench.can_compile("tilelang:3"):
        bench.overhead("tilelang:3", "all", "none", 1.25)


def record_triton(bench: Bench) -> None:
    if bench.can_compile("triton:90"):
        observers = ("all", "final", "MLIR_ENABLE_DUMP", "MLIR_DUMP_PATH", "none")
        commands = [bench.compile("triton:90", each) for each in observers]
        whole, final, log, file, plain = best(commands, bench.runs, self_timed=[True] * len(commands))
        report("record triton:90 at level all", whole, log, "MLIR_ENABLE_DUMP", 1)
        report("  the same", whole, file, "MLIR_ENABLE_DUMP with MLIR_DUMP_PATH", 1)
        report("  the same", whole, plain, "unrecorded", 1.5)
        report("  at level final", final, plain, "unrecorded", 1.05)


def record_torch(bench: Bench) -> None:
    for workload in filter(bench.can_compile, ("torch:2", "torch:12")):
        # This fills the cache of C++ kernels.
        run(bench.compile(workload, "none"))
        commands = [bench.compile(workload, each) for each in ("all", "final", "none")]
        whole, final, plain = best(commands, bench.runs, self_timed=[True] * len(commands))
        report(f"record {workload} at level all", whole, plain, "unrecorded", 1.2)
        report("  at level final", final, plain, "unrecorded", 1.03)


def leave_on(bench: Bench) -> None:
    """Level `final`. A clock around irlens's own work sees what the noise between two runs would hide."""
    targets = {"unrolled:12": 3, "relax:16": 10, "tilelang:3": 10, "triton:90": 5, "torch:2": 3, "torch:12": 3}
    for workload, target in targets.items():
        if not bench.can_compile(workload):
            continue
        python = bench.python(workload)
        timings = sorted((own_time(python, workload) for _ in range(bench.runs)), key=lambda each: each[1] / each[0])
        compiler, own = timings[len(timings) // 2]
        goal = f"target {target}%{': MISSED' if 100 * own / compiler > target else ''}"
        print(f"irlens's own time on {workload}: {own / compiler:.1%} ({goal}); {own:.3f} s / {compiler:.2f} s")
        bench.overhead(workload, "final", "none")


def own_time(python: str, workload: str) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [python, str(HERE / "own_time.py"), workload]
        return list(map(float, subprocess.check_output(command, cwd=scratch, env=VARIABLES).split()[-2:]))


def rerun(bench: Bench) -> None:
    final = bench.dump("unrolled:12", "final")
    commands: list[Command] = [
        [*IRLENS, "replay", final],
        [*IRLENS, "run", HERE / "workloads/jax_transformer.py", "unrolled", 12],
    ]
    case, baseline = best(commands, bench.runs)
    report("replay of unrolled:12", case, baseline, "recording the program")


def skeleton(bench: Bench) -> None:
    path = bench.large_hlo(1)
    case, baseline = best([[*IRLENS, "skeleton", path], [sys.executable, "-c", JAXLIB_PARSE, path]], bench.runs)
    report("skeleton of 22 MB", case, baseline, "jaxlib's parse", 0.3)


def cost(bench: Bench) -> None:
    for archive in (DATA / "dumps" / "h100_twice.tar.xz", DATA / "h100_profiles" / "gpt.tar.xz"):
        subprocess.run(["tar", "xf", archive, "-C", bench.scratch], check=True)
    for name, path in (("22 MB", bench.large_hlo(1)), ("the H100's GPT", bench.scratch / "h100_twice" / "first")):
        case, baseline = best([[*IRLENS, command, path] for command in ("cost", "skeleton")], bench.runs)
        report(f"cost of {name}", case, baseline, "skeleton", 2)
    dump, profile = bench.scratch / "gpt" / "dump", bench.scratch / "gpt" / "profile"
    flags: list[Command] = [["--profile", profile], []]
    commands = [[*IRLENS, command, dump, *own] for command in ("cost", "skeleton") for own in flags]
    timed, plain, read, unread = best(commands, bench.runs)
    added = replace(timed, seconds=timed.seconds - plain.seconds)
    report("what --profile adds", added, replace(read, seconds=read.seconds - unread.seconds), "to skeleton", 1)


def triton_log(bench: Bench) -> None:
    log = HERE / "workloads" / "triton-3.9-matmul-sm_90.log.xz"
    if bench.can_compile("triton:90"):
        compile = bench.compile("triton:90", "none")
        case, baseline = best([[*IRLENS, "passes", log], compile], bench.runs, self_timed=[False, True])
        report("passes on Triton's log", case, baseline, "that compile", 3)
    logs = [bench.scratch / f"{copies}_kernels.log" for copies in (14, 1)]
    with ProcessPoolExecutor(1) as pool:
        list(pool.map(write_kernels, logs, [log] * 2, (14, 1)))
    for name in ("list", "passes"):
        large, small = best([[*IRLENS, name, path] for path in logs], bench.runs)
        report(f"{name} on a log of 200 MB", large, small, "one of its 14 kernels")


def write_kernels(path: Path, log: Path, copies: int) -> None:
    """Each has its own name, so that they share no snapshot."""
    text = lzma.decompress(log.read_bytes()).decode()
    with path.open("w") as file:
        file.writelines(text.replace("@matmul", f"@matmul{number}") for number in range(copies))


def start_up(bench: Bench) -> None:
    """Two bare environments that differ only in the start-up hook."""
    for name in ("with", "without"):
        venv.create(bench.scratch / name)
    (site,) = bench.scratch.glob("with/lib/*/site-packages")
    (site / "irlens.pth").write_bytes((HERE.parent / "irlens.pth").read_bytes())
    case, baseline = best(
        [[bench.scratch / name / "bin/python", "-c", ""] for name in ("with", "without")], 30 * bench.runs
    )
    report("Python's start-up, irlens installed and off", case, baseline, "not installed")


def analyses(bench: Bench) -> None:
    dump = bench.dump("unrolled:12")
    commands = {name: [*IRLENS, *name.split(), dump] for name in ("passes", "passes --json", "blame --op all-reduce")}
    timing = [True] + [False] * len(commands)
    baseline, *cases = best([bench.compile("unrolled:12", "none"), *commands.values()], bench.runs, self_timed=timing)
    for name, case in zip(commands, cases, strict=True):
        report(f"{name} on unrolled:12", case, baseline, "its unrecorded compile", 1)


def summary(bench: Bench) -> None:
    """Each command is also timed with what it keeps for the next time."""
    commands: list[Command] = [[*IRLENS, name, bench.dump("unrolled:24")] for name in ("summary", "passes")]
    case, baseline = best(commands, bench.runs)
    report("summary of unrolled:24", case, baseline, "passes", 1)
    kept = {"IRLENS_CACHE": str(bench.scratch / "cache")}
    rounds = [[run(command, variables=kept) for command in commands] for _ in range(bench.runs + 1)]
    case, baseline = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds[1:], strict=True))
    report("  the second time", case, baseline, "passes", 1)


def why(bench: Bench) -> None:
    """A collective begins at the partitioner. A fused op of the program is followed through every large change."""
    dump = bench.dump("unrolled:12")
    final = subprocess.run([*IRLENS, "show", dump], capture_output=True, text=True, check=True).stdout
    names = [re.findall(rf"%({op}[.\d]*) = ", final)[-1] for op in ("all-gather", "tanh")]
    passes, *cases = best([[*IRLENS, "passes", dump], *([*IRLENS, "why", dump, name] for name in names)], bench.runs)
    for name, case in zip(names, cases, strict=True):
        report(f"why {name} on unrolled:12", case, passes, "passes", 1)


def memory(bench: Bench) -> None:
    """At level `final`, `check` has no passes to search for the origin of a finding, and so is at its fastest."""
    large, small = bench.dump("unrolled:120", "final"), bench.dump("unrolled:12", "final")
    commands: list[Command] = [[*IRLENS, "memory", large], [*IRLENS, "memory", large, "--json"]]
    commands += [[*IRLENS, "check", large], [*IRLENS, "memory", small]]
    case, as_json, check, smaller = best(commands, bench.runs)
    report("memory on unrolled:120", case, check, "check", 2)
    report("  with --json", as_json, check, "check", 2)
    report("  the same", case, smaller, "unrolled:12", 12.5)


def scaling(bench: Bench) -> None:
    """Ten times the input. Growth as n log n would be about 12.5x."""
    files = [bench.large_hlo(10), bench.large_hlo(1)]
    for name in ("skeleton", "check"):
        large, small = best([[*IRLENS, name, path] for path in files], bench.runs)
        report(f"{name} on 220 MB", large, small, "22 MB", 12.5)
    dumps = [bench.dump("unrolled:120"), bench.dump("unrolled:12")]
    for name, flags in ANALYSES.items():
        large, small = best([[*IRLENS, name, dump, *flags] for dump in dumps], bench.runs)
        report(f"{name} on unrolled:120", large, small, "unrolled:12", 12.5)


def script(name: str) -> Callable[[Bench], object]:
    return lambda bench: subprocess.run([sys.executable, HERE / name], check=True)


CASES: dict[str, Callable[[Bench], object]] = {
    "record-jax": record_jax,
    "disk": disk,
    "summary": summary,
    "record-tvm": record_tvm,
    "record-tilelang": record_tilelang,
    "record-triton": record_triton,
    "record-torch": record_torch,
    "leave-on": leave_on,
    "replay": rerun,
    "skeleton": skeleton,
    "cost": cost,
    "triton-log": triton_log,
    "start-up": start_up,
    "analyses": analyses,
    "why": why,
    "memory": memory,
    "scaling": scaling,
    "commands": script("commands.py"),
    "many-compiles": script("many_compiles.py"),
    "rewrite": script("gather_to_permute.py"),
    "viewer": script("viewer.py"),
    "memory-tab": script("memory_tab.py"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--runs", type=int, default=7, help="the best of how many (default: 7)")
    parser.add_argument("--tilelang-python", default=".venvs/tilelang/bin/python")
    parser.add_argument("--triton-python", default=".venvs/triton/bin/python")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="irlens-bench-") as scratch:
        pythons = {"tilelang": arguments.tilelang_python, "triton": arguments.triton_python}
        pythons["torch"] = arguments.tilelang_python
        bench = Bench(arguments.runs, Path(scratch), {name: os.path.abspath(path) for name, path in pythons.items()})
        for name in arguments.cases or CASES:
            CASES[name](bench)


if __name__ == "__main__":
    main()
