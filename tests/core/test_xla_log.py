"""Reading XLA's messages, and placing them in passes."""

import pytest

from irlens_instrument.compilers.xla import log as xla_log
from irlens_instrument.compilers.xla.log import Message
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_xla.messages import Window, writer_of

IR = Snapshot("", "")
FOLDING, SLOW, QUICK = (Pass(name, IR, IR) for name in ("constant_folding", "slow", "quick"))
OUTER = Pass("simplification", IR, IR, nested=(FOLDING, SLOW))
WINDOWS = {FOLDING: Window(1, 1.001), SLOW: Window(1.001, 2), OUTER: Window(0, 2), QUICK: Window(2, 2.001)}


def test_only_warnings_and_errors_of_cpp_are_messages():
    stderr = (
        "step 1: loss 0.3\n"
        "I0131 12:00:57.000000      77 service.cc:1] started\n"
        "W0131 12:00:58.500000      77 alarm.cc:73] slow:\n\n  %x = add()\n"
        "W0131 12:00:59.000000 1400 train.py:9] from Python\n"
        "2026-01-31 12:01:00.250000: E external/xla/xla/old.cc:5] old\n"
    )
    assert xla_log.messages(stderr, 601) == [
        Message("W", 598.5, "alarm.cc:73: slow:\n\n  %x = add()"),
        Message("E", 600.25, "old.cc:5: old"),
    ]


@pytest.mark.parametrize(
    ("time", "text", "is_exact", "writer"),
    [
        (1.5, "any.cc:1: x", True, SLOW),
        (1.005, "any.cc:1: x", True, OUTER),
        (2.0005, "any.cc:1: x", True, None),
        (2.005, "quick.cc:1: x", False, QUICK),
        (1.005, "alarm.cc:1: Constant folding an instruction is taking > 1s", False, FOLDING),
        (1.5, "any.cc:1: x", False, None),
        (1.5, "rendezvous.cc:1: may be stuck", True, None),
    ],
)
def test_a_message_goes_only_to_a_pass_that_is_known_to_have_written_it(time, text, is_exact, writer):
    assert writer_of(Message("W", time, text), WINDOWS, 0.01, is_exact=is_exact) is writer
