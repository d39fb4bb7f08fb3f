"""The virtual environments behind the Makefile. It needs only the standard library.

Usage: environments.py create NAME | test

TileLang cannot share an environment with apache-tvm, and jax 0.12 needs Python 3.12, so there are three
for the tests. `demo` is the first without the development tools.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


class Unavailable(Exception):
    """Something that cannot be had on this machine."""


@dataclass(frozen=True)
class Environment:
    name: str
    installs: Sequence[Sequence[str]]
    """The arguments of each `pip install`, in order."""
    tests: Sequence[str] = ()
    python: tuple[int, int] = (3, 11)

    @property
    def interpreter(self) -> Path:
        return ROOT / ".venvs" / self.name / "bin" / "python"

    def create(self) -> None:
        """Does nothing if the environment is up to date."""
        home = self.interpreter.parent.parent
        inputs = [repr(self.installs), str(ROOT), *((ROOT / f).read_text() for f in ("pyproject.toml", "irlens.pth"))]
        wanted, stamp = hashlib.sha256("".join(inputs).encode()).hexdigest(), home / "stamp"
        if self.interpreter.exists() and stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"== creating .venvs/{self.name}", flush=True)
        commands = [[self.interpreter, "-m", "pip", "install", "--quiet", *each] for each in self.installs]
        if not self.interpreter.with_name("pip").exists():
            commands.insert(0, [find_python(self.python), "-m", "venv", "--clear", home])
        for command in commands:
            if not succeeds(command):
                raise Unavailable(f"`{' '.join(map(str, command[1:]))}` failed")
        stamp.write_text(wanted)


COMPILERS = ("jax==0.10.2", "apache-tvm==0.27.0.post1")
# A new release of either can fail code that has not changed.
LINTERS = ("ruff==0.17.8", "mypy==2.5.0")
ENVIRONMENTS = {
    environment.name: environment
    for environment in (
        Environment("demo", [(*COMPILERS, "-e", ".")]),
        Environment("main", [(*COMPILERS, *LINTERS, "-e", ".[dev]")], ["-n", "2", "--ignore=tests/viewer"]),
        # Left to itself, TileLang takes the newest torch.
        Environment(
            "tilelang", [("torch==2.13.0",), ("tilelang==0.1.16", "pytest", "-e", ".")], ["tests/with_tilelang"]
        ),
        Environment("jax-0.12", [("jax==0.12.1", "pytest-xdist", "-e", ".")], ["-n", "2", "tests/with_jax"], (3, 12)),
    )
}


def succeeds(command: Sequence[object]) -> bool:
    return subprocess.run([str(word) for word in command], cwd=ROOT, check=False).returncode == 0


def find_python(version: tuple[int, int]) -> str:
    for candidate in _pythons(version):
        check = [candidate, "-c", f"import sys, ensurepip; sys.exit(sys.version_info < {version})"]
        if shutil.which(candidate) and subprocess.run(check, capture_output=True, check=False).returncode == 0:
            return candidate
    raise Unavailable("it needs Python {}.{} or later: put `python{}.{}` on PATH".format(*version, *version))


def _pythons(version: tuple[int, int]) -> Iterator[str]:
    yield sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for minor in range(version[1], version[1] + 3):
        yield f"python3.{minor}"
        yield from map(str, sorted(pyenv.glob(f"versions/3.{minor}.*/bin/python")))


def test() -> int:
    """Run every check. What this machine cannot run is reported and left out, which in CI is a failure."""
    outcomes: dict[str, str] = {}

    def check(name: str, command: Sequence[object]) -> None:
        print(f"== {name}", flush=True)
        outcomes[name] = "passed" if succeeds(command) else "FAILED"

    for environment in (each for each in ENVIRONMENTS.values() if each.tests):
        module = [environment.interpreter, "-m"]
        try:
            environment.create()
        except Unavailable as reason:
            outcomes[environment.name] = f"left out: {reason}"
            continue
        check(f"pytest ({environment.name})", [*module, "pytest", "-q", *environment.tests])
        if environment.name != "main":
            continue
        check("lint", ["make", "--no-print-directory", "lint"])
        if os.environ.get("IRLENS_BROWSER") or any(map(shutil.which, BROWSERS)):
            check("pytest (viewer)", [*module, "pytest", "-q", "tests/viewer"])
        else:
            outcomes["viewer"] = "left out: no browser. Run `apt-get install chromium`, or set IRLENS_BROWSER to Chrome"
        if shutil.which("npm"):
            check("JavaScript", ["make", "--no-print-directory", "typecheck-js"])
        else:
            outcomes["JavaScript"] = "left out: it needs Node.js and npm"
    print("\n".join(["", *(f"{name:<20} {outcome}" for name, outcome in outcomes.items())]))
    strict = os.environ.get("CI", "").lower() == "true" or "passed" not in outcomes.values()
    return int(any(outcome == "FAILED" or (strict and outcome != "passed") for outcome in outcomes.values()))


def main() -> int:
    if sys.argv[1:] == ["test"]:
        return test()
    try:
        ENVIRONMENTS[sys.argv[2]].create()
    except Unavailable as reason:
        print(f"cannot create .venvs/{sys.argv[2]}: {reason}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
