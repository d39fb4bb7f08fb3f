"""The virtual environments behind the Makefile. It needs only the standard library.

Usage: environments.py create NAME | test | versions [PREFIX ...]

TileLang cannot share an environment with apache-tvm, so the tests have seven: `main`, `tilelang`, the oldest
and the newest JAX and Triton, and JAX for a GPU.
`demo` is the first without the development tools. `versions` has one for each release.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
FIREFOXES = ("firefox-esr", "firefox")


class Unavailable(Exception):
    """Something that cannot be had on this machine."""


@dataclass(frozen=True)
class Environment:
    name: str
    installs: Sequence[Sequence[str]]
    """The arguments of each `pip install`, in order."""
    tests: Sequence[str] = ()
    python: tuple[int, int] = (3, 11)
    is_latest: bool = False
    """It is made anew each time, with the newest Python at hand, and so gets what a newcomer would."""

    @property
    def interpreter(self) -> Path:
        return ROOT / ".venvs" / self.name / "bin" / "python"

    def create(self) -> None:
        """Does nothing if the environment is up to date."""
        home = self.interpreter.parent.parent
        inputs = [repr(self.installs), str(ROOT), *((ROOT / f).read_text() for f in ("pyproject.toml", "irlens.pth"))]
        wanted, stamp = hashlib.sha256("".join(inputs).encode()).hexdigest(), home / "stamp"
        if not self.is_latest and self.interpreter.exists() and stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"== creating .venvs/{self.name}", flush=True)
        commands = [[self.interpreter, "-m", "pip", "install", "--quiet", *each] for each in self.installs]
        if self.is_latest or not self.interpreter.with_name("pip").exists():
            commands.insert(0, [find_python(self.python, newest=self.is_latest), "-m", "venv", "--clear", home])
        for command in commands:
            if not succeeds(command):
                raise Unavailable(f"`{' '.join(map(str, command[1:]))}` failed")
        stamp.write_text(wanted)


COMPILERS = ("jax==0.10.2", "apache-tvm==0.27.0.post1")
# A new release of either can fail code that has not changed.
LINTERS = ("ruff==0.17.8", "mypy==2.5.0")
# Left to itself, TileLang takes the newest torch.
TORCH = ("torch==2.13.0",)
PROJECT = ("pytest-xdist", "-e", ".")
# The others use parts of JAX that the oldest release lacks: its HLO parser, its profiler, and passes in Python.
ON_OLDEST_JAX = [
    *(f"tests/with_jax/test_{name}.py" for name in ("release", "recording", "paths", "user_dump", "moved_hooks")),
    *(f"tests/with_jax/test_{name}.py" for name in ("processes", "questions", "check_programs", "memory", "warm")),
    *("-k", "not process_that_dies and not an_abort"),
]


def jax(version: str, tests: Sequence[str] = ()) -> Environment:
    python = (3, 12) if tuple(map(int, version.split("."))) >= (0, 11) else (3, 11)
    return Environment(f"jax-{version}", [(f"jax=={version}", *PROJECT)], tests, python)


def jax_for_gpu(version: str, tests: Sequence[str] = ()) -> Environment:
    """With XLA's GPU compiler and ptxas, and none of the libraries that running needs. It needs no GPU."""
    python = jax(version).python
    cuda, assembler = (
        (13, ("nvidia-cuda-nvcc", "nvidia-nvvm")) if python > (3, 11) else (12, ("nvidia-cuda-nvcc-cu12",))
    )
    plugin = ("--no-deps", *(f"jax-cuda{cuda}-{part}=={version}" for part in ("pjrt", "plugin")), *assembler)
    return Environment(f"cuda-{version}", [(f"jax=={version}", *PROJECT), plugin], tests, python)


MAIN = Environment("main", [(*COMPILERS, *LINTERS, "-e", ".[dev]")], ["-n", "2", "--ignore=tests/viewer"])
TILELANG = Environment(
    "tilelang",
    # It is the one with PyTorch, whose build for CPUs brings no Triton.
    [TORCH, ("triton~=3.7.0",), ("tilelang==0.1.16", *PROJECT)],
    ["-n", "2", "tests/with_tilelang", "tests/with_triton/test_inductor.py"],
)
OLDEST_JAX = jax("0.6.2", ["-n", "2", *ON_OLDEST_JAX])
NEWEST_JAX = jax("0.12.2", ["-n", "2", "tests/with_jax"])
# The recordings from a GPU in `tests/data` are of this release.
CUDA = jax_for_gpu("0.11.2", ["-n", "2", "tests/with_cuda"])
DEMO = Environment("demo", [(*COMPILERS, "-e", ".")])
TRITON = Environment("triton", [("triton==3.9.0", *PROJECT)], ["-n", "2", "tests/with_triton"])
OLDEST_TRITON = Environment(
    "triton-3.6", [("triton==3.6.0", *PROJECT)], ["-n", "2", "tests/with_triton/test_release.py"]
)
ENVIRONMENTS = {each.name: each for each in (DEMO, MAIN, TILELANG, OLDEST_JAX, NEWEST_JAX, CUDA, TRITON, OLDEST_TRITON)}

# By the directory of their tests. The README's table says the same.
RELEASES = {
    "jax": [
        OLDEST_JAX,
        *map(jax, ("0.7.2", "0.8.3", "0.9.2")),
        MAIN,
        jax("0.11.2"),
        NEWEST_JAX,
        Environment("jax-latest", [("jax", *PROJECT)], python=(3, 12), is_latest=True),
    ],
    "cuda": [*map(jax_for_gpu, ("0.6.2", "0.7.2", "0.8.3", "0.9.2", "0.10.2")), CUDA, jax_for_gpu("0.12.2")],
    "tvm": [
        # It accepts any later apache-tvm-ffi, and cannot be imported with the newest.
        Environment("tvm-0.25", [("apache-tvm==0.25.0.post1", "apache-tvm-ffi==0.1.12", *PROJECT)]),
        Environment("tvm-0.26", [("apache-tvm==0.26.0", *PROJECT)]),
        MAIN,
        Environment("tvm-latest", [("apache-tvm", *PROJECT)], is_latest=True),
    ],
    "tilelang": [
        *(Environment(f"tilelang-0.1.{n}", [TORCH, (f"tilelang==0.1.{n}", *PROJECT)]) for n in (13, 14, 15)),
        TILELANG,
        Environment("tilelang-latest", [TORCH, ("tilelang", *PROJECT)], is_latest=True),
    ],
    "triton": [
        OLDEST_TRITON,
        *(Environment(f"triton-{n[:3]}", [(f"triton=={n}", *PROJECT)]) for n in ("3.7.1", "3.8.0")),
        TRITON,
        Environment("triton-latest", [("triton", *PROJECT)], is_latest=True),
    ],
}


def succeeds(command: Sequence[object]) -> bool:
    return subprocess.run([str(word) for word in command], cwd=ROOT, check=False).returncode == 0


def find_python(version: tuple[int, int], *, newest: bool) -> str:
    candidates = list(_pythons(version))
    for candidate in reversed(candidates) if newest else candidates:
        check = [candidate, "-c", f"import sys, ensurepip; sys.exit(sys.version_info < {version})"]
        if shutil.which(candidate) and subprocess.run(check, capture_output=True, check=False).returncode == 0:
            return candidate
    raise Unavailable("it needs Python {}.{} or later: put `python{}.{}` on PATH".format(*version, *version))


def _pythons(version: tuple[int, int]) -> Iterator[str]:
    yield sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for minor in range(version[1], version[1] + 4):
        yield f"python3.{minor}"
        yield from map(str, sorted(pyenv.glob(f"versions/3.{minor}.*/bin/python")))


class Outcomes:
    """What this machine cannot run is reported and left out, which in CI is a failure."""

    def __init__(self) -> None:
        self._by_name: dict[str, str] = {}

    def check(self, name: str, command: Sequence[object]) -> None:
        print(f"== {name}", flush=True)
        self._by_name[name] = "passed" if succeeds(command) else "FAILED"

    def leave_out(self, name: str, reason: object) -> None:
        self._by_name[name] = f"left out: {reason}"

    def created(self, environment: Environment) -> bool:
        try:
            environment.create()
        except Unavailable as reason:
            self.leave_out(environment.name, reason)
            return False
        return True

    def report(self) -> int:
        outcomes = self._by_name.values()
        print("\n".join(["", *(f"{name:<36} {outcome}" for name, outcome in self._by_name.items())]))
        strict = os.environ.get("CI", "").lower() == "true" or "passed" not in outcomes
        return int(not outcomes or any(each == "FAILED" or (strict and each != "passed") for each in outcomes))


def test() -> int:
    outcomes = Outcomes()
    # The tests start hundreds of processes, and each would compile irlens anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tested = [environment for environment in ENVIRONMENTS.values() if environment.tests]
    # The next environments are installed while the tests of one run.
    installed = ThreadPoolExecutor(1).map(outcomes.created, tested)
    for environment in compress(tested, installed):
        pytest = [environment.interpreter, "-m", "pytest", "-q"]
        lacks_nvcc = environment is TILELANG and not shutil.which("nvcc")
        if lacks_nvcc:
            outcomes.leave_out("registers", "no nvcc on PATH. Install the CUDA toolkit, which needs no GPU")
        chosen = ["-m", "not nvcc"] if lacks_nvcc else []
        outcomes.check(f"pytest ({environment.name})", [*pytest, *chosen, *environment.tests])
        if environment is not MAIN:
            continue
        outcomes.check("lint", ["make", "--no-print-directory", "lint"])
        test_viewer(outcomes, pytest)
        if shutil.which("npm"):
            outcomes.check("JavaScript", ["make", "--no-print-directory", "typecheck-js"])
        else:
            outcomes.leave_out("JavaScript", "it needs Node.js and npm")
    return outcomes.report()


def test_viewer(outcomes: Outcomes, pytest: Sequence[object]) -> None:
    if not (os.environ.get("IRLENS_BROWSER") or any(map(shutil.which, BROWSERS))):
        outcomes.leave_out("viewer", "no browser. Run `apt-get install chromium`, or set IRLENS_BROWSER to Chrome")
        return
    has_firefox = os.environ.get("IRLENS_FIREFOX") or any(map(shutil.which, FIREFOXES))
    if not has_firefox:
        outcomes.leave_out("viewer in Firefox", "no Firefox. Run `apt-get install firefox-esr`, or set IRLENS_FIREFOX")
    chosen = [] if has_firefox else ["-m", "not firefox"]
    outcomes.check("pytest (viewer)", [*pytest, "-n", "2", *chosen, "tests/viewer"])


def versions(prefixes: Sequence[str]) -> int:
    """Short tests of recording on each supported release, and on what pip gives today."""
    outcomes = Outcomes()
    for compiler, environments in RELEASES.items():
        package = {"tvm": "apache-tvm", "cuda": "jax"}.get(compiler, compiler)
        for environment in environments:
            is_wanted = not prefixes or compiler in prefixes or environment.name.startswith(tuple(prefixes))
            if is_wanted and outcomes.created(environment):
                asking = [
                    str(environment.interpreter),
                    "-c",
                    f"import importlib.metadata as m; print(m.version({package!r}))",
                ]
                version = subprocess.run(asking, capture_output=True, text=True, check=True).stdout.strip()
                title = "jax for a GPU" if compiler == "cuda" else package
                name = f"{title} {version}{' (latest)' if environment.is_latest else ''}"
                files = {"jax": ("release", "warm"), "cuda": ("release",)}.get(compiler, ("release", "safety"))
                tests = [f"tests/with_{compiler}/test_{file}.py" for file in files]
                outcomes.check(name, [environment.interpreter, "-m", "pytest", "-q", "-n", "2", *tests])
    return outcomes.report()


def main() -> int:
    if sys.argv[1:] == ["test"]:
        return test()
    if sys.argv[1] == "versions":
        return versions(sys.argv[2:])
    try:
        ENVIRONMENTS[sys.argv[2]].create()
    except Unavailable as reason:
        print(f"cannot create .venvs/{sys.argv[2]}: {reason}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
