"""Giving each of TVM's passes its own input. A compile forks into host and device, and Relax drops functions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from irlens_instrument.compilers.steps import Step, linked
from irlens_instrument.compilers.tvm import FILTER
from irlens_instrument.compilers.tvm.functions import is_kernel, is_relax, names_in, only
from irlens_instrument.compilers.tvm.nesting import own_name
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot


def passes_of(steps: Sequence[Step], start: Snapshot | None = None) -> tuple[Pass, ...]:
    spool = Spool()
    _leave_relax_behind(steps, spool)
    trunk, branches = _branches(steps, spool)
    found = dict(zip(trunk, linked(trunk, start, branches[0][0].before if branches else None, _nested), strict=True))
    numbers = {step: str(number) for number, step in enumerate(steps, 1)}
    for branch in branches:
        follows = [str(len(trunk)), *(numbers[step] for step in branch)]
        passes = linked(branch, trunk[-1].after if trunk else start, None, _nested)
        found |= {step: replace(each, follows=id) for step, each, id in zip(branch, passes, follows, strict=False)}
    return tuple(found[step] for step in steps)


def _leave_relax_behind(steps: Sequence[Step], spool: Spool) -> None:
    """Between Relax's last pass and TIR's first, the Relax functions are compiled to bytecode. No pass removes them."""
    for last, first in pairwise(steps):
        if re.match(r"(?:s_tir|tirx?)\.", first.name) and not re.match(r"(?:s_tir|tirx?|tl)\.", last.name):
            known = last.after or last.before
            if known and "@R." in known.text() and "@R." not in first.seen.text():
                first.before = first.before or only(known, lambda function: not is_relax(function), spool)
                if last.after is None:
                    last.after, last.unseen = known, "output"


def _branches(steps: Sequence[Step], spool: Spool) -> tuple[Sequence[Step], list[list[Step]]]:
    """The steps before two `Filter` passes read one input, and those of each side."""
    fork = next((n for n, pair in enumerate(pairwise(steps)) if {*map(own_name, pair)} == {FILTER}), None)
    if fork is None:
        return steps, []
    host, device = branches = [steps[fork]], [steps[fork + 1]]
    # A log of inputs shows a filter's output only if another pass reads it.
    predicted = [head for (head,) in branches if head.after is None and not head.is_failed]
    for head in predicted:
        head.after = only(head.seen, is_kernel if head in device else lambda text: not is_kernel(text), spool)
    latest = device
    for step in steps[fork + 2 :]:
        # Among equals, the branch that ran last goes on.
        latest = max((latest, host, device), key=lambda branch: _likeness(branch[-1], step))
        if latest[-1] in predicted:
            latest[-1].after = step.before or latest[-1].after
        latest.append(step)
    return steps[:fork], list(branches)


def _likeness(earlier: Step, later: Step) -> tuple[int, bool]:
    one, other = names_in(earlier.after or earlier.seen), names_in(later.seen)
    return len(one & other), one == other


def _nested(steps: Sequence[Step], start: Snapshot | None, end: Snapshot | None) -> list[Pass]:
    """A pass may run others on modules of its own, such as a macro or a constant's kernel."""
    groups: list[list[Step]] = []
    for step in steps:
        if groups and (own_name(step) == FILTER or names_in(step.seen) & names_in(groups[-1][0].seen)):
            groups[-1].append(step)
        else:
            groups.append([step])
    passes: list[Pass] = []
    for group in groups:
        if any(each and names_in(each) & names_in(group[0].seen) for each in (start, end)):
            # What the outer pass does by itself comes before those that it runs, unless it is only a sequence of them.
            passes += linked(group, start if len(steps) > 1 else None, end, _nested)
        else:
            passes += passes_of(group)
    return passes
