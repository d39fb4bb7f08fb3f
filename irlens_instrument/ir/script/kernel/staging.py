"""A source line for the copies that a schedule adds, such as those of `cache_read` and `cache_write`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irlens_instrument.ir.script.kernel.places import Place, stem
from irlens_instrument.ir.script.work import does_work


def with_staging(places: Sequence[Place], sources: Mapping[int, str]) -> Mapping[int, str]:
    """A copy with no line stands for the line that uses what it brings, or that made what it takes away."""
    working = [place for place in places if does_work(place.statement) and place.buffers]
    if not working or working[0].target.is_tilelang:
        return sources
    found = dict(sources)
    _hand_on(working[::-1], found, is_upstream=True)
    _hand_on(working, found, is_upstream=False)
    return found


def _hand_on(places: Sequence[Place], sources: dict[int, str], *, is_upstream: bool) -> None:
    """From each statement to the next in `places` that has no line and shares a buffer on the chip with it."""
    nearest: dict[str, str] = {}
    for place in places:
        # A store names its destination first, and so does an asynchronous copy.
        names = [stem(buffer.name) if buffer.space != "global" else "" for buffer in place.buffers.values()]
        linked, passed_on = (names[:1], names[1:]) if is_upstream else (names[1:], names[:1])
        source = sources.get(place.line) or next((nearest[name] for name in linked if name in nearest), None)
        if source:
            sources[place.line] = source
            nearest |= dict.fromkeys(filter(None, passed_on), source)
