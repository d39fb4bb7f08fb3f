"""The text of the functions that were found, in the kind of code that was asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.code.lines import own_code
from irlens_instrument.analysis.code.search import Found, Search, search_in
from irlens_instrument.compilers.generated import KINDS, GeneratedCode
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.errors import InputError
from irlens_instrument.ir.launches import Runner
from irlens_instrument.ir.protocol import Query
from irlens_instrument.phrases import command, listed


class MachineCode(NamedTuple):
    kind: str | None
    """None if only libraries run it."""
    texts: Mapping[str, str]
    """By function."""
    library_calls: Sequence[Runner]
    notes: Sequence[str]


def machine_code(
    compile: Compile, subject: str | None, kind: str | None, children: Sequence[Listing] = ()
) -> MachineCode:
    """Without a subject or a kind, the compile must have only one kernel."""
    code = GeneratedCode(compile)
    search = search_in(compile, code)
    line = subject if subject and re.fullmatch(r".+:\d{1,9}", subject) else None
    if subject is None:
        found = _all_kernels(compile, search, kind)
    else:
        found = search.on_line(Query(source=line)) if line else search.named(subject)
    calls = [runner for runner in found.runners if runner.library]
    doubts = [
        f"the kernel of %{runner.op} is unknown, since {runner.unknown_because}."
        for runner in found.runners
        if runner.unknown_because
    ]
    if delegated := {runner.child: runner for runner in found.runners if runner.child}:
        return _of_children(compile, delegated, kind, children)._replace(library_calls=calls)
    if not found.functions and calls:
        return MachineCode(None, {}, calls, [*found.notes, *doubts])
    if not found.functions:
        code.required_kinds()
        lack = doubts[0] if doubts else f"the dump shows no code that is {subject}'s own. Ask about a fusion or a call."
        raise InputError(f"{compile.path}: {lack}")
    kind = _kind(compile, code, found.functions, kind)
    made = {name: code.text(name, kind) for name in found.functions if code.can_give(name, kind)}
    title = KINDS[kind].title
    # Of a function that launches kernels, either the host's code or the device's is left out, as it was asked.
    if found.runners and (lacking := [name for name in found.functions if name not in made]):
        doubts.append(f"the dump lacks the {title} of {listed(lacking, 3)}.")
    doubts += (f"the dump has no {title}, so {tool} made it on this machine." for _, tool in made.values() if tool)
    whole = MachineCode(kind, {name: text for name, (text, _) in made.items()}, calls, [*found.notes, *doubts])
    return _of_line(compile, whole, kind, line, doubts) if line and not found.runners else whole


def _of_children(
    compile: Compile, runners: Mapping[str, Runner], kind: str | None, children: Sequence[Listing]
) -> MachineCode:
    """For kernels that another compiler made."""
    texts: dict[str, str] = {}
    notes: list[str] = []
    for op, runner in runners.items():
        configs = [child for child in children if child.parent and child.parent.op == op]
        if not configs:
            source = command("irlens", "show", compile.path, f"%{runner.op}")
            raise InputError(f"{compile.path}: the dump lacks the compile of {op}. `{source}` prints its source.")
        found = machine_code(configs[0].open(), None, kind)
        kind, texts = found.kind, texts | {op: "".join(found.texts.values())}
        notes += found.notes
        if configs[1:]:
            notes.append(
                f"{op} was compiled with {len(configs)} configs, and which one ran is unknown. This is the first."
            )
    return MachineCode(kind, texts, (), notes)


def _of_line(compile: Compile, whole: MachineCode, kind: str, line: str, doubts: Sequence[str]) -> MachineCode:
    parts = {name: own_code(compile, text, kind, line) for name, text in whole.texts.items()}
    title = KINDS[kind].title
    if own := {name: text for name, text in parts.items() if text}:
        return whole._replace(texts=own, notes=doubts)
    if None not in parts.values():
        why = command("irlens", "why", compile.path, line)
        raise InputError(f"{compile.path}: no instruction of the {title} is from {line}. See `{why}`.")
    return whole._replace(
        notes=[*whole.notes, f"which part of the {title} is from {line} is unknown, so this is all of it."]
    )


def _all_kernels(compile: Compile, search: Search, kind: str | None) -> Found:
    kernels = search.kernels(kind)
    if len(kernels) == 1 or (kernels and kind):
        return Found(kernels)
    has = f" It has {listed(kernels, 4)}." if kernels else ""
    everything = command("irlens", "show", compile.path, "code")
    raise InputError(f"--code needs an op, a kernel or a FILE:LINE.{has} `{everything}` prints all the code.")


def _kind(compile: Compile, code: GeneratedCode, functions: Sequence[str], wanted: str | None) -> str:
    if wanted and any(code.can_give(name, wanted) for name in functions):
        return wanted
    default = next((kind for kind in code.required_kinds() if any(code.has(name, kind) for name in functions)), None)
    if default is None:
        raise InputError(f"{compile.path}: the dump lacks the code of {listed(functions, 3)}.")
    if wanted:
        others = " or ".join(kind for kind in KINDS if any(code.can_give(name, kind) for name in functions))
        raise InputError(f"{compile.path}: there is no {KINDS[wanted].title} of {functions[0]}. Ask for {others}.")
    return default
