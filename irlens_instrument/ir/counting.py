"""The trip count of a loop whose counter moves by a fixed step."""

from __future__ import annotations

import operator
from collections.abc import Callable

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
