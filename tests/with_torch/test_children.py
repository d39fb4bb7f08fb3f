"""Inductor's kernels for an H100, compiled without one."""

import pytest

from support import ROOT, cli, cli_json, script

pytestmark = [pytest.mark.slow, pytest.mark.one_release]

PROGRAM = """
import torch, irlens, torch_without_gpu
from torch._inductor import async_compile, config

def f(x, w):
    h = torch.nn.functional.layer_norm(x, (256,)) @ w
    return torch.softmax(torch.relu(h), -1)

torch_without_gpu.pretend()
for path, threads in (("here", 1), ("workers", 2)):
    torch.compiler.reset()
    torch._inductor.utils.clear_caches()
    config.compile_threads = threads
    if threads > 1:
        async_compile.AsyncCompile.warm_pool()
        async_compile.AsyncCompile.wait_pool_ready()
        assert async_compile.AsyncCompile.use_process_pool()
    with irlens.trace(path):
        torch_without_gpu.compile_only(f, (512, 256), (256, 256))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("children")
    script(PROGRAM, home, PYTHONPATH=ROOT / "tests", TRITON_CACHE_DIR=home / "cache")
    return home


@pytest.mark.parametrize("where", ["here", "workers"])
def test_each_kernel_is_the_child_of_its_op(home, where):
    parent, *children = cli_json("list", home / where)["compiles"]
    kernels = {op["name"]: op for op in cli_json("cost", home / where)["ops"] if op["runner"] == "Triton"}
    assert parent["compiler"] == "torch" and len(kernels) == 2
    assert {(each["compiler"], each["parent"]) for each in children} == {("triton", parent["number"])}
    assert {each["parent_op"] for each in children} == set(kernels)
    assert sorted(op["source"].rpartition(":")[2] for op in kernels.values()) == ["6", "7"]
    for name in kernels:
        assert f".entry {name}(" in cli("show", home / where, f"%{name}", "--code").out


def test_workers_make_the_same_kernels(home):
    assert cli_json("compare", home / "here", home / "workers")["ir_differs"] is False
