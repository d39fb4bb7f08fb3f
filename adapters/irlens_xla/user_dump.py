"""Keeping the user's own `--xla_dump_to` served, though irlens's options take precedence over it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irlens_instrument.dumps.xla_files import MODULE_FILE, PIPELINE_START, Step, parse_step

_FORMATS = ("proto", "dot", "html", "url")


def emitter_regex(options: Any) -> str:
    """The user's `xla_dump_emitter_re`, which the compile options do not expose."""
    flags = re.findall(r"--xla_dump_emitter_re=(\S+)", os.environ.get("XLA_FLAGS", ""))
    return str(dict(options.env_option_overrides).get("xla_dump_emitter_re", "".join(flags[-1:]).strip("'\"")))


@dataclass(frozen=True)
class UserDump:
    directory: str
    pass_regex: str
    module_regex: str
    pipeline_regex: str
    wants_text: bool
    is_redirectable: bool
    """False for stdout, a bucket and the like, which only XLA can write to."""

    @classmethod
    def of(cls, options: Any) -> UserDump | None:
        """What `XLA_FLAGS` and `compiler_options` ask for."""
        overrides = dict(options.env_option_overrides)

        def flag(name: str) -> Any:
            name = f"xla_dump_{name}"
            return overrides.get(name, getattr(options.executable_build_options.debug_options, name, None))

        directory, as_text = flag("to") or "", bool(flag("hlo_as_text"))
        if not (directory or as_text or flag("hlo_pass_re")):
            return None
        return cls(
            directory,
            flag("hlo_pass_re") or "",
            flag("hlo_module_re") or "",
            flag("hlo_pipeline_re") or "",
            as_text or not any(flag(f"hlo_as_{name}") for name in _FORMATS),
            directory not in ("", "-", "sponge", "test_undeclared_outputs_dir") and "://" not in directory,
        )

    def serve(self, module: str, files: Mapping[str, Path]) -> None:
        """Copy what XLA would have written there. Steps keep the numbers that they have in the fuller dump."""
        if not re.search(self.module_regex, module):
            return
        previous = b""
        for name, path in sorted(files.items()):
            rest = MODULE_FILE.fullmatch(name)
            step = parse_step(re.sub(r"\.(hlo\.pb|dot|html)$", ".txt", rest[2]), path) if rest else None
            changed = True
            if step and self.pass_regex == ".*" and name.endswith(".txt"):
                text = path.read_bytes()
                changed, previous = text != previous, text
            if (step is None or self._wants(step, changed)) and (self.wants_text or not name.endswith(".txt")):
                target = Path(self.directory, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)

    def _wants(self, step: Step, changed: bool) -> bool:
        if not self.pass_regex or not re.search(self.pipeline_regex, step.pipeline):
            return False
        if self.pass_regex == ".*":
            return changed or step.after == PIPELINE_START or step.before is None
        names = [step.pipeline] if step.before is None else [step.after, step.before]
        return any(re.search(self.pass_regex, name) for name in names)
