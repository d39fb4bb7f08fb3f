"""Attaching to each part of PyTorch once the program has imported it. Importing Inductor takes seconds."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from importlib import import_module

from irlens.plugin import Block, attach_optional, cannot_record, when_imported

_MakeHook = Callable[[], AbstractContextManager[object]]


class TorchAdapter:
    def attach(self, hooks: ExitStack) -> None:
        hooks.enter_context(when_imported("torch._dynamo", partial(self._attach, hooks)))

    def _attach(self, hooks: ExitStack) -> None:
        from irlens_torch import caches, dynamo, inductor, kernels

        def needed(make_hook: _MakeHook) -> None:
            try:
                hooks.enter_context(make_hook())
            except Exception as error:
                cannot_record("torch", error, "What comes after that point is not recorded")

        def later(module: str, make_hook: _MakeHook, loss: str | None = None) -> None:
            attach = partial(attach_optional, hooks, "torch", make_hook, loss) if loss else partial(needed, make_hook)
            hooks.enter_context(when_imported(module, attach))

        children = kernels.Kernels()
        needed(dynamo.Dynamo().attached)
        later("torch._inductor.compile_fx", inductor.Inductor().stages)
        later("torch._inductor.compile_fx", inductor.passes, "The passes of each stage are recorded as one step")
        later("torch._inductor.compile_fx", caches.of_graphs, "A graph from Inductor's cache has no passes")
        later("torch._inductor.compile_fx", caches.of_autograd, "A graph from autograd's cache has no passes")
        later("torch._inductor.compile_fx", children.attached, "Triton's kernels are not recorded as its children")
        later("torch._inductor.runtime.triton_heuristics", children.configs, "Triton's kernels have no parent")
        later("torch._inductor.scheduler", inductor.scheduler, "The scheduler's steps are not recorded")
        for module, name in (("memory", "reorder_for_peak_memory"), ("comms", "reorder_compute_and_comm_for_overlap")):
            hook = partial(inductor.reordering, f"torch._inductor.{module}", name)
            later(f"torch._inductor.{module}", hook, f"The step {name} has no name")

    def bypass_caches(self, block: Block) -> None:
        if "torch._dynamo" in sys.modules:
            block.reasons.add(
                "If a function had been compiled by torch.compile before the block, it was not traced again: "
                "call `torch.compiler.reset()` first."
            )
        if "torch._inductor.compile_fx" in sys.modules and block.settings.recompile is not False:
            warm = partial(import_module("irlens_torch.caches").warm_graphs, block)
            attach_optional(block.cleanup, "torch", warm, "A graph that was compiled before the block is not recorded")
