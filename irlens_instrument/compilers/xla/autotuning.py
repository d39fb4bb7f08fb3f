"""The files that XLA's autotuner leaves in a GPU compile: its choices, and the times of its candidates."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from irlens_instrument.dumps.snapshot import Read
from irlens_instrument.dumps.text import read_text

if TYPE_CHECKING:
    from irlens_instrument.dumps.model import Compile

CHOICES = "autotune_results.pbtxt"
"""Those of the whole process so far. XLA dumps a file of this name itself, which since jax 0.11 holds none."""
TIMES = "autotune_logs.pbtxt"
DESCRIPTION = "gpu_target_config.pbtxt"
BEFORE_TUNING = "before_config_assignment.txt"
LEVEL = "xla_gpu_autotune_level"
NO_AUTOTUNING = f"{LEVEL}=0"

_CHOICE = re.compile(r"^(?:entries|results) \{", re.MULTILINE)


def holds_choices(path: Path | None, read: Read = read_text) -> bool:
    return path is not None and path.is_file() and _CHOICE.search(read(path)) is not None


def is_for_gpu(compile: Compile) -> bool:
    """A recording's target starts with its platform, and a raw dump's is as in `sm_9.0a_gpu`."""
    return re.search(r"^(?:gpu|cuda|rocm):|gpu$", compile.configuration.target or "") is not None
