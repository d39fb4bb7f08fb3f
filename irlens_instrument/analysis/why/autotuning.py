"""What the compiler's own autotuner chose for an instruction, and by what margin."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.history.hops import hops
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.history.trails import Trail, trails
from irlens_instrument.ir.choices import Candidate, Config, Contest
from irlens_instrument.ir.traits.lineage import Subject
from irlens_instrument.phrases import counted, duration, listed


def contest_of(compile: Compile, snapshot: Snapshot, subject: Subject, trail: Trail) -> Contest | None:
    """`trail` is that of the op which the subject stands for."""
    autotuner = compiler_of(compile).autotuner
    for hop, line, link in trail.touches:
        if re.fullmatch(compile.conventions.autotuner, hop.step.name) and link.earlier:
            before, after = _kernel_on(hop.before, link.earlier[0]), _kernel_on(hop.after, line)
            if before and after:
                return autotuner.contest(compile, (hop.before, before), (hop.after, after))
    # Other passes configure fusions too, so without the autotuner's own only the config of a matmul is surely its.
    is_tuned = subject.stands_for is not None and (trail.origin is None or not compile.passes)
    return autotuner.contest(compile, None, (snapshot, subject.name)) if is_tuned else None


def contests_on(compile: Compile, lines: Sequence[int]) -> Iterator[tuple[int, Subject, Contest]]:
    """For those of these ops of the final IR that were tuned."""
    way = list(dropwhile(lambda hop: not re.fullmatch(compile.conventions.autotuner, hop.step.name), hops(compile)))
    final = branches.final(compile)
    for line, trail in zip(lines, trails(compile, way, lines), strict=True) if way else ():
        subject = subject_at(module_of(final), line)
        if subject and (contest := contest_of(compile, final, subject, trail)):
            yield line, subject, contest


def timed_contests(compile: Compile, lines: Sequence[int]) -> dict[int, Contest]:
    """For the ops that a device starts, by their lines in the final IR. Empty if the dump has no times."""
    if not compiler_of(compile).autotuner.has_times(compile):
        return {}
    module = module_of(branches.final(compile))
    subjects = {line: subject for line in lines if (subject := subject_at(module, line))}
    cores = {own.stands_for[1] if own.stands_for else own.work_line: line for line, own in subjects.items()}
    return {cores[core]: contest for core, _, contest in contests_on(compile, list(cores)) if contest.candidates}


def of_lines(compile: Compile, lines: Sequence[int]) -> Iterator[str]:
    """A sentence for each of these ops of the final IR, or for all those that were tuned together."""
    names: dict[str, list[str]] = {}
    for _, subject, contest in contests_on(compile, lines):
        names.setdefault(sentence(contest), []).append(f"%{subject.kernel or subject.name}")
    yield from (f"{listed(list(dict.fromkeys(own)), 2)}: {text}" for text, own in names.items())


def respelling(contest: Contest, emitter: Config | None) -> list[str]:
    """A later pass writes a matmul's tile in another way, which would look like another tile."""
    tiles = [re.match(r"tile ([\dx]++)", config.settings) if config else None for config in (contest.chosen, emitter)]
    chosen, emitted = (tile and tile[1] for tile in tiles)
    if not chosen or not emitted or chosen == emitted or chosen.count("x") != 2:
        return []
    return [f"That is the emitter's tile too: {chosen} is M x N x K, and {emitted} has the axes of the result."]


def sentence(contest: Contest) -> str:
    winner, rivals = contest.winner, contest.rivals
    if winner is None or not winner.seconds:
        return f"It runs with {contest.chosen}. By what margin is unknown, since {contest.untimed_because}."
    text = f"The autotuner chose {contest.chosen}, which took {duration(winner.seconds)}."
    if rivals:
        is_faster = (contest.margin or 0) < 0
        text += f" The {'fastest' if is_faster else 'next best'} was {_against(rivals[0], winner.seconds)}"
        is_larger = is_faster and rivals[0].scratch_bytes > winner.scratch_bytes
        text += ", and needs more scratch memory." if is_larger else "."
    other = next((rival for rival in rivals if rival.config.backend != contest.chosen.backend), None)
    if other and other is not rivals[0]:
        text += f" The best of another kind was {_against(other, winner.seconds)}."
    failed = sum(candidate.seconds is None for candidate in contest.candidates)
    failures = f", and {failed} failed" if failed else ""
    return f"{text} It tried {counted(len(contest.candidates), 'config')}{failures}."


def _against(rival: Candidate, seconds: float) -> str:
    own = rival.seconds or 0
    return f"{rival.config}, with {duration(own)} ({own / seconds - 1:+.1%})"


def _kernel_on(snapshot: Snapshot, line: int) -> str | None:
    subject = subject_at(module_of(snapshot), line)
    return (subject.kernel or subject.name) if subject else None
