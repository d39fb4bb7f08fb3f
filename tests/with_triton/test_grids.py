"""A kernel keeps the grid of the launch that it was recorded for."""

import pytest
import triton
import triton_no_driver
from triton_no_driver import Tensor

import irlens
from support import cli_json


@pytest.fixture
def double():
    triton.runtime.driver.set_active(triton_no_driver.Driver("sm_90"))
    return triton.jit(triton_no_driver.double.fn)


def grids(path):
    return [compile["grid"] for compile in cli_json("list", path)["compiles"]]


def test_a_grid_that_is_a_function_is_called_once_for_each_launch(double):
    calls = []

    def grid(arguments):
        calls.append(arguments["count"])
        return (arguments["count"] // arguments["BLOCK"],)

    with irlens.trace("cold", level="final"):
        double[grid](Tensor(), 4096, BLOCK=128)
        assert "launch_metadata" not in vars(double[grid](Tensor(), 8192, BLOCK=128))
        double.warmup(Tensor(), 4096, BLOCK=64, grid=grid)
    with irlens.trace("warm", level="final"):
        double[grid](Tensor(), 1024, BLOCK=128)
        double.warmup(Tensor(), 4096, BLOCK=64, grid=grid)
    assert (grids("cold"), grids("warm"), calls) == ([[32, 1, 1], None], [[8, 1, 1], None], [4096, 8192, 1024])


def test_each_config_of_an_autotuner_has_its_own(double):
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 512)], key=["count"])(double)
    with irlens.trace("d", level="final"):
        tuned[lambda arguments: (4096 // arguments["BLOCK"], 3)](Tensor(), 4096)
    assert grids("d") == [[16, 3, 1], [8, 3, 1]]
