"""`blame`, `compare` and the examples, on real recordings."""

import jax
import jax.numpy as jnp
import jax_hoisting
import numpy as np
import pytest

import irlens
from support import EXAMPLES, cli, cli_json, python

TABLE = np.arange(128, dtype=np.float32)


def record(directory, function, *arguments, **keywords):
    with irlens.trace(directory, **keywords):
        function(*arguments)


def hoisting(directory, placement):
    record(directory, jax_hoisting.build(placement, jax.devices("cpu")), *jax_hoisting.arguments())


def test_an_all_reduce_that_the_user_wrote_is_the_frontends():
    hoisting("d", "inside")
    (event,) = cli_json("blame", "d", "--op", "all-reduce")["events"]
    assert (event["pass"], event["event"], event["count_after"]) == ("frontend", "introduced", 6)
    source = event["sources"][0]
    assert source.rpartition("/")[2].startswith("jax_hoisting.py:")
    assert cli_json("blame", "d", "--source", source.rpartition("/")[2])["events"][0]["sources"] == [source]


def test_two_recordings_of_one_program_are_the_same_wherever_it_is_called_from():
    hoisting("a", "auto")
    hoisting("b", "auto")
    result = cli_json("compare", "a", "b")
    assert (result["same"], result["code_differs"], result["first_divergence"], result["unseen"]) == (
        True,
        False,
        None,
        [],
    )


def test_a_functions_name_is_no_difference():
    def one(x):
        return jnp.tanh(x * 2).sum()

    def other(y):
        return jnp.tanh(y * 2).sum()

    record("a", jax.jit(one), TABLE)
    record("b", jax.jit(other), TABLE)
    assert cli_json("compare", "a", "b")["same"] is True


def test_compare_shows_what_is_inside_a_loop_on_one_side_only():
    hoisting("a", "inside")
    hoisting("b", "outside")
    (row,) = cli_json("compare", "a", "b", code=1)["collectives"]
    assert (row["counts"], row["bytes"], row["apart_since"]["pass"]) == ([6, 1], [24576, 4096], "frontend")
    assert "all-reduce moved out of while (6 trips)" in cli("compare", "a", "b", code=1).out


def test_programs_that_differ_only_in_a_large_constant_are_not_the_same():
    for directory, table in (("a", TABLE), ("b", TABLE + (TABLE == 100)), ("c", TABLE)):
        record(directory, jax.jit(lambda x, table=table: x * table), TABLE, level="final")
    result = cli_json("compare", "a", "b", code=1)
    assert (result["same"], result["first_divergence"]["pass"]) == (False, "frontend")
    assert cli_json("compare", "a", "c")["same"] is True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("jax_training_step.py", ["Recorded "]),
        ("all_reduce_in_loop.py", ["while i in range(6):", "spmd-partitioning  introduced in a loop (6 trips)"]),
        ("what_a_flag_changed.py", ["xla_disable_hlo_passes: A (unset), B fusion", "fusion, which ran only in A"]),
        (
            "xla_pipeline_tour.py",
            ["algsimp: changed", "dce: changed", "cse: changed", "constant_folding: changed", "define "],
        ),
    ],
)
@pytest.mark.one_release
def test_the_examples_show_what_they_promise(example, expected, tmp_path):
    output = python(EXAMPLES / example, cwd=tmp_path).out
    assert [text for text in expected if text not in output] == []
