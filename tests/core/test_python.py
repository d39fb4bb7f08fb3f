"""The Python interface, against the commands that call it."""

import dataclasses
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

import irlens
from support import DATA, EXAMPLES, cli, write_dump

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

INSIDE, GPU, TVM = "cpu_hoisting_inside_every_pass", "gpu_hoisting_auto_every_pass", "format_1_tvm"
TINY = EXAMPLES / "tiny-hlo.txt"
GATHERS = DATA / "gather_slice"

QUESTIONS = [
    ("format_1_xla", "list", lambda r: r.compile_table()),
    (INSIDE, "passes", lambda r: r.pass_table()),
    (TVM, "passes --changed --nested --sort time", lambda r: r.pass_table(changed=True, nested=True, sort="time")),
    (TVM, "passes --no-op --function main", lambda r: r.pass_table(no_op=True, function="main")),
    (TVM, "show 3 --before --function main", lambda r: r.show(3, before=True, function="main")),
    (INSIDE, "skeleton", lambda r: r.skeleton()),
    (TVM, "skeleton --at frontend", lambda r: r.skeleton(at="frontend")),
    (
        GPU,
        "skeleton --at 59 --op communication --name --topology --bytes",
        lambda r: r.skeleton(at=59, op="communication", name=True, topology=True, bytes=True),
    ),
    (GPU, "skeleton --fusion-stats --module 1 --rank 0", lambda r: r.skeleton(fusion_stats=True, module=1, rank=0)),
    (GPU, "diff 60", lambda r: r.diff(60)),
    (GPU, "diff 3 60 --mode structure", lambda r: r.diff(3, "60", mode="structure")),
    (TVM, "diff final --mode text -U 1 --function main", lambda r: r.diff(mode="text", context=1, function="main")),
    (INSIDE, f"diff {TINY}", lambda r: r.diff(TINY)),
    (INSIDE, f"diff {TINY}", lambda r: r.diff(irlens.load(TINY))),
    (GPU, "blame --op all-reduce", lambda r: r.blame(op="all-reduce")),
    (GPU, "blame --op all-redoce", lambda r: r.blame(op="all-redoce")),
    (TVM, "blame --text ramp|Ramp", lambda r: r.blame(text=re.compile("ramp|Ramp"))),
    (INSIDE, "blame --source jax_hoisting.py:29", lambda r: r.blame(source="jax_hoisting.py:29")),
    (INSIDE, "check --verbose", lambda r: r.check(verbose=True)),
    (TVM, "check", lambda r: r.check()),
    (
        INSIDE,
        "check --rule budget --max-bytes 1MiB --max-count all-reduce=2",
        lambda r: r.check(rule="budget", max_bytes="1MiB", max_count={"all-reduce": 2}),
    ),
]


def assert_same_as_command(result, *command):
    text = cli(*command, code=None)
    assert f"{result}\n" == text.out
    assert [f"irlens: {note}" for note in result.notes] == text.err.splitlines()
    assert result.to_json() == cli(*command, "--json", code=None).json


@pytest.mark.parametrize(("name", "command", "ask"), QUESTIONS, ids=[each[1].split("/")[0] for each in QUESTIONS])
def test_str_is_the_commands_text_and_to_json_its_json(dump, name, command, ask):
    verb, *flags = command.split(maxsplit=1) if str(TINY) in command else command.split()
    assert_same_as_command(ask(irlens.load(dump(name))), verb, dump(name), *flags)


@pytest.mark.parametrize("given", [str, Path, irlens.load, lambda path: irlens.load(path).compiles[0]])
def test_compare_takes_paths_recordings_and_compiles(dump, given):
    first, second = dump(INSIDE), dump("cpu_hoisting_outside_every_pass")
    assert_same_as_command(irlens.compare(given(first), given(second)), "compare", first, second)
    assert_same_as_command(irlens.compare(given(first), second, at=3), "compare", first, second, "--at", 3)


def test_the_fields_hold_the_answer(dump):
    compile = irlens.load(dump(GPU)).compiles[0]
    hoisting = compile.find("while-loop-all-reduce-code-motion")
    assert compile.skeleton(at=59).communication == {"all-reduce": 6}
    assert (hoisting.skeleton().communication, hoisting.skeleton().total_bytes) == ({"all-reduce": 1}, 4096)
    assert hoisting.diff(mode="structure").changes[0] == "all-reduce moved out of while (6 trips)"
    assert (hoisting.diff().added, hoisting.diff().removed) == (hoisting.added, hoisting.removed)
    events = compile.blame(op="all-reduce").events
    assert [(each.pass_id, each.kind, each.count_after) for each in events] == [
        ("3.3", "introduced", 6),
        ("60", "moved", 1),
    ]
    both = irlens.compare(compile, dump(INSIDE))
    assert (both.same, [(row.op, row.counts) for row in both.collectives]) == (False, [("all-reduce", (1, 6))])


def test_a_result_cannot_be_changed_and_so_cannot_change_a_later_one():
    recording = irlens.load(TINY)
    result, before = recording.skeleton(), str(recording.skeleton())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.total_bytes = 0
    with pytest.raises(TypeError):
        result.communication["all-reduce-start"] = 0
    result.to_json()["communication"]["by_op"].clear()
    assert str(result) == str(recording.skeleton()) == before


def test_no_result_hands_out_a_list_or_a_dictionary_of_its_analysis(dump):
    recording = irlens.load(dump(GPU))
    results = [recording.skeleton(overlap=True), recording.diff(60), recording.blame(op="all-reduce")]
    results += [recording.why("jax_hoisting.py:30"), recording.check(), recording.memory()]
    results += [irlens.compare(recording, dump(INSIDE))]
    for result in results:
        values = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
        assert [name for name, value in values.items() if isinstance(value, list | dict)] == []


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.skeleton(op="collectives"), "op must be one of all, communication, computation"),
        (lambda r: r.diff(1, mode="words"), "mode must be one of"),
        (lambda r: r.pass_table(changed=True, no_op=True), "exclude each other"),
        (lambda r: r.blame(), "exactly one of"),
        (lambda r: r.blame(op="dot", text="dot"), "exactly one of"),
        (lambda r: r.check(max_count={"allgather": 0}), "'allgather' is not a collective"),
        (lambda r: r.check(max_bytes="lots"), "takes a size"),
        (lambda r: r.check(rule=["fast"]), "there is no rule 'fast'"),
        (lambda r: r.show(1.5), "1.5 is no pass"),
        (lambda r: irlens.compare(r), "holds one rank"),
    ],
)
def test_a_bad_argument_is_an_input_error(dump, ask, message):
    with pytest.raises(irlens.InputError, match=message):
        ask(irlens.load(dump(INSIDE)))


def test_a_pass_of_another_compile_is_not_taken_for_the_one_with_its_number(dump):
    with pytest.raises(irlens.InputError, match="belongs to"):
        irlens.load(dump(INSIDE)).diff(irlens.load(dump(GPU)).compiles[0].passes[3])


@pytest.fixture
def two_compiles():
    """The smaller one gathers."""
    write_dump(Path("both/passes_dump_large"), (DATA / "hlo/transformer_gpu_jax0.12.hlo").read_text(), suffix=".hlo")
    write_dump(Path("both/passes_dump_small"), (GATHERS / "table.hlo").read_text(), suffix=".hlo")
    return Path("both")


def test_a_note_is_a_warning_and_comes_with_an_error_too(two_compiles):
    with pytest.warns(irlens.IrlensWarning, match="holds 2 compiles; this is the largest"):
        irlens.load(two_compiles.resolve()).skeleton()
    with pytest.raises(irlens.InputError) as raised:
        irlens.load(two_compiles).show("fusion")
    assert "this is the largest" in raised.value.__notes__[0]


def test_the_guard_covers_every_compile_and_raises_the_report(two_compiles):
    result = irlens.load(two_compiles).check()
    assert [(each.compile, each.rule, each.line) for each in result.findings] == [("small", "gather-then-slice", 5)]
    assert_same_as_command(result, "check", two_compiles)
    with pytest.raises(AssertionError, match=r"(?s)gather-then-slice.*compile +2 \(small\).*over 2 compiles"):
        result.raise_for_findings()
    irlens.load(two_compiles).check(module="large").raise_for_findings()


@pytest.mark.parametrize("damage", ["truncated", "unreadable"])
def test_the_guard_does_not_pass_what_it_could_not_see(two_compiles, damage):
    shutil.copytree(two_compiles / "passes_dump_small", two_compiles / "passes_dump_third")
    if damage == "truncated":
        (two_compiles / "passes_dump_third/00_frontend.hlo").write_text((GATHERS / "table.hlo").read_text()[:-40])
    else:
        (two_compiles / "passes_dump_third/manifest.json").write_text("{")
    with pytest.raises(AssertionError, match=r"(?s)passes_dump_third.*Unknown"):
        irlens.load(two_compiles).check(rule="budget", max_count={"all-to-all": 1000}).raise_for_findings()
    seen = irlens.load(two_compiles).check()
    assert len(seen.findings) == 1 and not seen.scope.complete


def test_the_guard_does_not_pass_a_block_that_compiled_nothing():
    with irlens.trace("empty") as recording:
        pass
    with pytest.raises(irlens.InputError, match="nothing was recorded"):
        recording.check(max_count={"all-gather": 0})


def test_the_origin_of_a_finding_is_where_blame_last_introduces_it():
    """The gather comes, goes and comes again, so that a bisection could stop at either arrival."""
    gathers = (GATHERS / "table.hlo").read_text()
    plain = "HloModule exchange, num_partitions=8\n\nENTRY %main {\n  ROOT %shard = f32[4,16] parameter(0)\n}\n"
    steps = [("First", gathers), ("Keep", gathers), ("Still", gathers), ("Drop", plain), ("Again", gathers)]
    compile = irlens.load(write_dump(Path("d"), plain, *steps, suffix=".hlo"))
    last = compile.blame(op="all-gather").events[-1]
    assert compile.check().findings[0].introduced_by.pass_name == last.pass_name == "Again"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_from_a_dump_stays_text_in_a_notebook():
    markup = "<img src=x onerror=alert(1)>"
    before = (GATHERS / "table.hlo").read_text()
    after = before.replace(
        "use_global", f'metadata={{op_name="{markup}" source_file="{markup}" source_line=1}}, use_global'
    )
    after = after.replace("channel_id=1", "channel_id=2")
    path = write_dump(Path(f"passes_dump_{markup}"), before, (markup, after), suffix=".hlo")
    (path / f"01_{markup}.log").write_text(markup)
    recording = irlens.load(path)
    shown = [
        recording.compile_table(),
        recording.pass_table(),
        recording.show(),
        recording.skeleton(),
        recording.check(),
    ]
    shown += [
        recording.diff(1),
        recording.compiles[0].passes[0],
        recording.blame(text=markup),
        irlens.compare(path, TINY),
    ]
    for each in shown:
        page = Page(each._repr_html_())
        assert markup in page.text
        assert page.tags <= {"div", "span", "table", "thead", "tbody", "tr", "th", "td"}


def test_a_long_result_is_cut_in_a_notebook_and_says_so():
    recording = irlens.load(DATA / "hlo/transformer_cpu_jax0.4.hlo")
    assert (
        len(str(recording.show()).split("\n")) > 1002 == len(Page(recording.show()._repr_html_()).text.split("\n")) + 1
    )
    assert "print() shows" in recording.show()._repr_html_() and "print() shows" in repr(recording.show())
