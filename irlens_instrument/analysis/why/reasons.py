"""Why an instruction is there. Each reason is something that the dump shows."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from irlens_instrument.analysis.selection import find_pass
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import ALL_PASSES
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history.hops import Culprit
from irlens_instrument.history.links import descent
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.history.trails import Touch, Trail, is_partitioning
from irlens_instrument.ir.traits.lineage import Resharding, Sharded, Subject
from irlens_instrument.ir.unfused import Unfused
from irlens_instrument.phrases import listed

_NEEDS = "needs elements that other devices hold"
_UNSPLIT = {
    "needlessly": "which needs no other device's data. Inside jax.shard_map it runs on the local shard",
    "opaque": "a custom call. What that needs of other devices is unknown",
}


def reshardings(compile: Compile, followed: Iterable[Trail]) -> list[tuple[Touch, Resharding]]:
    """For each of these collectives that the partitioner made."""
    firsts = [each.touches[-1] for each in followed if is_partitioning(compile, each)]
    meshes = compiler_of(compile).partitioner.meshes(compile) if firsts else ()
    found = []
    for hop, touches in groupby(firsts, key=lambda touch: touch.hop):
        links = descent(compile, hop)
        found += [(each, one) for each in touches if links and (one := links.resharding(each.line, meshes))]
    return found


def of_partitioning(compile: Compile, found: Sequence[tuple[Touch, Resharding]]) -> Iterator[str]:
    partitioner = compiler_of(compile).partitioner
    meshes = partitioner.meshes(compile) if found else ()
    for touch, resharding in found:
        yield sentence(resharding)
        yield from partitioner.warnings(compile, touch.hop.step, resharding, meshes)


def sentence(found: Resharding) -> str:
    producer, consumer = found.producer, found.consumer
    verb = "has a result that is" if found.is_of_result else "takes it as"
    if found.is_partial:
        text = f"Each device has only a partial result of {_located(producer)}, which reads {_all(found.operands)}."
        text += f" The whole result is {producer.sharding}"
    else:
        text = f"The producer, {_located(producer)}, is {producer.sharding}"
        text += f", and reads {_all(found.operands)}" if found.operands else ""
    if consumer.name != producer.name:
        text += f". The consumer, {_located(consumer)}, {verb} {consumer.sharding}"
        text += f", and also reads {_all(found.beside)}" if found.beside else ""
    if found.is_partial:
        return f"{text}."
    if found.unsplit:
        return f"{text}. The partitioner replicated the {found.needed_by}, {_UNSPLIT[found.unsplit]}."
    if found.needed_by == "producer":
        return f"{text}. The collective is part of the producer, which {_NEEDS}."
    if producer.sharding == consumer.sharding and consumer.name != producer.name:
        who = "the consumer" if found.needed_by else "one of the two, or an op between them,"
        return f"{text}. The sharding stays, so {who} {_NEEDS}."
    return f"{text}."


def of_fusion(compile: Compile, snapshot: Snapshot, subject: Subject, trail: Trail) -> Unfused | None:
    """A fusion pass logs an instruction under the name that it had then."""
    for hop, line, _ in trail.touches if compile.artifacts_with("fusion-log") else ():
        is_logged = re.fullmatch(compile.conventions.logged_fusion, hop.step.name)
        if is_logged and (then := subject_at(module_of(hop.after), line)):
            logged, asked = (hop.after, then.kernel or then.name), (snapshot, subject.kernel or subject.name)
            return compiler_of(compile).unfused(compile, logged, asked)
    return None


def decided(compile: Compile, culprit: Culprit) -> str:
    if culprit.index == 0 and compile.passes and compile.passes[0].unseen != "input":
        return "The program has it so."
    if culprit.index == 0 or culprit.pass_name == ALL_PASSES:
        return "The dump lacks the passes, so which one decided it is unknown."
    warnings = dict.fromkeys(each.partition("\n")[0] for each in find_pass(compile, culprit.pass_id).warnings)
    said = f" That pass warned, of this line or another: {listed(list(warnings), 2)}" if warnings else ""
    return f"Decided by pass {culprit.pass_id}, {pass_path(culprit.pass_name, culprit.nested)}.{said}"


def _located(value: Sharded) -> str:
    return value.what + (f" ({os.path.basename(value.source)})" if value.source else "")


def _all(values: Sequence[Sharded]) -> str:
    return listed([f"{_located(each)} as {each.sharding}" for each in values], 3)
