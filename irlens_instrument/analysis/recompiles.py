"""Why a function was compiled again."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from irlens_instrument.analysis.diff.lines import diff
from irlens_instrument.analysis.fields import (
    NODE,
    Change,
    added_or_removed,
    are_equal_numbers,
    changes,
    field_changes,
    static_changes,
)
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.credentials import concealed_signature
from irlens_instrument.dumps.model import Compile, Listing, Reason
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import listed

# By whether the program is the same, and whether the function object is.
_TWINS = {
    (True, False): "the same program, a new function object",
    (True, True): "the same program and function object: a config context, a cleared cache or a long static value",
    (True, None): "the same program: a new function object, or a change that the dump does not show",
    (False, False): "another program from a new function object: what it captures, or a global",
    (False, True): "another program from the same function object: jit's options, a global or a config context",
    (False, None): "another program, and the dump does not have all its arguments",
}
_MOST_COMPARED = 50
_MOST_DEVICES = 8
_CONTEXT = 30
_LONG = 100
_SHORT_TYPES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}
_NAMED_SHARDING = re.compile(
    r"NamedSharding\(mesh=\w*Mesh\((.*?)(?:, axis_types=.*?)?\), spec=\w++(\(.*?\))(?:, memory_kind=(\w++))?\)"
)
_USUAL_MEMORY = (None, "device")

_Fields = Mapping[str, Any]


def by_function(listings: Sequence[Listing]) -> list[list[Listing]]:
    """The compiles of each function in each run, in order. Each of an autotuner's configs is a function of its own."""
    groups: dict[Hashable, list[Listing]] = {}
    definitions: dict[Hashable, object] = {}
    # A child is compiled again because its parent is.
    for listing in (listing for listing in listings if listing.parent is None):
        # A compile ahead of time does not say how its function was wrapped, and counts with the first that does.
        name, definition = _identity(listing), _signature(listing).get("definition")
        first = definitions.setdefault(name, definition) if definition else None
        groups.setdefault((name, None if definition == first else str(definition)), []).append(listing)
    programs = [part for group in groups.values() for part in _by_eager_program(group)]
    return [part for group in programs for part in _without_repeated_recordings(group)]


def _by_eager_program(group: list[Listing]) -> list[list[Listing]]:
    """One of JAX's own functions serves every `lax.scan` and every `+`, so only the same program counts again."""
    if len(group) == 1 or not _signature(group[0]).get("eager"):
        return [group]
    programs: dict[Hashable, list[Listing]] = {}
    for listing in group:
        program: Hashable = listing
        with suppress(InputError):
            program = listing.invocation.site, listing.open().frontend.digest
        programs.setdefault(program, []).append(listing)
    return list(programs.values())


def _without_repeated_recordings(group: list[Listing]) -> list[list[Listing]]:
    """Those that the program did not compile again stand alone.

    Each block records a warm function anew, and at level `final` each pass that is run by hand has its own dump.
    """
    compiled: list[Listing] = []
    repeated: list[list[Listing]] = []
    blocks_of_call: dict[str, set[str]] = {}
    for listing in group:
        call = dict(_signature(listing))
        block = str(call.pop("block", None))
        blocks = blocks_of_call.setdefault(str((call, listing.invocation.config)), set())
        is_warm = bool(blocks) and block not in blocks and _has_same_settings(listing, compiled)
        if is_warm or (call.get("continues") and compiled):
            repeated.append([listing])
        else:
            compiled.append(listing)
        blocks.add(block)
    return [compiled, *repeated]


def _has_same_settings(listing: Listing, earlier: Sequence[Listing]) -> bool:
    """Whether one of the earlier compiles had the same program and options, which a signature does not show."""
    with suppress(InputError):
        new = listing.open()
        for old in (other.open() for other in reversed(earlier)):
            if _is_same_program(old, new) and _settings(old) == _settings(new):
                return True
    return False


def causes(listings: Sequence[Listing]) -> dict[Listing, list[str]]:
    """The guard that failed, or else what sets a compile apart from the nearest earlier one of its function."""
    found = {listing: list(map(_guard, listing.invocation.guards)) for listing in listings if listing.invocation.guards}
    for group in by_function(listings):
        # An earlier irlens stored credentials as they were.
        signatures = {listing: concealed_signature(_signature(listing)) for listing in group if len(group) > 1}
        for number, later in enumerate(group[1:], 1):
            if later in found:
                continue
            earlier = list(reversed(group[max(0, number - _MOST_COMPARED) : number]))
            differences = {each: _differences(signatures[each], signatures[later]) for each in earlier}
            twins = [each for each in earlier if not any(differences[each])]
            plain, subtle = min(differences.values(), key=lambda both: sum(map(len, both)))
            # Another structure, or other devices, are only news if the arguments are otherwise the same.
            found[later] = _between_twins(twins, later) if twins else plain or subtle
    return found


def _guard(failed: Reason) -> str:
    return failed.reason + (f" ({os.path.basename(failed.source)})" if failed.source else "")


def argument_changes(first: Compile, second: Compile) -> list[str]:
    """How the calls differ, if both are known."""
    old, new = (concealed_signature(compile.invocation.signature or {}) for compile in (first, second))
    return _differences(old, new)[0]


def arguments_of(compile: Compile) -> dict[str, str]:
    """The type of each argument of the call, and the value of each static one. Empty if the dump does not say."""
    signature = concealed_signature(compile.invocation.signature or {})
    static = signature.get("static")
    types = {name: _type(argument) for name, argument in (_arguments(signature) or {}).items()}
    return types | ({name: str(value) for name, value in static.items()} if isinstance(static, dict) else {})


def listed_causes(found: Sequence[str], most: int) -> str:
    """A cause may hold commas."""
    return "; ".join(found[:most]) + (f"; and {len(found) - most} more" if len(found) > most else "")


def _identity(listing: Listing) -> Hashable:
    """Where the dump does not say which function it is, a name that many share counts only with its call site."""
    invocation = listing.invocation
    defined = _signature(listing).get("function")
    is_common = re.search(r"lambda|^main$|^func$|^kernel$", listing.program) is not None
    where = str(defined) if defined else invocation.site if is_common else None
    run = str(_signature(listing).get("run"))
    return listing.compiler, listing.name, listing.process, run, where, str(invocation.config)


def _signature(listing: Listing) -> _Fields:
    return listing.invocation.signature or {}


def _between_twins(twins: Sequence[Listing], later: Listing) -> list[str]:
    """The signatures are the same, or absent, so the cause is in the programs or in their settings."""
    if all(twin.status == "failed" for twin in twins):
        return ["the earlier compile failed, so there was nothing to reuse"]
    with suppress(InputError):
        new = later.open()
        found = []
        for twin in sorted(twins, key=lambda twin: not _is_same_object(twin, later))[:3]:
            old = twin.open()
            is_same = _is_same_program(old, new)
            is_same_object = _is_same_object(twin, later)
            seen = list(_changed(_settings(old), _settings(new), "unset"))
            if not is_same:
                shown = _specialization_changes(old, new) if is_same_object is None else []
                seen = shown and shown + seen
            found.append((not is_same, seen, _TWINS[is_same, is_same_object]))
        _, seen, cause = min(found, key=lambda candidate: (candidate[0], len(candidate[1])))
        return seen or [cause]
    return ["unknown, since a compile could not be read"]


def _specialization_changes(old: Compile, new: Compile) -> list[str]:
    """A compiler's own dump has no signature, but its IR has the types of the arguments."""
    before, after = (module_of(compile.frontend) for compile in (old, new))
    if type(before) is not type(after) or not (before.is_whole and after.is_whole):
        return []
    return list(_changed(before.specialization(), after.specialization(), "absent"))


def _is_same_program(old: Compile, new: Compile) -> bool:
    return old.frontend.same_as(new.frontend) or diff(old.frontend, new.frontend).status != "changed"


def _settings(compile: Compile) -> _Fields:
    configuration = compile.configuration
    settings = {**configuration.platform, **(configuration.options or configuration.some_options)}
    incidental = compiler_of(compile).options.incidental
    return {key: value for key, value in settings.items() if not re.search(incidental, key)}


def _is_same_object(one: Listing, other: Listing) -> bool | None:
    numbers = [_signature(each).get("object") for each in (one, other)]
    return None if None in numbers else numbers[0] == numbers[1]


def _differences(old: _Fields, new: _Fields) -> tuple[list[str], list[str]]:
    """The plain ones, and the subtle ones."""
    if _has_users_names(old) != _has_users_names(new):
        old, new = _as_jax_names_it(old), _as_jax_names_it(new)
    before, after = _arguments(old), _arguments(new)
    static = [dict(values) for values in _both(old, new, "static")]
    fields = [dict(values) for values in _both(old, new, "fields")]
    # Triton makes a constant of an argument that is 1, and a field that was None may now be an array.
    for was, now in (static, fields):
        for arguments, own, other in ((before, was, now), (after, now, was)):
            arrays = [name for name in arguments or () if name in other and name not in own]
            own |= {name: _type(arguments.pop(name)) for name in arrays if arguments}
    found = [] if before is None or after is None else list(_argument_changes(before, after))
    found += _static_changes(static[0], static[1], compares_types=new.get("wrapper") != "equinox")
    found += map(_worded, field_changes(*fields))
    found += (f"{change} (layout)" for change in _changed(*_both(old, new, "layouts"), "default"))
    return found, list(_subtle_changes(old, new))


def _has_users_names(signature: _Fields) -> bool:
    return bool(signature.get("wrapper")) and signature.get("fields") is not None


def _as_jax_names_it(signature: _Fields) -> _Fields:
    """To compare a call through a library's `jit` with one of which less is known, as after `lower()`."""
    arguments = signature.get("arguments")
    renamed = arguments and [
        {**argument, "name": str(argument.get("ir_name") or argument.get("name") or "")} for argument in arguments
    ]
    return {"arguments": renamed, "devices": signature.get("devices")}


def _static_changes(before: _Fields, after: _Fields, *, compares_types: bool) -> Iterator[str]:
    """JAX tells 1 from 1.0 as a static argument, but not inside the tuple that Equinox puts them in."""
    for name in dict.fromkeys([*after, *before]):
        for change in changes(str(before.get(name, "default")), str(after.get(name, "default")), name):
            if compares_types or not are_equal_numbers(change):
                yield _worded(change) + (" (static)" if change.path == name else "")


def _worded(change: Change) -> str:
    return f"{change.path}: {_arrow(change.before, change.after)}"


def _subtle_changes(old: _Fields, new: _Fields) -> Iterator[str]:
    structures = list(_in_both(*_both(old, new, "structure")))
    named_values = {**_both(old, new, "static")[1], **_both(old, new, "fields")[1]}
    for name, _, _ in _in_both(*_both(old, new, "static_objects")):
        if name in named_values and not str(named_values[name]).endswith(NODE):
            yield f"{name}: a new object, which is equal only to itself (static)"
        elif name not in (changed for changed, _, _ in structures):
            yield f"{name}: a new object in a static field, which is equal only to itself"
    unpaired = list(added_or_removed(*_both(old, new, "fields")))
    yield from map(_worded, unpaired)
    for name, was, now in structures:
        if str(was).removeprefix("=") == str(now).removeprefix("="):
            yield f"{name}: now passed by {'keyword' if str(now).startswith('=') else 'position'}"
        elif fields := static_changes(str(was).removeprefix("="), str(now).removeprefix("=")):
            for kind, change in fields:
                place = f"{name}: {kind}" if kind else name if change.path.startswith(".") else f"{name}: static fields"
                yield f"{place}{change.path}: {_arrow(change.before, change.after)}"
        elif not any(change.path.startswith((f"{name}.", f"{name}[")) for change in unpaired):
            yield f"{name}: structure {' -> '.join(_around_difference(str(was), str(now)))}"
    devices = [each.get("devices") for each in (old, new)]
    if devices[0] != devices[1] and all(isinstance(each, list) for each in devices):
        yield "devices: " + " -> ".join(listed(list(map(str, each or ())), _MOST_DEVICES) for each in devices)


def _both(old: _Fields, new: _Fields, key: str) -> tuple[_Fields, _Fields]:
    """Two empty ones unless both are known."""
    return (old[key], new[key]) if all(isinstance(each.get(key), dict) for each in (old, new)) else ({}, {})


def _in_both(before: _Fields, after: _Fields) -> Iterator[tuple[str, object, object]]:
    return ((name, before[name], now) for name, now in after.items() if name in before and before[name] != now)


def _around_difference(*texts: str) -> Iterator[str]:
    same = next((at for at, pair in enumerate(zip(*texts, strict=False)) if len(set(pair)) > 1), 0)
    start, stop = max(same - _CONTEXT, 0), same + _CONTEXT
    return (("..." if start else "") + text[start:stop] + ("..." if text[stop:] else "") for text in texts)


def _arguments(signature: _Fields) -> dict[str, _Fields] | None:
    arguments = signature.get("arguments")
    if arguments is None:
        return None
    return {argument.get("name") or f"argument {number}": argument for number, argument in enumerate(arguments)}


def _argument_changes(before: Mapping[str, _Fields], after: Mapping[str, _Fields]) -> Iterator[str]:
    types = [{name: _type(each) for name, each in side.items()} for side in (before, after)]
    yield from _changed(types[0], types[1], "absent")
    both = [name for name in after if name in before]
    shardings = {name: (_sharding(before[name]), _sharding(after[name])) for name in both}
    moved = {name: pair for name, pair in shardings.items() if None not in pair and pair[0] != pair[1]}
    # Once one argument is placed, JAX places the others by itself.
    chosen = {name: pair for name, pair in moved.items() if set(pair) != {"unspecified", "replicated"}} or moved
    yield from (f"{name}: sharding {old} -> {new}" for name, (old, new) in chosen.items())
    for name in both:
        if {before[name].get("donated"), after[name].get("donated")} == {True, False}:
            yield f"{name}: {'now' if after[name]['donated'] else 'no longer'} donated"


def _changed(before: _Fields, after: _Fields, missing: str) -> Iterator[str]:
    for key in dict.fromkeys([*after, *before]):
        if before.get(key, missing) != after.get(key, missing):
            yield f"{key}: {_arrow(str(before.get(key, missing)), str(after.get(key, missing)))}"


def _arrow(*texts: str) -> str:
    return " -> ".join(_around_difference(*texts) if max(map(len, texts)) > _LONG else texts)


def _type(argument: _Fields) -> str:
    """As JAX abbreviates it: `f32[4,8]`, `weak f32`."""
    dtype = re.sub(r"^[a-z]+(?=\d)", lambda word: _SHORT_TYPES.get(word[0], word[0]), str(argument.get("dtype")))
    shape = argument.get("shape")
    dimensions = f"[{','.join(map(str, shape))}]" if isinstance(shape, list) and shape else ""
    return ("weak " if argument.get("weak_type") else "") + dtype + dimensions


def _sharding(argument: _Fields) -> str | None:
    text = argument.get("sharding")
    if not isinstance(text, str):
        return None
    if named := _NAMED_SHARDING.fullmatch(text):
        memory = "" if named[3] in _USUAL_MEMORY else f" in {named[3]}"
        kinds = " with explicit axes" if "Explicit" in text else ""
        return f"P{named[2].replace(',)', ')')} on the mesh ({named[1]}){kinds}{memory}"
    return "replicated" if text.startswith("GSPMDSharding({replicated}") else text.replace(", memory_kind=device", "")
