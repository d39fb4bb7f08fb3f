"""Sorting things into groups by a key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The groups and their items keep the order of `items`."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def surplus(ours: Iterable[Item], theirs: Iterable[Item], key: Callable[[Item], Hashable]) -> list[Item]:
    """Those of `ours` that are left once each of `theirs` has taken the first with its key."""
    available = Counter(map(key, theirs))
    left = []
    for item in ours:
        available[key(item)] -= 1
        if available[key(item)] < 0:
            left.append(item)
    return left
