"""Modules in which each of 8 partitions gathers all shards and slices one."""

import json
import textwrap

from support import DATA

SAMPLES = DATA / "gather_slice"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())

GROUPS = "replica_groups={{0,1,2,3,4,5,6,7}}"
GATHER = f"channel_id=1, {GROUPS}, dimensions={{0}}, use_global_device_ids=true"
RING = [[owner, (owner - 1) % 8] for owner in range(8)]
PERMUTE = "channel_id=1, source_target_pairs={{0,7},{1,0},{2,1},{3,2},{4,3},{5,4},{6,5},{7,6}}"
OFFSET = """\
  %id = u32[] partition-id()
  %zero = s32[] constant(0)
  %table = s32[8]{0} constant({4, 8, 12, 16, 20, 24, 28, 0})
  %entry = s32[1]{0} dynamic-slice(%table, %id), dynamic_slice_sizes={1}
  %offset = s32[] reshape(%entry)"""


def module(text, header=""):
    """`$GATHER`, `$GROUPS`, `$PERMUTE` and a line `$OFFSET` stand for the texts above."""
    text = textwrap.dedent(text).replace("  $OFFSET", OFFSET)
    for name, value in {"$GATHER": GATHER, "$GROUPS": GROUPS, "$PERMUTE": PERMUTE}.items():
        text = text.replace(name, value)
    return f"HloModule m, num_partitions=8{header}\n{text}"


PLAIN = module("""
    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      %all = f32[32,16]{1,0} all-gather(%shard), $GATHER
      $OFFSET
      ROOT %mine = f32[4,16]{1,0} dynamic-slice(%all, %offset, %zero), dynamic_slice_sizes={4,16}
    }
    """)

LOOP = module("""
    %body (state: (s32[], f32[4,16], s32[])) -> (s32[], f32[4,16], s32[]) {
      %state = (s32[], f32[4,16]{1,0}, s32[]) parameter(0)
      %i = s32[] get-tuple-element(%state), index=0
      %x = f32[4,16]{1,0} get-tuple-element(%state), index=1
      %start = s32[] get-tuple-element(%state), index=2
      %all = f32[32,16]{1,0} all-gather(%x), $GATHER
      %one = s32[] constant(1)
      %mine = f32[4,16]{1,0} dynamic-slice(%all, %start, %i), dynamic_slice_sizes={4,16}
      %next = s32[] add(%i, %one)
      ROOT %result = (s32[], f32[4,16]{1,0}, s32[]) tuple(%next, %mine, %start)
    }

    %test (tested: (s32[], f32[4,16], s32[])) -> pred[] {
      %tested = (s32[], f32[4,16]{1,0}, s32[]) parameter(0)
      %count = s32[] get-tuple-element(%tested), index=0
      %three = s32[] constant(3)
      ROOT %again = pred[] compare(%count, %three), direction=LT
    }

    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      $OFFSET
      %initial = (s32[], f32[4,16]{1,0}, s32[]) tuple(%zero, %shard, %offset)
      %loop = (s32[], f32[4,16]{1,0}, s32[]) while(%initial), condition=%test, body=%body
      ROOT %out = f32[4,16]{1,0} get-tuple-element(%loop), index=1
    }
    """)

# One caller passes the gather and the other a table, so the rewrite must not change %pick for both.
SHARED_CALLEE = module("""
    %pick (rows: f32[32,16], at: s32[]) -> f32[4,16] {
      %rows = f32[32,16]{1,0} parameter(0)
      %at = s32[] parameter(1)
      %picked = f32[4,16]{1,0} dynamic-slice(%rows, %at, %at), dynamic_slice_sizes={4,16}
      ROOT %doubled = f32[4,16]{1,0} add(%picked, %picked)
    }

    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      %all = f32[32,16]{1,0} all-gather(%shard), $GATHER
      $OFFSET
      %local = f32[32,16]{1,0} iota(), iota_dimension=0
      %theirs = f32[4,16]{1,0} call(%all, %offset), to_apply=%pick
      %ours = f32[4,16]{1,0} call(%local, %offset), to_apply=%pick
      ROOT %sum = f32[4,16]{1,0} add(%theirs, %ours)
    }
    """)

GATHER_IN_CALLEE = module("""
    %collect (part: f32[4,16]) -> (f32[32,16], f32[4,16]) {
      %part = f32[4,16]{1,0} parameter(0)
      %all = f32[32,16]{1,0} all-gather(%part), $GATHER
      ROOT %both = (f32[32,16]{1,0}, f32[4,16]{1,0}) tuple(%all, %part)
    }

    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      $OFFSET
      %first = (f32[32,16]{1,0}, f32[4,16]{1,0}) call(%shard), to_apply=%collect
      %rows = f32[32,16]{1,0} get-tuple-element(%first), index=0
      %once = f32[4,16]{1,0} dynamic-slice(%rows, %offset, %zero), dynamic_slice_sizes={4,16}
      %second = (f32[32,16]{1,0}, f32[4,16]{1,0}) call(%once), to_apply=%collect
      %more = f32[32,16]{1,0} get-tuple-element(%second), index=0
      ROOT %twice = f32[4,16]{1,0} dynamic-slice(%more, %offset, %zero), dynamic_slice_sizes={4,16}
    }
    """)

ASYNCHRONOUS = module(
    """
    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      %all-gather-start = (f32[4,16]{1,0}, f32[32,16]{1,0}) all-gather-start(%shard), $GATHER
      %busy = f32[4,16]{1,0} negate(%shard)
      $OFFSET
      %all-gather-done = f32[32,16]{1,0} all-gather-done(%all-gather-start)
      %mine = f32[4,16]{1,0} dynamic-slice(%all-gather-done, %offset, %zero), dynamic_slice_sizes={4,16}
      ROOT %sum = f32[4,16]{1,0} add(%mine, %busy)
    }
    """,
    ", is_scheduled=true",
)

WRAPPED = module(
    """
    %gathering (part: f32[4,16]) -> f32[32,16] {
      %part = f32[4,16]{1,0} parameter(0)
      ROOT %all = f32[32,16]{1,0} all-gather(%part), $GATHER
    }

    %fused (at: s32[], rows: f32[32,16]) -> f32[4,16] {
      %at = s32[] parameter(0)
      %rows = f32[32,16]{1,0} parameter(1)
      %picked = f32[4,16]{1,0} dynamic-slice(%rows, %at, %at), dynamic_slice_sizes={4,16}
      ROOT %negated = f32[4,16]{1,0} negate(%picked)
    }

    %slicing (p: s32[], q: f32[32,16]) -> f32[4,16] {
      %p = s32[] parameter(0)
      %q = f32[32,16]{1,0} parameter(1)
      ROOT %fusion = f32[4,16]{1,0} fusion(%p, %q), kind=kLoop, calls=%fused
    }

    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      %all-gather-start = ((f32[4,16]{1,0}), f32[32,16]{1,0}) async-start(%shard), calls=%gathering
      $OFFSET
      %all-gather-done = f32[32,16]{1,0} async-done(%all-gather-start)
      %begin = ((s32[], f32[32,16]{1,0}), f32[4,16]{1,0}, u32[]) async-start(%offset, %all-gather-done), calls=%slicing
      ROOT %end = f32[4,16]{1,0} async-done(%begin)
    }
    """,
    ", is_scheduled=true",
)

ORDERED = module(
    """
    ENTRY %main {
      %shard = f32[4,16]{1,0} parameter(0)
      %early = f32[4,16]{1,0} negate(%shard)
      %all-gather = f32[32,16]{1,0} all-gather(%shard), $GATHER, control-predecessors={%early}
      $OFFSET
      %late = f32[4,16]{1,0} abs(%early), control-predecessors={%all-gather, %id}
      %mine = f32[4,16]{1,0} dynamic-slice(%all-gather, %offset, %zero), dynamic_slice_sizes={4,16},
        control-predecessors={%late}
      ROOT %sum = f32[4,16]{1,0} add(%mine, %late)
    }
    """,
    ", is_scheduled=true",
)

BY_HAND = module("""
    // Typed operands, no sigils, wrapped lines.
    ENTRY main {
      shard = f32[4,16]{0,1} parameter(0)   // mine
      all = f32[32,16]{0,1} all-gather(f32[4,16]{0,1} shard),
          $GATHER
      id = u32[] partition-id()  four = u32[] constant(4)
      start = u32[] multiply(u32[] add(id, u32[] constant(1)), four)
      size = u32[] constant(32)
      offset = u32[] remainder(start, size)
      /* the slice */ mine = f32[4,16]{1,0} dynamic-slice(f32[32,16]{0,1} all, u32[] offset, u32[] offset),
          dynamic_slice_sizes={4,16}
      out = f32[4,16]{1,0} negate(f32[4,16]{1,0} mine)
    }
    """)

RINGS = {
    "plain": PLAIN,
    "loop": LOOP,
    "shared callee": SHARED_CALLEE,
    "gather in a callee": GATHER_IN_CALLEE,
    "asynchronous": ASYNCHRONOUS,
    "wrapped": WRAPPED,
    "ordered": ORDERED,
    "by hand": BY_HAND,
}
