import functools
import logging
import os
import runpy
from contextlib import suppress

import pytest
import torch
import torch._inductor.config

import irlens
from support import DATA


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path_factory.mktemp("inductor"))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # Finding out which vector instructions work takes many compiles of C++ in each process.
    os.environ["ATEN_CPU_CAPABILITY"] = "default"
    os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "0"
    # With pytest's handlers on it, PyTorch would print every graph.
    logging.getLogger("torch.__trace").propagate = True
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"


@pytest.fixture(autouse=True)
def _forgotten():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """Records a program of `data/torch`, and gives the directory. Tests share them."""

    @functools.cache
    def record(name):
        torch.compiler.reset()
        # One of them sets it.
        restored, path = torch._inductor.config.patch(post_grad_custom_post_pass=None), tmp_path_factory.mktemp(name)
        with restored, suppress(SystemExit), irlens.trace(path):
            runpy.run_path(str(DATA / "torch" / f"{name}.py"))
        return path

    return record
