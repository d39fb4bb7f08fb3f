"""XLA: its `--xla_dump_to` directory, its artifacts and its profiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from irlens_instrument.compilers.compiler import (
    Advice,
    Allocator,
    Autotuner,
    Code,
    Compiler,
    Options,
    Partitioner,
    Reader,
)
from irlens_instrument.compilers.xla import advice
from irlens_instrument.compilers.xla.steps import LUMPED, SYNTHETIC, TRANSLATION
from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.lazy import imported_on_use

if TYPE_CHECKING:
    from irlens_instrument.dumps.model import Compile

XLA = Compiler(
    "xla",
    Conventions(
        run_suffix=r"(?<=^apply-xla-transforms)-\d+$",
        pipeline_prefix="^HLO_passes_",
        kinds={TRANSLATION: "translation", SYNTHETIC: "synthetic"},
        stages=imported_on_use(f"{__name__}.stages", "stages"),
        nested_passes_edit_module=True,
        lumped=LUMPED,
        renumbering="shardy|rename|unknown-pass",
        partitioner="spmd-partitioning",
        eager=r"jit__?(?:add|subtract|multiply|true_divide|negative|less|greater|equal|abs|exp|log|sqrt|tanh|power"
        r"|integer_pow|convert_element_type|broadcast_in_dim|reshape|transpose|squeeze|concatenate|stack|unstack|iota"
        r"|(?:dynamic_|multi_)?slice|gather|scatter|take|where|select_n|copy|stage|reshard|identity_fn|matmul|einsum"
        r"|dot_general|reduce_\w+|mean|argmax|(?:threefry|random)_\w+|(?:truncated_)?normal|uniform|randint)",
        folding="constant[_-]folding",
        logged_fusion="priority-fusion",
        autotuner=r"config-assigner|(?:.*-)?autotuner|.*-algorithm-picker",
    ),
    readers=[Reader("xla", imported_on_use(f"{__name__}.reader", "listings"))],
    # The files of the small modules that a GPU compile adds still have their module's number.
    roles={
        r"(?!module_).*(?:buffer-assignment(?:-values)?|live-range)\.txt(?:\.\w+)?": "buffer-assignment",
        r"(?!module_).*memory-usage-report\.txt(?:\.\w+)?": "memory-report",
        r"(?!module_).*priority_fusion_dump\.txt": "fusion-log",
    },
    notable_ops=("dot", "fusion", "custom-call", "copy"),
    options=Options(
        # JAX lets only rank 0 write the autotuning cache, and logs by a module's size. Loaded choices show in the IR.
        incidental=r"^--xla_(?:gpu_)?dump_|autotune_cache_mode$|^xla_detailed_logging$|load_autotune_\w+_from$",
        passes_named=imported_on_use(f"{__name__}.options", "passes_named"),
    ),
    allocator=Allocator(
        reserved=imported_on_use(f"{__name__}.memory", "reserved"),
        plan=imported_on_use(f"{__name__}.memory", "memory"),
        estimate=imported_on_use(f"{__name__}.estimate", "estimate"),
        advice="XLA writes it at the end of a compile, as *after_optimizations-buffer-assignment.txt. Record the "
        "program with `irlens run`, or set XLA_FLAGS=--xla_dump_to=DIR with JAX's persistent cache off, and pass the "
        "directory.",
    ),
    partitioner=Partitioner(
        meshes=imported_on_use(f"{__name__}.reasons", "meshes"),
        warnings=imported_on_use(f"{__name__}.reasons", "partitioner_warnings"),
        axes=imported_on_use("irlens_instrument.ir.hlo.spmd.groups", "axes_in"),
    ),
    autotuner=Autotuner(
        choices=imported_on_use(f"{__name__}.contests", "choices"),
        contest=imported_on_use(f"{__name__}.contests", "contest"),
        input=imported_on_use(f"{__name__}.contests", "before_tuning"),
        has_times=imported_on_use(f"{__name__}.contests", "has_times"),
    ),
    code=Code(
        kernel_names=imported_on_use(f"{__name__}.runners", "kernel_names"),
        runners=lambda compile, final: imported_on_use(f"{__name__}.runners", "XlaRunners")(compile),
        kernel_ir=imported_on_use(f"{__name__}.pallas", "kernel_ir"),
        kernel_text=imported_on_use(f"{__name__}.pallas", "kernel_text"),
        drafts=r"module_.*|.*ir-no-opt.*",
        assembler_options=r"xla_gpu_(?:disable_gpuasm_optimizations|ptx_compiler_extra_flags)",
        library_kernels=r"nvjet_|xmma_|nccl\w*Kernel|cutlass|cudnn_|cublas[A-Z]|^(?:ampere|turing|volta|Cijk)_|^_Z"
        r"|^void |::|\w\(|^[Mm]em(?:cpy|set)|^(?:ge|po)trf_|^trsm_",
        advice="Record the program with `irlens run`, or add --xla_dump_emitter_re=llvm to XLA_FLAGS.",
    ),
    advice=Advice(advice.FIXES, caveat=advice.caveat, reorders_freely=advice.is_for_cpu),
    device=imported_on_use(f"{__name__}.device", "device"),
    # It keeps no log of its assembler.
    kernels=lambda compile, may_compile: ((), ()),
    unfused=imported_on_use(f"{__name__}.fusion_log", "unfused"),
    profile=imported_on_use(f"{__name__}.profiles.timing", "Sessions"),
    recover=imported_on_use(f"{__name__}.reader", "recover"),
)


def _resembles_xla(compile: Compile) -> bool:
    if any(step.name == TRANSLATION for step in compile.passes) or "buffer-assignment" in compile.roles.values():
        return True
    language = compile.frontend.language.name
    if language == "text":
        # One of the files about memory may come alone.
        return "after_optimizations-" in compile.path.name or "BufferAssignment:" in compile.frontend.text()
    return language == "hlo"


# Such a compile, as from numbered files of HLO, need not have XLA's pipelines or its allocator.
LIKE_XLA = Compiler(
    "like-xla",
    Conventions(run_suffix=XLA.conventions.run_suffix, kinds={TRANSLATION: "translation"}),
    recognizes=_resembles_xla,
    notable_ops=XLA.notable_ops,
    allocator=Allocator(plan=XLA.allocator.plan, advice=XLA.allocator.advice),
    code=XLA.code,
    advice=XLA.advice,
    device=XLA.device,
)
