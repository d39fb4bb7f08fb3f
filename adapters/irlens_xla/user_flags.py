"""The XLA flags that the user set, in `XLA_FLAGS` or in `compiler_options`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

_FLAG = re.compile(r"""--(\w+)(?:=(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(\S*)))?""")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class UserFlags:
    def __init__(self, options: Any) -> None:
        self._overrides = dict(options.env_option_overrides)
        self._parsed = options.executable_build_options.debug_options
        self.in_variable = _from_variable()

    def get(self, name: str) -> Any:
        """None for a flag that is not set, and of which jaxlib does not tell the default."""
        if name in self._overrides:
            value = self._overrides[name]
        elif hasattr(self._parsed, name):
            return getattr(self._parsed, name)
        else:
            value = self.in_variable.get(name)
        if not isinstance(value, str) or name.endswith(("_re", "_to")):
            return value
        return _BOOLEANS.get(value.lower(), value)


def _from_variable() -> dict[str, str]:
    """The flags in `XLA_FLAGS`. jaxlib has parsed them too, but exposes only some."""
    text = os.environ.get("XLA_FLAGS", "").strip()
    if text and not text.startswith("-") and os.path.isfile(text):
        text = Path(text).read_text(errors="replace")
    return {
        flag[1]: next((value for value in flag.groups()[1:] if value is not None), "true")
        for flag in _FLAG.finditer(text)
    }
