"""Real profiles from an H100, each with the final HLO and the thunk files of its compile.

`gpt`, `mixed` and `scan` ran on jax 0.11.2. A `no_graphs_profile` is of the same executable without command buffers, so
that each event names its op. `nested` was only compiled, by four versions, with loops allowed in command buffers.
"""

import json
import re
import tarfile
from pathlib import Path
from typing import NamedTuple

from support import DATA


def unpacked(directory):
    for path in (DATA / "h100_profiles").glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(directory)
    return directory


def events_of(profile):
    return json.loads((profile / "vm.trace.json").read_text())["traceEvents"]


def is_kernel(event):
    return "hlo_op" in event.get("args", {})


def saved(events, name="edited.json"):
    Path(name).write_text(json.dumps({"traceEvents": events}))
    return name


class Launch(NamedTuple):
    op: str
    kernel: str
    registers: int
    static_shared_bytes: int
    dynamic_shared_bytes: int
    grid: list
    threads: list


def launches_in(profile):
    """One for each kernel of each op, with what the profiler says of it."""
    found = {}
    for event in filter(is_kernel, events_of(profile)):
        if details := dict(re.findall(r"(\w+):([\d,]+)", event["args"].get("kernel_details", ""))):
            op, counts = event["args"]["hlo_op"], (details[key] for key in ("regs", "static_shared", "dynamic_shared"))
            extents = (list(map(int, details[key].split(","))) for key in ("grid", "block"))
            found[op, event["name"]] = Launch(op, event["name"], *map(int, counts), *extents)
    return list(found.values())
