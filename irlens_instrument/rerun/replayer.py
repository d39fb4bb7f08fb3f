"""The process that replays one compile. `replay.py` starts it, with a request as JSON."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.record import adapters
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.settings import Settings

REFUSAL = "refusal.txt"
"""In the scratch directory: why there is no replay."""


def replay(request: dict[str, Any]) -> None:
    compile = open_recording(Path(request["compile"])).listings[0].open()
    assert compile.reproducer
    notes: list[str] = []
    run = _replayer(compile.reproducer.adapter).prepare_replay(compile, request["flags"], notes.append)
    is_in_full = compile.reproducer.facts.get("constants") is True
    settings = Settings(only="*", level=request["level"], constants=is_in_full, ranks=None)
    inherited = {**_who_asked(compile), "replay_of": request["replay_of"], "notes": notes}
    inherited["source_digests"] = dict(compile.source_digests)
    block = Block(Path(request["output"]), settings, True, inherited=inherited, frontend=compile.frontend.text())
    with adapters.recording_into(block):
        try:
            run()
        except Exception:
            # A compile that fails is in the recording.
            if not block.recorded:
                raise


def _replayer(name: str) -> adapters.Replayer:
    if name not in adapters.registered():
        raise InputError(f"it was recorded by an adapter for {name!r}, which is not installed.")
    try:
        import_module(name)
    except ImportError as error:
        raise InputError(f"it needs {name}, which {sys.executable} cannot import: {error}. Install it.") from error
    adapter: adapters.Replayer = adapters.registered()[name].load()()
    if not hasattr(adapter, "prepare_replay"):
        raise InputError(f"the adapter for {name} cannot replay.")
    return adapter


def _who_asked(compile: Compile) -> dict[str, Any]:
    asked = compile.invocation
    named: dict[str, Any] = {"name": compile.name, "label": compile.label, "process": compile.process}
    named["environment"] = dict(compile.configuration.environment)
    return named | {"site": asked.site, "signature": asked.signature, "config": asked.config}


def main() -> None:
    request = json.loads(sys.argv[1])
    # Whatever a compiler writes by a relative name stays inside the output.
    os.chdir(request["scratch"])
    try:
        replay(request)
    except InputError as error:
        with suppress(OSError):
            Path(REFUSAL).write_text(str(error), encoding="utf-8", errors="replace")
        sys.exit(2)


if __name__ == "__main__":
    main()
