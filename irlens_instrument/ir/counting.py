"""The trip count of a loop whose counter moves by a fixed step."""

from __future__ import annotations

import operator
from collections.abc import Callable

MAX_SIMULATED = 256
"""The most trips for which a loop is run to find its count."""

DIRECTIONS: dict[str, Callable[[int, int], bool]] = {
    "EQ": operator.eq,
    "NE": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}


def count_trips(start: int, step: int, direction: str, bound: int) -> int | None:
    """The trips of `for (i = start; i <direction> bound; i += step)`. None if it does not end."""
    if not DIRECTIONS[direction](start, bound):
        return 0
    match direction:
        case "LT" | "LE" if step > 0:
            return (bound - (direction == "LT") - start) // step + 1
        case "GT" | "GE" if step < 0:
            return (start - bound - (direction == "GT")) // -step + 1
        case "NE" if step and (bound - start) % step == 0 and (bound - start) // step > 0:
            return (bound - start) // step
        case "EQ" if step:
            return 1
    return None


def count_wrapping_trips(start: int, step: int, direction: str, bound: int, within: range) -> int | None:
    """As `count_trips`, for a counter that wraps around when it leaves `within`. None if that takes long."""
    start, bound = wrap(start, within), wrap(bound, within)
    trips = count_trips(start, step, direction, bound)
    if trips is not None and start + trips * step in within:
        return trips
    for trips in range(MAX_SIMULATED + 1):
        if not DIRECTIONS[direction](start, bound):
            return trips
        start = wrap(start + step, within)
    return None


def wrap(value: int, within: range) -> int:
    """Two's complement overflow."""
    return (value - within.start) % (within.stop - within.start) + within.start
