"""Which fields differ between two values, of which a dump has only the text: `Config(width=1, sizes=(2, 3))`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irlens_instrument.credentials import QUOTED

_MARK = re.compile(rf"{QUOTED}|[()\[\]{{}},]")
_LABEL = re.compile(rf"(?P<field>\w++)=|(?P<key>{QUOTED}|<[^<>]*+>|[\w.-]++|\([^()]*+\)): ")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d++)?(?:e[-+]\d++)?")
_LAST_STEP = re.compile(rf"(?:\.\w++|\[(?:{QUOTED}|[^\[\]]*+)\])$")
NODE = "(...)"
"""How the text of a node ends whose parts are fields of their own."""
_DEEPEST = 40


class Change(NamedTuple):
    path: str
    """From the value to the field, as `.optimizer['rate']`. Empty for the value as a whole."""
    before: str
    after: str


class _Group(NamedTuple):
    """A pair of brackets."""

    head: str
    """What stands before it, with the opening bracket."""
    items: list[str]


def changes(before: str, after: str, path: str = "", depth: int = 0) -> Iterator[Change]:
    """The innermost parts that differ."""
    if before == after:
        return
    old, new = _groups(before), _groups(after)
    if depth > _DEEPEST or len(old) != 1 or len(new) != 1 or old[0].head != new[0].head:
        yield Change(path, before, after)
    else:
        yield from _in_items(old[0], new[0], Change(path, before, after), depth)


def _in_items(old: _Group, new: _Group, whole: Change, depth: int) -> Iterator[Change]:
    was, now = _labelled(old.items), _labelled(new.items)
    if was is not None and now is not None:
        labels = dict.fromkeys([*now, *was])
        pairs = [(label, was.get(label, "absent"), now.get(label, "absent")) for label in labels]
    elif len(old.items) == len(new.items) == 1 and old.head[:-1] and old.items[0].startswith("{"):
        # As in `FrozenDict({...})`.
        pairs = [("", old.items[0], new.items[0])]
    elif len(old.items) == len(new.items) and old.head in ("(", "[") and not _is_short_and_flat(whole):
        pairs = [(f"[{index}]", *pair) for index, pair in enumerate(zip(old.items, new.items, strict=True))]
    else:
        pairs = []
    found = [change for label, *texts in pairs for change in changes(texts[0], texts[1], whole.path + label, depth + 1)]
    yield from found or [whole]


def _is_short_and_flat(change: Change) -> bool:
    """`(2, 3) -> (4, 5)` reads better than two changes do."""
    return all(re.fullmatch(r".[\w\s,.-]{0,40}.", text) for text in (change.before, change.after))


def are_equal_numbers(change: Change) -> bool:
    """As 1, 1.0 and True are, which JAX does not tell apart inside a static value."""
    texts = [{"True": "1", "False": "0"}.get(text, text) for text in (change.before, change.after)]
    return all(map(_NUMBER.fullmatch, texts)) and float(texts[0]) == float(texts[1])


def field_changes(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    """Between the fields that both have, by their paths. Of a node that has another class, only that is given."""
    replaced: tuple[str, ...] = ()
    for path, text in after.items():
        if before.get(path, text) != text and not path.startswith(replaced):
            yield from (change for change in changes(before[path], text, path) if not are_equal_numbers(change))
            if text.endswith(NODE):
                replaced += (f"{path}.", f"{path}[")


def added_or_removed(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    """The outermost fields that only one has."""
    for own, other in ((after, before), (before, after)):
        alone = [path for path in own if path not in other]
        # A list that holds nodes or arrays is no field itself, but it is there.
        present = {outer for path in other if path not in own for outer in _outer_paths(path)}
        missing = set(alone) - present
        for path in alone:
            if path in missing and missing.isdisjoint(_outer_paths(path)):
                yield Change(path, before.get(path, "absent"), after.get(path, "absent"))


def _outer_paths(path: str) -> Iterator[str]:
    while step := _LAST_STEP.search(path):
        path = path[: step.start()]
        yield path


def static_changes(before: str, after: str, depth: int = 0) -> list[tuple[str, Change]] | None:
    """Between two pytrees, as `list(State[heads=1](*))`, with the class of each node that is not the root.

    None if they differ in more than their static fields.
    """
    if before == after:
        return []
    old, new = _groups(before), _groups(after)
    if depth > _DEEPEST or not old or [group.head for group in old] != [group.head for group in new]:
        return None
    if len(old[-1].items) != len(new[-1].items):
        return None
    found = []
    if len(old) == 2 and old[0] != new[0]:
        kind = old[0].head[:-1].removeprefix("=")
        if kind.lower().endswith("dict"):
            return None
        texts = [_static_text(group) for group in (old[0], new[0])]
        found += [(kind if depth else "", change) for change in changes(texts[0], texts[1])]
    for was, now in zip(old[-1].items, new[-1].items, strict=True):
        if (inner := static_changes(was, now, depth + 1)) is None:
            return None
        found += inner
    return found


def _static_text(group: _Group) -> str:
    is_one_value = len(group.items) == 1 and not _LABEL.match(group.items[0])
    return group.items[0] if is_one_value else f"({', '.join(group.items)})"


def _groups(text: str) -> list[_Group]:
    """The outermost ones. Empty unless the text ends with one, and its brackets match."""
    groups: list[_Group] = []
    depth = start = 0
    for mark in _MARK.finditer(text):
        if mark[0] in ("(", "[", "{"):
            depth += 1
            if depth == 1:
                groups.append(_Group(text[start : mark.end()], []))
                start = mark.end()
        elif mark[0] in (")", "]", "}", ","):
            if depth == 1:
                if item := text[start : mark.start()].strip():
                    groups[-1].items.append(item)
                start = mark.end()
            depth -= mark[0] != ","
    return groups if depth == 0 and start == len(text) else []


def _labelled(items: list[str]) -> dict[str, str] | None:
    """By `.field` or `[key]`. None if an item has neither."""
    found = {}
    for item in items:
        if label := _LABEL.match(item):
            found[f".{label['field']}" if label["field"] else f"[{label['key']}]"] = item[label.end() :]
        elif item != "...":
            return None
    return found
