"""`skeleton --profile` on constructed events of XLA's CPU runtime, whose true times are known."""

import json
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import pytest

from irlens_instrument.compilers.xla.profiles import external_sort
from irlens_instrument.compilers.xla.protobuf import encoded
from support import cli, cli_json

STRAIGHT = """HloModule step, is_scheduled=true

ENTRY main {
  x = f32[8,8] parameter(0)
  dot = f32[8,8] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  other = f32[8,8] cosine(x)
  flat = f32[64] bitcast(dot)
  reader = f32[64] sine(flat)
  ROOT both = (f32[64], f32[8,8]) tuple(reader, other)
}
"""
LOOP = """HloModule step, is_scheduled=true

body {
  state = f32[8,8] parameter(0)
  ROOT dot = f32[8,8] dot(state, state), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}

test {
  tested = f32[8,8] parameter(0)
  ROOT again = pred[] constant(true)
}

ENTRY main {
  x = f32[8,8] parameter(0)
  ROOT loop = f32[8,8] while(x), condition=test, body=body, backend_config={"known_trip_count":{"n":"2"}}
}
"""


class Event(NamedTuple):
    thread: int
    start: int
    duration: int
    name: str
    stats: dict


def op(name, thread, start, duration, *, link, run=1, device=0, module="step"):
    stats = {"hlo_op": name, "hlo_module": module, "run_id": run, "device_ordinal": device, "_p": link}
    return Event(thread, start, duration, name, stats)


def mark(name, thread, time, *, link):
    return Event(thread, time, 0, f"end: {name}", {"_c": link})


def inline(name, thread, start, duration, **place):
    """An op that ends within its event."""
    link = 1000 + 10 * start + thread
    return [op(name, thread, start, duration, link=link, **place), mark(name, thread, start + duration, link=link)]


def task(thread, time):
    return Event(thread, time, 0, "ThreadpoolListener::StartRegion", {})


def wait(thread, start, stop, *, run=1):
    stats = {"run_id": run, "device_ordinal": 0}
    return Event(thread, start, stop - start, "ThunkExecutor::Execute (wait for completion)", stats)


def by_thread(events):
    return sorted(events, key=lambda event: (event.thread, event.start))


def as_trace(events):
    """A trace lacks the stats that link events."""
    rows = []
    for thread, start, duration, name, stats in by_thread(events):
        args = {key: str(stat) for key, stat in stats.items() if not key.startswith("_")}
        rows.append({"ph": "X", "pid": 1, "tid": thread, "ts": start, "dur": duration, "name": name, "args": args})
    Path("vm.trace.json").write_text(json.dumps({"traceEvents": rows}))
    return "vm.trace.json"


def message(*fields):
    """From pairs of a field's number and its value."""
    pieces = []
    for number, content in fields:
        if isinstance(content, int):
            pieces += [encoded(number << 3), encoded(content)]
        else:
            data = content.encode() if isinstance(content, str) else content
            pieces += [encoded(number << 3 | 2), encoded(len(data)), data]
    return b"".join(pieces)


def as_xplane(events):
    names, keys, lines = {}, {}, {}
    for thread, start, duration, name, stats in by_thread(events):
        fields = [(1, names.setdefault(name, len(names) + 1)), (2, start * 10**6), (3, duration * 10**6)]
        for key, stat in stats.items():
            number = keys.setdefault(key, len(keys) + 1)
            fields.append((4, message((1, number), (5 if isinstance(stat, str) else 3, stat))))
        lines.setdefault(thread, []).append((4, message(*fields)))
    plane = [(2, "/host:CPU"), *((3, message(*line)) for line in lines.values())]
    for field, numbers in ((4, names), (5, keys)):
        plane += [(field, message((1, n), (2, message((1, n), (2, name))))) for name, n in numbers.items()]
    Path("vm.xplane.pb").write_bytes(message((1, message(*plane))))
    return "vm.xplane.pb"


in_both_formats = pytest.mark.parametrize("write", [as_trace, as_xplane])


def timed(profile, hlo=STRAIGHT):
    """The microseconds of each op and loop, and the warnings but that about the profile's missing HLO."""
    Path("step.hlo").write_text(hlo)
    answer = cli_json("skeleton", "step.hlo", "--profile", profile)
    times = {row["name"]: round(row["seconds"] * 1e6) for row in answer["profile"] + answer["profile_loops"]}
    return times, [warning for warning in answer["profile_warnings"] if not warning.startswith("the profile could be")]


def handed_over(**place):
    """The dot begins at 10. The thread that began it goes on with another op, which says nothing about the dot."""
    return [task(1, 0), op("dot", 1, 10, 5, link=1, **place), *inline("other", 1, 20, 7, **place), task(2, 16)]


@in_both_formats
def test_an_op_lasts_until_its_mark_on_another_thread(write):
    events = [*handed_over(), mark("dot", 2, 110, link=1), *inline("reader", 3, 150, 9)]
    assert timed(write(events)) == ({"dot": 100, "other": 7, "reader": 9}, [])


@in_both_formats
def test_an_op_has_ended_when_its_reader_starts(write):
    events = [*handed_over(), *inline("reader", 3, 110, 9), mark("dot", 2, 500, link=1)]
    assert timed(write(events)) == ({"dot": 100, "other": 7, "reader": 9}, [])


def followed_by_other(*more):
    events = [op("dot", 1, 10, 5, link=1), *inline("other", 2, 110, 300), mark("dot", 2, 420, link=1)]
    return [*events, *inline("reader", 3, 430, 9), *more]


@in_both_formats
def test_an_op_has_ended_when_the_task_that_marks_it_goes_on_with_another(write):
    assert timed(write(followed_by_other(task(2, 16)))) == ({"dot": 100, "other": 300, "reader": 9}, [])


@in_both_formats
def test_an_op_of_an_earlier_task_ends_nothing(write):
    assert timed(write(followed_by_other(task(2, 16), task(2, 411)))) == ({"dot": 410, "other": 300, "reader": 9}, [])


@in_both_formats
def test_with_no_marks_of_tasks_the_doubt_is_said(write):
    times, (warning,) = timed(write(followed_by_other()))
    assert times["dot"] == 410 and "when %dot ended" in warning and "off by 310.0 us" in warning


def two_trips(at, run):
    """The first trip is marked after the second has begun, and the second is not marked before the run has ended."""
    first, second, loop = at + 1, at + 2, at + 3
    return [
        op("loop", 1, at + 9, 7, link=loop, run=run),
        op("dot", 1, at + 10, 5, link=first, run=run),
        wait(1, at + 17, at + 310, run=run),
        task(2, at + 16),
        op("dot", 2, at + 110, 5, link=second, run=run),
        mark("dot", 2, at + 116, link=first),
        task(3, at + 116),
        mark("loop", 3, at + 400, link=loop),
        mark("dot", 3, at + 401, link=second),
    ]


@in_both_formats
def test_each_trip_of_each_run_has_its_own_end(write):
    assert timed(write([*two_trips(0, 1), *two_trips(1000, 2)]), LOOP) == ({"dot": 600, "loop": 600}, [])


def test_an_op_whose_mark_came_after_the_profile_ends_with_its_run():
    assert timed(as_trace(two_trips(0, 1)[:-2]), LOOP) == ({"dot": 300, "loop": 300}, [])


def on_two_devices():
    """The dot takes 300 on the first, and 100 on the second."""
    events = [op("dot", 1, 10, 5, link=1), op("dot", 2, 20, 5, link=2, device=1)]
    events += [task(3, 30), mark("dot", 3, 120, link=2), task(4, 30), mark("dot", 4, 310, link=1)]
    for device, start in enumerate([320, 130]):
        events += [*inline("other", 1 + device, 0, 1, device=device), *inline("reader", 5, start, 9, device=device)]
    return events


def test_a_trace_alone_says_that_it_cannot_tell_whose_mark_it_is_and_the_xplane_beside_it_can():
    trace = as_trace(on_two_devices())
    _, (warning,) = timed(trace)
    assert "does not show exactly when %dot ended" in warning
    as_xplane(on_two_devices())
    assert timed(trace) == ({"dot": 400, "other": 2, "reader": 18}, [])


@in_both_formats
def test_the_mark_of_another_programs_op_of_the_same_name_ends_nothing(write):
    events = [*handed_over(), mark("dot", 2, 110, link=1), *inline("reader", 3, 150, 9)]
    events += inline("dot", 4, 30, 10, run=2, module="another")
    assert timed(write(events))[0]["dot"] == 100


def test_an_op_with_no_sign_of_its_end_is_a_lower_bound():
    trace = as_trace(two_trips(0, 1)[:2])
    times, warnings = timed(trace, LOOP)
    assert times["dot"] == 5 and "does not show the end of 1 execution of %dot" in warnings[-1]
    assert cli("skeleton", "step.hlo", "--profile", trace).out.count(">= 5.0 us") == 3


def test_memory_does_not_follow_the_events(monkeypatch):
    monkeypatch.setattr(external_sort, "_BLOCK", 8)

    def peak(trips):
        events = [op("loop", 1, 0, 7, link=0), wait(1, 8, 100 * trips + 1)]
        for trip in range(trips):
            start, thread, finisher = 100 * trip + 1, 1 + trip % 2, 2 - trip % 2
            events += [op("dot", thread, start, 5, link=1), task(finisher, start + 9)]
            events.append(mark("dot", finisher, start + 106, link=1))
        trace = as_trace(events)
        tracemalloc.start()
        try:
            assert timed(trace, LOOP.replace('"n":"2"', f'"n":"{trips}"'))[0]["dot"] == 100 * trips
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(8000)
    assert peak(24000) < 1.2 * few
