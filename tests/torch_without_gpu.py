"""Inductor's compile for an H100, on a machine without one. It goes as far as the cubins, and runs no kernel.

Only the driver and the device's properties are stood in for. Call `pretend()` once, in a process of its own.
"""

import ctypes
import subprocess
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

H100 = SimpleNamespace(
    name="NVIDIA H100 80GB HBM3",
    major=9,
    minor=0,
    multi_processor_count=132,
    clock_rate=1_980_000,
    memory_clock_rate=2_619_000,
    memory_bus_width=5120,
    total_memory=85_017_493_504,
    L2_cache_size=50 << 20,
    warp_size=32,
    regs_per_multiprocessor=65536,
    max_threads_per_block=1024,
    max_threads_per_multi_processor=2048,
    shared_memory_per_block=49152,
    shared_memory_per_block_optin=232448,
    shared_memory_per_multiprocessor=233472,
    gcnArchName="",
)
# Without one, no fake tensor can be on a GPU.
DEVICE_GUARD = """
#include <c10/core/impl/DeviceGuardImplInterface.h>
struct OnFirstGpu : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return {c10::kCUDA, 0}; }
};
static OnFirstGpu instance;
static c10::impl::DeviceGuardImplRegistrar registered(c10::kCUDA, &instance);
"""
# Inductor's workers import it too.
DRIVER = SimpleNamespace(
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
    get_current_device=lambda: 0,
    get_current_stream=lambda device=None: 0,
)


def pretend():
    home = Path(torch.__file__).parent
    Path("guard.cc").write_text(DEVICE_GUARD)
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib", "-lc10"]
    subprocess.run(["c++", "guard.cc", "-o", "guard.so", *flags], check=True)
    ctypes.CDLL("./guard.so")

    from torch._dynamo.device_interface import CudaInterface
    from torch._inductor import config
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    triton.runtime.driver.set_active(DRIVER)
    answers = {
        "get_device_properties": H100,
        "get_device_capability": (9, 0),
        "current_device": 0,
        "is_bf16_supported": True,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *args, answer=answer, **kwargs: answer)
    answers |= {"is_available": True, "exchange_device": 0, "maybe_exchange_device": 0}
    for name, answer in answers.items():
        setattr(CudaInterface, name, staticmethod(lambda *args, answer=answer, **kwargs: answer))
    CudaInterface.Worker.get_device_properties = CudaInterface.get_device_properties
    torch._C._cuda_getCurrentRawStream = lambda device: 0
    torch.utils._triton.has_triton.cache_clear()
    CachingAutotuner._make_launchers = CachingAutotuner._dynamic_scale_rblock = lambda self: None
    config.use_static_cuda_launcher = config.use_static_triton_launcher = config.shape_padding = False
    config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
    # A kernel's first line would look for the real driver, also in a worker.
    from torch._inductor.async_compile import AsyncCompile

    start = AsyncCompile.triton
    AsyncCompile.triton = lambda self, kernel_name, source_code, device_str="cuda": start(
        self, kernel_name, source_code.replace("set_driver_to_gpu()", "set_driver_to_gpu = lambda: None"), device_str
    )


def compile_only(function, *shapes, dtype=torch.bfloat16, **options):
    def backend(graph, inputs):
        torch._inductor.compile(graph, inputs, options)
        return graph.forward

    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        torch.compile(function, backend=backend)(*(torch.empty(shape, device="cuda", dtype=dtype) for shape in shapes))
