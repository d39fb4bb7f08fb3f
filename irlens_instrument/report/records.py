"""A record's fields, under the keys that they have in JSON."""

from __future__ import annotations

from typing import Any

_KEYS = {"pass_id": "id", "pass_name": "pass"}


def fields_of(record: object, *names: str) -> dict[str, Any]:
    """The named ones in that order, or else all of them. A key has no `is_`."""
    return {_KEYS.get(name, name.removeprefix("is_")): getattr(record, name) for name in names or vars(record)}
