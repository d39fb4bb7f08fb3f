"""Making the dumps that TVM writes by itself, and holding them to irlens's recording of the same compile."""

from contextlib import redirect_stdout

import irlens

FORMATS = {"dump_ir": "input", "after.log": "input", "before.log": "output", "both.log": None}
"""With the side that each lacks at one end."""


def write_own_dumps(tvm, compile):
    """All in one compile, whose recording is returned. The two printers share stdout, which is then told apart."""
    instrument = tvm.ir.instrument
    with open("both.log", "w") as log, redirect_stdout(log), irlens.trace("recorded") as recording:
        instruments = [instrument.DumpIR("dump_ir"), instrument.PrintBeforeAll(), instrument.PrintAfterAll()]
        with tvm.transform.PassContext(instruments=instruments):
            compile()
    with open("both.log") as both, open("before.log", "w") as before, open("after.log", "w") as after:
        side = before
        for line in both:
            side = {"Before Running": before, "After Running ": after}.get(line[:14], side)
            side.write(line)
    return recording.compiles


def assert_agree(own, recorded, ops, lacking):
    """A pass may be unknown only at an end whose side the format lacks."""
    assert len(own.passes) == len(recorded.passes)
    unknown = [each.index for each in own.passes if each.status == "unknown"]
    assert unknown == [1] if lacking == "input" else bool(unknown) == bool(lacking) and len(unknown) <= 3
    for ours, theirs in zip(own.passes, recorded.passes, strict=True):
        assert ours.name in (theirs.name, "pass_fn")
        assert (ours.branch, len(ours.nested)) == (theirs.branch, len(theirs.nested)), ours
        assert ours.status in (theirs.status, "unknown"), ours
    for op in ops:
        one, other = own.blame(op=op), recorded.blame(op=op)
        assert _history(one) == _history(other) != [], op
        assert one.final_count == (None if lacking == "output" else other.final_count)


def _history(blame):
    return [(each.index, each.nested, each.kind, each.count_before, each.count_after) for each in blame.events]
