"""What `irlens bisect` may switch off, and how the user does the same."""

from __future__ import annotations

from irlens.plugin import Setting, Switches, torch_dump

_steps = torch_dump.steps
_CASTS = Setting(
    "emulate_precision_casts",
    "Inductor computes in f32 inside a kernel, and skips eager mode's rounding to bf16 or f16 after each op.",
    ops=(torch_dump.UNROUNDED,),
)
CONFIGS = {"emulate_precision_casts": True, "fallback_random": True, "layout_optimization": False}
"""The settings that are options of Inductor's, with their values."""
BACKENDS = ("aot_eager", "eager")
_BY_CONFIG = {
    "fuse_nodes": "max_fusion_size = 1",
    "reorder_for_peak_memory": "reorder_for_peak_memory = False",
    "reorder_compute_and_comm_for_overlap": "reorder_for_compute_comm_overlap = False",
    "create_combo_kernel_nodes": "combo_kernels = False",
}
SKIPPABLE_STEPS = frozenset(_BY_CONFIG)
"""Of the scheduler."""

SWITCHES = Switches(
    suspects=r".*(?:custom|pattern|fuse|fusion|reinplace|reorder|constant_fold).*",
    required=r"decompose_.*|stable_sort",
    never=f"{_steps.AUTOGRAD}|{_steps.PARTITION}|{_steps.LOWERING}|{_steps.CODEGEN}|dead_node_elimination|merge_loops"
    "|create_foreach_nodes|finalize_multi_template_buffers|process_grouped_nodes|fuse_\\w+_creation_pass",
    settings={
        "emulate_precision_casts": _CASTS,
        "fallback_random": Setting(
            "fallback_random",
            "Inductor draws random numbers in its own way, so one seed gives other numbers than in eager mode.",
            ops=("inductor_random", "inductor_randint"),
        ),
        "layout_optimization": Setting(
            "layout_optimization off",
            "Inductor runs convolutions with their channels last, for which a library has other kernels.",
            ops=("conv2d", "convolution"),
        ),
        "aot_eager": Setting(
            'backend="aot_eager"', "So the cause is in Inductor: in a decomposition, in lowering or in a kernel."
        ),
        "eager": Setting('backend="eager"', "So the cause is in autograd's tracing, and not in Dynamo."),
    },
    rounding="fuse_nodes",
    exact_rounding={"emulate_precision_casts": _CASTS},
)


def how_to_skip(name: str, *, is_pattern: bool = False) -> str:
    slot, _, own = name.partition(".")
    if own or "custom" in slot:
        return f"leave out {own or 'that pass'}, which is set as torch._inductor.config.{slot}."
    if is_pattern or name in _BY_CONFIG:
        return f"set torch._inductor.config.{_BY_CONFIG.get(name, 'pattern_matcher = False')}."
    return f"set TORCHINDUCTOR_DISABLED_PASSES={'post_grad_custom_pre_pass,' * name.startswith('group_batch')}{name}."


def how_to_set(setting: str) -> str:
    if setting in BACKENDS:
        return f'pass backend="{setting}" to torch.compile.'
    return f"set torch._inductor.config.{setting} = {CONFIGS[setting]}."
