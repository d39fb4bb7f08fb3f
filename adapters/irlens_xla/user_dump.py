"""Copying XLA's files to the user's own `--xla_dump_to`, which irlens's options override."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from irlens.plugin import xla_dump
from irlens_xla import emitters, internals
from irlens_xla.user_flags import UserFlags

_FORMATS = ("as_text", "as_proto", "as_riegeli", "as_dot", "as_html", "snapshots", "unoptimized_snapshots")
_FORMAT_SUFFIX = r"\.(?:txt|hlo\.pb(?:\.gz)?|riegeli|dot|html|url|fdo_profile)$"
_MODULE_TEXT = r"(?:before|after)_optimizations[^.]*\.txt$"
_EMITTERS = {".ll": "llvm", ".ptx": "ptx"}


class UserDump(NamedTuple):
    flags: UserFlags
    directory: str

    @classmethod
    def of(cls, flags: UserFlags) -> UserDump | None:
        """None if XLA would write nothing."""
        directory = flags.get("xla_dump_to")
        if not directory and any(flags.get(f"xla_dump_hlo_{name}") for name in _FORMATS):
            return cls(flags, "-")
        return cls(flags, directory) if directory and flags.get("xla_enable_dumping") is not False else None

    @property
    def obstacle(self) -> str | None:
        """Why the files cannot be copied from a recording. Only XLA can write to stdout, a bucket and the like."""
        if self.excludes_passes:
            return "has xla_dump_hlo_unoptimized_snapshots, under which XLA dumps no pass"
        if self.directory.lower() in ("-", "sponge", "test_undeclared_outputs_dir") or "://" in self.directory:
            return f"sends XLA's dump to {'stdout' if self.directory == '-' else self.directory}"
        return None

    @property
    def excludes_passes(self) -> bool:
        """Whether `xla_dump_hlo_unoptimized_snapshots` is set, under which XLA dumps no pass."""
        return bool(self._flag("hlo_unoptimized_snapshots"))

    @property
    def pass_regex(self) -> str:
        return str(self._flag("hlo_pass_re"))

    def wants(self, module: str) -> bool:
        limit = int(self._flag("max_hlo_modules") or -1)
        if limit > 0:
            dumped = (xla_dump.MODULE_FILE.fullmatch(path.name) for path in Path(self.directory).rglob("*module_*"))
            if len({match[1] for match in dumped if match}) >= limit:
                return False
        return _matches(self._flag("hlo_module_re"), module)

    def serve(self, files: Mapping[str, Path], pass_regex: str) -> None:
        """Copy what XLA would have written there, from what it wrote for irlens with `pass_regex`."""
        for name, path in self._own(files, is_complete=pass_regex == ".+"):
            target = Path(self.directory, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)

    def _own(self, files: Mapping[str, Path], *, is_complete: bool) -> Iterator[tuple[str, Path]]:
        renamed: dict[str, str | None] = {}
        """Maps each step's path, without its suffix, to that in the user's dump, where its number differs."""
        for module in xla_dump.modules(files):
            renamed |= {str(step.path).removesuffix(".txt"): None for step in module.steps}
            for number, step in enumerate(self._steps(module.steps, is_complete=is_complete)):
                head, _, tail = step.path.stem.rpartition(f".{step.number:04}.{step.pipeline}.")
                renamed[str(step.path).removesuffix(".txt")] = f"{head}.{number:04}.{step.pipeline}.{tail}"
        for name, path in files.items():
            stem = re.sub(_FORMAT_SUFFIX, "", str(path))
            is_text = name.endswith(".txt") and (stem in renamed or re.search(_MODULE_TEXT, name))
            if (is_text and not self._wants_text) or not self._wants_artifact(name):
                continue
            if stem not in renamed:
                yield name, path
            elif own := renamed[stem]:
                yield os.path.join(os.path.dirname(name), own + str(path).removeprefix(stem)), path

    def _steps(self, steps: list[xla_dump.Step], *, is_complete: bool) -> Iterator[xla_dump.Step]:
        previous = b""
        for step in steps if self.pass_regex else ():
            if self.pass_regex == ".*" and is_complete:
                # XLA goes by what a pass reports, which no file tells.
                text, earlier = step.path.read_bytes(), previous
                previous = text
                if text == earlier and step.after != xla_dump.PIPELINE_START and step.before is not None:
                    continue
            if step.before is None:
                if _matches(self.pass_regex, step.pipeline):
                    yield step
            elif _matches(self._flag("hlo_pipeline_re"), step.pipeline) and (
                _matches(self.pass_regex, step.after) or _matches(self.pass_regex, step.before)
            ):
                yield step

    @property
    def _wants_text(self) -> bool:
        return bool(self._flag("hlo_as_text")) or not any(self._flag(f"hlo_{name}") for name in (*_FORMATS, "as_url"))

    def _wants_artifact(self, name: str) -> bool:
        """Whether the user's flags would have written this file. Some are written only because irlens asked."""
        if "shardy" in name.split("/")[:-1]:
            return bool(self.pass_regex) and _matches(self.pass_regex, "shardy-xla")
        emitter = _EMITTERS.get(os.path.splitext(name)[1]) if internals.DUMPS_CODE_ON_REQUEST else None
        if emitter := emitter or emitters.pipeline_of(name):
            return bool(self._flag("emitter_re")) and _matches(self._flag("emitter_re"), emitter)
        return True

    def _flag(self, name: str) -> str:
        return self.flags.get(f"xla_dump_{name}") or ""


def _matches(regex: str, name: str) -> bool:
    """To XLA, a regex that is not valid matches nothing."""
    try:
        return re.search(regex, name) is not None
    except re.error:
        return False
