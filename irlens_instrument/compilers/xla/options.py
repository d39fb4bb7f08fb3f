"""The flags that XLA reports in its dump."""

from __future__ import annotations

import re
from collections.abc import Mapping

from irlens_instrument.compilers.xla.files import ModuleFiles
from irlens_instrument.dumps.snapshot import Read
from irlens_instrument.dumps.text import read_text

PASS_LISTS = ("xla_disable_hlo_passes", "xla_enable_hlo_passes_only")

_OPTION = re.compile(r"^ {0,2}(xla_\w++)(?::? \{\n((?>(?: {2,}+[^}\n].*+\n)*))|: (.*))", re.MULTILINE)


def options_of(module: ModuleFiles, read: Read = read_text) -> dict[str, str] | None:
    """The flags that are not at their default or, on GPU, all flags."""
    paths = [path for path in (module.other(".config.pbtxt"), module.other(".debug_options")) if path]
    options: dict[str, str] = {}
    for path in paths:
        repeated: dict[str, list[str]] = {}
        for key, message, value in _OPTION.findall(read(path)):
            repeated.setdefault(key, []).append(value.strip('"') or " ".join(message.split()))
        options |= {key: ",".join(values) for key, values in repeated.items()}
    return options if paths else None


def passes_named(options: Mapping[str, object]) -> list[str]:
    """Since jaxlib 0.12.1 an entry may be `PIPELINE/NAME:RUN`, or `@ID`, which is no name."""
    entries = (entry for flag in PASS_LISTS for entry in str(options.get(flag) or "").split(","))
    names = (name for entry in entries for name in re.sub(r":\d+$", "", entry).split("/"))
    return [name for name in dict.fromkeys(names) if name and not name.startswith("@")]


def settings_of(module: ModuleFiles, read: Read = read_text) -> dict[str, str] | None:
    """The options that can change what is compiled."""
    options = options_of(module, read)
    return options and {key: value for key, value in options.items() if "_dump_" not in key}
