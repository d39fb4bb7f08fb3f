"""Switching TVM's passes off for `irlens bisect`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from irlens.plugin import Switches, Trial, frames
from irlens_tvm import internals, names
from irlens_tvm.internals import tvm

# These lower something that no later pass, or the code generator, takes.
_REQUIRED = [
    *("BindTarget", "VectorizeLoop", "LowerOpaqueBlock", "LowerMatchBuffer", "FlattenBuffer", "LowerIntrin"),
    *("LowerTVMBuiltin", "LowerInitBlock", "ConvertBlocksToOpaque", "PlanAndUpdateBufferAllocationLocation"),
    *("LowerCrossThreadReduction", "LowerThreadAllreduce", "LowerWarpMemory", "UnifyThreadBinding", r"\w+Legalize"),
    *("LowerTIRx.*", "LegalizeOps", "CallTIRRewrite", "LowerAllocTensor", "LowerRuntimeBuiltin", "VMShapeLower"),
    *("AttachGlobalSymbol", "ToNonDataflow", "RemovePurityChecking", "RewriteDataflowReshape", "ComputePrimValue"),
    *("FuseTIR.*", "Dispatch.*", "DefaultGPUSchedule", "ApplyDefaultSchedule"),
    *("AnnotateEntryFunc", "InferFragment", "MergeSharedMemoryAllocations"),
]
_NEVER = [
    *("ThreadSync", "AnnotateDeviceRegions", "SplitHostDevice", "MakePackedAPI", "LowerDeviceKernelLaunch"),
    "Filter",
]
_OPTIONS: dict[str, dict[str, Any]] = {"VectorizeLoop": {"tirx.disable_vectorize": True}}


def switches(
    required: Sequence[str] = (), never: Sequence[str] = (), options: Mapping[str, dict[str, Any]] = {}
) -> Switches:
    """The arguments add the passes of a compiler that is built on TVM. The suspects are the user's own passes."""
    return Switches(
        suspects=rf"(?!(?:tirx?|s_tir|relax|tl)\.|{_any_of(map(re.escape, internals.built_in_passes()))}$).*",
        required=_any_of([*_REQUIRED, *required]),
        never=_any_of([*_NEVER, *never]),
        options={_any_of([name]): each for name, each in {**_OPTIONS, **options}.items()},
    )


def skips(trial: Trial, info: Any, caller: FrameType, *, takes_context: bool) -> bool:
    """`caller` is the frame of `Pass.__call__`. `takes_context` is whether the user's own `PassContext` applies."""
    name, called = names.name_of(info), caller.f_locals.get("self")
    if names.is_container(name, called) or not trial.skips(name):
        return False
    site = next(frames(caller.f_back, with_irlens=False))
    where = f"{site.f_code.co_filename}:{site.f_lineno}"
    if not trial.skips_all(name):
        trial.applied(f"no option skips one run of {name}. Take that run out of what {where} runs.")
    elif takes_context and str(info.name) in names.in_sequences(called):
        setting = f"disabled_pass=[{str(info.name)!r}]"
        trial.applied(f"compile under tvm.transform.PassContext({setting}), or add that to the one that you have.")
    else:
        # Only a `Sequential` asks whether a pass is disabled.
        trial.applied(f"no option skips {name}. Take it out of what {where} runs.")
    return True


@contextmanager
def configured(options: dict[str, Any]) -> Iterator[None]:
    """Add to the current `PassContext`, from which a pipeline reads between its passes too."""
    context = tvm.transform.PassContext.current()
    field, usual = internals.fields(tvm.transform.PassContext)["config"], context.config
    field.setter(context, internals.ffi.convert({**usual, **options}))
    try:
        yield
    finally:
        field.setter(context, usual)


def _any_of(passes: Iterable[str]) -> str:
    return rf"(?:\w+\.)*(?:{'|'.join(passes)})"
