"""The conventions of XLA."""

from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.compilers.xla.steps import LUMPED, SYNTHETIC, TRANSLATION
from irlens_instrument.lazy import imported_on_use

XLA = Conventions(
    run_suffix=r"(?<=^apply-xla-transforms)-\d+$",
    pipeline_prefix="^HLO_passes_",
    kinds={TRANSLATION: "translation", SYNTHETIC: "synthetic"},
    lumped=LUMPED,
    # The files of the small modules that a GPU compile adds still have their module's number.
    roles={
        r"(?!module_).*(?:buffer-assignment(?:-values)?|live-range)\.txt(?:\.\w+)?": "buffer-assignment",
        r"(?!module_).*memory-usage-report\.txt(?:\.\w+)?": "memory-report",
        r"(?!module_).*priority_fusion_dump\.txt": "fusion-log",
    },
    stages=imported_on_use(f"{__package__}.stages", "stages"),
    nested_passes_edit_module=True,
    # JAX lets only rank 0 write the autotuning cache, and logs by a module's size. Loaded choices show in the IR.
    incidental_setting=r"^--xla_(?:gpu_)?dump_|autotune_cache_mode$|^xla_detailed_logging$|load_autotune_\w+_from$",
    reserved=imported_on_use(f"{__package__}.memory", "reserved"),
    estimate=imported_on_use(f"{__package__}.estimate", "estimate"),
    memory=imported_on_use(f"{__package__}.memory", "memory"),
    how_to_get_memory=(
        "XLA writes it at the end of a compile, as *after_optimizations-buffer-assignment.txt. Record the program with "
        "`irlens run`, or set XLA_FLAGS=--xla_dump_to=DIR with JAX's persistent cache off, and pass the directory."
    ),
    renumbering="shardy|rename|unknown-pass",
    partitioner="spmd-partitioning",
    meshes=imported_on_use(f"{__package__}.reasons", "meshes"),
    partitioner_warnings=imported_on_use(f"{__package__}.reasons", "partitioner_warnings"),
    logged_fusion="priority-fusion",
    fusion_verdict=imported_on_use(f"{__package__}.reasons", "fusion_verdict"),
    autotuner=r"config-assigner|(?:.*-)?autotuner|.*-algorithm-picker",
    choices=imported_on_use(f"{__package__}.contests", "choices"),
    contest=imported_on_use(f"{__package__}.contests", "contest"),
    before_tuning=imported_on_use(f"{__package__}.contests", "before_tuning"),
    passes_named=imported_on_use(f"{__package__}.options", "passes_named"),
    recover=imported_on_use(f"{__package__}.reader", "recover"),
    device_code=imported_on_use(f"{__package__}.command_buffers", "device_code"),
)
