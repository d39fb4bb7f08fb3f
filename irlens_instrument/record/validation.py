"""Catching an adapter's mistakes while it records, since afterwards the dump would not open."""

from __future__ import annotations

from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.record.header import Header

_OPTIONAL = {"target": str, "site": str, "options": dict, "signature": dict, "config": dict}
_REQUIRED = {"versions": dict, "environment": dict, "device_flags": list, "warnings": list, "notes": list}
_REQUIRED |= {"breaks": list, "guards": list}
_OF_A_PASS = {
    "qualified_name": str,
    "before": Snapshot,
    "after": Snapshot | None,
    "log": str,
    "pipeline": str,
    "stage": str,
}


def mistake_in(step: Pass, number: int) -> str | None:
    """`number` is the one that this top-level pass is to get."""
    follows = step.follows
    if follows is not None and not (isinstance(follows, str) and follows.isdecimal() and int(follows) < number):
        return f"the pass {step.qualified_name} follows {follows!r}, which is not the id of an earlier pass"
    for each in step.walk():
        for name, kind in _OF_A_PASS.items():
            if not isinstance(value := getattr(each, name), kind):
                return f"the `{name}` of the pass {each.qualified_name} cannot be a {type(value).__name__}"
    return None


def drop_mistakes(header: Header) -> list[str]:
    """Clear the fields that have the wrong type, and describe them."""
    mistakes = []
    for name, kind in (_OPTIONAL | _REQUIRED).items():
        value = getattr(header, name)
        # A tuple is written as a list is.
        if value is not None and not isinstance(value, list | tuple if kind is list else kind):
            mistakes.append(f"the header's `{name}` must be a {kind.__name__}, not a {type(value).__name__}")
            setattr(header, name, None if name in _OPTIONAL else kind())
    return mistakes
