"""`skeleton --profile` on real profiles of an H100, against the same executables run without CUDA graphs."""

import copy
import gzip
import json
import os
import random
import re
import shutil
import tracemalloc
from collections import Counter
from itertools import cycle
from pathlib import Path

import pytest

import irlens
from cuda_graphs import Machine
from h100_profiles import events_of, is_kernel, saved, unpacked
from irlens_instrument.compilers.xla import protobuf
from irlens_instrument.compilers.xla.profiles import chrome_trace, sessions as profiles
from irlens_instrument.compilers.xla.profiles.thunks import read_thunks, walk
from support import cli, cli_json


@pytest.fixture(scope="module")
def h100(tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("h100"))


def timed(dump, profile):
    return cli_json("skeleton", dump, "--profile", profile)


def column(answer, key):
    return {row["name"]: row[key] for row in answer["profile"]}


def microseconds(answer):
    return {name: seconds * 1e6 for name, seconds in column(answer, "seconds").items()}


def shares_of_lines(answer):
    total = answer["profile_totals"]["seconds"]
    return {Path(row["source"] or "").name: 100 * row["seconds"] / total for row in answer["profile_sources"]}


def time_by_op(events):
    """For a profile without graphs, whose events name their ops."""
    found = Counter()
    for event in filter(is_kernel, events):
        found[event["args"]["hlo_op"]] += event["dur"]
    return found


def thunks_of(dump):
    return read_thunks({path.name.split(".", 2)[2]: path for path in dump.glob("*thunk_*")})


def edited_thunks(dump, pattern, replacement):
    copied = shutil.copytree(dump, Path("edited_dump"))
    for path in copied.glob("*thunk_*"):
        path.write_text(re.sub(pattern, replacement, path.read_text()))
    return copied


def is_extra_memset(event):
    """Outside a graph XLA also clears the results of cuDNN's attention, and inside one it does not."""
    details = event["args"].get("Memset_details", "")
    return "attention" in event["args"]["hlo_op"] and details and "num_bytes:4 " not in details


def test_each_of_gpts_instructions_has_its_own_time_and_three_calls(h100):
    answer = timed(h100 / "gpt/dump", h100 / "gpt/profile")
    totals = {"seconds": pytest.approx(18.09e-3, abs=5e-6), "unattributed_seconds": 0, "devices": 1, "runs": 3}
    assert answer["profile_totals"] == totals and answer["profile_warnings"] == []
    assert list(column(answer, "calls").values()) == [3] * 159
    assert round(shares_of_lines(answer)["gpt.py:28"]) == 52
    assert microseconds(answer) == pytest.approx(time_by_op(events_of(h100 / "gpt/no_graphs_profile")), rel=0.1, abs=4)


def test_gpts_lines_have_the_shares_that_they_have_without_graphs(h100):
    inside, outside = (timed(h100 / "gpt/dump", h100 / "gpt" / name) for name in ("profile", "no_graphs_profile"))
    assert shares_of_lines(inside) == pytest.approx(shares_of_lines(outside), abs=0.2)


def test_the_backward_loop_is_the_slower(h100):
    answer = timed(h100 / "scan/dump", h100 / "scan/profile")
    loops = [(row["name"], round(row["seconds"] * 1e3, 2), row["calls"]) for row in answer["profile_loops"]]
    assert loops == [("while.18", 2.34, 3), ("while.12", 1.76, 3)] and answer["profile_warnings"] == []


def test_library_calls_conditionals_and_wrappers_are_the_same_with_and_without_graphs(h100):
    inside = timed(h100 / "mixed/dump", h100 / "mixed/profile")
    outside = timed(h100 / "mixed/no_graphs", h100 / "mixed/no_graphs_profile")
    for answer in (inside, outside):
        assert answer["profile_warnings"] == []
        assert (answer["profile_totals"]["runs"], answer["profile_totals"]["unattributed_seconds"]) == (4, 0)
    calls = column(inside, "calls")
    assert calls == column(outside, "calls")
    assert [calls[name] for name in ("cholesky.0", "triangular-solve.1", "dot_product_attention_bwd.8")] == [4, 4, 12]
    assert calls["gemm_fusion_dot_general.1"] == calls["cond.6"] == 12 and "wrapped_negate" not in calls
    events = events_of(h100 / "mixed/no_graphs_profile")
    assert microseconds(outside) == pytest.approx(time_by_op(events))
    same_work = [event for event in filter(is_kernel, events) if not is_extra_memset(event)]
    assert shares_of_lines(inside) == pytest.approx(
        shares_of_lines(timed(h100 / "mixed/no_graphs", saved(same_work))), abs=2
    )
    assert shares_of_lines(inside) == pytest.approx(shares_of_lines(outside), abs=3.6)


@pytest.mark.parametrize("name", ["mixed", "scan"])
def test_the_xplane_gives_what_the_trace_gives(h100, name):
    from_trace = timed(h100 / name / "dump", h100 / name / "profile")
    Path("alone").mkdir()
    shutil.copy(h100 / name / "profile/vm.xplane.pb", "alone")
    for path in ("alone", h100 / name / "profile/vm.xplane.pb"):
        answer = timed(h100 / name / "dump", path)
        assert column(answer, "calls") == column(from_trace, "calls") and answer["profile_warnings"] == []
        assert microseconds(answer) == pytest.approx(microseconds(from_trace))
        assert answer["profile_totals"] == pytest.approx(from_trace["profile_totals"])


def test_pieces_may_end_anywhere(h100, monkeypatch):
    dump, profile = h100 / "scan/dump", h100 / "scan/profile"
    events = events_of(profile)
    # A seam between events also stands in a name, and in what follows the events.
    events.insert(40, {"ph": "X", "name": '},{"ph":"X"},{', "args": {"list": [{}, {}, {}]}})
    text = json.dumps({"traceEvents": events, "after": [{}, {}]}, indent=1)
    whole = timed(dump, profile), timed(dump, profile / "vm.xplane.pb")
    monkeypatch.setattr(chrome_trace, "read_in_pieces", lambda *_: re.findall("(?s).{1,37}", text))
    monkeypatch.setattr(protobuf, "_PIECE", 41)
    assert (timed(dump, profile), timed(dump, profile / "vm.xplane.pb")) == whole


def test_a_trace_at_the_profilers_limit_is_made_whole_from_the_xplane(h100, monkeypatch):
    profile = shutil.copytree(h100 / "scan/profile", Path("profile"))
    events = events_of(profile)[:-60]
    saved(events, profile / "vm.trace.json")
    monkeypatch.setattr(profiles, "EVENT_LIMITS", [sum(event["ph"] == "X" for event in events)])
    answer = timed(h100 / "scan/dump", profile)
    assert (answer["profile_totals"]["runs"], answer["profile_warnings"]) == (3, [])
    (profile / "vm.xplane.pb").unlink()
    assert "the profiler's limit" in timed(h100 / "scan/dump", profile)["profile_warnings"][0]


def test_the_runs_of_a_twin_are_left_out_by_their_program(h100):
    xplane = (h100 / "scan/profile/vm.xplane.pb").read_bytes()
    (number,) = set(re.findall(rb"jit_stack\((\d+)\)", xplane))
    other = str(int(number) + 1).encode()
    twin = xplane.replace(b"jit_stack(%b)" % number, b"jit_stack(%b)" % other).replace(b"while.18", b"while.19")
    twin = twin.replace(b"\x20" + protobuf.encoded(int(number)), b"\x20" + protobuf.encoded(int(other)))
    profile = shutil.copytree(h100 / "scan/profile", Path("profile"))
    (profile / "vm.xplane.pb").write_bytes(xplane + twin)
    answer = timed(h100 / "scan/dump", profile)
    assert microseconds(answer) == pytest.approx(microseconds(timed(h100 / "scan/dump", h100 / "scan/profile")))
    (warning,) = answer["profile_warnings"]
    assert "has no %while.18. They are left out" in warning and answer["profile_totals"]["runs"] == 3


def test_devices_add_up_and_other_programs_do_not(h100):
    events = events_of(h100 / "mixed/profile")
    second = [event | {"pid": 2} for event in filter(is_kernel, events)]
    alone = timed(h100 / "mixed/dump", h100 / "mixed/profile")
    answer = timed(h100 / "mixed/dump", saved([*events, *events_of(h100 / "gpt/profile"), *second]))
    assert column(answer, "calls") == {name: 2 * calls for name, calls in column(alone, "calls").items()}
    assert (answer["profile_totals"]["devices"], answer["profile_totals"]["runs"]) == (2, 4)
    assert answer["profile_warnings"] == []


def test_a_first_run_that_is_not_yet_a_graph_counts_like_the_others(h100):
    events = [*events_of(h100 / "mixed/no_graphs_profile"), *events_of(h100 / "mixed/profile")]
    answer = timed(h100 / "mixed/dump", saved(events))
    assert (answer["profile_totals"]["runs"], answer["profile_warnings"]) == (8, [])


def test_without_thunks_only_a_kernel_that_no_other_fusion_shares_is_placed(h100):
    dump = shutil.copytree(h100 / "gpt/dump", Path("dump"), ignore=shutil.ignore_patterns("*thunk*"))
    answer, truth = timed(dump, h100 / "gpt/profile"), timed(h100 / "gpt/dump", h100 / "gpt/profile")
    placed = microseconds(answer)
    assert len(placed) > 20 and placed == pytest.approx({name: microseconds(truth)[name] for name in placed})
    totals = answer["profile_totals"]
    assert totals["runs"] == 3 and totals["seconds"] == pytest.approx(truth["profile_totals"]["seconds"])
    assert totals["unattributed_seconds"] == pytest.approx(totals["seconds"] - sum(placed.values()) / 1e6)
    assert "no thunk files" in answer["profile_warnings"][0] and "must have run" not in str(answer["profile_warnings"])
    share = f"({totals['unattributed_seconds'] / totals['seconds']:.1%}) could not be put down to an op"
    assert share in cli("skeleton", dump, "--profile", h100 / "gpt/profile").out
    with pytest.warns(irlens.IrlensWarning):
        assert irlens.load(dump).skeleton(profile=h100 / "gpt/profile").to_json()["profile_totals"] == totals


def test_a_recording_without_command_buffers_says_that_its_flags_differ(h100):
    (warning,) = timed(h100 / "mixed/no_graphs", h100 / "mixed/profile")["profile_warnings"]
    assert "this compile has no such command buffer" in warning


def test_loops_and_lines_are_lower_bounds_if_some_time_has_no_op(h100):
    arguments = h100 / "mixed/no_graphs", h100 / "mixed/profile"
    partial, whole = timed(*arguments), timed(h100 / "mixed/dump", h100 / "mixed/profile")
    for table in ("profile_loops", "profile_sources"):
        assert {row["lower_bound"] for row in partial[table]} == {True}
        assert {row["lower_bound"] for row in whole[table]} == {False}
    assert re.search(r">= 92.5 us +2.7% +4 +%while.28", cli("skeleton", arguments[0], "--profile", arguments[1]).out)


def scan_between(h100, first, last):
    """The answer for a part of the three runs."""
    kernels = sorted(filter(is_kernel, events_of(h100 / "scan/profile")), key=lambda event: event["ts"])
    size = len(kernels) // 3
    return timed(h100 / "scan/dump", saved(kernels[int(first * size) : int(last * size)]))


def test_a_loop_with_no_event_has_no_row(h100):
    assert [(row["name"], row["calls"]) for row in scan_between(h100, 0, 0.5)["profile_loops"]] == [("while.12", 1)]


def test_a_profile_that_begins_within_a_run_has_each_loops_own_calls_and_names_the_ops_that_were_cut(h100):
    answer, whole = scan_between(h100, 0.5, 3), scan_between(h100, 0, 3)
    loops = [(row["name"], round(row["seconds"] * 1e3, 2), row["calls"]) for row in answer["profile_loops"]]
    assert loops == [("while.18", 2.34, 3), ("while.12", 1.18, 2)]
    (warning,) = answer["profile_warnings"]
    named = re.findall(r"%(\S+) has (\d+) calls, not (\d+)", warning)
    assert named and all(int(calls) < int(due) == column(whole, "calls")[name] for name, calls, due in named)


def test_cuts_at_one_point_of_two_runs_leave_a_whole_number_of_runs(h100):
    answer = scan_between(h100, 0.5, 2.5)
    assert column(answer, "calls") == column(scan_between(h100, 0, 2), "calls")
    assert (answer["profile_totals"]["runs"], answer["profile_warnings"]) == (2, [])


def advised(message):
    return re.search("`--profile (.*)`", message)[1]


def test_a_refusal_says_how_to_read_an_earlier_session(h100):
    shutil.copytree(h100 / "gpt/profile", "profile/2026_01_01")
    shutil.copytree(h100 / "mixed/profile", "profile/2026_01_02")
    message = cli("skeleton", h100 / "gpt/dump", "--profile", "profile", code=2).err
    assert message.count("Only the latest of the 2 sessions in profile was read") == 1
    assert timed(h100 / "gpt/dump", advised(message))["profile_totals"]["runs"] == 3
    assert "sessions" not in cli("skeleton", h100 / "gpt/dump", "--profile", "profile/2026_01_02", code=2).err


def test_a_cut_trace_is_refused_with_the_way_to_its_xplane_if_that_is_whole(h100):
    profile = shutil.copytree(h100 / "scan/profile", Path("profile"))
    os.truncate(profile / "vm.trace.json", 15000)
    message = cli("skeleton", h100 / "scan/dump", "--profile", profile, code=2).err
    assert timed(h100 / "scan/dump", advised(message))["profile_totals"]["runs"] == 3
    os.truncate(profile / "vm.xplane.pb", 15000)
    assert "xplane" not in cli("skeleton", h100 / "scan/dump", "--profile", profile, code=2).err


def test_a_profile_from_pytorch_is_called_one(h100):
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 1, "dur": 2, "args": {"External id": 1}}
    Path("torch.json").write_text(json.dumps({"schemaVersion": 1, "deviceProperties": [], "traceEvents": [event]}))
    assert "a profile from PyTorch" in cli("skeleton", h100 / "scan/dump", "--profile", "torch.json", code=2).err


def test_the_profile_of_a_compile_with_other_kernels_is_refused(h100):
    dump = edited_thunks(h100 / "gpt/dump", "fusion_149 ", "fusion_150 ")
    message = cli("skeleton", dump, "--profile", h100 / "gpt/profile", code=2).err
    assert "another compile of jit_train_step" in message and "node 9 is fusion_149, where the thunks have" in message


def test_a_twin_shows_in_its_grids_where_there_is_no_xplane(h100):
    dump = edited_thunks(h100 / "gpt/dump", r"(loop_and_fusion grid: \[)\d+", r"\g<1>999")
    (warning,) = timed(dump, h100 / "gpt/profile")["profile_warnings"]
    assert "another compile: %loop_and_fusion ran with" in warning and "has 999x1x1 blocks" in warning


def test_nodes_in_an_unknown_order_are_placed_only_by_a_name_that_is_one_instructions(h100):
    events = events_of(h100 / "gpt/profile")
    for event in filter(is_kernel, events):
        event["args"]["cuda_graph_node_id"] = str(200 - int(event["args"]["cuda_graph_node_id"]) % 2**32)
    answer, truth = timed(h100 / "gpt/dump", saved(events)), timed(h100 / "gpt/dump", h100 / "gpt/profile")
    placed = microseconds(answer)
    assert placed and placed == pytest.approx({name: microseconds(truth)[name] for name in placed})
    (warning,) = answer["profile_warnings"]
    assert "not as the thunks describe it" in warning


@pytest.mark.parametrize("name", ["gpt", "mixed"])
@pytest.mark.parametrize("kept", [0.07, 0.2, 0.55, 0.9])
def test_a_profile_that_stops_within_a_run_warns_and_gives_no_op_anothers_time(h100, name, kept):
    kernels = sorted(filter(is_kernel, events_of(h100 / name / "profile")), key=lambda event: event["ts"])
    cut = int(len(kernels) * kept)
    answer = timed(h100 / name / "dump", saved(kernels[:cut]))
    truth = timed(h100 / name / "dump", saved(kernels[:cut] + [event | {"dur": 0} for event in kernels[cut:]]))
    assert re.search("cut short|must have run", str(answer["profile_warnings"]))
    assert all(time <= microseconds(truth)[op] + 1e-6 for op, time in microseconds(answer).items())
    assert answer["profile_totals"]["unattributed_seconds"] < 0.03 * answer["profile_totals"]["seconds"]


@pytest.mark.parametrize("version", ["0.9.2", "0.10.2", "0.11.2", "0.12.2"])
def test_the_thunks_of_each_version_are_one_tree(h100, version):
    thunks = list(walk(thunks_of(h100 / "nested" / version)))
    outer, inner = (thunk for thunk in thunks if thunk.kind == "kWhile")
    choice, switch = (thunk for thunk in thunks if thunk.kind == "kConditional")
    assert inner in outer.regions["body"] and choice in inner.regions["body"] and switch not in walk([outer])
    assert [len(branch) for branch in choice.regions.values()] == [1, 3] and len(switch.regions) == 10
    counter = inner.regions["body"][0]
    assert (counter.name, counter.kernel) == ("loop_add_fusion.1", "loop_add_fusion_2")
    assert counter.dimensions == ((1, 1, 1), (1, 1, 1))


def test_a_sequence_and_an_empty_branch_are_read_from_the_line_that_they_share(h100):
    solves = [thunk for thunk in thunks_of(h100 / "mixed/dump") if thunk.kind == "kSequential"]
    assert [(child.kind, child.name) for child in solves[1].children] == [
        ("kCopy", "triangular-solve.1"),
        ("kTriangularSolve", "triangular-solve.1"),
    ]
    dump = edited_thunks(h100 / "nested/0.11.2", r"012: kCustomKernel.*\n", "No thunks.")
    choice = next(thunk for thunk in walk(thunks_of(dump)) if thunk.kind == "kConditional")
    assert {name: len(branch) for name, branch in choice.regions.items()} == {"false_branch": 0, "true_branch": 3}


CUBLAS = [["nvjet"], ["Memset 0", "nvjet"], ["nvjet", "void cublasLt::splitKreduce_kernel<32>(int)"]]


def simulated(dump, module, library, runs=2, **control):
    machine = Machine(module, library, **control)
    (buffer,) = thunks_of(dump)
    graph = machine.graph(buffer)
    for _ in range(runs):
        machine.launch(buffer, graph)
    return machine


def nested_run(dump, seed, library):
    generator = random.Random(seed)
    loops = [thunk.name for thunk in walk(thunks_of(dump)) if thunk.kind == "kWhile"]
    trips = dict(zip(loops, (2, 3), strict=True))
    return simulated(dump, "jit_nested", lambda _: generator.choice(library), trips=trips, branch=generator.choice)


@pytest.mark.parametrize("version", ["0.11.2", "0.12.2"])
@pytest.mark.parametrize("seed", range(8))
def test_nested_loops_and_conditionals_inside_a_graph_have_their_times_and_calls(h100, version, seed):
    dump = h100 / "nested" / version
    machine = nested_run(dump, seed, CUBLAS)
    answer = timed(dump, saved(machine.events))
    assert microseconds(answer) == pytest.approx(machine.microseconds)
    assert (answer["profile_totals"]["runs"], answer["profile_warnings"]) == (2, [])
    assert [row["calls"] for row in answer["profile_loops"]] == [2, 4]
    calls = column(answer, "calls")
    # The two counters share a kernel, and so do the two conditions' tests.
    assert (calls["loop_add_fusion.2"], calls["loop_add_fusion.1"], calls["loop_compare_fusion.1"]) == (4, 12, 16)
    assert calls.get("input_transpose_fusion", 0) + calls.get("loop_add_fusion", 0) == 12


@pytest.mark.parametrize("kind", ["kCustomCall", "kAllReduce", "kCuDnn"])
def test_other_library_calls_in_a_graph_are_placed(h100, kind):
    dump = edited_thunks(h100 / "nested/0.11.2", "kCublasLtMatmul", kind)
    machine = nested_run(dump, 0, [[None, "Memset 0", "work"]])
    assert microseconds(timed(dump, saved(machine.events))) == pytest.approx(machine.microseconds)


def test_a_kernel_that_either_of_two_adjacent_calls_could_launch_is_not_placed(h100):
    dump = h100 / "gpt/dump"
    machine = simulated(dump, "jit_train_step", lambda _: ["first", "second"])
    answer = timed(dump, saved(machine.events))
    short = {name for name, time in microseconds(answer).items() if time != pytest.approx(machine.microseconds[name])}
    assert short == {thunk.name for thunk in walk(thunks_of(dump)) if thunk.number in (59, 60)}
    assert all(microseconds(answer)[name] < machine.microseconds[name] for name in short)
    assert answer["profile_totals"]["unattributed_seconds"] > 0 and answer["profile_warnings"] == []


def test_library_calls_that_overlap_other_kernels_are_placed_by_their_order(h100):
    recipes = cycle(CUBLAS)
    machine = simulated(h100 / "gpt/dump", "jit_train_step", lambda _: next(recipes))
    generator = random.Random(0)
    events = [event | {"ts": generator.random()} for event in machine.events]
    assert microseconds(timed(h100 / "gpt/dump", saved(events))) == pytest.approx(machine.microseconds)


def test_damaged_files_give_a_result_or_a_message(h100):
    for seed in range(60):
        generator = random.Random(seed)
        case = shutil.copytree(h100 / "scan", Path(str(seed)))
        path = generator.choice([*sorted(case.glob("dump/*thunk_*")), case / "profile/vm.xplane.pb"])
        content = path.read_bytes()
        start = generator.randrange(len(content))
        path.write_bytes(content[:start] + generator.choice([b"", b"7" + content[start + 1 :], content[start + 90 :]]))
        (case / "profile/vm.trace.json").unlink()
        assert cli("skeleton", case / "dump", "--profile", case / "profile", code=None).code in (0, 2)


def test_memory_does_not_follow_the_events(h100):
    events = list(filter(is_kernel, events_of(h100 / "mixed/profile")))

    def peak(copies):
        with gzip.open("long.json.gz", "wt", compresslevel=1) as file:
            file.write("[")
            for index in range(copies):
                later = copy.deepcopy(events)
                for event in later:
                    for key in ("correlation_id", "scope_range_id"):
                        event["args"][key] += f"{index:03}"
                file.write(f"{json.dumps(later)[1:-1]},")
            file.write("{}]")
        tracemalloc.start()
        try:
            assert timed(h100 / "mixed/dump", "long.json.gz")["profile_totals"]["runs"] == 4 * copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(15)
    assert peak(75) < 1.2 * few
