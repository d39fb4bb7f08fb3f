"""Why XLA did not fuse an op: the other side, the cause in plain words, and the bytes."""

import math
import re
import shutil
from pathlib import Path

import pytest

from support import cli, cli_json

MIB = 1 << 20


def flowing(*words):
    return " ".join(cli("why", *words).out.split())


def test_bitcasts_are_seen_through_to_the_op_that_takes_no_fusion(dump):
    path = dump("h100_mixed")
    unfused = cli_json("why", path, "input_transpose_fusion.1")["unfused"]
    assert unfused["logged"] == "not fusing because there are only bitcast users"
    assert [consumer["name"] for consumer in unfused["consumers"]] == ["cholesky.0"]
    # It is f32[512,512].
    assert (unfused["written_bytes"], unfused["bytes"]) == (MIB, 2 * MIB)
    text = flowing(path, "input_transpose_fusion.1")
    assert "not fused into %cholesky.0 (others.py:95). That consumer is a custom call" in text
    assert "moves 2.0 MiB in each execution: 1.0 MiB is written once" in text and "bitcast users" not in text


def test_each_consumer_reads_it_again_and_a_librarys_workspace_is_not_counted(dump):
    path = dump("h100_conv")
    weights = cli_json("why", path, "wrapped_transpose.1")["unfused"]
    assert (len(weights["consumers"]), weights["bytes"]) == (3, 4 * weights["written_bytes"])
    call = cli_json("why", path, "cudnn-conv.3")
    dimensions = re.match(r"f32\[(\d+),(\d+),(\d+),(\d+)\]", call["shape"]).groups()
    assert call["unfused"]["written_bytes"] == 4 * math.prod(map(int, dimensions))
    assert "It is a cuDNN call" in call["reasons"][-1]


def test_what_a_loop_reads_is_unknown(dump):
    assert cli_json("why", dump("h100_mixed"), "wrapped_iota")["unfused"]["bytes"] is None
    assert "That consumer is a loop" in (text := flowing(dump("h100_mixed"), "wrapped_iota"))
    assert "How much of that is read back is unknown" in text


def with_last_steps(dump, *steps):
    """The recording, with more steps about one of its fusions at the end of its log."""
    (log,) = Path(shutil.copytree(dump("h100_conv"), "d")).glob("*/artifacts/priority_fusion_dump.txt")
    history = cli_json("why", "d", "loop_select_fusion")["history"]
    name = next(step["name"] for step in history if step["pass"] == "priority-fusion")
    texts = (
        f'fusion_steps {{\n  {kind} {{\n    producer_name: "{name}"\n    {rest}\n  }}\n}}\n' for kind, rest in steps
    )
    log.write_text(log.read_text() + "".join(texts))
    return flowing("d", "loop_select_fusion")


@pytest.mark.parametrize(
    ("logged", "said"),
    [
        ("not fusing into the output of the root instruction", "the result of its computation"),
        ("do not fuse into the in-place operand of scatter", "A scatter updates it in place"),
        ("Producer uses the in-place operand of a scatter", "a consumer's scatter updates in place"),
        ("shared memory usage would be over the budget of 49152B", "more shared memory than a block has"),
        ("over 8 unnested reductions in fusion", "more reductions than XLA allows"),
        ("the fusion would result in an overly large code duplication", "repeated too often"),
        ("DUS and slice index mismatch", "a consumer updates in place"),
        ("Fusion can not be tiled with SymbolicTileAnalysis: x", "no tiling that suits both"),
        ("a reason of a later release", 'log says "a reason of a later release"'),
    ],
)
def test_a_reason_is_put_in_plain_words_and_one_that_is_not_known_is_quoted(dump, logged, said):
    assert said in with_last_steps(dump, ("producer_ineligible", f'reason: "{logged}"'))


@pytest.mark.parametrize("was_queued", [False, True])
def test_estimates_are_given_only_where_the_log_has_them_whole(dump, was_queued):
    gain, loss = (("update_priority", f"us_fused: {fused}\n    us_unfused: 5") for fused in (4, 7))
    text = with_last_steps(dump, *[gain] * was_queued, loss)
    assert "would be slower" in text and ("7 us, against 5 us apart" in text) != was_queued
