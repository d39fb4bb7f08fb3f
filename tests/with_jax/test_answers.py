"""Answers about real JAX programs that are easy to get wrong."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.lax import parallel
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from claims import assert_summaries
from support import WORKLOADS, cli, cli_json, python

pytestmark = pytest.mark.one_release

MESH = Mesh(np.array(jax.devices("cpu")[:2]), ("d",))


def mapped(local):
    return jax.jit(jax.shard_map(local, mesh=MESH, in_specs=P("d"), out_specs=P("d"), check_vma=False))


def ragged(x):
    n = jnp.ones(2, jnp.int32)
    return lax.ragged_all_to_all(x, jnp.zeros_like(x), n, n, n, n, axis_name="d")


def composite(x):
    return lax.composite(lambda y: lax.psum(y, "d"), name="my.sum")(x)


def overflow(x):
    def step(state):
        return state[0] + jnp.int8(100), lax.psum(state[1], "d")

    return lax.while_loop(lambda state: state[0] < 120, step, (jnp.int8(0), x))[1]


def started(x):
    return parallel.all_gather_start(x, "d", tiled=True).done()


@pytest.mark.parametrize(
    ("local", "op", "count"),
    [
        (ragged, "ragged-all-to-all", 1),
        (composite, "all-reduce", 1),
        (overflow, "all-reduce", 14),
        (started, "all-gather", 1),
    ],
)
@pytest.mark.parametrize("dialect", ["stablehlo", "hlo"])
def test_the_collectives_of_a_frontend(local, op, count, dialect):
    Path("m.txt").write_text(mapped(local).lower(jax.ShapeDtypeStruct((8,), jnp.float32)).as_text(dialect))
    assert cli_json("skeleton", "m.txt")["communication"]["total"] == count
    assert cli_json("blame", "m.txt", "--op", op)["final_count"] == count


@pytest.mark.parametrize("disabled", ["", "while-loop-trip-count-annotator"])
def test_a_counter_that_overflows_makes_as_many_trips_when_it_runs(disabled):
    """XLA's annotation overlooks the overflow, and the runtime obeys the annotation."""
    x = np.ones(8, np.float32)
    compiled = mapped(overflow).lower(x).compile({"xla_disable_hlo_passes": disabled})
    Path("m.hlo").write_text(compiled.as_text())
    trips = cli_json("skeleton", "m.hlo")["communication"]["total"]
    assert compiled(x)[0] == 2**trips
    assert trips == 14 or not disabled


def test_an_asynchronous_gather_is_the_programs_own():
    with irlens.trace("d") as recording:
        mapped(started).lower(np.ones(8, np.float32)).compile()
    assert [event.pass_name for event in recording.blame(op="all-gather").events] == ["frontend"]


def test_a_gather_that_a_pass_edits_into_a_match_was_not_introduced_by_it():
    x = jax.device_put(np.ones((64, 64), jnp.bfloat16), NamedSharding(MESH, P("d")))
    with irlens.trace("d") as recording:
        jax.jit(lambda x: jnp.tanh(x) @ x)(x)
    (event,) = recording.blame(text=r"f32\[64,64\].* all-gather").events
    assert (event.kind, event.place) == ("edited", "an existing all-gather into a match")


def test_new_ops_with_no_source_are_not_put_down_to_the_line_of_another():
    with irlens.trace("d") as recording:
        jax.jit(lambda x: jnp.sin(x.astype(jnp.bfloat16) * 2 + 1) @ x.astype(jnp.bfloat16))(np.ones((8, 8), np.float32))
    (event,) = [
        each for each in recording.blame(op="convert").events if each.pass_name.startswith("float-normalization")
    ]
    step = recording.compiles[0].find(event.pass_id)
    bare = [
        sum(" convert(" in line and "metadata" not in line for line in text.split("\n"))
        for text in (step.before, step.after)
    ]
    assert event.without_source == bare[1] - bare[0] > 0


def test_dots_are_counted_inside_fusions_too():
    def layers(x):
        return lax.scan(lambda x, _: (jnp.tanh(x @ x), None), x, length=5)[0]

    for name, passes in (("fused", "none"), ("plain", "fusion,dot-library-rewriter")):
        with irlens.trace(name):
            jax.jit(layers).lower(np.ones((256, 256), np.float32)).compile({"xla_disable_hlo_passes": passes})
    rows = {row["op"]: row for row in cli_json("compare", "fused", "plain", code=1)["computation"]}
    assert rows["dot"]["counts"] == [5, 5] and rows["fusion"]["apart_since"]["indices"][1] is None


def test_labels_do_not_keep_two_recordings_from_being_paired():
    for label in ("before", "after"):
        with irlens.trace(label, label=label):
            jax.jit(lambda x: x + 1)(1.0), jax.jit(jnp.negative)(1.0), jax.jit(lambda x: x * 3)(1.0)
    result = cli_json("compare", "before", "after")
    assert result["same"] is True and len(result["pairs"]) > 1


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["jax_transformer.py scan", "jax_hoisting.py auto", "jax_gather_slice.py"])
def test_every_summary_of_a_workload_agrees_with_counts_made_from_the_text(workload, tmp_path):
    script, *arguments = workload.split()
    python("-m", "irlens", "run", "-o", "d", WORKLOADS / script, *arguments, cwd=tmp_path)
    checked, total = map(sum, zip(*map(assert_summaries, irlens.load("d").compiles), strict=True))
    assert checked > total / 2
    if script == "jax_transformer.py":
        before = set(cli("show", "d", "spmd-partitioning", "--before").out.split("\n"))
        for function in cli_json("diff", "d", "spmd-partitioning")["functions"]:
            lines = {line["text"] for hunk in function["hunks"] for line in hunk}
            assert function["status"] != "added" or not lines <= before, function["name"]


def test_all_generated_code_is_read_whatever_its_name():
    with irlens.trace("d") as recording:
        jax.jit(lambda x: (x * np.arange(16, dtype=np.float32), x + 1))(np.ones((4, 16), np.float32))
    assert cli("show", "d", "code").out.count("source_filename") == len(list(Path("d").rglob("*ir-with-opt*.ll")))
    assert recording.blame(text="fmul").found


def test_final_texts_that_are_equal_but_for_elided_constants_are_not_the_same_ir():
    for name, last in (("a", 1), ("b", 2)):
        table = np.float32([*range(63), last])
        with irlens.trace(name):
            jax.jit(lambda x, table=table: x * table)(np.ones(64, np.float32))
    result = cli_json("compare", "a", "b", code=1)
    assert (result["ir_differs"], result["first_divergence"]["pass"]) == (None, "frontend")
    assert [cli_json("diff", "a", other)["status"] for other in "ab"] == ["no-op", "unknown"]


def test_ops_that_stablehlo_does_not_count_are_not_said_to_be_absent():
    lowered = jax.jit(lambda x: x @ x).lower(np.ones((8, 8), np.float32))
    Path("a.mlir").write_text(lowered.as_text())
    Path("b.hlo").write_text(lowered.compile().as_text())
    rows = cli_json("compare", "a.mlir", "b.hlo", code=1)["computation"]
    assert {row["op"]: row["counts"] for row in rows}["dot"] == [None, 1]


def test_a_sharded_frontend_is_said_to_lack_its_collectives():
    x = jax.device_put(np.ones((8, 8), np.float32), NamedSharding(MESH, P("d")))
    Path("m.mlir").write_text(jax.jit(jnp.sum).lower(x).as_text())
    assert "not yet partitioned" in cli("skeleton", "m.mlir", "--op", "communication").err


def product(w, v):
    y = w @ v
    return jnp.sin(y)


@pytest.fixture
def gemv():
    with irlens.trace("d") as recording:
        jax.jit(product)(np.ones((64, 64), np.float32), np.ones(64, np.float32))
    return recording


def test_a_line_whose_op_runs_on_without_it_is_not_said_to_be_gone(gemv):
    assert gemv.blame(op="dot").final_count == 1
    result = gemv.blame(source=f"test_answers.py:{product.__code__.co_firstlineno + 1}")
    assert "dot" in result.became or (result.final_count is None and "lost" in [each.kind for each in result.events])


def test_an_op_that_the_translation_respells_is_not_said_to_be_absent(gemv):
    result = gemv.blame(op="dot_general")
    assert result.found is None
    assert "Try dot." in str(result)


def looping(x):
    def step(carry, _):
        return lax.cond(carry[0] > 0, lambda y: lax.psum(y, "d"), jnp.cos, jnp.sin(carry)), None

    return lax.psum(lax.scan(step, x, None, length=3)[0], "d")


@pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")
@pytest.mark.parametrize("form", ["optimized", "hlo", "stablehlo"])
def test_lines_lost_from_a_body_never_change_the_collectives_in_silence(form):
    lowered = mapped(looping).lower(np.ones(8, np.float32))
    lines = (lowered.compile().as_text() if form == "optimized" else lowered.as_text(form)).split("\n")

    def answer(kept):
        Path("module.txt").write_text("\n".join(kept))
        result = irlens.load("module.txt").skeleton()
        return result.scope.complete and not result.lower_bound, dict(result.communication)

    clean = answer(lines)
    assert clean == (True, {"all-reduce": 4})
    braces = [n for n, line in enumerate(lines) if line.endswith("{") or line.lstrip().startswith("}")]
    for opening, closing in pairwise(braces):
        for start in range(opening + 1, closing):
            for stop in {start + 1, max(start + 1, closing - 1), closing}:
                with suppress(irlens.InputError):
                    found = answer(lines[:start] + lines[stop:])
                    assert found == clean or not found[0], lines[start:stop]


@pytest.mark.parametrize("narrowing", [{"pass_re": "algsimp"}, {"pass_re": ".+", "pipeline_re": "simplification"}])
@pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")
def test_a_dump_of_some_passes_agrees_with_one_of_all_and_blames_no_other(narrowing):
    lowered = mapped(looping).lower(np.ones(8, np.float32))
    for name, options in (("all", {"pass_re": ".+"}), ("some", narrowing)):
        lowered.compile({"xla_dump_to": name} | {f"xla_dump_hlo_{key}": value for key, value in options.items()})
    assert irlens.compare("some", "all").same is not False
    names = {step.name for step in irlens.load("some").compiles[0].passes}
    assert names >= {"passes-before-algsimp", "algsimp", "later-passes"}
    assert names.isdisjoint({"between-passes", "scheduling"})
    next(Path("some").glob("*.debug_options")).unlink()
    if "pipeline_re" not in narrowing:
        assert {step.name for step in irlens.load("some").compiles[0].passes} == names
