"""The program's own names for the mesh axes of its collectives. XLA calls them `axis_0`, or lists only devices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from irlens_instrument.analysis.skeleton.totals import Skeleton, with_leaves_changed
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.structure import Node
from irlens_instrument.ir.traits.lineage import Mesh


@lru_cache(maxsize=2)
def meshes_of(compile: Compile) -> Sequence[Mesh]:
    return compiler_of(compile).partitioner.meshes(compile)


def with_mesh_axes(skeleton: Skeleton, compile: Compile) -> Skeleton:
    """A collective keeps what the IR says, unless the program's meshes leave one way to name its groups."""
    if not skeleton.communication or not (meshes := meshes_of(compile)):
        return skeleton
    axes_in = compiler_of(compile).partitioner.axes

    @cache
    def axes_of(topology: str) -> str | None:
        spellings = {axes_in(topology, mesh) for mesh in meshes} - {None}
        return spellings.pop() if len(spellings) == 1 else None

    def named(node: Node) -> Node:
        return node._replace(axes=axes_of(node.topology) or node.axes) if node.topology else node

    return replace(skeleton, roots=with_leaves_changed(skeleton.roots, named))
