"""Which of TVM's passes ran inside others. Its dumps list them all alike, with the containers among them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from irlens_instrument.compilers.steps import Step
from irlens_instrument.dumps.snapshot import Snapshot

# The built-in passes that are sequences inside, as of TVM 0.27 and TileLang 0.1.16.
_HOLDS = {
    name: inner.split()
    for name, inner in {
        "AttachAttrLayoutFreeBuffers": "_AttachAttrLayoutFreeBuffers DeadCodeElimination",
        "CanonicalizeBindings": "CanonicalizeTIRVariables CanonicalizeRelaxBindings",
        "ConvertToDataflow": "ConvertToDataflow CanonicalizeBindings",
        "DecomposeOpsForTraining": "MutateOpsForTraining DecomposeOps",
        "ExpandTupleArguments": "ExpandTupleArgumentsInner CanonicalizeBindings DeadCodeElimination",
        "FuseTIR": "ExpandTupleArguments RemoveUnusedParameters FuseTIRInner DeadCodeElimination",
        "HoistExpression": "InsertHoistedExpression Simplify RemoveNoOp",
        "HoistIfThenElse": "InsertHoistIfThenElse Simplify RemoveNoOp",
        "LiftTransformParams": "PartitionTransformParams LambdaLift LiftTransformParamsPostProc",
        "LowerTIRx": "TilePrimitiveDispatch LowerTIRxCleanup",
        "RemoveAssume": "RemoveAssumeInternal RemoveNoOp",
        "RemoveStoreUndef": "RemoveStoreUndefInternal RemoveNoOp ValidateAllUndefRemoved",
        "RemoveUnusedOutputs": "RemoveUnusedOutputsInner CanonicalizeBindings DeadCodeElimination",
        "SplitHostDevice": "ConvertSSA",
        "SplitLayoutRewritePreproc": "SplitLayoutRewritePreproc DeadCodeElimination",
    }.items()
}
_ALWAYS_NESTED = "NormalizeGlobalVar"
"""Relax's block builder runs this at the end of the pass that uses it."""


def own_name(step: Step) -> str:
    return re.sub(r"^.*\.(?:Stmt(?=Simplify))?|^Stmt(?=Simplify)", "", step.name)


def is_container(step: Step) -> bool:
    return step.name == "sequential" or step.name.endswith("_pipeline")


def by_names(steps: Sequence[Step], *, outer_first: bool) -> list[Step]:
    """Nest a flat list. A pass is listed before those in it if it was dumped when it started, and else after them."""
    done: list[Step] = []
    for step in reversed(steps) if outer_first else steps:
        names = _HOLDS.get(own_name(step), [])
        count = len(names) if list(map(own_name, done[-len(names) :])) == names[:: -1 if outer_first else 1] else 0
        count = count or int(bool(done) and own_name(done[-1]) == _ALWAYS_NESTED and not is_container(step))
        if count:
            step.nested += done[-count:][:: -1 if outer_first else 1]
            del done[-count:]
        done.append(step)
    return done[::-1] if outer_first else done


def without_containers(steps: Sequence[Step], pipeline: str = "") -> Iterator[Step]:
    """What a container that is written in Python changed by itself stays, as a pass of its name."""
    previous: Snapshot | None = None
    for number, step in enumerate(steps):
        step.pipeline = step.pipeline or pipeline
        if not is_container(step) and not _is_named_sequence(step):
            step.nested = list(without_containers(step.nested))
            yield step
        elif step.nested:
            yield from _opened(step)
        elif step.name != "sequential":
            before = step.before or previous
            after = step.after or next((each.before for each in steps[number + 1 : number + 2]), None)
            if before and after and not before.same_as(after):
                yield step
        previous = step.after


def _is_named_sequence(step: Step) -> bool:
    """A `Sequential` that the user named. It can be told from a pass only where the dump has both sides."""
    if not step.nested or not step.before or own_name(step) in _HOLDS or own_name(step.nested[-1]) == _ALWAYS_NESTED:
        return False
    return step.nested[0].before is step.before and step.nested[-1].after is step.after


def _opened(container: Step) -> Iterator[Step]:
    is_named = container.name not in ("sequential", "_pipeline")
    state = container.before
    for step in without_containers(container.nested, container.name if is_named else container.pipeline):
        if state and step.before and step.before is not state and container.name != "sequential":
            yield Step(container.name, state, step.before, pipeline=container.pipeline)
        yield step
        state = step.after
    if state and container.after and container.after is not state:
        yield Step(container.name, state, container.after, pipeline=container.pipeline)
