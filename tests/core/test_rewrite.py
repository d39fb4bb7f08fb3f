"""`irlens rewrite`, on text alone. `with_jax/test_rewrite_runs.py` runs what it writes."""

import gzip
import subprocess
import sys

import pytest

from gather_cases import (
    ASYNCHRONOUS,
    EXPECTED,
    LOOP,
    ORDERED,
    PERMUTE,
    PLAIN,
    RINGS,
    SAMPLES,
    SHARED_CALLEE,
    WRAPPED,
    module,
)
from support import cli, cli_json, environment, refusal

PERMUTED = module("""
    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      ROOT %mine = f32[4,16]{1,0} collective-permute(%shard), $PERMUTE
    }
    """)


@pytest.fixture
def rewritten(tmp_path):
    def rewrite(content):
        (tmp_path / "in.hlo").write_bytes(content.encode() if isinstance(content, str) else content)
        cli("rewrite", "in.hlo", "-o", "out.hlo")
        output = (tmp_path / "out.hlo").read_bytes()
        return output.decode() if isinstance(content, str) else output

    return rewrite


def test_the_gather_the_slice_and_the_offset_become_one_permute(rewritten):
    assert rewritten(PLAIN) == PERMUTED


def test_the_bytes_saved_count_every_trip(tmp_path):
    (tmp_path / "loop.hlo").write_text(LOOP)
    assert f"{3 * 7 * 4 * 16 * 4} bytes" in cli("rewrite", "loop.hlo").err


@pytest.mark.parametrize("name", [name for name, pairs in EXPECTED.items() if pairs is None])
def test_with_no_match_the_output_is_the_input_and_verbose_says_why(name):
    result = cli("rewrite", SAMPLES / name, "--verbose")
    assert result.out == (SAMPLES / name).read_text()
    assert "%all (line 5) is left alone: " in result.err


@pytest.mark.parametrize("name", RINGS)
def test_nothing_is_left_to_find_after_a_rewrite(rewritten, name):
    once = rewritten(RINGS[name])
    assert PERMUTE in once
    assert cli_json("check", "out.hlo")["findings"] == []
    assert rewritten(once) == once


@pytest.mark.parametrize("name", ["jax_ring", "jax_table"])
def test_a_fusion_that_only_sliced_goes_and_the_gather_s_metadata_stays(rewritten, name):
    before = (SAMPLES / f"{name}.after_optimizations.hlo").read_text()
    after = rewritten(before)
    (added,) = set(after.splitlines()) - set(before.splitlines())
    assert "ROOT %collective-permute.1 = f32[4,16]{1,0} collective-permute(" in added
    assert 'op_name="jit(exchange)/shard_map/all_gather"' in added
    assert "fus" not in after and "partition-id" not in after


def test_an_asynchronous_gather_still_overlaps_with_the_same_work(rewritten):
    assert rewritten(ASYNCHRONOUS) == module(
        """
        ENTRY %main {
          %shard = f32[4,16]{1,0} parameter(0)
          %collective-permute-start.1 = (f32[4,16]{1,0}, f32[4,16]{1,0}) collective-permute-start(%shard), $PERMUTE
          %busy = f32[4,16]{1,0} negate(%shard)
          %mine = f32[4,16]{1,0} collective-permute-done(%collective-permute-start.1)
          ROOT %sum = f32[4,16]{1,0} add(%mine, %busy)
        }
        """,
        ", is_scheduled=true",
    )


def test_shapes_signatures_and_parameters_follow_through_wrappers_and_fusions(rewritten):
    after = rewritten(WRAPPED)
    assert "[32,16]" not in after and "s32[] parameter" not in after
    assert "%fused (rows: f32[4,16]) -> f32[4,16] {\n  %rows = f32[4,16]{1,0} parameter(0)\n" in after
    assert "%begin = ((f32[4,16]{1,0}), f32[4,16]{1,0}, u32[]) async-start(%collective-permute-done" in after


def test_control_predecessors_stay_defined(rewritten):
    after = rewritten(ORDERED)
    assert (
        f"%all-gather = f32[4,16]{{1,0}} collective-permute(%shard), {PERMUTE}, control-predecessors={{%early}}"
        in after
    )
    assert "%id = u32[] partition-id()" in after
    assert "copy(%all-gather), control-predecessors={%late}" in after


def test_a_computation_that_another_caller_needs_is_copied(rewritten):
    after = rewritten(SHARED_CALLEE)
    assert SHARED_CALLEE[SHARED_CALLEE.index("%pick (") : SHARED_CALLEE.index("ENTRY")] in after
    assert "call(%all), to_apply=%pick.clone.1" in after


def test_in_a_scheduled_loop_a_copy_keeps_the_permute_from_writing_over_its_operand(rewritten):
    assert "%mine = f32[4,16]{1,0} copy(%all)" in rewritten(LOOP.replace("=8\n", "=8, is_scheduled=true\n", 1))


def test_the_permute_keeps_the_gather_s_layout_and_the_result_the_slice_s(rewritten):
    after = rewritten(PLAIN.replace("[32,16]{1,0}", "[32,16]{0,1}"))
    assert "%all = f32[4,16]{0,1} collective-permute(" in after
    assert "ROOT %mine = f32[4,16]{1,0} copy(%all)" in after


def test_an_operand_may_be_an_element_of_a_tuple(rewritten):
    text = LOOP.replace("all-gather(%x)", "all-gather(%state#1)").replace("(%all, %start", "(%all, %state#2")
    assert f"collective-permute(%state#1), {PERMUTE}" in rewritten(text)


def test_each_module_in_a_file_is_rewritten(rewritten):
    other = (SAMPLES / "runtime_offset.hlo").read_text()
    assert rewritten("// -----\n".join([PLAIN, other, PLAIN])) == "// -----\n".join([PERMUTED, other, PERMUTED])


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"// caf\xe9\r\n"])
def test_line_ends_a_byte_order_mark_and_stray_bytes_survive(rewritten, start):
    def saved(text):
        return start + text.encode().replace(b"\n", b"\r\n")

    assert rewritten(saved(PLAIN)) == saved(PERMUTED)


@pytest.mark.parametrize(
    "content", [gzip.compress(PLAIN.encode()), PLAIN.encode("utf-16"), f"Look:\n```\n{PLAIN}```\n".encode()]
)
def test_it_reads_compressed_wide_and_pasted_text(rewritten, content):
    assert rewritten(content) == PERMUTED.encode()


def test_it_works_in_a_pipe():
    command = [sys.executable, "-m", "irlens", "rewrite", "-"]
    assert subprocess.run(command, input=PLAIN, capture_output=True, text=True, env=environment()).stdout == PERMUTED


def test_it_never_overwrites_its_input(tmp_path):
    (tmp_path / "in.hlo").write_text(PLAIN)
    (tmp_path / "link.hlo").symlink_to("in.hlo")
    for target in ("in.hlo", "link.hlo"):
        assert "overwrite" in refusal("rewrite", "in.hlo", "-o", target)
    assert (tmp_path / "in.hlo").read_text() == PLAIN


def test_it_warns_of_elided_constants_and_says_how_to_get_them(tmp_path):
    (tmp_path / "in.hlo").write_text(PLAIN.replace("{4, 8, 12, 16, 20, 24, 28, 0}", "{...}"))
    notes = cli("rewrite", "in.hlo").err
    assert "the constant %table is elided" in notes
    assert "cannot be compiled faithfully" in notes and "xla_dump_large_constants" in notes


@pytest.mark.parametrize(("text", "message"), [("", "empty"), ("def f(): pass", "not HLO"), (PLAIN[:-30], "truncated")])
def test_bad_input_is_refused(tmp_path, text, message):
    (tmp_path / "in.hlo").write_text(text)
    assert message in refusal("rewrite", "in.hlo")


def test_a_malformed_computation_is_refused_and_not_edited(tmp_path):
    (tmp_path / "in.hlo").write_text(PLAIN.replace("parameter(0)", "parameter(x)"))
    assert "in.hlo:3: the parameters of %main" in refusal("rewrite", "in.hlo")


def test_a_directory_or_a_missing_file_is_refused():
    assert "irlens show" in refusal("rewrite", ".")
    assert "cannot be read" in refusal("rewrite", "missing.hlo")
