"""The types of parameters that Python-syntax IR was compiled for."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.ir.script.syntax import Definition, parameters, parse_call


def specialization(definitions: Sequence[Definition]) -> dict[str, str]:
    """Of `main`, or else of the first public function."""
    public = [definition for definition in definitions if not definition.is_private]
    entry = min(public, key=lambda definition: definition.name != "main", default=None)
    if entry is None:
        return {}
    found = dict(parameters(entry.statement.text))
    # A parameter that is a handle gets its shape in the body.
    for statement in entry.statement.children:
        name, _, value = statement.text.partition(" = ")
        call = parse_call(value)
        if call and call.name == "match_buffer" and call.arguments:
            found[name] = ", ".join(call.arguments[1:])
    return found
