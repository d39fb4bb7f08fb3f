"""Finding the op that the user named."""

from __future__ import annotations

import re
from contextlib import suppress

from irlens_instrument.analysis.selection import suggestion
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.ir.launches import Runners
from irlens_instrument.ir.traits.lineage import Subject
from irlens_instrument.phrases import command, listed, shortened


def find_instruction(compile: Compile, snapshot: Snapshot, name: str) -> Subject:
    """Its name may have its `%`. Where several ops have it, `@LINE` after it picks one."""
    name, _, line = name.strip().removeprefix("%").partition("@")
    module = module_of(snapshot)
    if not module.ops.are_known:
        raise InputError(
            f"{compile.path}: this is {snapshot.language.title}, whose ops irlens does not read. "
            "Ask about a source line, as FILE:LINE, or about an earlier IR, with --at."
        )
    namesakes = module.ops.named(name)
    meant = [op for op in namesakes if line in ("", str(op.line + 1))]
    if len(meant) == 1 and (subject := subject_at(module, meant[0].line)):
        return subject
    if namesakes:
        lines = listed([str(op.line + 1) for op in namesakes], 6)
        raise InputError(
            f"{compile.path}: %{name} is defined on {'lines' if namesakes[1:] else 'line'} {lines} of that IR. "
            f"Pick one, as in {name}@{namesakes[0].line + 1}."
        )
    known = module.ops.names()
    if holder := _last_with(compile, name):
        raise InputError(
            f"{compile.path}: %{name} is not in that IR. It is last seen in the output of pass {holder.id} "
            f"({holder.name}): add --at {holder.id}."
        )
    stem = name.partition(".")[0]
    alike = [each for each in known if each.partition(".")[0] == stem]
    hint = f" It has {listed(alike, 6)}." if alike else suggestion(name, known)
    raise InputError(f"{compile.path}: {compile.name} has no instruction %{name}.{hint}")


def runners_of(compile: Compile) -> Runners | None:
    """None for a compiler that generates code for whole functions."""
    declared = compiler_of(compile).code.runners
    return declared(compile, branches.final(compile)) if declared else None


def instruction_meant(compile: Compile, name: str) -> tuple[str, list[str]]:
    """For a kernel's name, an instruction that starts it, with a note. An instruction's own name wins."""
    name, code = name.strip(), compiler_of(compile).code
    if name.startswith("%"):
        return name, []
    if (runners := runners_of(compile)) is None:
        _refuse_whole_kernel(compile, name)
        return name, []
    launches = runners.launches()
    users = [op for op, own in launches.items() if any(launch.kernel == name for launch in own)]
    named = listed([f"%{op}" for op in users], 4)
    if module_of(branches.final(compile)).ops.named(name.partition("@")[0]):
        is_other = users and name not in users
        return name, [f"this is the instruction %{name}. The kernel of that name runs {named}."] if is_other else []
    if users:
        meant = next((op for op in users if re.sub(r"\W", "_", op) == name), users[0])
        if len(users) == 1:
            return meant, [f"{name} is the kernel of {named}."]
        return meant, [f"{len(users)} ops share the kernel {name}: {named}. This is about %{meant}."]
    if re.search(code.library_kernels, name):
        raise InputError(
            f"{compile.path}: {shortened(name, 60)} looks like a kernel of a library, which picks it at run time, so "
            f"the dump cannot know its op. `{command('irlens', 'cost', compile.path, '--profile', 'DIR')}` gives "
            "the time of each op that calls a library."
        )
    return name, []


def _refuse_whole_kernel(compile: Compile, name: str) -> None:
    ops = module_of(branches.final(compile)).ops
    if name in (function.name for function in ops.functions) and not ops.named(name):
        table = command("irlens", "cost", compile.path)
        raise InputError(f"{compile.path}: {name} is a whole function. Ask about a FILE:LINE of it, or see `{table}`.")


def _last_with(compile: Compile, name: str) -> Pass | None:
    steps = sorted(compile.walk(), key=lambda step: (-step.index, step.id.count(".")))
    for snapshot in dict.fromkeys(step.after for step in steps if step.after):
        with suppress(InputError):
            if re.search(rf"{re.escape(name)}(?: =|:)", snapshot.text()) and module_of(snapshot).ops.named(name):
                return next(step for step in steps if step.after is snapshot)
    return None
