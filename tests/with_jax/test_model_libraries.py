"""Why a function was compiled again, where Equinox or Flax stands between the program and JAX."""

import dataclasses
import functools
import json
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
from flax import linen, nnx, struct
from flax.training.train_state import TrainState

import irlens
from leaks import everything_shown
from support import cli_json, script

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

X = np.ones(3, "f4")
TOKEN = "FAKE_TOKEN_abc123"
SHORT = "hunter2"
NEW_OBJECT = "a new object, which is equal only to itself (static)"


class Cell(eqx.Module):
    weight: np.ndarray
    bias: np.ndarray | None = None
    gates: int = eqx.field(static=True, default=3)


class Model(eqx.Module):
    cell: Cell = eqx.field(default_factory=lambda: Cell(X))
    dropout: eqx.Module = eqx.field(default_factory=lambda: eqx.nn.Dropout(0.1))
    extra: object = None

    def __call__(self, xs):
        return xs + self.cell.weight.sum()

    def step(self, xs, lr=1.0):
        return self(xs) * lr


class Block(nnx.Module):
    def __init__(self, width):
        self.up = nnx.Param(np.ones(width, "f4"))
        self.dropout = nnx.Dropout(0.1)


class Net(nnx.Module):
    def __init__(self, width=3, rate=0.1, **attributes):
        self.blocks = nnx.List([Block(3), Block(width)])
        self.blocks[0].dropout.rate = rate
        self.tied = self.blocks[0].up if attributes.pop("is_tied", False) else nnx.Param(X)
        for name, value in attributes.items():
            setattr(self, name, value)


def evaluating(net):
    net.eval()
    return net


def new_step():
    def step(model, xs=X, lr=1.0, *more, scale=1):
        return xs.sum()

    return step


def record(*calls):
    with irlens.trace("d", level="final") as recording:
        for call in calls:
            call()
    return [compile.signature for compile in recording.compiles]


def causes():
    return [compile["recompiled_because"] for compile in cli_json("list", "d")["compiles"]]


def names(signature):
    return [argument["name"] for argument in signature["arguments"]]


def cause_between(function, first, second):
    record(lambda: first(function), lambda: second(function))
    none, cause = causes()
    assert none == []
    return cause


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (lambda f: f(Model(), X, 0.05), ["lr: 1.0 -> 0.05 (static)"]),
        (lambda f: f(Model(), lr=0.05, xs=X), ["lr: 1.0 -> 0.05 (static)"]),
        (lambda f: f(Model(), X, 1.0, scale=2), ["scale: default -> 2 (static)"]),
        (lambda f: f(Model(), X, 1.0, X), ["more[0]: absent -> f32[3]"]),
        (lambda f: f(Model(), X, np.float32(1)), ["lr: 1.0 -> f32 (static)"]),
        (lambda f: f(Model(), X[1:], 1), ["xs: f32[3] -> f32[2]"]),
        (lambda f: f(Model(Cell(X.astype("i4"))), X, 1.0), ["model.cell.weight: f32[3] -> i32[3]"]),
        (lambda f: f(Model(Cell(X, X)), X, 1.0), ["model.cell.bias: None -> f32[3]"]),
        (lambda f: f(Model(Cell(X, gates=4)), X, 1.0), ["model.cell.gates: 3 -> 4"]),
        (lambda f: f(Model(dropout=eqx.nn.Dropout(0.2)), X, 1.0), ["model.dropout.p: 0.1 -> 0.2"]),
        (lambda f: f(eqx.nn.inference_mode(Model()), X, 1.0), ["model.dropout.inference: False -> True"]),
        (lambda f: f(Model(dropout=eqx.nn.Identity()), X, 1.0), ["model.dropout: Dropout(...) -> Identity(...)"]),
        (lambda f: f(Model(extra=(1, 2)), X[1:], 1.0), ["xs: f32[3] -> f32[2]", "model.extra: None -> (1, 2)"]),
    ],
)
def test_filter_jit_names_what_changed_as_the_program_does(second, cause):
    assert cause_between(eqx.filter_jit(new_step()), lambda f: f(Model(), X, 1.0), second) == cause


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (lambda x: x, lambda x: x, f"model.extra: {NEW_OBJECT}"),
        (jax.nn.relu, jax.nn.gelu, "functions.relu -> jax._src.nn.functions.gelu"),
        ({"rate": 1, "w": X}, {"rate": 2, "w": X}, "model.extra['rate']: 1 -> 2"),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, "model.extra['a']['b']: 1 -> 2"),
        ([], [eqx.nn.Dropout()], "model.extra[0]: absent -> Dropout(...)"),
        ([X], (X,), "model: structure "),
    ],
)
def test_a_leaf_of_a_module_may_be_anything(first, second, cause):
    (said,) = cause_between(
        eqx.filter_jit(new_step()), lambda f: f(Model(extra=first)), lambda f: f(Model(extra=second))
    )
    assert cause in said


@pytest.mark.parametrize(
    ("call", "function"),
    [
        (lambda model: eqx.filter_jit(model.step)(X), Model.step),
        (lambda model: eqx.filter_jit(model)(X), Model.__call__),
        (lambda model: eqx.filter_jit(Model.step)(model, X), Model.step),
        (lambda model: eqx.filter_jit(eqx.Partial(Model.step, model, lr=2.0))(X), Model.step),
        (lambda model: eqx.filter_jit(eqx.filter_vmap(model.step))(X), Model.step),
    ],
)
def test_a_module_that_is_bound_to_the_function_is_an_argument(call, function):
    signature, _ = record(lambda: call(Model()), lambda: call(Model(Cell(X, gates=4))))
    assert causes() == [[], ["self.cell.gates: 3 -> 4"]]
    assert sorted(names(signature)) == ["self.cell.weight", "xs"]
    assert signature["function"] == f"{function.__name__} at {__file__}:{function.__code__.co_firstlineno}"


def test_a_partial_that_is_made_anew_is_the_cause():
    step = new_step()
    record(*(lambda lr=lr: eqx.filter_jit(functools.partial(step, lr=lr))(Model(), X) for lr in (1.0, 2.0, 2.0)))
    assert causes() == [[], ["fun.lr: 1.0 -> 2.0"], [f"fun: {NEW_OBJECT}"]]


def test_filtered_functions_are_told_apart_by_their_code():
    def loss(x):
        return x.sum()

    functions = [lambda x: x + 1, lambda x: x + 2, loss, eqx.filter_grad(loss), new_step(), new_step()]
    record(*(functools.partial(eqx.filter_jit(function), X) for function in functions), lambda: jax.jit(loss)(X))
    assert causes() == [[], [], [], [], [], ["the same program, a new function object"], []]


def test_arrays_are_in_the_order_of_the_ir_which_has_the_donated_ones_first():
    step = eqx.filter_jit(new_step(), donate="all-except-first")
    (signature,) = record(lambda: step(Model(Cell(X, X[1:])), X[2:], scale={TOKEN: X}))
    assert signature["wrapper"] == "equinox"
    xs, scale, *model = ((argument["name"], argument["shape"]) for argument in signature["arguments"])
    assert [xs, *model] == [("xs", [1]), ("model.cell.weight", [3]), ("model.cell.bias", [2])]
    assert scale[0].startswith("scale[<digest ")
    assert signature["arguments"][0]["ir_name"] == "dynamic_donate['rest'][0]"


@pytest.mark.parametrize(("jit", "model"), [(eqx.filter_jit, Model), (nnx.jit, Net)])
def test_a_compile_ahead_of_time_is_compared_by_the_names_that_both_have(jit, model):
    step = jit(new_step())
    lowered, called = record(lambda: step.lower(model(), X).compile(), lambda: step(model(), X[1:]))
    _, (cause,) = causes()
    assert cause.endswith(": f32[3] -> f32[2]")
    assert lowered["wrapper"] == called["wrapper"] and lowered["function"] == called["function"]


def test_a_filtered_function_under_a_transformation_has_the_same_causes():
    step = eqx.filter_jit(new_step())
    record(*(functools.partial(jax.vmap(lambda xs, lr=lr: step(Model(), xs, lr)), X) for lr in (0.1, 0.2)))
    assert causes() == [[], ["lr: 0.1 -> 0.2 (static)"]]


def test_a_warm_function_has_the_same_names():
    step = eqx.filter_jit(new_step())
    step(Model(), X, 0.5)
    (signature,) = record(lambda: step(Model(), X, 0.5))
    assert (names(signature), signature["static"]) == (["model.cell.weight", "xs"], {"lr": "0.5"})


def test_a_float_that_jax_traces_is_no_cause_and_a_static_field_is():
    step = jax.jit(new_step())
    changed = Model(Cell(X, gates=4), eqx.nn.Dropout(0.2))
    signature, _ = record(lambda: step(Model(), X, 0.1), lambda: step(changed, X, 0.2))
    assert causes() == [[], ["model.cell.gates: 3 -> 4"]] and signature["wrapper"] is None


NNX_JITS = {
    "graph": nnx.jit,
    "simple": functools.partial(nnx.jit, graph_updates=False),
    "filtered": functools.partial(nnx.jit, in_shardings=(nnx.StateSharding({nnx.Param: None, ...: None}),)),
}
EVALUATING = [f"model.blocks[{number}].dropout.deterministic: False -> True" for number in (0, 1)]


@pytest.mark.parametrize("jit", NNX_JITS.values(), ids=NNX_JITS)
def test_nnx_jit_names_what_changed_as_the_program_does(jit):
    step = jit(new_step())
    nets = [Net(), Net(rate=0.2), evaluating(Net()), Net(width=4), Net(mode="fast"), Net(is_tied=True)]
    signature, *_ = record(*(functools.partial(step, net) for net in nets))
    assert causes() == [
        [],
        ["model.blocks[0].dropout.rate: 0.1 -> 0.2"],
        EVALUATING,
        ["model.blocks[1].up: f32[3] -> f32[4]"],
        ["model.mode: absent -> 'fast'"],
        ["model.tied: f32[3] -> absent"],
    ]
    assert names(signature) == ["model.blocks[0].up", "model.blocks[1].up", "model.tied"]
    assert signature["wrapper"] == "nnx" and signature["function"].startswith(f"step at {__file__}:")


def test_nnx_jit_with_an_optimizer_and_a_static_argument():
    step = nnx.jit(lambda net, opt, xs, train: xs.sum(), static_argnums=3)
    net = Net(width=4)
    adam, other = (nnx.Optimizer(net, optax.adam(0.1), wrt=nnx.Param) for _ in range(2))
    signature, *_ = record(
        *(functools.partial(step, net, opt, X, train) for opt, train in [(adam, 1), (adam, 0), (other, 0)])
    )
    assert causes() == [[], ["train: 1 -> 0 (static)"], [f"opt.tx: {NEW_OBJECT}"]]
    wide = [argument["name"] for argument in signature["arguments"] if argument["shape"] == [4]]
    assert wide == ["net.blocks[1].up", *(f"opt.opt_state[0].{moment}['blocks'][1]['up']" for moment in ("mu", "nu"))]


@pytest.mark.parametrize(
    ("jit", "arguments"),
    [
        (jax.jit, lambda net: [net]),
        (functools.partial(nnx.jit, graph=False), lambda net: [net]),
        (jax.jit, nnx.split),
        (jax.jit, functools.partial(nnx.split, graph=False)),
        (functools.partial(jax.jit, static_argnums=0), nnx.split),
    ],
)
def test_an_nnx_module_as_a_pytree_or_split(jit, arguments):
    step = jit(lambda model, state=None: X + 1)
    record(*(functools.partial(step, *arguments(net)) for net in (Net(), Net(rate=0.2), evaluating(Net()))))
    assert causes() == [[], ["model.blocks[0].dropout.rate: 0.1 -> 0.2"], EVALUATING]


@struct.dataclass
class Batch:
    rows: np.ndarray
    packed: bool = struct.field(pytree_node=False)


def test_a_train_state_names_the_field_that_is_new():
    step = jax.jit(lambda state, batches: state.step + 1)
    model, tx = linen.Dense(3), optax.sgd(0.1)

    def call(model=model, tx=tx, packed=False):
        state = TrainState.create(apply_fn=model.apply, params={"w": X}, tx=tx)
        return lambda: step(state, [Batch(X, packed)])

    record(call(), call(packed=True), call(tx=optax.sgd(0.1)), call(model=linen.Dense(3)))
    assert causes() == [
        [],
        ["batches[0].packed: False -> True"],
        [f"state.tx: {NEW_OBJECT}"],
        [f"state.apply_fn: {NEW_OBJECT}"],
    ]


@jax.tree_util.register_pytree_node_class
class Client:
    """A node of which irlens knows no layout."""

    def __init__(self, password, retries):
        self.password, self.retries = password, retries

    def tree_flatten(self):
        return (self.password,), self.retries

    @classmethod
    def tree_unflatten(cls, retries, children):
        return cls(*children, retries)


def test_a_node_of_an_unknown_layout_is_named_by_its_class():
    step = eqx.filter_jit(new_step())
    cause = cause_between(step, lambda f: f(Model(extra=Client(X, 1))), lambda f: f(Model(extra=Client(X, 2))))
    assert cause == ["model: Client: 1 -> 2"]


class Remote(eqx.Module):
    api_key: str
    password: str = eqx.field(static=True)
    quiet: str = eqx.field(repr=False)
    url: str = TOKEN


@dataclasses.dataclass(frozen=True)
class Login:
    pwd: str


class Settings(dict):
    pass


jax.tree_util.register_pytree_node(
    Settings,
    lambda settings: (tuple(settings.values()), tuple(settings)),
    lambda keys, values: Settings(zip(keys, values, strict=True)),
)


def connect(api_key, x):
    return x


def test_a_secret_in_an_equinox_object_is_in_no_file_and_no_output():
    def call(secret):
        hidden = [
            Remote(secret, secret, secret),
            {"auth": [X, secret], TOKEN: Cell(X)},
            ("password", secret),
            ["--token", secret, X],
            Client(secret, 1),
            Login(secret),
            Settings(password=secret),
            eqx.Partial(connect, secret),
            jax.tree_util.Partial(connect, secret),
            eqx.internal.Static({"password": secret}),
        ]
        return lambda: step(Model(extra=hidden), X, secret, mode="train")

    step = eqx.filter_jit(eqx.Partial(lambda pwd, model, x, hf_token, mode: x + 1, SHORT))
    record(call(SHORT), call(SHORT + "3"))
    shown = everything_shown("d")
    assert b"model.extra[0].api_key: <digest " in shown and b"'train'" in shown
    assert TOKEN.encode() not in shown and SHORT.encode() not in shown


@pytest.mark.parametrize(
    ("jit", "arguments"), [(nnx.jit, lambda net: [net]), (jax.jit, lambda net: [net]), (jax.jit, nnx.split)]
)
def test_a_secret_in_an_nnx_object_is_in_no_file_and_no_output(jit, arguments):
    def net(secret):
        variable = nnx.Param(X, password=secret)
        return Net(api_key=secret, url=TOKEN, auth=Net(user=secret), variable=variable, table=nnx.Dict({TOKEN: 1}))

    step = jit(lambda model, state=None: X + 1)
    record(*(functools.partial(step, *arguments(net(secret))) for secret in (SHORT, SHORT + "3")))
    shown = everything_shown("d")
    assert b"model.api_key: <digest " in shown and TOKEN.encode() not in shown and SHORT.encode() not in shown


def test_recording_runs_no_more_of_the_programs_code_than_the_call_does():
    ran = []

    class Loud:
        def __repr__(self):
            ran.append("repr")
            return "loud"

    @jax.tree_util.register_pytree_node_class
    class Counted:
        def tree_flatten(self):
            ran.append("flatten")
            return (X, Loud()), None

        @classmethod
        def tree_unflatten(cls, static, children):
            ran.append("unflatten")
            return cls()

    eqx.filter_jit(new_step())(Model(extra=Counted()))
    unrecorded = ran.copy()
    ran.clear()
    record(lambda: eqx.filter_jit(new_step())(Model(extra=Counted())))
    assert ran == unrecorded


def test_recording_imports_neither_library(tmp_path):
    program = "import jax, sys; jax.jit(lambda x: x[0] + 1)([1.0]); assert not {'flax', 'equinox'} & set(sys.modules)"
    script(program, tmp_path, IRLENS_DUMP="d", IRLENS_LEVEL="final")
    assert causes() == [[]]


def test_a_dump_without_fields_gives_the_cause_in_its_structure():
    step = jax.jit(new_step())
    record(lambda: step([Batch(X, False)]), lambda: step([Batch(X, True)]))
    for path, packed in zip(sorted(Path("d").glob("*/manifest.json")), (False, True), strict=True):
        manifest = json.loads(path.read_text())
        del manifest["signature"]["fields"], manifest["signature"]["wrapper"]
        manifest["signature"]["structure"]["model"] = f"list(Batch[packed={packed}](*))"
        path.write_text(json.dumps(manifest))
    assert causes() == [[], ["model: Batch.packed: False -> True"]]
