"""Whole programs with problems planted in them. The summary alone leads to each, with its line."""

import pytest

from support import DATA, cli, cli_json, python

pytestmark = pytest.mark.slow

ENTRIES = {
    "decode": {("copy-in-loop", 20), ("not-donated", 9), ("large-constant", 11)},
    "fsdp": {("upcast", 22), ("not-donated", 38), ("repeated-collective", 23), ("reduce-then-slice", 23)},
    "moe": {("reduce-in-loop", 12), ("large-intermediate", 17)},
    "rnn": {("unrolled-loop", 15), ("both-branches", 16), ("host-callback", 22)},
}
SENTENCES = {
    "decode": ["compiled 3 times at decode.py:27, because of pos: 0 -> 1", "for decode.py:22", "'cache'"],
    "fsdp": ["meets an f32 scalar", "`net` and `opt`", "4 all-gathers repeat another", "artefact"],
    "moe": ["all-reduce for `gather` at moe.py:16", "ragged matmul"],
    "rnn": ["because of lr: 0.1 -> 0.05", "16 times in a row", "lax.scan"],
}


@pytest.mark.parametrize("name", ENTRIES)
def test_the_summary_of_a_program_at_level_final_has_its_problems_and_no_others(name, tmp_path):
    program = DATA / "planted" / f"{name}.py"
    said = python("-m", "irlens", "run", "--level", "final", "-o", "dump", program, cwd=tmp_path).err
    assert said.endswith("Next: irlens summary dump\n")
    found = cli_json("summary", "dump")
    entries = [*found["findings"], *found["hints"]]
    assert {(entry["rule"], entry["source"]) for entry in entries} == {
        (rule, f"{program}:{line}") for rule, line in ENTRIES[name]
    }
    lines = cli("summary", "dump").out.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 120
    text = " ".join(" ".join(lines).split())
    assert [sentence for sentence in SENTENCES[name] if sentence not in text] == []
    assert text.count("Fix: ") == len(entries)
    for entry in entries:
        assert entry["command"] in text
        assert cli(*entry["command"].split()[1:]).out
