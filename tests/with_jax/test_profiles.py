"""`skeleton --profile` on real profiles, against the program's own trip counts and the trace's own events."""

import gzip
import json
import random
import shutil
from pathlib import Path

import pytest

from profiled import DEVICES, INNER, OUTER, RUNS, profiled
from support import cli, cli_json, refusal, script


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return profiled(tmp_path_factory.mktemp("profiled"))


@pytest.fixture
def events(run):
    return json.loads(gzip.decompress(next((run / "profile").rglob("*.trace.json.gz")).read_bytes()))["traceEvents"]


def is_op(event):
    return event.get("ph") == "X" and "hlo_op" in event.get("args", {})


def saved(events):
    Path("edited.json").write_text(json.dumps({"traceEvents": events}))
    return "edited.json"


def test_calls_are_executions_times_devices_times_runs(run):
    answer = cli_json("skeleton", run / "dump", "--profile", run / "profile")
    calls = sorted(each["calls"] for each in answer["profile"] if each["op"] == "all-reduce")
    assert calls == [OUTER * DEVICES * RUNS, OUTER * INNER * DEVICES * RUNS]
    assert sorted(each["calls"] for each in answer["profile_loops"]) == [DEVICES * RUNS, OUTER * DEVICES * RUNS]
    assert (answer["profile_totals"]["devices"], answer["profile_totals"]["runs"]) == (DEVICES, RUNS)
    assert answer["profile_warnings"] == []


def test_each_op_has_at_least_the_time_of_its_events_and_a_loop_is_not_counted_twice(run, events):
    answer = cli_json("skeleton", run / "dump", "--profile", run / "profile")
    seconds = [each["seconds"] for each in answer["profile"]]
    for row in answer["profile"]:
        own = [event["dur"] for event in events if is_op(event) and event["args"]["hlo_op"] == row["name"]]
        assert row["calls"] == len(own) and row["op"] != "while"
        assert row["seconds"] > 0.999 * sum(own) / 1e6
    outer, inner = (each["seconds"] for each in answer["profile_loops"])
    total = answer["profile_totals"]["seconds"]
    assert 0 < inner < outer <= total == pytest.approx(sum(seconds)) and seconds == sorted(seconds, reverse=True)
    assert sum(each["seconds"] for each in answer["profile_sources"]) == pytest.approx(total)


def test_the_profile_of_another_program_is_refused(run):
    assert "another program. It has jit_step, not jit_other" in refusal(
        "skeleton", run / "other", "--profile", run / "profile"
    )
    assert "another program named jit_step" in refusal("skeleton", run / "namesake", "--profile", run / "profile")


def test_a_profile_that_stops_within_a_run_says_so(run, events):
    ops = sorted(filter(is_op, events), key=lambda event: event["ts"])
    result = cli("skeleton", run / "dump", "--profile", saved(ops[: len(ops) * 5 // 6]))
    assert "cut short" in result.out + result.err


def test_a_profile_with_other_counts_says_so(run, events):
    doubled = [event for event in events if is_op(event) and "psum" in event["args"]["hlo_op"]]
    warnings = cli_json("skeleton", run / "dump", "--profile", saved(events + doubled))["profile_warnings"]
    assert "disagrees with the skeleton's counts" in warnings[0]


def test_what_is_no_profile_gets_one_message(run, events):
    Path("cut.json").write_text(json.dumps(events)[:5000])
    Path("other.json").write_text("{}")
    for path, message in [
        ("absent", "no such file"),
        (run / "dump", "no *.trace.json.gz"),
        ("cut.json", "not a whole trace"),
        ("other.json", "no traceEvents"),
        (saved([each for each in events if not is_op(each)]), "no event of an op"),
    ]:
        assert message in refusal("skeleton", run / "dump", "--profile", path)


def test_damaged_events_give_a_result_or_a_message(run, events):
    ops = list(filter(is_op, events))[:60]
    for seed in range(40):
        generator, damaged = random.Random(seed), json.loads(json.dumps(ops))
        holder = generator.choice([damaged[seed], damaged[seed]["args"]])
        holder[generator.choice(sorted(holder))] = generator.choice([None, -1, 1e999, 10**400, "", "\0", [], {}, True])
        assert cli("skeleton", run / "dump", "--profile", saved(damaged), code=None).code in (0, 2)


def test_a_loop_that_is_one_kernel_has_its_time_and_a_smaller_namesake_is_left_out(tmp_path):
    program = """
        import irlens, jax, jax.numpy as jnp

        @jax.jit
        def settle(x):
            return jax.lax.fori_loop(0, 1000, lambda _, x: jnp.sin(x) + 0.1, x)

        @jax.jit
        def tidy(x):
            return jnp.sort(jnp.sin(x)) if len(x) > 4 else jnp.sin(x)

        small, large = jnp.ones(4), jnp.ones(8)
        with irlens.trace("dump", level="final"):
            settle(small), tidy(large)
        tidy(small)
        with jax.profiler.trace("profile"):
            jax.block_until_ready([settle(small), tidy(small), tidy(large)])
    """
    script(program, tmp_path)
    answer = cli_json("skeleton", "dump", "--module", 1, "--profile", "profile")
    (loop,) = answer["profile_loops"]
    assert loop["seconds"] == answer["profile"][0]["seconds"] > 0 and answer["profile"][0]["op"] == "call"
    assert answer["profile_warnings"] == []
    answer = cli_json("skeleton", "dump", "--module", 2, "--profile", "profile")
    assert {each["calls"] for each in answer["profile"]} == {1}
    assert "another program named jit_tidy" in answer["profile_warnings"][0]


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    """Compile 1 is the twin of 2, and did not run. Neither did 6, which is the largest."""
    program = """
        import irlens, jax, jax.numpy as jnp, numpy as np
        from jax import lax

        @jax.jit
        def gram(x):
            return x.T @ x

        @jax.jit
        def wave(x):
            return jnp.sin(x) * jnp.cos(x)

        @jax.jit
        def pairs(x):
            return lax.sort((x, x.T), num_keys=1), jnp.sort(x, axis=0)

        @jax.jit
        def sometimes(x):
            def body(index, x):
                return lax.cond(index % 3 == 0, lambda x: jnp.tanh(x @ x), lambda x: jnp.sort(x, axis=0), x)

            return lax.fori_loop(0, 6, body, x)

        @jax.jit
        def idle(x):
            for _ in range(100):
                x = jnp.sin(x) + 1
            return x

        small, large = np.ones((128, 128), "f4"), np.ones((1024, 512), "f4")
        calls = [(gram, large), (wave, large), (pairs, small), (sometimes, small)]
        with irlens.trace("dump", level="final"):
            jax.block_until_ready([function(x) for function, x in [(gram, small), *calls, (idle, small)]])
        for name, profiled in (("profile", calls), ("gram", calls[:1])):
            with jax.profiler.trace(name):
                for function, x in profiled * 3:
                    jax.block_until_ready(function(x))
    """
    directory = tmp_path_factory.mktemp("several")
    script(program, directory)
    return directory


@pytest.mark.parametrize("file", ["*.trace.json.gz", "*.xplane.pb"])
@pytest.mark.parametrize(("module", "name"), [(2, "jit_gram"), (3, "jit_wave")])
def test_the_only_op_of_a_program_lasts_until_its_mark_or_the_end_of_its_run(several, module, name, file):
    trace = next((several / "profile").rglob("*.trace.json.gz"))
    events = [event for event in json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"] if "dur" in event]
    waits = [event for event in events if event["name"].endswith("(wait for completion)")]
    run_ends = {event["args"]["run_id"]: event["ts"] + event["dur"] for event in waits}
    ops = [event for event in events if is_op(event) and event["args"]["hlo_module"] == name]
    assert len(ops) == 3
    least = most = 0
    for op in ops:
        marks = [event["ts"] for event in events if event["name"] == f"end: {op['name']}" and event["ts"] >= op["ts"]]
        run_end = run_ends[op["args"]["run_id"]]
        least += max(min([run_end, *marks]) - op["ts"], op["dur"])
        most += run_end - op["ts"]
    alone = shutil.copy(next((several / "profile").rglob(file)), ".")
    (row,) = cli_json("skeleton", several / "dump", "--module", module, "--profile", alone)["profile"]
    assert least - 1 <= row["seconds"] * 1e6 <= most + 1


@pytest.mark.parametrize(("module", "calls"), [("pairs", [3, 3]), ("sometimes", [12])])
def test_a_sort_has_one_call_for_all_its_events(several, module, calls):
    answer = cli_json("skeleton", several / "dump", "--module", module, "--profile", several / "profile")
    assert [row["calls"] for row in answer["profile"] if row["op"] == "sort"] == calls
    assert "disagrees" not in str(answer["profile_warnings"])


@pytest.mark.parametrize("command", [["skeleton"], ["skeleton", "--module", "gram"], ["view", "--no-open"]])
def test_the_compile_that_ran_is_picked(several, command):
    result = cli(*command, several / "dump", "--profile", several / "gram")
    assert (result.out + result.err).count("the one that the profile ran, 2 (jit_gram)") == 1


def test_of_several_compiles_that_ran_the_one_with_the_most_time_is_picked(several):
    arguments = "skeleton", several / "dump", "--profile", several / "profile"
    seconds = {number: cli_json(*arguments, "--module", number)["profile_totals"]["seconds"] for number in (2, 3, 4, 5)}
    slowest = max(seconds, key=seconds.get)
    assert f"the one with the most time of the 4 that fit the profile, {slowest} (" in cli(*arguments).out
