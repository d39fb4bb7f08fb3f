"""Switching TileLang's passes off for `irlens bisect`, or setting the pass configs that stand in for that."""

from __future__ import annotations

from irlens.plugin import Switches
from irlens_tvm import switches as tvm

_REQUIRED = [
    *("MaterializeKernelLaunch", "LayoutInference", "LowerTileOp", "LowerAccessPtr", "AddWrapperForSingleBufStore"),
    *("HoistNonRestrictParams", "CanonicalizeLegacyReducer", "ReducerPlanAndMaterialize", "LowerHopperIntrin"),
    *("HoistGlobalBufferAllocations", "HoistBroadcastValues"),
]
# Each adds a bounds check, a fence or a barrier, or keeps an index from overflowing.
_NEVER = [
    *("LegalizeSafeMemoryAccess", "LegalizeNegativeIndex", "Inject.*Fence.*", "FuseMBarrierArriveExpectTx"),
    *("LowerShared.*", "MarkCudaSyncCalls", "ConfigIndexBitwidth"),
]
_OPTIONS = {
    "MergeSharedMemoryAllocations": {"tl.disable_shared_memory_reuse": True},
    "LoopUnswitching": {"tl.disable_loop_unswitching": True},
    ".*WarpSpecializ.*": {"tl.disable_warp_specialized": True},
    "LowerTileOp": {"tl.enable_async_copy": False, "tl.disable_tma_lower": True, "tl.disable_wgmma": True},
}


def switches() -> Switches:
    return tvm.switches(_REQUIRED, _NEVER, _OPTIONS)
