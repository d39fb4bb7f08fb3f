"""A credential in a static argument reaches no file and no output, and a recompile has its true cause."""

import dataclasses
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import irlens
from leaks import everything_shown
from support import cli, cli_json, script

X = np.ones(3, "f4")
TOKEN = "FAKE_TOKEN_abc123"
SHORT = "hunter2"


@dataclasses.dataclass(frozen=True)
class Config:
    width: int = 64
    hf_token: str = TOKEN


@dataclasses.dataclass
class State:
    weights: np.ndarray
    heads: int
    password: str


jax.tree_util.register_dataclass(State, data_fields=["weights"], meta_fields=["password", "heads"])


@jax.tree_util.register_pytree_node_class
class Client:
    def __init__(self, weights, api_key):
        self.weights, self.api_key = weights, api_key

    def tree_flatten(self):
        return (self.weights,), self.api_key

    @classmethod
    def tree_unflatten(cls, api_key, children):
        return cls(*children, api_key)


def causes(path="d"):
    return [compile["recompiled_because"] for compile in cli_json("list", path)["compiles"]]


def test_a_token_is_in_no_file_and_no_output_and_a_cause_is_one_field():
    def total(tree, cfg, api_key, more):
        return sum(jax.tree.leaves(tree)) * cfg.width

    step = jax.jit(total, static_argnums=(1, 2, 3))
    more = (np.str_(TOKEN), PartitionSpec(TOKEN), jax.tree.structure({TOKEN: 0}), jax.tree_util.Partial(abs, TOKEN))
    with irlens.trace("d", level="final"):
        for heads, cfg, api_key in [
            (1, Config(1), SHORT),
            (1, Config(2), SHORT),
            (1, Config(2, TOKEN + "4"), SHORT),
            (1, Config(1), SHORT + "2"),
            (2, Config(1), SHORT),
        ]:
            step([State(X, heads, SHORT), Client(X, SHORT)], cfg, api_key, more)
    _, width, (token,), (key,), heads = causes()
    assert (width, heads) == (["cfg.width: 1 -> 2"], ["tree[0].heads: 1 -> 2"])
    assert token.startswith("cfg.hf_token: <digest ") and key.startswith("api_key: <digest ")
    shown = everything_shown("d")
    assert b"cfg.width" in shown and TOKEN.encode() not in shown and SHORT.encode() not in shown


def test_a_token_that_an_earlier_irlens_stored_is_not_printed():
    step = jax.jit(lambda x, cfg: x * cfg.width, static_argnums=1)
    configs = [Config(1), Config(2), Config(2, TOKEN + "4")]
    with irlens.trace("d", level="final"):
        for cfg in configs:
            step(X, cfg)
    for path, cfg in zip(sorted(Path("d").glob("*/manifest.json")), configs, strict=True):
        fields = json.loads(path.read_text())
        fields["signature"]["static"]["cfg"] = repr(cfg)
        path.write_text(json.dumps(fields))
    said = cli("check", "d", "--rule", "budget", "--max-compiles", 1, code=1).out + cli("list", "d", "--json").out
    assert "cfg.width: 1 -> 2" in said and "cfg.hf_token" in said and TOKEN not in said


@pytest.mark.one_release
def test_two_runs_in_one_directory_are_no_recompiles(tmp_path):
    for _ in range(2):
        script("import jax; jax.jit(lambda x: x + 1)(1.0)", tmp_path, IRLENS_DUMP="d", IRLENS_LEVEL="final")
    assert causes() == [[], []]


def test_a_warm_function_in_a_second_block_is_no_recompile_but_a_new_shape_or_function_is():
    def make():
        return jax.jit(lambda x: x + 1)

    warm = make()
    for function, x in [(warm, X), (warm, X), (warm, X[1:]), (make(), X)]:
        with irlens.trace("d", level="final"):
            function(x)
    assert causes() == [[], [], ["x: f32[3] -> f32[2]"], ["the same program, a new function object"]]


@pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")
def test_different_eager_operations_are_no_recompiles_but_one_that_is_made_anew_is():
    def scan(factor):
        return jax.lax.scan(lambda carry, x: (carry * factor + x, None), np.float32(0), X)

    rows = NamedSharding(Mesh(np.array(jax.devices()[:2]), ("d",)), PartitionSpec("d"))
    with irlens.trace("d", level="final", only="*"):
        for size in (14, 22):
            x = jax.device_put(np.ones(size, "f4"), rows)
            jnp.add(x, x + x)
            scan(size)
    assert len(causes()) >= 4 and not any(causes())
    cli("check", "d", "--rule", "budget", "--max-compiles", 1)
    with irlens.trace("again", level="final", only="*scan"):
        for _ in range(2):
            scan(5)
    assert [bool(found) for found in causes("again")] == [False, True]


def test_a_value_that_was_flattened_apart_from_its_names_is_concealed():
    """This is how `equinox.filter_jit` passes what is no array."""
    step = jax.jit(lambda x, static: x + 1, static_argnums=1)
    with irlens.trace("flat", level="final") as recording:
        for static in ({"mode": "train"}, {"mode": "train", "password": "hunter2"}):
            leaves, tree = jax.tree.flatten(static)
            step(1.0, (tuple(leaves), tree))
    assert "'train'" in recording.compiles[0].signature["static"]["static"]
    assert b"hunter2" not in everything_shown("flat")
