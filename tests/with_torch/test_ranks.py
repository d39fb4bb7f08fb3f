"""Two processes on this machine, recorded by irlens and logged by PyTorch."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import cli, cli_json, python

pytestmark = [pytest.mark.slow, pytest.mark.one_release]

JOB = """
import os, torch
from torch import distributed, nn
from torch.distributed import _functional_collectives as collectives

rank = int(os.environ["RANK"])
distributed.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
world = distributed.group.WORLD

def swapped(x, y):
    if rank:
        gathered = collectives.all_gather_tensor(y, 0, world)
    total = collectives.all_reduce(x, "sum", world)
    if not rank:
        gathered = collectives.all_gather_tensor(y, 0, world)
    return total @ gathered.T

def compile_only(graph, inputs):
    # Running it would never end.
    torch._inductor.compile(graph, inputs)
    return lambda *arguments: arguments[:1]

torch.compile(swapped, backend=compile_only)(torch.ones(4, 4), torch.ones(4, 4))

class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (nn.Linear(600, 600, bias=False) for _ in range(2))

    def forward(self, x):
        return self.second(self.first(x))

model = torch.compile(nn.parallel.DistributedDataParallel(Layers(), bucket_cap_mb=1))
model(torch.ones(2, 600)).sum().backward()
distributed.destroy_process_group()
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    home = tmp_path_factory.mktemp("job")
    (home / "job.py").write_text(JOB)
    settings = {"WORLD_SIZE": 2, "IRLENS_DUMP": "recording", "TORCH_TRACE": home / "log"}
    assert os.environ["GLOO_SOCKET_IFNAME"] == "lo"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rank: python("job.py", cwd=home, RANK=rank, **settings), range(2)))
    return home


@pytest.mark.parametrize("kind", ["recording", "log"])
def test_ranks_that_differ_in_their_order_of_collectives(job, kind):
    pairs = {each["name"]: each for each in cli_json("compare", job / kind, code=1)["pairs"]}
    assert [name for name, each in pairs.items() if each["same"] is False] == ["swapped"]
    assert [each["op"] for each in pairs["swapped"]["collective_order"]["collectives"]] == ["all-reduce", "all-gather"]
    assert "They start in another order" in cli("compare", job / kind, code=1).out
    if kind == "recording":
        assert pairs["swapped"]["collective_order"]["collectives"][1]["source"].endswith("job.py:12")


@pytest.mark.parametrize("kind", ["recording", "log"])
def test_each_bucket_of_a_data_parallel_model_is_a_compile(job, kind):
    compiles = cli_json("list", job / kind)["compiles"]
    assert not any(each["breaks"] for each in compiles)
    parts = [each for each in compiles if "_part_" in each["name"] and each["process"] == 0]
    flops = [cli_json("cost", job / kind, "--module", each["number"])["matmul_flops"] for each in parts]
    # The first layer's input needs no gradient.
    assert flops == [count * 2 * 2 * 600 * 600 for count in (2, 3)]


def test_a_recording_does_not_differ_from_the_log_of_its_own_run(job):
    found = cli_json("compare", job / "recording", job / "log", "--module", "swapped", "--rank", 0)
    assert (found["same"], found["code_differs"]) == (None, False)
