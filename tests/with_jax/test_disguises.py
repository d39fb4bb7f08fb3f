"""Answers about ops that have lost their metadata, their form or their place."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import jax_transformer
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from support import WORKLOADS, cli, cli_json, line_of, python

pytestmark = [pytest.mark.one_release, pytest.mark.slow]

MESH = Mesh(np.array(jax.devices()[:4]), ("d",))
ROWS = NamedSharding(MESH, P("d"))


def recorded(function, *arguments, path="d", **options):
    with irlens.trace(path) as recording:
        jax.jit(function, **options).lower(*arguments).compile()
    return recording.compiles[0]


def attend(q, k):
    scores = jnp.einsum("bhk,bshk->bhs", q, k)
    return jax.nn.softmax(jnp.where(scores > 0, scores, -1e9))


def stack(w, x):
    def loss(w):
        return jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, w)[0].astype(jnp.float32).sum()

    return jax.grad(loss)(w)


STACKED = jnp.ones((6, 64, 64), jnp.bfloat16), jnp.ones((256, 64), jnp.bfloat16)


def test_a_dot_that_lost_its_metadata_has_the_line_that_its_lineage_reaches():
    compile = recorded(attend, jnp.ones((4, 4, 32)), jnp.ones((4, 256, 4, 32)))
    line = line_of(attend, "einsum")
    dot = re.search(r"%(\S+) = \S+ dot\(.*", compile.final)
    assert "op_name" not in dot[0]
    assert compile.why(dot[1]).source == line
    answer = compile.why(line)
    assert answer.became["dot"] == 1
    (holder,) = (
        name
        for name in answer.to_json()["instructions"]
        if compile.why(name).to_json()["shape"].startswith("f32[4,4,1,")
    )
    assert compile.why(holder).source == line
    assert {buffer.name: buffer.source for buffer in compile.memory().spaces[0].buffers}[holder] == line


def test_a_residual_is_named_after_its_op_and_not_after_the_conversion_that_a_cpu_adds():
    makers = {buffer.made_by for buffer in recorded(stack, *STACKED).memory().spaces[0].at_peak}
    assert any("tanh, stacked by a" in maker for maker in makers)
    assert not any("of convert, stacked" in maker for maker in makers)


def test_the_schedulers_diff_shows_the_order_that_it_chose():
    step = recorded(stack, *STACKED).find("scheduling")

    def order(text):
        return re.findall(r"^  (?:ROOT )?%(\S+) = .* fusion\(", text[text.index("\nENTRY") :], re.MULTILINE)

    assert order(step.before) != order(step.after)
    assert step.diff().added > 1
    structure = step.diff(mode="structure", context=1000)
    assert re.fullmatch(r"a new order, with \d+ ops moved", structure.changes[0])
    shown = re.findall(r"^[ +]%(\S+): fusion", str(structure), re.MULTILINE)
    assert shown == order(step.after)


def test_a_combined_collective_has_the_lines_of_all_its_parts(tmp_path):
    python(WORKLOADS / "jax_transformer.py", "scan", cwd=tmp_path, IRLENS_DUMP="d")
    (compile,) = irlens.load("d").compiles
    combined = max(re.findall(r"%(\S+) = (\(.*?\)) all-reduce\(", compile.final), key=lambda found: len(found[1]))
    text = Path(jax_transformer.__file__).read_text().splitlines()
    sources = compile.why(combined[0]).to_json()["sources"]
    assert len(sources) >= 3
    assert all(re.search("@|einsum", text[int(source.rpartition(":")[2]) - 1]) for source in sources)


def spectrum(x):
    return jnp.fft.fft(x, axis=1)


SIGNALS = jax.ShapeDtypeStruct((256, 512), "complex64")


def test_an_op_that_the_partitioner_replicates_needlessly_is_found_and_the_advice_cures_it():
    compile = recorded(spectrum, SIGNALS, in_shardings=ROWS, out_shardings=ROWS)
    findings = compile.check().findings
    # Later releases split an FFT along its batch.
    assert bool(findings) == (" all-gather(" in compile.final) and (findings or jax.__version__ != "0.10.2")
    for finding in findings:
        assert (finding.rule, finding.source) == ("replicated-op", line_of(spectrum, "fft"))
        (reason,) = compile.why(finding.instruction).reasons
        assert "replicated the consumer, which needs no other device's data" in reason
    local = jax.shard_map(spectrum, mesh=MESH, in_specs=P("d"), out_specs=P("d"))
    assert recorded(local, SIGNALS, path="cured").final.count("all-gather") == 0


def test_an_op_along_the_sharded_axis_is_no_finding():
    compile = recorded(lambda x: jnp.fft.fft(x, axis=0), SIGNALS, in_shardings=ROWS, out_shardings=ROWS)
    assert "all-" in compile.final
    assert cli_json("check", "d", "--rule", "replicated-op")["findings"] == []
    for name in re.findall(r"%(\S+) = \S+ all-gather\(", compile.final):
        assert "needs no other" not in str(compile.why(name))


@pytest.mark.parametrize("level", ["all", "final"])
def test_a_replay_says_that_no_such_pass_ran(level):
    with irlens.trace("d", level=level):
        jax.jit(lambda x: x * x + 1).lower(np.ones(4, np.float32)).compile()
    text = cli("replay", "d", "-o", "r", "--flag", "xla_disable_hlo_passes=fusoin").out
    assert "No such pass ran" in text and "Did you mean fusion?" in text and "the same" not in text
    # The first changes nothing here, and the second is a pipeline.
    answer = cli_json("replay", "d", "-o", "r", "--flag", "xla_disable_hlo_passes=cholesky_expander,simplification")
    assert answer["compiles"][0]["unknown_passes"] == []
    answer = cli_json("replay", "d", "-o", "r", "--flag", "xla_disable_hlo_passes=cse, fusion")
    assert answer["compiles"][0]["unknown_passes"] == [
        "No pass named ' fusion' runs in this compile. Did you mean fusion?"
    ]


def test_a_line_whose_op_was_merged_away_is_not_said_to_have_become_nothing():
    def twice(x):
        first = jnp.sin(x)
        second = jnp.sin(x)
        return first @ second

    answer = recorded(twice, jnp.ones((8, 8))).why(line_of(twice, "second ="))
    assert "no op of its own" in str(answer)
    assert f"(sine, {Path(line_of(twice, 'first =')).name})" in answer.reasons[0]
