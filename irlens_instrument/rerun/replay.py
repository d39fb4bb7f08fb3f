"""Replaying a compile in a child process, which can have its own devices and may abort."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from irlens_instrument.dumps import layout
from irlens_instrument.dumps.locations import PREFIX
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Level
from irlens_instrument.dumps.text import read_fresh
from irlens_instrument.dumps.unrecorded import losses, read_unrecorded
from irlens_instrument.errors import InputError
from irlens_instrument.record import directories
from irlens_instrument.record.files import Files
from irlens_instrument.rerun.children import last_line, run_child, scratch_directory, unrecorded_environment
from irlens_instrument.rerun.replayer import REFUSAL

Flags = Mapping[str, bool | int | float | str]

_WARNING = re.compile(r"IrlensWarning: irlens: (.*)")


def obstacle(compile: Compile) -> str | None:
    """Why the dump is not enough to compile again."""
    if compile.reproducer is None:
        if said := next((note for note in compile.notes if "cannot be replayed" in note), None):
            return said
        return (
            "its dump does not keep the compiler's input. Of the built-in compilers only XLA can be replayed, "
            "and only from a recording by this version of irlens."
        )
    listed = compile.reproducer.facts.get("files")
    lost = [
        name for name in map(str, listed if isinstance(listed, list) else ["?"]) if name not in compile.reproducer.files
    ]
    return f"{layout.REPRODUCER}/{lost[0]} is missing from its dump. Copy the whole dump." if lost else None


def replay(compile: Compile, origin: str, flags: Flags, level: Level, output: Path) -> Path:
    """The directory of the new compile in `output`. `origin` names the original in its manifest."""
    if reason := obstacle(compile):
        raise InputError(reason)
    # Another replay removes the directory if it made it, and ends with nothing in it.
    output.mkdir(parents=True, exist_ok=True)
    with scratch_directory(".replay-", output) as scratch:
        # It records apart, since what appears in `output` meanwhile may be another's.
        own, log, refusal = scratch / "recording", scratch / "log", scratch / REFUSAL
        request = {
            "compile": os.path.abspath(compile.path),
            "output": str(own),
            "scratch": str(scratch),
            "level": level,
            "flags": dict(flags),
            "replay_of": {"path": origin, "flags": dict(flags), "versions": dict(compile.configuration.versions)},
        }
        # With -P, no file in the working directory, which may be the dump, is imported.
        command = [sys.executable, "-P", "-m", f"{__package__}.replayer", json.dumps(request)]
        # A compiler that aborts leaves its temporary files.
        with scratch_directory() as temporary:
            ending = run_child(command, unrecorded_environment() | {"TMPDIR": str(temporary)}, log)
        if refusal.exists():
            raise InputError(refusal.read_text(encoding="utf-8"))
        parents = {path: _manifest(path).get("parent") for path in sorted(own.glob(f"{PREFIX}_*"))}
        written = max((path for path, parent in parents.items() if not parent), default=None)
        if written is None:
            for loss in losses(output, read_unrecorded(own)):
                raise InputError(f"{loss}.")
            raise InputError(f"the compiler's process {ending} before it recorded anything: {last_line(log)}")
        published = _moved(written, output)
        for child, parent in parents.items():
            if parent and parent["directory"] == written.name:
                _rewrite(child, _manifest(child) | {"parent": parent | {"directory": published.name}})
                _moved(child, output)
        for warning in _WARNING.findall(read_fresh(log)):
            add_note(published, warning.replace(str(written), str(published)))
    return published


def _moved(compile: Path, recording: Path) -> Path:
    """It gets the recording's next number."""
    number, claim = directories.claim(recording)
    name = compile.name.removeprefix(f"{PREFIX}_").partition("_")[2]
    try:
        return compile.rename(recording / f"{PREFIX}_{number:03}_{name}")
    finally:
        claim.rmdir()


def add_note(directory: Path, note: str) -> None:
    """Every later answer about the compile repeats it."""
    fields = _manifest(directory)
    fields["notes"].append(note)
    _rewrite(directory, fields)


def _manifest(directory: Path) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads((directory / layout.MANIFEST).read_bytes())
    return fields


def _rewrite(directory: Path, fields: dict[str, Any]) -> None:
    Files(directory, max_bytes=0).replace(layout.MANIFEST, f"{json.dumps(fields, indent=2)}\n".encode())
