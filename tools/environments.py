"""The virtual environments behind the Makefile. It needs only the standard library.

Usage: environments.py create NAME | test | fuzz | versions [PREFIX ...]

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
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
FIREFOXES = ("firefox-esr", "firefox")
UV = "uv==0.13.8"
# Left to itself, TileLang takes the newest torch.
TORCH = ("torch==2.13.0",)


class Unavailable(Exception):
    """Something that cannot be had on this machine."""


class Installers:
    """One pip and one uv for all environments. uv links each file from its cache, and so takes seconds."""

    def __init__(self) -> None:
        self._home = ROOT / ".venvs" / "installers"
        self._pip = [self._home / "bin" / "python", "-m", "pip"]
        self._lock = Lock()
        self._has_uv: bool | None = None

    def install(self, interpreter: Path, arguments: Sequence[str], *, needs_pip: bool) -> None:
        """Compiles no bytecode, since few of the modules are ever imported. What uv cannot install is left to pip."""
        with self._lock:
            if self._has_uv is None:
                self._has_uv = self._set_up()
        uv = [self._home / "bin" / "uv", "pip", "install", "--quiet", "--python", interpreter]
        if needs_pip or not self._has_uv or not run([*uv, *arguments]).succeeded:
            require([*self._pip, "--python", interpreter, "install", "--quiet", "--no-compile", *arguments])

    def _set_up(self) -> bool:
        """Returns whether uv can be used. It does not read pip's configuration, and would bypass a mirror."""
        if not (self._home / "bin" / "pip").exists():
            require([find_python((3, 11), newest=False), "-m", "venv", "--clear", self._home])
        settings = run([*self._pip, "config", "list"]).output
        has_own_index = ".index-url=" in settings or ".no-index=" in settings
        return not has_own_index and run([*self._pip, "install", "--quiet", UV]).succeeded


INSTALLERS = Installers()


@dataclass(frozen=True)
class Environment:
    name: str
    installs: Sequence[Sequence[str]]
    """The arguments of each `pip install`, in order."""
    python: tuple[int, int] = (3, 11)
    is_latest: bool = False
    """It is made anew each time, with pip and the newest Python at hand, and so gets what a newcomer would."""
    _lock: Lock = field(default_factory=Lock, init=False, compare=False)

    @property
    def interpreter(self) -> Path:
        return ROOT / ".venvs" / self.name / "bin" / "python"

    def create(self) -> None:
        """Does nothing if the environment is up to date."""
        home = self.interpreter.parent.parent
        inputs = [repr(self.installs), str(ROOT), *((ROOT / f).read_text() for f in ("pyproject.toml", "irlens.pth"))]
        wanted, stamp = hashlib.sha256("".join(inputs).encode()).hexdigest(), home / "stamp"
        with self._lock:
            is_whole = not self.is_latest and self.interpreter.exists() and stamp.exists()
            if is_whole and stamp.read_text() == wanted:
                return
            say(f"== creating .venvs/{self.name}")
            if not is_whole:
                python = find_python(self.python, newest=self.is_latest)
                require([python, "-m", "venv", "--clear", "--without-pip", home])
            for arguments in self.installs:
                # pip's configuration may name a build of torch for CPUs, which is several GB smaller.
                INSTALLERS.install(self.interpreter, arguments, needs_pip=self.is_latest or arguments == TORCH)
            stamp.write_text(wanted)


COMPILERS = ("jax==0.10.2", "apache-tvm==0.27.0.post1")
# The tests record programs that are written with these.
MODEL_LIBRARIES = ("flax==0.12.8", "optax==0.2.9", "equinox==0.13.8")
# A new release of either can fail code that has not changed.
LINTERS = ("ruff==0.17.8", "mypy==2.5.0")
PROJECT = ("pytest-xdist", "-e", ".[remote]")
# The others use parts of JAX that the oldest release lacks: its HLO parser, its profiler, and passes in Python.
ON_OLDEST_JAX = [
    *(f"tests/with_jax/test_{name}.py" for name in ("release", "recording", "paths", "user_dump", "moved_hooks")),
    *(f"tests/with_jax/test_{name}.py" for name in ("processes", "questions", "check_programs", "memory", "warm")),
    *(f"tests/with_jax/test_{name}.py" for name in ("protos", "pallas", "code", "cost", "hint_advice")),
    *("-k", "not process_that_dies and not an_abort"),
]
# Only `main` has Flax and Equinox.
ON_NEWEST_JAX = [
    "tests/with_jax",
    *(f"--ignore=tests/with_jax/test_{name}.py" for name in ("model_libraries", "planted")),
]


def jax(version: str) -> Environment:
    python = (3, 12) if tuple(map(int, version.split("."))) >= (0, 11) else (3, 11)
    return Environment(f"jax-{version}", [(f"jax=={version}", *PROJECT)], python)


def torch(version: str) -> Environment:
    return Environment(f"torch-{version}", [(f"torch=={version}", "numpy", *PROJECT)])


def jax_for_gpu(version: str) -> Environment:
    """With XLA's GPU compiler and ptxas, and none of the libraries that running needs. It needs no GPU."""
    python = jax(version).python
    cuda, assembler = (
        (13, ("nvidia-cuda-nvcc", "nvidia-nvvm")) if python > (3, 11) else (12, ("nvidia-cuda-nvcc-cu12",))
    )
    plugin = ("--no-deps", *(f"jax-cuda{cuda}-{part}=={version}" for part in ("pjrt", "plugin")), *assembler)
    return Environment(f"cuda-{version}", [(f"jax=={version}", *PROJECT), plugin], python)


# The tests install the wheel and the example plugin with pip.
MAIN = Environment("main", [(*COMPILERS, *MODEL_LIBRARIES, *LINTERS, "pip", "-e", ".[dev]")])
# It is the one with PyTorch, whose build for CPUs brings no Triton.
TILELANG = Environment("tilelang", [TORCH, ("triton~=3.7.0",), ("tilelang==0.1.16", *PROJECT)])
OLDEST_JAX = jax("0.6.2")
NEWEST_JAX = jax("0.12.2")
# The recordings from a GPU in `tests/data` are of this release.
CUDA = jax_for_gpu("0.11.2")
DEMO = Environment("demo", [(*COMPILERS, "-e", ".")])
TRITON = Environment("triton", [("triton==3.9.0", *PROJECT)])
OLDEST_TRITON = Environment("triton-3.6", [("triton==3.6.0", *PROJECT)])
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
    "torch": [
        *map(torch, ("2.11.0", "2.12.1")),
        TILELANG,
        *map(torch, ("2.14.1", "2.15.0", "2.16.0")),
        Environment("torch-latest", [("torch", "numpy", *PROJECT)], is_latest=True),
    ],
}


class Finished(NamedTuple):
    succeeded: bool
    output: str


def run(command: Sequence[object]) -> Finished:
    # A pipe would stay open for as long as any process that the command left behind.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        words = [str(word) for word in command]
        status = subprocess.call(words, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        log.seek(0)
        return Finished(status == 0, log.read())


def require(command: Sequence[object]) -> None:
    finished = run(command)
    if not finished.succeeded:
        say(finished.output)
        raise Unavailable(f"`{' '.join(map(str, command[1:]))}` failed")


def say(text: str) -> None:
    """In one write, so that the texts of two threads do not mix."""
    print(text.rstrip() + "\n", end="", flush=True)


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


@dataclass(frozen=True)
class Check:
    name: str
    command: Sequence[object]
    environment: Environment | None = None
    package: str | None = None
    """The one whose installed version the outcome names."""

    def outcome(self) -> str:
        if self.environment:
            try:
                self.environment.create()
            except Unavailable as reason:
                return f"left out: {reason}"
        began = time.monotonic()
        finished = run(self.command)
        outcome = "passed" if finished.succeeded else "FAILED"
        say(f"== {self.name}: {outcome} in {time.monotonic() - began:.0f} s\n{finished.output}")
        if self.environment and self.package:
            program = f"import importlib.metadata as m; print(m.version({self.package!r}))"
            outcome += f" with {self.package} {run([self.environment.interpreter, '-c', program]).output.strip()}"
        return outcome


class Checks:
    """What this machine cannot run is reported and left out, which in CI is a failure."""

    def __init__(self) -> None:
        self._checks: list[Check] = []
        self._left_out: dict[str, str] = {}

    def pytest(self, name: str, environment: Environment, *arguments: str, package: str | None = None) -> None:
        command = [environment.interpreter, "-m", "pytest", "-q", *arguments]
        self._checks.append(Check(f"pytest ({name})", command, environment, package))

    def make(self, name: str, target: str, environment: Environment | None = None) -> None:
        self._checks.append(Check(name, ["make", "--no-print-directory", target], environment))

    def leave_out(self, name: str, reason: str) -> None:
        self._left_out[name] = f"left out: {reason}"

    def run(self) -> int:
        """Runs them side by side, starting them in the order in which they were added. Returns the exit status."""
        # With one more than there are cores, none is idle while a test waits.
        pool = ThreadPoolExecutor(cores() + 1)
        try:
            futures = {check.name: pool.submit(check.outcome) for check in self._checks}
            outcomes = {name: future.result() for name, future in futures.items()} | self._left_out
        finally:
            pool.shutdown(cancel_futures=True)
        say("\n".join(["", *(f"{name:<36} {outcome}" for name, outcome in outcomes.items())]))
        verdicts = {outcome.split()[0] for outcome in outcomes.values()}
        if os.environ.get("CI", "").lower() == "true":
            return int(verdicts != {"passed"})
        return int("FAILED" in verdicts or "passed" not in verdicts)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def test() -> int:
    """The longest come first, so that all cores finish together."""
    checks = Checks()
    checks.pytest("jax", MAIN, "tests/with_jax")
    test_tilelang(checks)
    test_viewer(checks)
    checks.pytest("core", MAIN, "tests", *(f"--ignore=tests/{name}" for name in ("with_jax", "with_tvm", "viewer")))
    checks.pytest(NEWEST_JAX.name, NEWEST_JAX, "-m", "not one_release", *ON_NEWEST_JAX)
    checks.pytest("torch", TILELANG, "tests/with_torch")
    checks.pytest("triton", TRITON, "tests/with_triton")
    checks.pytest("tvm", MAIN, "tests/with_tvm")
    checks.pytest(OLDEST_TRITON.name, OLDEST_TRITON, "-m", "not one_release", "tests/with_triton/test_release.py")
    checks.pytest(OLDEST_JAX.name, OLDEST_JAX, "-m", "not one_release", *ON_OLDEST_JAX)
    checks.pytest(CUDA.name, CUDA, "tests/with_cuda")
    checks.make("lint", "lint", MAIN)
    if shutil.which("npm"):
        checks.make("JavaScript", "typecheck-js")
    else:
        checks.leave_out("JavaScript", "it needs Node.js and npm")
    return checks.run()


def test_tilelang(checks: Checks) -> None:
    has_nvcc = shutil.which("nvcc")
    if not has_nvcc:
        checks.leave_out("registers", "no nvcc on PATH. Install the CUDA toolkit, which needs no GPU")
    chosen = [] if has_nvcc else ["-m", "not nvcc"]
    checks.pytest("tilelang", TILELANG, *chosen, "tests/with_tilelang")


def test_viewer(checks: Checks) -> None:
    if not (os.environ.get("IRLENS_BROWSER") or any(map(shutil.which, BROWSERS))):
        checks.leave_out("viewer", "no browser. Run `apt-get install chromium`, or set IRLENS_BROWSER to Chrome")
        return
    has_firefox = os.environ.get("IRLENS_FIREFOX") or any(map(shutil.which, FIREFOXES))
    if not has_firefox:
        checks.leave_out("viewer in Firefox", "no Firefox. Run `apt-get install firefox-esr`, or set IRLENS_FIREFOX")
    chosen = [] if has_firefox else ["-m", "not firefox"]
    checks.pytest("viewer", MAIN, *chosen, "tests/viewer")


def fuzz() -> int:
    """The long version of each test that has one. The Makefile sets IRLENS_FUZZ_ROUNDS."""
    checks = Checks()
    checks.pytest("main", MAIN, "-m", "fuzz", "-n", str(cores()), "--ignore=tests/viewer")
    checks.pytest("tilelang", TILELANG, "-m", "fuzz", "tests/with_tilelang")
    checks.pytest("triton", TRITON, "-m", "fuzz", "tests/with_triton")
    return checks.run()


def versions(prefixes: Sequence[str]) -> int:
    """Short tests of recording on each supported release, and on what pip gives today.

    The oldest and the newest JAX also get the tests that `make test` runs on one release.
    """
    checks = Checks()
    longer = {OLDEST_JAX.name: ON_OLDEST_JAX, NEWEST_JAX.name: ON_NEWEST_JAX}
    for compiler, environments in RELEASES.items():
        package = {"tvm": "apache-tvm", "cuda": "jax"}.get(compiler, compiler)
        files = {"jax": ("release", "warm"), "cuda": ("release",)}.get(compiler, ("release", "safety"))
        short = [f"tests/with_{compiler}/test_{file}.py" for file in files]
        for environment in environments:
            if not prefixes or compiler in prefixes or environment.name.startswith(tuple(prefixes)):
                name = f"{compiler} in main" if environment is MAIN else environment.name
                checks.pytest(name, environment, *longer.get(environment.name, short), package=package)
    return checks.run()


def main() -> int:
    if sys.argv[1:] == ["test"]:
        return test()
    if sys.argv[1:] == ["fuzz"]:
        return fuzz()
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
