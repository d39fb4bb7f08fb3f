"""Finding and running the programs of the CUDA toolkit."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

_SECONDS = 300
_IN_PACKAGES = {"nvidia": "cu*/bin", "triton": "backends/nvidia/bin"}
_OTHER_NAMES = {"ptxas": ("ptxas-blackwell",)}
"""Triton ships a newer one beside the other."""


class Unavailable(Exception):
    """Its text follows "since"."""


def installed(tool: str) -> list[str]:
    """Each copy, the user's own first. There is at least one."""
    found = (shutil.which(name, path=place) for place in _places() for name in (tool, *_OTHER_NAMES.get(tool, ())))
    if copies := list(dict.fromkeys(os.path.abspath(path) for path in found if path)):
        return copies
    raise Unavailable(f"there is no {tool} on PATH or in CUDA_HOME")


def run(command: Sequence[str], directory: str) -> str:
    """What it prints."""
    tool = Path(command[0]).stem
    try:
        done = subprocess.run(
            command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, errors="replace"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{tool} did not finish: {error}") from error
    log = done.stdout + done.stderr
    if done.returncode:
        lines = log.strip().split("\n")
        complaint = next((line for line in lines if "error" in line or "fatal" in line), lines[-1])
        raise Unavailable(f"{tool} failed: {' '.join(complaint.split())}")
    return log


def run_any(tool: str, arguments: Sequence[str], directory: str) -> tuple[str, str]:
    """The first copy that succeeds, and what it prints. An old one refuses code that is newer."""
    failures = []
    for program in installed(tool):
        try:
            return program, run([program, *arguments], directory)
        except Unavailable as failure:
            failures.append(failure)
    is_old = re.search(r"Unsupported \.version|is not defined for option 'gpu-name'", str(failures[0]))
    raise Unavailable(f"this machine's {tool} is too old: {failures[0]}") if is_old else failures[0]


def version(program: str, directory: str) -> str | None:
    match = re.search(r"\bV(\d+\.\d+\.\d+)\b", run([program, "--version"], directory))
    return match[1] if match else None


def _places() -> Iterator[str]:
    homes = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")])
    yield from (os.path.join(home, "bin") for home in homes)
    yield from filter(None, [os.environ.get("PATH"), "/usr/local/cuda/bin"])
    for name, pattern in _IN_PACKAGES.items():
        roots = (package.submodule_search_locations or ()) if (package := find_spec(name)) else ()
        yield from (str(place) for root in roots for place in Path(root).glob(pattern))
