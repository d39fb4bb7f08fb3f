"""Finding the pass, the snapshot or the function that the user named."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError, MissingPass
from irlens_instrument.history import branches
from irlens_instrument.ir.languages import confirmed, language_of_file
from irlens_instrument.ir.protocol import lines_of
from irlens_instrument.phrases import command, listed

_FRONTEND = re.compile("frontend|0+")
_PLACES = ("frontend", "final", "code")


def find_pass(compile: Compile, wanted: str) -> Pass:
    """`57`, `57.3`, a name, `name#2`, or a stage for its last pass. A top-level pass hides nested ones of its name."""
    if not compile.passes:
        raise MissingPass(f"{compile.path}: it has no passes, and so no pass {wanted!r}. " + " ".join(compile.notes))
    if wanted in _PLACES and not _named(compile.walk(), wanted):
        raise InputError(f"{wanted!r} names an IR, and no pass. `show` gives its text.")
    if re.fullmatch(r"[\d.]+", wanted):
        pass_id = wanted.lstrip("0")
        if found := next((step for step in compile.walk() if step.id == pass_id), None):
            return found
        raise MissingPass(
            f"{compile.path}: there is no pass {wanted}. The top-level passes are 1 to {len(compile.passes)}; "
            "`irlens passes --nested` shows the others."
        )
    name, run = (match[1], int(match[2])) if (match := re.fullmatch(r"(.+)#(\d{1,9})", wanted)) else (wanted, None)
    runs = _named(compile.passes, name) or _named(compile.walk(), name)
    runs = runs or [step for step in compile.passes if step.stage == name][-1:]
    if not runs:
        hint = suggestion(name, {step.name for step in compile.walk()} | set(_PLACES))
        raise MissingPass(f"{compile.path}: no pass is named {name!r}.{hint or ' `irlens passes` lists them.'}")
    if (run is None and len(runs) > 1) or (run is not None and not 1 <= run <= len(runs)):
        choices = [f"{name}#{number} ({step.id})" for number, step in enumerate(runs, 1)]
        times = "once" if len(runs) == 1 else f"{len(runs)} times"
        raise InputError(f"{compile.path}: {name} ran {times}. Choose one of {listed(choices, 30)}.")
    return runs[(run or 1) - 1]


def pass_number(compile: Compile, wanted: str) -> int:
    """The index of the top-level pass that `wanted` is, or is in. The frontend's is 0."""
    return 0 if _FRONTEND.fullmatch(wanted) else find_pass(compile, wanted).index


def up_to(compile: Compile, wanted: str) -> Compile:
    """As if it had ended with that pass."""
    if wanted == "final":
        return compile
    passes = compile.passes[: pass_number(compile, wanted)]
    status = "complete" if all(step.after for step in passes) else compile.status
    return replace(compile, passes=passes, status=status, artifacts={}, roles={})


def snapshot_at(compile: Compile, wanted: str, *, before: bool = False) -> Snapshot:
    """The IR after, or before, a pass. `wanted` may also be `frontend`, `final` or `code`."""
    if _FRONTEND.fullmatch(wanted):
        return compile.frontend
    if wanted == "final" or (wanted == "code" and before):
        return branches.final(compile)
    if wanted == "code":
        return generated_code(compile)
    if not before and (kept := compiler_of(compile).lowering.stage_output(compile, wanted)):
        return kept
    step = find_pass(compile, wanted)
    if before:
        return step.before
    if step.after is None:
        raise InputError(
            f"{compile.path}: pass {step.id} ({step.name}) failed, and so has no output. "
            f"`{command('irlens', 'show', compile.path, step.id, '--before')}` prints its input."
        )
    return step.after


def generated_code(compile: Compile) -> Snapshot:
    if not compile.code:
        why = "" if compile.status == "complete" else f" The compile is {compile.status}."
        raise InputError(f"{compile.path}: there is no generated code in it.{why}")
    texts = {name: read_text(compile.artifacts[name]) for name in compile.code}
    if len(texts) > 1:
        texts = {name: f"{language_of_file(name).comment} {name}\n{text}" for name, text in texts.items()}
    text = "\n".join(texts.values())
    return Snapshot(f"{compile.path} (code)", text, language=confirmed(language_of_file(compile.code[0]), text))


def names_function(pattern: str, name: str) -> bool:
    """`pattern` is a name, with or without its `%`, `@` or class, or a glob."""
    pattern = pattern.lstrip("%@")
    longer, shorter = sorted((pattern, name), key=len, reverse=True)
    owner, _, method = longer.partition(".")
    return fnmatchcase(name, pattern) or (method == shorter and owner[:1].isupper())


def names_kernel(pattern: str, function: str) -> bool:
    """Users know a kernel by the name of the function that it was split from."""
    return names_function(pattern, function) or names_function(f"{pattern}_kernel*", function)


def function_text(snapshot: Snapshot, pattern: str) -> str:
    module = module_of(snapshot)
    chosen = [function for function in module.functions if names_function(pattern, function.name)]
    if not chosen:
        raise no_such_function(snapshot.origin, pattern, [function.name for function in module.functions])
    lines = lines_of(module.text)
    return "\n".join("\n".join(lines[function.start : function.stop]) + "\n" for function in chosen)


def no_such_function(origin: object, pattern: str, names: Sequence[str]) -> InputError:
    hint = suggestion(pattern, names) or (f" It has {listed(names)}." if names else "")
    return InputError(f"{origin}: there is no function {pattern!r}.{hint}")


def near(word: str, known: Iterable[str]) -> list[str]:
    from difflib import get_close_matches

    by_folded = {name.lower(): name for name in sorted(known)}
    close = get_close_matches(word.lower(), by_folded, 3, 0.7)
    close += [name for name in by_folded if word and word.lower() in name and name not in close]
    return [by_folded[name] for name in close[:5]]


def suggestion(word: str, known: Iterable[str]) -> str:
    names = near(word, known)
    return f" Did you mean {' or '.join(names)}?" if names else ""


def _named(passes: Iterable[Pass], name: str) -> list[Pass]:
    return [step for step in passes if name in (step.name, step.qualified_name)]
