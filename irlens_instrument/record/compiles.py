"""Recording one compile in a `with` block, which is all that a simple adapter needs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from irlens_instrument.dumps.passes import log_entry
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import describe
from irlens_instrument.record.blocks import block_for
from irlens_instrument.record.problems import faults, guarded
from irlens_instrument.record.trials import Switches
from irlens_instrument.record.writer import CompileWriter


@contextmanager
def record_compile(
    name: str, compiler: str, frontend: Snapshot, *, switches: Switches | None = None
) -> Iterator[CompileWriter | None]:
    """Gives the writer of the compile that runs in the block, or None if nobody wants it recorded.

    It times the compile and finishes the dump. If the block raises, the compile is `failed`, and so is the pass that
    `CompileWriter.running` announced. If `guarded` catches an exception in the block, the dump is `incomplete`.
    The adapter is expected to record every pass, whatever level was asked for. With `switches` it also offers to
    skip passes for `irlens bisect`, and must then ask `CompileWriter.trial`.
    """
    writer = None
    with guarded("start recording a compile"):
        if block := block_for(name):
            candidate = CompileWriter(block.settings, name, compiler)
            if candidate.level in ("changed", "final"):
                candidate.set_level("all")
            if switches:
                candidate.offer(switches)
            writer = candidate if block.open(candidate, frontend) else None
    began, earlier_faults, error = time.perf_counter(), faults.count, None
    try:
        yield writer
    except BaseException as raised:
        error = raised
        raise
    finally:
        if writer:
            with guarded("finish recording a compile"):
                writer.header.seconds = round(time.perf_counter() - began, 6)
                step = writer.unfinished
                if faults.count > earlier_faults:
                    writer.stop("the adapter failed while it recorded")
                elif step and error:
                    writer.add(replace(step, log=step.log + log_entry("error", describe(error))))
                elif step:
                    writer.stop(f"the pass {step.name} began, and its end was not recorded")
                writer.finish("failed" if error else "complete", error)
