"""Why a function was compiled again, on programs that recompile for one known reason at a time."""

import collections
import dataclasses

import jax
import numpy as np
import pytest
from jax.experimental import layout
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import irlens
from support import DATA, cli, cli_json, python

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

X = np.ones(3, "f4")


def causes(path="d"):
    return [each["recompiled_because"] for each in cli_json("list", path)["compiles"]]


def test_each_compile_of_the_case_has_the_cause_in_its_comment(tmp_path):
    python(DATA / "questions" / "jax_recompiles.py", cwd=tmp_path, IRLENS_DUMP="d")
    compiles = [
        each for each in cli_json("list", "d")["compiles"] if "step" in each["name"] or "lambda" in each["name"]
    ]
    assert [each["recompiled_because"] for each in compiles] == [
        [],
        ["lr: weak f32 -> f32"],
        ["x: f32[4,8] -> f32[5,8]"],
        ["train: default -> False (static)"],
        ["x: sharding unspecified -> P('d') on the mesh ('d': 4)"],
        [],
        ["the same program, a new function object"],
    ]
    assert [int(each["site"].rpartition(":")[2]) for each in compiles] == [20, 21, 22, 23, 24, 26, 26]
    assert all(each["seconds"] > 0 for each in compiles)
    (finding,) = cli_json("check", "d", "--rule", "budget", "--max-compiles", 4, code=1)["findings"]
    assert "step" in finding["compile"] and "lr: weak f32 -> f32" in finding["message"]
    assert finding["source"].endswith("jax_recompiles.py:24")
    cli("check", "d", "--rule", "budget", "--max-compiles", 5)


def test_an_argument_is_named_by_its_path_in_a_tree():
    @jax.jit
    def total(tree):
        return sum(jax.tree.leaves(tree))

    with irlens.trace("d", level="final"):
        total({"a": X})
        total({"a": X, "b": X})
        total({"a": X.astype("i4")})
    assert causes() == [[], ["tree['b']: absent -> f32[3]"], ["tree['a']: f32[3] -> i32[3]"]]


def test_a_captured_value_is_another_program_and_two_lambdas_are_two_functions():
    with irlens.trace("d", level="final"):
        for factor in (2, 3):
            jax.jit(lambda x, factor=factor: x * factor)(X)
        jax.jit(lambda x: x + 1)(X)
    first, (second,), other = causes()
    assert first == other == [] and "another program" in second


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    weights: np.ndarray
    heads: int = dataclasses.field(metadata={"static": True})


@dataclasses.dataclass(frozen=True)
class Finish:
    hook: object

    def __call__(self, x):
        return x


def with_hook():
    return Finish((1, lambda x: x))


def partial():
    return jax.tree_util.Partial(lambda x: x, X)


def laid_out(*major_to_minor):
    order = layout.DeviceLocalLayout if jax.__version_info__ < (0, 7) else layout.Layout
    where = layout.Format(order(major_to_minor), jax.device_put(X).sharding)
    return jax.device_put(np.ones((2, 3), "f4"), where)


def on(devices):
    return jax.device_put(np.ones(4, "f4"), NamedSharding(Mesh(np.array(devices), ("d",)), PartitionSpec("d")))


def in_context(function):
    with jax.numpy_rank_promotion("warn"):
        function(X)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (lambda f: f([X]), lambda f: f((X,)), "tree: structure list(*) -> tuple(*)"),
        (lambda f: f(State(X, 1)), lambda f: f(State(X, 2)), "tree.heads: 1 -> 2"),
        (lambda f: f(collections.OrderedDict(a=X, b=X)), lambda f: f(collections.OrderedDict(b=X, a=X)), "structure"),
        (lambda f: f(X), lambda f: f(tree=X), "tree: now passed by keyword"),
        (lambda f: f(on(jax.devices()[:2])), lambda f: f(on(jax.devices()[2:4])), "devices: 0, 1 -> 2, 3"),
        (lambda f: f(X, lambda x: x), lambda f: f(X, lambda x: x), "a new object, which is equal only to itself"),
        (lambda f: f(X, with_hook()), lambda f: f(X, with_hook()), "finish: a new object"),
        (lambda f: f(State(X, with_hook())), lambda f: f(State(X, with_hook())), "tree.heads: a new object"),
        (lambda f: f(partial()), lambda f: f(partial()), "tree: a new object in a static field"),
        (lambda f: f(X, Finish("a" * 99 + "b")), lambda f: f(X, Finish("a" * 99 + "c")), "finish.hook: <digest"),
        (lambda f: f(laid_out(0, 1)), lambda f: f(laid_out(1, 0)), "major_to_minor=(1, 0)"),
        (lambda f: f(X), in_context, "the same program and function object: a config context"),
        (lambda f: f.lower(X, abs).compile(), lambda f: f(X, jax.numpy.sin), "does not have"),
    ],
)
def test_what_the_arrays_do_not_show_is_not_put_down_to_a_new_function(first, second, cause):
    def total(tree, finish=None):
        return (finish or jax.numpy.cos)(sum(jax.tree.leaves(tree)))

    function = jax.jit(total, static_argnames="finish")
    with irlens.trace("d", level="final", only="*total"):
        first(function)
        second(function)
    none, (said,) = causes()
    assert none == [] and cause in said


def test_the_earlier_call_that_differs_in_one_way_is_nearer_than_one_that_differs_in_two():
    function = jax.jit(lambda x, rate: x * rate)
    with irlens.trace("d", level="final"):
        function(X, 0.1), function(X, 1), function(X, rate=0.1)
    assert causes() == [[], ["rate: weak f32 -> weak i32"], ["rate: now passed by keyword"]]


def test_functions_that_only_share_a_name_are_no_recompiles():
    def wrapped(function):
        return lambda x: function(x)

    def loss(x):
        return jax.numpy.sin(x).sum()

    with irlens.trace("d", level="final"):
        for function in (loss, jax.grad(loss), wrapped(loss), wrapped(lambda x: x + 1)):
            jax.jit(function)(X)
        jax.grad(jax.jit(lambda x: loss(x * x)))(X)
        for function in (loss, lambda x: x * x):
            jax.pmap(function)(X[None])
    assert len(causes()) >= 8 and not any(causes())
    cli("check", "d", "--rule", "budget", "--max-compiles", 1)


def test_one_compile_of_several_is_over_the_budget_too():
    function = jax.jit(lambda x: x + 1)
    with irlens.trace("d", level="final"):
        function(X), function(X[1:])
    cli("check", "d", "--rule", "budget", "--max-compiles", 1, "--module", 1, code=1)
