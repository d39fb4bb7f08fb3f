"""Every command on a small and a large recording of each compiler, through the terminal and through Python.

Each figure is CPU time on one core with no cache, over that of a released commit in the same run.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from measure import Command, Cost, run

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS, DUMPS = ROOT / "benchmarks" / "workloads", ROOT / "tests" / "data" / "dumps"
RELEASED = "bf9c8fe"
IRLENS = [sys.executable, "-m", "irlens"]


class Sample(NamedTuple):
    source: Path | Sequence[str]
    """An archive, or the environment and the words of a program that each side records for itself."""
    line: str
    op: str
    inside: str = ""


SAMPLES = {
    "xla-small": Sample(DUMPS / "format_1_xla.tar.xz", "jax_hoisting.py:19", "all-reduce"),
    "xla-h100": Sample(DUMPS / "h100_twice.tar.xz", "gpt.py:28", "dot", "first"),
    "xla-large": Sample(["main", "jax_transformer.py", "unrolled", "24"], "jax_transformer.py:30", "all-reduce"),
    "tvm-small": Sample(DUMPS / "format_1_later_tvm.tar.xz", "", "for"),
    "tvm-large": Sample(["main", "tvm_relax_mlp.py", "16"], "", "for"),
    "tilelang-small": Sample(DUMPS / "format_1_later_tilelang.tar.xz", "tilelang_gemm.py:24", "store"),
    "tilelang-large": Sample(["tilelang", "tilelang_attention.py", "sm_90a"], "tilelang_attention.py:41", "store"),
    "triton-small": Sample(DUMPS / "format_1_later_triton.tar.xz", "triton_softmax.py:12", "load"),
    "triton-large": Sample(["triton", "triton_matmul.py", "sm_90"], "triton_matmul.py:24", "load"),
    "triton-h100": Sample(WORKLOADS / "h100_triton_tuned.tar.xz", "triton_tuned.py:19", "load", "recording"),
    "triton-32": Sample(WORKLOADS / "h100_inductor_kernels.tar.xz", "", "load"),
}
# The words after the recording, and the same question in Python.
QUESTIONS = {
    "list": ("", "compile_table()"),
    "passes": ("", "pass_table()"),
    "show": ("", "show()"),
    "diff": ("final", "diff()"),
    "skeleton": ("", "skeleton()"),
    "blame": ("--op {op}", "blame(op={op!r})"),
    "why": ("{line}", "why({line!r})"),
    "memory": ("--no-registers", "memory(registers=False)"),
    "check": ("", "check()"),
    "compare": ("{path}", None),
    # The release has no such method, and shows a recording as its viewer.
    "view": ("-o page.html --no-open", "view().html if hasattr(recording, 'view') else recording._repr_html_()"),
}


def importing(tree: Path) -> dict[str, str]:
    return {"PYTHONPATH": f"{tree}{os.pathsep}{tree / 'adapters'}"}


@dataclass(frozen=True)
class Bench:
    scratch: Path
    runs: int
    trees: tuple[Path, Path]
    """This checkout, and the release."""

    def costs(self, commands: Sequence[Command], trees: Sequence[Path] = (), **variables: str) -> list[Cost]:
        """They run side by side where there are two cores, so that a slow spell hits both."""
        cores = sorted(os.sched_getaffinity(0))

        def once(number: int) -> Cost:
            tree = (trees or self.trees)[number]
            own = importing(tree) | variables
            return run(commands[number], core=cores[number % len(cores)], variables=own)

        with ThreadPoolExecutor(min(len(cores), 2)) as pool:
            rounds = [list(pool.map(once, range(len(commands))))]
            # Short commands need more rounds, and can afford them.
            for _ in range(self.runs * (4 if rounds[0][0].seconds < 0.4 else 1) - 1):
                rounds.append(list(pool.map(once, range(len(commands)))))
        return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]

    def report(self, name: str, commands: Sequence[Command], trees: Sequence[Path] = (), **variables: str) -> None:
        try:
            now, then = self.costs(commands, trees, **variables)
        except SystemExit as refusal:
            print(f"{name:<40} no answer: {str(refusal).strip().splitlines()[-1][:100]}", flush=True)
            return
        time = f"{now.seconds / then.seconds:5.2f}x {now.seconds:7.2f} s /{then.seconds:7.2f} s"
        print(f"{name:<40}{time}   memory {now.megabytes / then.megabytes:.2f}x, {now.megabytes:.0f} MB", flush=True)

    @cache  # noqa: B019
    def recordings(self, name: str) -> list[Path]:
        """One for each tree."""
        source, directory = SAMPLES[name].source, self.scratch / name
        if isinstance(source, Path):
            directory.mkdir()
            # A child's peak memory starts from its parent's, so this process must stay small.
            subprocess.run(["tar", "xf", source, "-C", directory], check=True)
            return [next(directory.iterdir()) / SAMPLES[name].inside] * 2
        paths = [directory / "now", directory / "then"]
        python, script = ROOT / ".venvs" / source[0] / "bin" / "python", WORKLOADS / source[1]
        for tree, path in zip(self.trees, paths, strict=True):
            own = importing(tree) | {"TRITON_CACHE_DIR": "cache"}
            run([python, "-m", "irlens", "run", "-o", path, script, *source[2:]], variables=own)
        return paths


Case = tuple[str, Callable[[str], None]]


def questions(bench: Bench) -> Iterator[Case]:
    for name, sample in SAMPLES.items():
        for command, (words, call) in QUESTIONS.items():

            def terminal(title: str, name: str = name, command: str = command, words: str = words) -> None:
                line = f"{command} {{path}} {words}".split()
                fields = [SAMPLES[name]._asdict() | {"path": path} for path in bench.recordings(name)]
                bench.report(title, [[*IRLENS, *(word.format(**own) for word in line)] for own in fields])

            def in_python(title: str, name: str = name, call: str | None = call) -> None:
                asked = f"recording.{call}" if call else "irlens.compare(recording, recording)"
                code = f"import irlens, sys; recording = irlens.load(sys.argv[1]); str({asked})"
                program = [sys.executable, "-W", "ignore", "-c", code.format(**SAMPLES[name]._asdict())]
                bench.report(title, [[*program, path] for path in bench.recordings(name)])

            if command != "why" or sample.line:
                yield f"{name} {command}", terminal
                yield f"{name} {command} python", in_python

        def again(title: str, name: str = name) -> None:
            commands = [[*IRLENS, "passes", path] for path in bench.recordings(name)]
            bench.costs(commands[:1], IRLENS_CACHE=str(bench.scratch / "cache"))
            bench.report(title, commands, IRLENS_CACHE=str(bench.scratch / "cache"))

        yield f"{name} passes again", again


def other_commands(bench: Bench) -> Iterator[Case]:
    def replay(title: str) -> None:
        bench.report(title, [[*IRLENS, "replay", path] for path in bench.recordings("xla-large")])

    commands: dict[str, Command] = {
        "run": ["run", WORKLOADS / "tvm_matmul.py"],
        "bisect": ["bisect", ROOT / "tests" / "data" / "questions" / "tvm_planted.py", 0],
        "rewrite": ["rewrite", ROOT / "tests/data/gather_slice/jax_table.after_optimizations.hlo", "-o", "out.hlo"],
    }
    for name, words in commands.items():
        yield name, lambda title, words=words: bench.report(title, [[*IRLENS, *words]] * 2)  # type: ignore[misc]
    yield "replay", replay


def disk(bench: Bench) -> Iterator[Case]:
    def used(title: str) -> None:
        files = [{s.st_ino: s.st_size for s in map(Path.stat, top.rglob("*.*"))} for top in bench.recordings(name)]
        now, then = (sum(sizes.values()) / 1e6 for sizes in files)
        print(f"{title:<40}{now / then:5.2f}x {now:7.2f} MB /{then:6.2f} MB", flush=True)

    name = "triton-large"
    yield f"{name} disk", used


def many_kernels(bench: Bench) -> Iterator[Case]:
    """512 kernels over 32 of them, both with this checkout. In proportion is 16."""

    @cache
    def copies() -> Path:
        kernels = sorted(bench.recordings("triton-32")[0].iterdir())
        for number in range(512):
            target = bench.scratch / "512" / f"passes_dump_{number + 1:03}_kernel"
            shutil.copytree(kernels[number % len(kernels)], target, copy_function=os.link)
        return bench.scratch / "512"

    def growth(title: str) -> None:
        command = title.split()[-1]
        words = QUESTIONS[command][0].split()
        commands = [[*IRLENS, command, path, *words] for path in (copies(), bench.recordings("triton-32")[0])]
        bench.report(title, commands, [ROOT, ROOT])

    return ((f"512-kernels {command}", growth) for command in ("list", "check", "view"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex on the cases' names, such as 'xla.* why'")
    parser.add_argument("--runs", type=int, default=3, help="the best of how many (default: 3)")
    parser.add_argument("--against", default=RELEASED, metavar="COMMIT", help=f"default: {RELEASED}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="irlens-bench-") as scratch:
        release = Path(scratch, "release")
        release.mkdir()
        subprocess.run(["git", "archive", "-o", f"{release}.tar", arguments.against], cwd=ROOT, check=True)
        subprocess.run(["tar", "xf", f"{release}.tar", "-C", release], check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", release / "irlens_instrument"], check=True)
        bench = Bench(Path(scratch), arguments.runs, (ROOT, release))
        for cases in (questions, other_commands, disk, many_kernels):
            for title, case in cases(bench):
                if re.search(arguments.pattern, title):
                    case(title)


if __name__ == "__main__":
    main()
