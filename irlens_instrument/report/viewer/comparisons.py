"""The page's description of a comparison, which it shows as one more compile."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.analysis.compare.comparison import Comparison
from irlens_instrument.analysis.compare.pass_alignment import AlignedPass, PassAlignment
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import FRONTEND, Pass, log_entry
from irlens_instrument.report import compare
from irlens_instrument.report.viewer.compiles import pass_entry
from irlens_instrument.report.viewer.contents import Contents
from irlens_instrument.report.viewer.explanations import explanations
from irlens_instrument.report.viewer.store import Json


def comparison_steps(comparison: Comparison, at: str) -> list[Pass]:
    """The page draws a comparison as passes, each from the first compile's IR to the second's at the same point.

    The points are the start, each pass that changed either IR or that the summary names, and what was compared.
    """
    first, second = (comparison.compiles[number] for number in comparison.pair)
    alignment = PassAlignment(first, second)
    since = [row.differs_since for rows in (comparison.collectives, comparison.computation) for row in rows]
    named = {each.indices for each in (comparison.first_divergence, *since) if each}
    steps = [Pass("frontend", *alignment.starts, id=FRONTEND)]
    for aligned in alignment.passes:
        indices = tuple(step.index if step else None for step in aligned.passes)
        is_failed = any(step and step.after is None for step in aligned.passes)
        if is_failed or indices in named or aligned.outputs != (steps[-1].before, steps[-1].after):
            steps.append(_point(aligned, comparison))
    return [*steps, Pass(at, *comparison.snapshots, id="result")]


def _point(aligned: AlignedPass, comparison: Comparison) -> Pass:
    """Its id is the pass's number in the first compile, or else `b` and its number in the second."""
    step, alone = aligned.step, aligned.only_on
    where = step.pipeline
    if alone is not None:
        where = f"pass {step.id} of {comparison.inputs[comparison.pair[alone]]}, which alone ran it"
    name, log = step.name, ""
    for own, number in zip(aligned.passes, comparison.pair, strict=True):
        if own and (own.after is None or own.unseen == "output"):
            ending = f"{'output unknown' if own.after else 'failed'} in {comparison.inputs[number]}"
            name += f" ({ending})"
            log += log_entry("warning", f"{step.name}: {ending}. That side shows the pass's input.")
    return Pass(name, *aligned.outputs, pipeline=where, log=log, id=f"b{step.id}" if alone == 1 else step.id)


def comparison_entry(
    comparison: Comparison, remarks: Sequence[str], joint: Compile, points: Sequence[Pass], contents: Contents
) -> Json:
    return {
        "name": joint.name,
        "compiler": "comparison",
        "status": {True: "same", False: "different", None: "no difference found"}[comparison.same],
        "error": None,
        "process": 0,
        "tally": "",
        "remarks": remarks,
        "notes": [],
        "warnings": [],
        "settings": [],
        "passes": [pass_entry(joint, step, contents) | {"stage": ""} for step in points],
        "findings": [],
        "checked": [],
        "memory": None,
        "artifacts": [],
        "files": [],
        "firstTab": "summary",
        "comparison": compare.as_json(comparison)
        | {"pair": comparison.pair}
        | explanations(comparison, points[-1].name),
    }
