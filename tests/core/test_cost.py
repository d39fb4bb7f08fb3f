"""`irlens cost` on recordings and profiles from an H100, and on library calls that no test can compile."""

import re
import shutil
from pathlib import Path

import pytest

import irlens
from h100_profiles import unpacked
from irlens_instrument.ir.cost.work import repeated
from support import EXAMPLES, at_level_final, cli, cli_json, refusal

BANDWIDTH, BF16 = 3.35e12, 989e12


def gpt_flops(layers):
    """Three matmuls for each weight in each token, and six for each layer's attention."""
    return 6 * 8192 * (7_077_888 * layers + 6_291_456) + layers * 6 * 12_884_901_888


@pytest.fixture(scope="module")
def runs(tmp_path_factory, dump):
    """The raw dumps of the profiled programs, with the description of their GPU."""
    directory = unpacked(tmp_path_factory.mktemp("profiles"))
    description = next(dump("h100_scan").glob("*/artifacts/gpu_target_config.pbtxt"))
    for thunks in directory.glob("*/dump/*.thunk_sequence.txt"):
        shutil.copy(description, str(thunks).replace("thunk_sequence.txt", "gpu_target_config.pbtxt"))
    return directory


def entry(*instructions):
    Path("module.hlo").write_text(
        "HloModule m\nENTRY %main {\n" + "".join(f"  {one}\n" for one in instructions) + "}\n"
    )
    return "module.hlo"


def call(target, operands, result, attributes=""):
    parameters = [f"%p{number} = {shape} parameter({number})" for number, shape in enumerate(operands)]
    names = ", ".join(f"%p{number}" for number in range(len(operands)))
    own = f'ROOT %call = {result} custom-call({names}), custom_call_target="{target}"{attributes}'
    return cli_json("cost", entry(*parameters, own))


def test_the_matmuls_of_a_gpt_have_the_flops_of_the_formula_at_any_pass(dump, runs):
    (compile,) = irlens.load(dump("h100_twice") / "first").compiles
    places = ["frontend", *(step.id for step in compile.passes[::12]), "final"]
    assert {compile.cost(at=at).to_json()["matmul_flops"] for at in places} == {gpt_flops(4)}
    found = cli_json("cost", runs / "gpt" / "dump")
    matmuls = [op for op in found["ops"] if op["kind"] == "matmul"]
    assert found["exact"] and (len(matmuls), found["matmul_flops"]) == (18 * 2 + 3, gpt_flops(2))
    assert {(op["precision"], op["runner"], op["kernel"] is None) for op in matmuls} == {
        ("bf16", "Triton", False),
        ("bf16", "cuBLAS", True),
    }


def test_the_rates_are_the_recordings_and_set_each_floor(dump):
    found = cli_json("cost", dump("h100_twice") / "first")
    device = found["device"]
    rates = device["matrix_flops"]["bf16"], device["matrix_flops"]["tf32"], device["flops"], device["bandwidth"]
    assert rates == pytest.approx((BF16, 495e12, 66.9e12, BANDWIDTH), rel=0.002) and device["l2_bytes"] == 50 << 20
    for op in found["ops"]:
        times = {"compute": op["matmul_flops"] / BF16, "memory": op["bytes"] / BANDWIDTH}
        assert op["floor_seconds"] == pytest.approx(max(times.values()), rel=0.002)
        assert op["bound"] == max(times, key=times.get)
    for key in ("flops", "bytes", "floor_seconds"):
        sums = [sum(row[key] for row in found[rows]) for rows in ("ops", "lines", "kinds")]
        assert sums == pytest.approx([found["total"][key]] * 3)


@pytest.mark.parametrize(("name", "count"), [("gpt", 3), ("mixed", 4), ("scan", 3)])
def test_no_op_beats_its_floor_unless_l2_explains_it_and_its_row_says_so(runs, name, count):
    arguments = runs / name / "dump", "--profile", runs / name / "profile"
    found = cli_json("cost", *arguments)
    faster = [op for op in found["ops"] if op["seconds"] and op["seconds"] < (op["floor_seconds"] or 0)]
    for op in faster:
        assert op["below_floor"] == ("fits in L2" if op["fits_in_l2"] else "fits partly in L2")
        assert op["fits_in_l2"] or op["seconds"] > 0.92 * op["floor_seconds"]
    assert ("in L2)" in cli("cost", *arguments, "--top", 0).out) == bool(faster)
    measured = cli_json("skeleton", *arguments)["profile_totals"]["seconds"]
    assert (found["runs"], found["exact"]) == (count, True)
    assert found["total"]["seconds"] == pytest.approx(measured / count)
    gains = [op["seconds"] - (op["floor_seconds"] or 0) for op in found["ops"] if op["seconds"] is not None]
    assert gains == sorted(gains, reverse=True)


def test_a_loop_counts_each_trip(dump):
    # Each of six layers has a matmul and its two gradients.
    assert cli_json("cost", dump("h100_scan"))["matmul_flops"] == 6 * 3 * 2 * 4096 * 2048 * 2048


def test_cudnn_and_the_solvers_are_known_before_and_after_the_passes(dump):
    for at in ("frontend", "final"):
        found = cli_json("cost", dump("h100_mixed"), "--at", at)
        attention = sorted(op["flops"] for op in found["ops"] if op["kind"] == "attention")
        one_matmul = 3 * 2 * 4 * 8 * 512 * 512 * 64
        assert (attention, found["unknown"]) == ([2 * one_matmul, 5 * one_matmul], [])
        assert found["upper_bound"] and not found["lower_bound"]
    assert {"tf32", "f32", "bf16"} <= {op["precision"] for op in found["ops"]}
    convolutions = [op for op in cli_json("cost", dump("h100_conv"))["ops"] if op["kind"] == "convolution"]
    # At the borders of 64 x 64, a tap in three falls on padding. The strided one has been given its padding.
    assert sorted(op["flops"] for op in convolutions) == [2 * 8 * 32 * 32 * n * n for n in (96, 96, 96, 190, 190)]


def test_the_answer_fits_a_screen_and_folds_the_layers(dump, runs):
    for words in ([], ["--by", "source"], ["--by", "kind"], ["--profile", runs / "gpt" / "profile"]):
        lines = cli("cost", runs / "gpt" / "dump", *words).out.splitlines()
        assert len(lines) <= 30 and max(map(len, lines)) <= 120
    text = cli("cost", dump("h100_twice") / "first", "--top", 3).out
    assert "matmul 96x M=1024 N=64 K=1024 in bf16 by Triton" in text and " and 3 more  gpt.py:28" in text
    assert "in TF32 by cuDNN" in cli("cost", dump("h100_conv")).out


def test_why_and_passes_give_the_same_figures(dump):
    path = dump("h100_scan")
    found = cli_json("cost", path)
    op = found["ops"][0]
    assert cli_json("why", path, op["name"])["cost"] | {"kernel": op["kernel"]} == op
    assert "mainly      matmul M=" in cli("why", path, op["name"]).out
    passes = cli_json("passes", dump("h100_twice") / "first")["passes"]
    fusion = next(step for step in passes if step["name"] == "priority-fusion")
    after = cli_json("cost", dump("h100_twice") / "first", "--at", fusion["id"])["total"]
    saved = (fusion["bytes"][0] - after["bytes"]) / 2**30
    assert fusion["summary"].endswith(f"; saves {saved:.1f} GiB of memory traffic") and saved > 50


def test_a_recording_without_passes_has_the_same_cost(dump):
    final = at_level_final(dump("h100_twice") / "first", "final")
    assert cli_json("cost", final)["total"] == cli_json("cost", dump("h100_twice") / "first")["total"]


MATMUL = (
    "%a = bf16[1000,500] parameter(0)",
    "%b = bf16[500,2000] parameter(1)",
    "ROOT %c = bf16[1000,2000] dot(%a, %b), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
)


@pytest.mark.parametrize(
    ("flags", "floor", "bound"),
    [
        ("", None, None),
        ("--peak-flops 1T --peak-bandwidth 1TB/s", 2e-3, "compute"),
        ("--peak-flops 1e15 --peak-bandwidth 7e9", 1e-3, "memory"),
        ("--peak-flops 1G --peak-flops bf16=2TFLOP/s --peak-bandwidth 1TB", 1e-3, "compute"),
        ("--peak-flops f32=1G --peak-bandwidth 7GB", 1e-3, None),
    ],
)
def test_flags_give_the_rates(flags, floor, bound):
    (op,) = cli_json("cost", entry(*MATMUL), *flags.split())["ops"]
    assert (op["floor_seconds"], op["bound"]) == (pytest.approx(floor), bound)
    assert ("--peak-flops" in cli("cost", "module.hlo", *flags.split()).out) == (bound is None)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["cost", "--peak-flops", "fast"], "takes a rate"),
        (["cost", "--peak-bandwidth", "0"], "takes a rate"),
        (["cost", "--peak-bandwidth", "80Gb/s"], "is in bits"),
        (["cost", "--peak-flops", "fp16=1T"], "'fp16' is no precision"),
        (["cost", "--top", "-1"], "number of rows"),
        (["check", "--max-flops", "many"], "takes a count"),
        (["compare", "module.hlo", "--profile", "p"], "once for each"),
    ],
)
def test_a_bad_flag_gets_one_message(words, cause):
    assert cause in refusal(words[0], entry(*MATMUL), *words[1:])


def test_a_budget_of_flops_is_open_while_an_op_is_unknown():
    path = entry(*MATMUL)
    assert cli_json("check", path, "--max-flops", "2G")["passed"] is True
    assert "over the budget" in cli("check", path, "--max-flops", "1.9 GFLOP", code=1).out
    assert (
        "more_microbatches"
        in cli("check", EXAMPLES / "tiny-hlo.txt", "--rule", "budget", "--max-flops", "1T", code=2).out
    )
    cli("check", EXAMPLES / "tiny-hlo.txt", "--rule", "budget", "--max-flops", "1k", code=1)


def test_compare_pairs_a_line_that_an_edit_has_moved():
    def side(name, first, second):
        at = 'metadata={{source_file="/{}/model.py" source_line={}}}'.format
        dot = f"{MATMUL[2].removeprefix('ROOT ')}, {at(name, first[0])}"
        tail = f"ROOT %d = bf16[1000,2000] {second[1]}, {at(name, second[0])}"
        return shutil.move(entry(*MATMUL[:2], dot, tail), f"{name}.hlo")

    sides = side("old", [3], [4, "negate(%c)"]), side("new", [4], [5, "add(%c, %c)"])
    lines = cli_json("compare", *sides, code=1)["cost"]["lines"]
    assert {line["source"]: line["bytes"] for line in lines} == {
        "/new/model.py:5": [0, 12e6],
        "/old/model.py:4": [8e6, 0],
    }


CUDNN = (
    ', backend_config={{"cudnn_fmha_backend_config":{{"intermediate_tensor_shape":'
    '{{"dimensions":["2","4","128","128"]}},"mask_type":"{}","sliding_window_length":{}}}}}'
)
ENGINE = (
    ", backend_config={attn_heads = 4 : i64, input_batch = 2 : i64, kv_max_seqlen = 128 : i64, mask_type = 2 : i64, "
    "q_max_seqlen = 128 : i64, qk_head_dim = 64 : i64, v_head_dim = 64 : i64, window_size_left = -1 : i64}"
)


@pytest.mark.parametrize(
    ("target", "config", "is_seen"),
    [
        ("__cudnn$fmhaSoftmax", CUDNN.format("NO_MASK", 0), lambda query, key: True),
        ("__cudnn$fmhaSoftmax", CUDNN.format("CAUSAL", 0), lambda query, key: key <= query),
        ("__cudnn$fmhaSoftmax", CUDNN.format("CAUSAL", 16), lambda query, key: query - 16 < key <= query),
        ("te_fused_attn_forward_ffi", ENGINE, lambda query, key: key <= query),
    ],
)
def test_attention_counts_the_scores_that_its_mask_leaves(target, config, is_seen):
    heads = "bf16[2,128,4,64]"
    (op,) = call(target, [heads] * 3, f"({heads}, u8[4096])", config)["ops"]
    scores = 2 * 4 * sum(is_seen(query, key) for query in range(128) for key in range(128))
    assert (op["kind"], op["flops"], op["bytes"]) == ("attention", 2 * 2 * scores * 64, 4 * 2 * 2 * 128 * 4 * 64)


GEMM = ', backend_config={"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["0"],"rhs_contracting_dimensions":["0"]},"precision_config":{%s}}}'  # noqa: E501


@pytest.mark.parametrize(
    ("target", "element", "config", "precision"),
    [
        ("__cublas$gemm", "f32", GEMM % "", "tf32"),
        ("__cublas$gemm", "f32", GEMM % '"operand_precision":["HIGHEST","HIGHEST"]', "f32"),
        ("__cublas$lt$matmul", "f32", GEMM % '"algorithm":"ALG_DOT_TF32_TF32_F32_X3"', "tf32x3"),
        ("__cublas$lt$matmul$f8", "f8e4m3fn", GEMM % "", "f8e4m3fn"),
        ("__onednn$matmul", "f32", ', backend_config={"onednn_matmul_config":{"transpose_a":true}}', "f32"),
    ],
)
def test_a_librarys_matmul_has_its_sizes_and_its_precision(target, element, config, precision):
    (op,) = call(target, [f"{element}[32,8]", f"{element}[32,16]"], "(f32[8,16], s8[1024])", config)["ops"]
    assert (op["sizes"], op["precision"]) == ({"batch": 1, "m": 8, "n": 16, "k": 32}, precision)


def test_fusions_that_differ_only_in_their_wiring_are_costed_apart():
    def fused(name, sliced):
        lines = ["%a = f32[64] parameter(0)", "%b = f32[64] parameter(1)", "%c = f32[8] slice(%a), slice={[0:8]}"]
        lines += ["%d = f32[8] slice(%b), slice={[0:8]}", f"%e = f32[32] slice(%{sliced}), slice={{[32:64]}}"]
        lines += ["%f = f32[64] negate(%b)", "ROOT %g = f32[112] concatenate(%c, %d, %e, %f), dimensions={0}"]
        return f"%{name} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n\n"

    calls = (f"%{name}.1 = f32[112] fusion(%x, %x), kind=kLoop, calls=%{name}" for name in ("one", "other"))
    text = Path(entry("%x = f32[64] parameter(0)", *calls)).read_text()
    Path("module.hlo").write_text(text.replace("ENTRY", fused("one", "a") + fused("other", "b") + "ENTRY"))
    moved = {op["name"]: op["bytes"] // 4 for op in cli_json("cost", "module.hlo")["ops"]}
    assert moved == {"one.1": 112 + 64 + 40, "other.1": 112 + 64 + 8}


def test_a_tilelang_kernel_is_counted_over_its_grid_and_each_buffer_once(dump):
    found = cli_json("cost", dump("passes_dump_gemm"))
    assert found["exact"] and found["ops"][0]["precision"] == "f16"
    assert (found["total"]["flops"], found["total"]["bytes"]) == (2 * 1024**3, 3 * 2 * 1024**2)


def module(text):
    Path("module.hlo").write_text(f"HloModule m\n{text}")
    return "module.hlo"


BRANCHES = """
%computing {
  %a = f32[100,100] parameter(0)
  ROOT %b = f32[100,100] dot(%a, %a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}

%moving {
  %c = f32[100,100] parameter(0)
  %d = f32[100,100,100] broadcast(%c), dimensions={0,1}
  %e = f32[100,100,1] slice(%d), slice={[0:100], [0:100], [0:1]}
  ROOT %f = f32[100,100] reshape(%e)
}

ENTRY %main {
  %p = pred[] parameter(0)
  %x = f32[100,100] parameter(1)
  %y = f32[100,100] negate(%x)
  ROOT %z = f32[100,100] conditional(%p, %y, %y), true_computation=%computing, false_computation=%moving
}
"""


@pytest.mark.parametrize(("rate", "floor"), [("1T", 4.28e-3), ("1M", 2.01)])
def test_each_figure_takes_the_branch_that_makes_it_largest(rate, floor):
    arguments = "cost", module(BRANCHES), "--peak-flops", rate, "--peak-bandwidth", "1GB/s"
    found = cli_json(*arguments)
    assert found["total"] == {
        "flops": 2_010_000,
        "bytes": 4_280_000,
        "floor_seconds": pytest.approx(floor),
        "seconds": None,
    }
    assert set(found["bounds"].values()) == {"at most"} and "floor       at most " in cli(*arguments).out
    assert {"b", "d"} <= {op["name"] for op in found["ops"]}


@pytest.mark.parametrize(
    ("limit", "code", "words"),
    [
        ("3M", 0, "at most 2.01 MFLOP, within the budget of 3 MFLOP"),
        ("1M", 2, "at most 2.01 MFLOP, so it is unknown whether the budget of 1 MFLOP holds"),
        ("9999", 1, "at least 10,000 FLOP, over the budget of 9,999 FLOP"),
    ],
)
def test_only_what_is_sure_to_be_computed_exceeds_a_budget(limit, code, words):
    text = cli("check", module(BRANCHES), "--max-flops", limit, code=code).out
    assert words in text and "collective" not in text


LOOP = """
%body {
  %a = f32[100,100] parameter(0)
  ROOT %b = f32[100,100] dot(%a, %a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}

%test {
  %c = f32[100,100] parameter(0)
  %d = f32[1,1] slice(%c), slice={[0:1], [0:1]}
  %e = f32[] reshape(%d)
  ROOT %f = pred[] convert(%e)
}

ENTRY %main {
  %x = f32[100,100] parameter(0)
  ROOT %z = f32[100,100] while(%x), condition=%test, body=%body
}
"""


def test_a_loop_of_unknown_count_may_not_run():
    assert "at least 2 MFLOP if its loops run" in cli("cost", module(LOOP)).out
    assert "so it is unknown whether" in cli("check", "module.hlo", "--max-flops", "1M", code=2).out


def test_a_kernels_floor_lets_its_copies_overlap_its_matmuls(dump):
    found = cli_json("cost", dump("passes_dump_gemm"), "--peak-flops", "1T", "--peak-bandwidth", "4GB/s")
    assert found["total"]["floor_seconds"] == pytest.approx(2 * 1024**3 / 1e12)


ADD = "%add {\n  %l = f32[] parameter(0)\n  %r = f32[] parameter(1)\n  ROOT %s = f32[] add(%l, %r)\n}\n\n"


def fusion_of(operand, *lines):
    """The last of `lines` is the root."""
    result = lines[-1].split()[2]
    body = [f"%p = {operand} parameter(0)", "%zero = f32[] constant(0)", *lines[:-1], f"ROOT {lines[-1]}"]
    caller = f"  %x = {operand} parameter(0)\n  ROOT %f = {result} fusion(%x), kind=kLoop, calls=%fused\n"
    return module(
        ADD + "%fused {\n" + "".join(f"  {line}\n" for line in body) + "}\n\nENTRY %main {\n" + caller + "}\n"
    )


@pytest.mark.parametrize(
    ("operand", "lines", "read", "written", "flops"),
    [
        (
            "f32[64,32,128]",
            [
                "%a = f32[64,32,128] reduce-window(%p, %zero), window={size=1x1x128 pad=0_0x0_0x127_0}, to_apply=%add",
                "%b = f32[64,32,1] slice(%a), slice={[0:64], [0:32], [127:128]}",
            ],
            64 * 4096,
            64 * 32,
            64 * 32 * 127,
        ),
        (
            "f32[64,64]",
            [
                "%a = f32[63,63] reduce-window(%p, %zero), window={size=2x2}, to_apply=%add",
                "%b = f32[32,16] slice(%a), slice={[0:63:2], [0:63:4]}",
            ],
            64 * 32,
            32 * 16,
            32 * 16 * 3,
        ),
        (
            "f32[64]",
            ["%a = f32[100,64] broadcast(%p), dimensions={1}", "%b = f32[1,64] slice(%a), slice={[0:1], [0:64]}"],
            64,
            64,
            0,
        ),
        (
            "f32[64]",
            ["%a = f32[128] pad(%p, %zero), padding=64_0", "%b = f32[72] slice(%a), slice={[0:72]}"],
            8,
            72,
            0,
        ),
        (
            "f32[64]",
            ["%a = f32[8] slice(%p), slice={[0:8]}", "%b = f32[8] slice(%p), slice={[1:9]}", "%c = f32[8] add(%a, %b)"],
            9,
            8,
            8,
        ),
    ],
)
def test_a_slice_needs_what_the_ops_before_it_read_for_its_elements(operand, lines, read, written, flops):
    found = irlens.load(fusion_of(operand, *lines)).cost()
    needed = sum(op.work.flops - op.work.spared_flops for op in found.ops)
    assert found.exact and (found.total.bytes, needed) == (4 * (read + written), flops)


SPARING = "%a = f32[4096] negate(%p)", "%b = f32[8] slice(%a), slice={[0:8]}"


def test_arithmetic_that_a_fusion_never_needs_does_not_decide_its_kind():
    (op,) = irlens.load(fusion_of("f32[4096]", *SPARING, "%c = f32[512,8] broadcast(%b), dimensions={1}")).cost().ops
    assert (op.work.kind, op.work.op) == ("copy", "broadcast")


def test_a_repeated_fusion_spares_its_flops_each_time():
    (op,) = irlens.load(fusion_of("f32[4096]", *SPARING)).cost().ops
    work = repeated(op.work, 10)
    assert (work.flops, work.flops - work.spared_flops) == (10 * 4096, 10 * 8)


def test_a_part_that_cannot_be_traced_makes_an_upper_bound():
    lines = "%a = f32[8,8] dot(%p, %p), lhs_contracting_dims={1}, rhs_contracting_dims={1}"
    found = cli_json("cost", fusion_of("f32[8,64]", lines, "%b = f32[1,1] slice(%a), slice={[0:1], [0:1]}"))
    assert (found["bounds"]["flops"], found["bounds"]["bytes"]) == ("at most", "at most")


def test_a_profile_that_is_no_path_gets_one_message():
    with pytest.raises(irlens.InputError, match="takes the path"):
        irlens.load(entry(*MATMUL)).cost(profile=3)


def test_a_convolution_and_its_gradients_have_a_row_each(dump):
    rows = [line for line in cli("cost", dump("h100_conv"), "--top", 0).out.splitlines() if "by cuDNN" in line]
    assert [sum(role in row for row in rows) for role in ("M=", "(input gradient)", "(filter gradient)")] == [5, 1, 2]


def test_a_small_floor_is_not_printed_as_none(dump):
    assert " 0.0 us" not in cli("cost", dump("h100_conv"), "--top", 0).out


def test_a_fusions_matmuls_are_each_on_their_line():
    axes = "lhs_contracting_dims={1}, rhs_contracting_dims={1}"
    at = 'metadata={{source_file="/model.py" source_line={}}}'.format
    path = fusion_of(
        "f32[8,64]", f"%a = f32[8,8] dot(%p, %p), {axes}, {at(3)}", f"%b = f32[8,8] dot(%a, %a), {axes}, {at(4)}"
    )
    found = cli_json("cost", path)
    expected = {"/model.py:3": 2 * 8 * 8 * 64, "/model.py:4": 2 * 8**3}
    for rows in (found["lines"], found["ops"][0]["matmuls"]):
        assert {row["source"]: row["flops"] for row in rows} == expected
    assert sum(line["bytes"] for line in found["lines"]) == found["total"]["bytes"]
    text = cli("cost", path).out
    assert "2 matmuls, the largest M=8 N=8 K=64" in text and "model.py:3 (and model.py:4)" in text


@pytest.mark.parametrize(
    ("operand", "instruction", "flops", "bound"),
    [
        ("c64[8,8]", "c64[8,8] dot(%p, %p), lhs_contracting_dims={1}, rhs_contracting_dims={0}", 8 * 8**3, "exact"),
        ("c64[8,8]", "c64[8,8] multiply(%p, %p)", 6 * 64, "exact"),
        ("f32[8,8]", "f32[8,8] triangular-solve(%p, %p), left_side=true", 8**3, "exact"),
        ("c64[8,32]", "c64[8,32] fft(%p), fft_type=FFT, fft_length={8,32}", 5 * 256 * 8, "exact"),
        ("f32[8,32]", "f32[8,32] sort(%p), dimensions={0}", 256 * 3, "exact"),
        ("f32[8,32]", "(f32[8,4], s32[8,4]) topk(%p), k=4", 8 * 31, "at least"),
    ],
)
def test_an_op_has_the_flops_of_its_formula(operand, instruction, flops, bound):
    found = cli_json("cost", entry(f"%p = {operand} parameter(0)", f"ROOT %r = {instruction}"))
    assert (found["total"]["flops"], found["bounds"]["flops"]) == (flops, bound)


def test_the_parts_of_a_floor_add_up_also_where_a_rate_is_missing():
    path = entry(*MATMUL[:2], MATMUL[2].removeprefix("ROOT "), "ROOT %d = bf16[1000,2000] negate(%c)")
    text = cli("cost", path, "--peak-flops", "f32=1T", "--peak-bandwidth", "1GB/s").out
    assert "at least 15.00 ms: 8.00 ms in ops that memory bounds, and 7.00 ms in ops whose bound is unknown" in text


def test_rates_are_not_said_to_be_missing_where_the_ops_are_unknown():
    path = entry('ROOT %a = f32[8] custom-call(), custom_call_target="mine"')
    assert "no peak rates" not in cli("cost", path, "--peak-flops", "1T", "--peak-bandwidth", "1TB/s").out


def test_why_relates_its_two_tiles_and_gives_the_total_of_a_loop(dump):
    path = dump("h100_twice") / "first"
    matmul = next(op for op in cli_json("cost", path)["ops"] if op["kind"] == "matmul" and op["runner"] == "Triton")
    assert re.search(r"emitter's tile too: \d+x\d+x\d+ is M x N x K", cli("why", path, matmul["name"]).out)
    name = cli_json("cost", dump("h100_scan"))["ops"][0]["name"]
    assert re.search(r"each time; .* in all", cli("why", dump("h100_scan"), name).out)
