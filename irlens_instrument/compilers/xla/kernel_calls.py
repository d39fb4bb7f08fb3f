"""The custom calls that hold a Pallas kernel, as StableHLO and HLO print them."""

from __future__ import annotations

import binascii
import codecs
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irlens_instrument.dumps.constants import digest

TRITON, MOSAIC_GPU, MOSAIC = "triton", "mosaic-gpu", "mosaic"

_COMPILERS = {"__gpu$xla.gpu.triton": TRITON, "mosaic_gpu_v2": MOSAIC_GPU, "tpu_custom_call": MOSAIC}
_TARGET = r'(?:custom_call @"?|target(?:_name)? ?= ?")({})[("]'.format("|".join(map(re.escape, _COMPILERS)))
_LONGEST_STRING = 300
_INSTRUCTION = r"\s*+(?:ROOT )?%?([\w.-]++) = "
_STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_CONFIG = rf'backend_config ?= ?(\{{(?>(?:[^"{{}}]++|{_STRING})*)\}})'
_ENTRY = rf"\b(\w++) = ({_STRING}|\d{{1,18}})"
# In the JSON for a TPU, StableHLO spells a quote as `\22`.
_IN_JSON = r'(body|debug_locations)(?:\\22|\\?"): ?(?:\\22|\\?")([A-Za-z0-9+/]++=*+)'
_LAUNCH = r"gpu\.launch\b.*? blocks\([^)]*+\) in \(\S++ = (%\w++), \S++ = (%\w++), \S++ = (%\w++)\)"


class KernelCall(NamedTuple):
    op: str
    """The name of its instruction."""
    compiler: str
    code: bytes
    """The kernel's module as MLIR's bytecode, or in some releases as generic text."""
    settings: Mapping[str, int]
    """The numbers beside it: Triton's grid and options."""
    config: str = ""
    """The dictionary that holds both, as it is printed."""
    locations: bytes = b""
    """From jax 0.12.2, those of a kernel for a TPU are kept apart from its code."""

    @property
    def options(self) -> dict[str, int]:
        return {key: value for key, value in self.settings.items() if not key.startswith("grid_")}

    def is_like(self, other: KernelCall) -> bool:
        return (self.code, self.locations, self.settings) == (other.code, other.locations, other.settings)

    @property
    def artifact(self) -> str:
        """The name under which the dump of the XLA compile has the kernel's text."""
        return f"pallas/{digest(self.code + self.locations).partition('=')[2]}.mlir"

    def grid(self, ir: str) -> tuple[int, ...] | None:
        """The number of programs, of thread blocks or of steps along each axis. None if it depends on the data."""
        if self.compiler == TRITON:
            sizes = [str(self.settings.get(f"grid_{axis}", "")) for axis in "xyz"]
        elif self.compiler == MOSAIC:
            bounds = re.search(r"iteration_bounds = array<i64: ([^>]*+)>", ir)
            sizes = bounds[1].split(", ") if bounds else ["1"]
        else:
            launch = re.search(_LAUNCH, ir)
            sizes = [_constant(ir, value) for value in launch.groups()] if launch else [""]
        return tuple(map(int, sizes)) if all(re.fullmatch(r"[0-9]{1,18}", size) for size in sizes) else None


def kernel_calls(text: str) -> Iterator[KernelCall]:
    """In the order of the text. One without any costs only a search for each target's name."""
    if not any(target in text for target in _COMPILERS):
        return
    for line in text.split("\n"):
        if "custom" in line and (target := re.search(_TARGET, line)) and (call := _call(line, _COMPILERS[target[1]])):
            yield call


def without_code(call: str) -> str:
    """The text of a call on one line, with an ellipsis for each string that is bytes, or too long to read."""

    def shortened(string: re.Match[str]) -> str:
        return '"..."' if len(string[0]) > _LONGEST_STRING or re.search(r"\\[0-9A-F]{2}", string[0]) else string[0]

    return re.sub(_STRING, shortened, call).replace("\n", " ")


def _call(line: str, compiler: str) -> KernelCall | None:
    """None if the line is damaged, or its printer has left the config out."""
    op = name[1] if (name := re.match(_INSTRUCTION, line)) else ""
    try:
        if compiler == MOSAIC:
            parts = {key: binascii.a2b_base64(value) for key, value in re.findall(_IN_JSON, line)}
            body, locations = parts.get("body"), parts.get("debug_locations", b"")
            return KernelCall(op, compiler, body, {}, locations=locations) if body else None
        # HLO quotes a config that it does not take for JSON.
        if quoted := re.search(rf"backend_config=({_STRING})", line):
            line = "backend_config=" + _unescaped(quoted[1][1:-1]).decode(errors="replace")
        config = found[1] if (found := re.search(_CONFIG, line)) else ""
        entries = dict(re.findall(_ENTRY, config))
        code = entries.get("ir" if compiler == TRITON else "module", "")[1:-1]
        numbers = {key: int(value) for key, value in entries.items() if value.isdecimal()}
        # MLIR escapes a byte by two hexadecimal digits, and a backslash by another.
        content = _unescaped(code.replace("\\\\", "\\5C").replace("\\", "\\x"))
    except ValueError:
        return None
    return KernelCall(op, compiler, content, numbers, config) if content else None


def _unescaped(string: str) -> bytes:
    return codecs.escape_decode(string.encode())[0]  # type: ignore[attr-defined,no-any-return,unused-ignore]


def _constant(ir: str, value: str) -> str:
    found = re.search(rf"{value} = arith\.constant (\d++) : index", ir)
    return found[1] if found else ""
