"""A schedule as ops. It is written as a graph is, with kernels around the nodes."""

from __future__ import annotations

import re
from functools import cached_property

from irlens_instrument.ir.fx.module import Fx
from irlens_instrument.ir.fx.syntax import Parsed, parse
from irlens_instrument.ir.inductor import debug_text
from irlens_instrument.ir.inductor.language import AS_TORCH_PRINTS_IT
from irlens_instrument.ir.traits.schedule import Schedule


class Inductor(Fx, Schedule):
    def is_fixed(self) -> bool:
        return True

    @cached_property
    def _parsed(self) -> Parsed:
        is_torchs = re.search(f"(?m)^{AS_TORCH_PRINTS_IT}", self.text) is not None
        return debug_text.parse(self.text) if is_torchs else parse(self.text)
