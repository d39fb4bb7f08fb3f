"""`torch.compile`: Dynamo, autograd and Inductor, with PyTorch's own logs and profiles."""

from irlens_instrument.compilers.compiler import Advice, Allocator, Code, Compiler, Options, Reader
from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.lazy import imported_on_use

_FIXES = {
    "recompiled": "Pass a number that changes as a tensor, and mark a size that changes with "
    "`torch._dynamo.mark_dynamic`. After 8 compiles of a function, Dynamo runs it uncompiled.",
    "large-intermediate": "Take a few rows at a time, with `x.split(N)`, and in training `torch.utils.checkpoint`.",
    "large-intermediate attention": "Use `torch.nn.functional.scaled_dot_product_attention`.",
}

TORCH = Compiler(
    "torch",
    # A custom pass is recorded under the name of its config and its own.
    Conventions(namespace=r"^\w*custom\w*\.", decisive="fuse_nodes|fusion|pass_pattern_.*"),
    readers=[
        Reader("torch-trace", imported_on_use(f"{__name__}.trace_log", "read"), marks=('] {"str": [', '] {"dynamo_')),
        Reader("torch-debug", imported_on_use(f"{__name__}.debug_directory", "read")),
    ],
    roles={r"(?:forward|backward)\.py": "code"},
    notable_ops=("mm", "addmm", "bmm", "convolution"),
    options=Options(incidental=r"trace\.|debug|cache|compile_threads|worker|^env\.TORCH_(?:LOGS|TRACE)"),
    allocator=Allocator(
        estimate=imported_on_use(f"{__name__}.memory", "estimate"),
        advice="PyTorch allocates as it runs. `irlens memory` only estimates, and needs Inductor's schedule for that.",
    ),
    code=Code(
        runners=imported_on_use(f"{__name__}.code", "TorchRunners"),
        kernel_text=imported_on_use(f"{__name__}.code", "kernel_text"),
        normalize=imported_on_use(f"{__name__}.code", "normalize"),
    ),
    advice=Advice(_FIXES, hints=("large-intermediate",)),
    # From the graph itself or from the cache's text of it, and by irlens, TORCH_TRACE or TORCH_COMPILE_DEBUG.
    route=lambda own: (own.status == "cached", own.configuration.options is None, own.path.is_file()),
    device=imported_on_use(f"{__name__}.device", "device"),
    kernels=lambda compile, may_compile: ((), ()),
    profile=imported_on_use(f"{__name__}.profile", "opened"),
)
