"""The rewrite is proven by running modules before and after it."""

import random

import numpy as np
import pytest
from jaxlib._hlo import hlo_module_from_text

from gather_cases import EXPECTED, RINGS, SAMPLES
from hlo_runner import run
from irlens_instrument.transforms.rewrite import rewrite

pytestmark = pytest.mark.one_release

SHARDS = np.random.default_rng(0).normal(size=(8, 4, 16)).astype(np.float32)
MATCHING = [name for name, pairs in EXPECTED.items() if pairs]

GROUPS = {
    "[1,8]<=[8]": [[0, 1, 2, 3, 4, 5, 6, 7]],
    "[4,2]<=[8]": [[0, 1], [2, 3], [4, 5], [6, 7]],
    "[2,4]<=[4,2]T(1,0)": [[0, 2, 4, 6], [1, 3, 5, 7]],
    "[2,4]<=[2,2,2]T(1,2,0)": [[0, 4, 1, 5], [2, 6, 3, 7]],
    "mesh['a'=2,'b'=4] {'a'}": [[0, 4], [1, 5], [2, 6], [3, 7]],
    "mesh['a'=2,'b'=4] {'b','a'}": [[0, 4, 1, 5, 2, 6, 3, 7]],
}


def assert_runs_the_same(text, shards):
    result = rewrite(text, "module")
    assert result.replaced, result.kept
    assert " all-gather(" not in result.text
    for before, after in zip(run(text, shards), run(result.text, shards), strict=True):
        assert before.tobytes() == after.tobytes()
    return result


@pytest.mark.parametrize("name", [name for name in MATCHING if not name.startswith("jax_")])
def test_a_rewritten_sample_computes_the_same(name):
    text = (SAMPLES / name).read_text()
    assert_runs_the_same(text, SHARDS)


@pytest.mark.parametrize("name", ["loop", "shared callee", "gather in a callee", "by hand"])
def test_a_rewrite_across_computations_computes_the_same(name):
    assert_runs_the_same(RINGS[name], SHARDS)


@pytest.mark.parametrize(
    "text", [*RINGS.values(), *((SAMPLES / n).read_text() for n in MATCHING)], ids=[*RINGS, *MATCHING]
)
def test_jaxlib_parses_what_the_rewrite_writes(text):
    printed = hlo_module_from_text(rewrite(text, "module").text).to_string()
    assert "source_target_pairs" in printed
    assert "replica_groups" not in printed


def shape(sizes, layout=None):
    return f"f32[{','.join(map(str, sizes))}]" + (f"{{{','.join(map(str, layout))}}}" if layout else "")


def offset_lines(rng, offsets):
    """Instructions that leave `offsets[partition]` in the s32 %offset, by one of several detours."""

    def lookup(element, values):
        return [
            f"%table = {element}[8] constant({{{', '.join(map(str, values))}}})",
            f"%entry = {element}[1] dynamic-slice(%table, %id), dynamic_slice_sizes={{1}}",
            f"%raw = {element}[] reshape(%entry)",
        ]

    match rng.choice(["table", "overflow", "quotient", "select", "iota"]):
        case "table":
            return [*lookup(rng.choice(["s8", "s32", "s64"]), offsets), "%offset = s32[] convert(%raw)"]
        case "overflow":
            return [
                *lookup("u8", [(offset - 200) % 256 for offset in offsets]),
                "%shift = u8[] constant(200)",
                "%sum = u8[] add(%raw, %shift)",
                "%signed = s8[] convert(%sum)",
                "%offset = s32[] convert(%signed)",
            ]
        case "quotient":
            return [
                *lookup("s32", [-3 * offset - rng.randrange(3) * np.sign(offset) for offset in offsets]),
                "%divisor = s32[] constant(-3)",
                "%offset = s32[] divide(%raw, %divisor)",
            ]
        case "select":
            lines = [f"%v0 = s32[] constant({offsets[0]})"]
            for p in range(1, 8):
                lines += [
                    f"%p{p} = u32[] constant({p})",
                    f"%is{p} = pred[] compare(%id, %p{p}), direction=GE",
                    f"%o{p} = s32[] constant({offsets[p]})",
                    f"%v{p} = s32[] select(%is{p}, %o{p}, %v{p - 1})",
                ]
            return [*lines, "%offset = s32[] copy(%v7)"]
    return [
        f"%base = s32[8] constant({{{', '.join(str(offset - p) for p, offset in enumerate(offsets))}}})",
        "%count = s32[8] iota(), iota_dimension=0",
        "%table = s32[8] add(%base, %count)",
        "%entry = s32[1] dynamic-slice(%table, %id), dynamic_slice_sizes={1}",
        "%offset = s32[] reshape(%entry)",
    ]


def generated(rng):
    """A module, the shape of its shard, and the pairs that it was built from."""
    spelling, groups = rng.choice(list(GROUPS.items()))
    if rng.random() < 0.4:
        groups = np.reshape(rng.sample(range(8), 8), (rng.choice([1, 2, 4]), -1)).tolist()
        spelling = str(groups).replace("[", "{").replace("]", "}")
    parts = len(groups[0])
    shard = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
    axis = rng.randrange(len(shard))
    offsets, pairs = [0] * 8, []
    for group in groups:
        for reader, block in zip(group, rng.sample(range(parts), parts), strict=True):
            beyond = {0: -1, parts - 1: 1}.get(block, 0) * rng.choice([0, 9])
            offsets[reader] = block * shard[axis] + beyond
            pairs.append((group[block], reader))
    whole = [size * parts if at == axis else size for at, size in enumerate(shard)]
    order = rng.sample(range(len(shard)), len(shard))
    lines = [
        f"%shard = {shape(shard)} parameter(0)",
        f"%all = {shape(whole, order)} all-gather(%shard), channel_id=1, replica_groups={spelling}, "
        f"dimensions={{{axis}}}, use_global_device_ids=true",
        "%id = u32[] partition-id()",
        "%ignored = s32[] constant(5)",
        *offset_lines(rng, offsets),
    ]
    part = shard
    match rng.choice(["copy", "transpose", "reshape"]):
        case "copy":
            lines.append(f"%view = {shape(whole)} copy(%all)")
        case "transpose":
            whole, part, axis = [whole[at] for at in order], [shard[at] for at in order], order.index(axis)
            lines.append(f"%view = {shape(whole)} transpose(%all), dimensions={{{','.join(map(str, order))}}}")
        case "reshape":
            whole, part = [*shard[:axis], parts, *shard[axis:]], [*shard[:axis], 1, *shard[axis:]]
            lines[-1] = lines[-1].replace("%offset", "%rows")
            lines += [
                f"%size = s32[] constant({shard[axis]})",
                "%offset = s32[] divide(%rows, %size)",
                f"%view = {shape(whole)} reshape(%all)",
            ]
    starts = ", ".join("%offset" if at == axis else "%ignored" for at in range(len(whole)))
    sizes = ",".join(map(str, part))
    lines.append(f"ROOT %mine = {shape(part)} dynamic-slice(%view, {starts}), dynamic_slice_sizes={{{sizes}}}")
    return "HloModule m, num_partitions=8\n\nENTRY %main {\n  " + "\n  ".join(lines) + "\n}\n", shard, sorted(pairs)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_a_generated_exchange_is_bit_identical_after_the_rewrite(seed):
    text, shard, pairs = generated(random.Random(seed))
    shards = np.random.default_rng(seed).normal(size=(8, *shard)).astype(np.float32)
    assert list(assert_runs_the_same(text, shards).replaced[0].pairs) == pairs
