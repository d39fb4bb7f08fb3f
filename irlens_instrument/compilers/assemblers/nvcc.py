"""Compiling a dump's CUDA code, for its machine code and for what ptxas says of it.

nvcc can be made to run any program, and hands its arguments to a shell. So nothing from a dump reaches its command
but the flags that are listed here, and a directory of headers is passed under a name of ours.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from irlens_instrument.compilers.assemblers import toolkit
from irlens_instrument.compilers.assemblers.cubin import Built
from irlens_instrument.compilers.assemblers.toolkit import Unavailable
from irlens_instrument.dumps.model import Configuration
from irlens_instrument.ir.memory.targets import architecture

_FOR_PTXAS = r"-v|--verbose|-O\d|--register-usage-level=\d+|--?maxrregcount=\d+|--warn-on-[a-z-]+|-warn-spills"
_HARMLESS = re.compile(
    r"--?use_fast_math|-O\d|-w|-g|-G|--?lineinfo|--?std=c\+\+\d\d|-[DU]\w+(?:=[\w.+-]*)?|--?maxrregcount[= ]\d+"
    r"|--expt-[a-z-]+|--?(?:ftz|prec-div|prec-sqrt|fmad)=(?:true|false)|--extra-device-vectorization"
    rf"|(?:--ptxas-options|-Xptxas)[= ](?:{_FOR_PTXAS})(?:,(?:{_FOR_PTXAS}))*",
    re.ASCII,
)


def verbose_log(code: str, configuration: Configuration) -> tuple[str, list[str]]:
    """What ptxas prints, and notes on how this compile differs from the recorded one."""
    built = compiled(code, configuration, "cubin")
    recorded = configuration.versions.get("nvcc")
    if built.version and recorded and built.version != recorded:
        return built.log, [f"the registers are those of {built.maker}, and the kernel was recorded with {recorded}."]
    return built.log, []


def compiled(code: str, configuration: Configuration, output: str) -> Built:
    """`output` is `cubin` or `ptx`."""
    target = architecture(configuration.target or "") or ""
    if not target.startswith("sm_"):
        raise Unavailable(f"ptxas cannot compile for {target}" if target else "the dump names no CUDA architecture")
    nvcc = toolkit.installed("nvcc")[0]
    flags, directories = _flags(configuration.device_flags)
    with tempfile.TemporaryDirectory(prefix="irlens-") as scratch:
        Path(scratch, "kernel.cu").write_text(code, encoding="utf-8")
        for number, directory in enumerate([*_headers(code, configuration), *directories]):
            Path(scratch, f"include{number}").symlink_to(os.path.abspath(directory))
            flags.append(f"-Iinclude{number}")
        standard = ["-std=c++20", "-lineinfo"] if "tl_templates/" in code else []
        command = [nvcc, f"--{output}", "-O3", f"-arch={target}", *standard, *flags, "-Xptxas=-v", "kernel.cu"]
        log = toolkit.run(command, scratch)
        made = Path(scratch, f"kernel.{output}")
        return Built(made.read_bytes() if made.exists() else b"", log, "nvcc", toolkit.version(nvcc, scratch))


def _flags(given: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags to pass on, and the directories of any `-I`."""
    flags: list[str] = []
    directories: list[str] = []
    for flag in re.split(r"(?<!-Xptxas)(?<!--ptxas-options)\s+(?=-)", " ".join(given).strip()) if given else ():
        if flag.startswith("-I") and os.path.isdir(flag[2:].strip()):
            directories.append(flag[2:].strip())
        elif _HARMLESS.fullmatch(flag):
            flags += flag.split()
        else:
            raise Unavailable(f"the kernel was compiled with {flag!r}, which irlens does not pass on from a dump")
    return flags, directories


def _headers(code: str, configuration: Configuration) -> Iterator[str]:
    """Those that were recorded, or else those of the TileLang that is installed here."""
    if "tl_templates/" not in code:
        return
    if configuration.device_includes and all(map(os.path.isdir, configuration.device_includes)):
        yield from configuration.device_includes
    elif (package := find_spec("tilelang")) and package.origin:
        yield from (os.path.join(os.path.dirname(package.origin), part) for part in ("src", "3rdparty/cutlass/include"))
    else:
        raise Unavailable("TileLang's headers are not on this machine. Run irlens where TileLang is installed")
