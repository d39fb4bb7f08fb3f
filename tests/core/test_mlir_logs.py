"""The logs and directories that MLIR's pass manager, Mosaic and Triton write by themselves."""

import gzip
import io
import lzma
import re
import shutil
import tarfile
import tracemalloc
from pathlib import Path

import pytest

import irlens
from irlens_instrument.dumps.archives import unpack
from irlens_instrument.dumps.inputs import open_recording
from support import OWN_DUMPS, WORKLOADS, cli, cli_json, refusal

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

PIPELINE = [
    ("cse", "changed"),
    ("loop-invariant-code-motion", "changed"),
    ("canonicalize", "changed"),
    ("cse", "no-op"),
    ("symbol-dce", "changed"),
    ("lower-affine", "changed"),
    ("convert-scf-to-cf", "changed"),
    ("convert-to-llvm", "changed"),
    ("reconcile-unrealized-casts", "no-op"),
]
AFTER_ALL = [("cse", "unknown"), *PIPELINE[1:]]


def text_of(name):
    return lzma.decompress((OWN_DUMPS / f"{name}.log.xz").read_bytes()).decode()


def statuses(*arguments):
    return [(each["name"], each["status"]) for each in cli_json("passes", *arguments)["passes"]]


def events(*arguments):
    found = cli_json("blame", *arguments)["events"]
    return [(each["pass"], each["event"], each["count_before"], each["count_after"]) for each in found]


def saved(text, name="passes.log"):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    "name", ["after-all.log", "after-all-threaded.log", "module-scope.log", "generic.log", "tree.tar"]
)
def test_each_way_to_print_the_outputs_gives_the_same_passes_on_the_whole_module(name):
    path = OWN_DUMPS / f"mlir-opt-{name}.xz"
    found = cli_json("passes", path)
    assert statuses(path) == AFTER_ALL
    assert found["passes"][1]["summary"] == "arith.addf moved out of while (64 trips); saves 63 FLOP"
    assert [each["added"] for each in found["passes"]][1:5] == [1, 1, 0, 0]
    assert "input of pass 1, cse," in found["scope"]["missing"][0] and len(found["scope"]["missing"]) == 1
    assert events(path, "--op", "load") == [("frontend", "introduced", 0, 128)]
    assert events(path, "--op", "addf")[1] == ("loop-invariant-code-motion", "moved", 128, 65)
    assert re.findall(r'(?:@|sym_name = ")(\w+)', cli("show", path, 2).out) == ["scale", "reverse", "unused"]


def test_a_log_of_both_sides_is_complete_and_has_source_lines():
    path = OWN_DUMPS / "mlir-opt-before-and-after.log.xz"
    assert statuses(path) == PIPELINE and cli_json("passes", path)["scope"]["complete"]
    assert events(path, "--source", "loops.mlir:8") == [("frontend", "introduced", 0, 64), ("cse", "removed", 64, 0)]
    assert cli_json("diff", path, "LoopInvariantCodeMotion")["added"] == 1


def test_a_log_of_inputs_lacks_only_the_last_output():
    inputs = re.sub(
        r"(?s)// -----// IR Dump After.*?(?=// -----// IR Dump Before|\Z)", "", text_of("mlir-opt-before-and-after")
    )
    path = saved(inputs)
    assert statuses(path) == [*PIPELINE[:-1], ("reconcile-unrealized-casts", "unknown")]
    assert cli_json("diff", path, 9)["status"] == "unknown" and cli_json("diff", path, 4)["status"] == "no-op"
    assert not cli_json("skeleton", path)["scope"]["complete"]
    assert cli_json("compare", path, path)["same"] is None


def test_a_log_of_changes_says_that_it_may_lack_the_no_ops():
    found = cli_json("passes", OWN_DUMPS / "mlir-opt-after-change.log.xz")
    assert [each["name"] for each in found["passes"]] == [name for name, status in PIPELINE if status == "changed"]
    assert "no-op" not in {each["status"] for each in found["passes"]}
    assert not found["lists_no_ops"] and "no-op" in found["scope"]["missing"][0]


@pytest.mark.parametrize(
    ("name", "culprit", "message"),
    [
        ("mlir-opt-failed", "transform-interpreter", "dense.mlir:0:0: could not find a nested named sequence"),
        ("triton-3.9-error", "gluon-resolve-auto-encodings", "'tt.make_range' op Failed to infer return type"),
        ("triton-3.9-crash", "convert-triton-gpu-to-llvm", "Unsupported conversion from f16 to f8E4M3FN"),
    ],
)
def test_a_failed_pass_has_its_cause(name, culprit, message):
    (compile,) = irlens.load(OWN_DUMPS / f"{name}.log.xz").compiles
    assert (compile.status, compile.passes[-1].name, compile.passes[-1].status) == ("failed", culprit, "failed")
    assert message in compile.passes[-1].error and "Failures have been" not in compile.passes[-1].error


def test_every_command_takes_a_log():
    path = OWN_DUMPS / "mlir-opt-before-and-after.log.xz"
    assert "Nothing was checked" in cli("check", path).out
    assert "this is MLIR" in refusal("check", path, "--max-count", "all-reduce=0")
    assert cli_json("compare", path, path)["same"] and cli_json("diff", path, 2, "--mode", "structure")["changes"]
    assert cli_json("skeleton", path)["computation"]["by_op"]["llvm.store"] == 128
    cli("view", path, "-o", "report.txt")
    assert "arith.addf moved out of while (64 trips)" in Path("report.txt").read_text()


def test_a_global_is_not_blamed_on_the_first_pass_that_shows_the_module():
    function = "func.func @f() {\n  %0 = memref.get_global @g : memref<i32>\n  return\n}\n"
    module = "module {\n  memref.global @g : memref<i32>\n" + re.sub(r"(?m)^(?=.)", "  ", function) + "}\n"
    dumps = [("CSE (cse)", function), ("SymbolDCE (symbol-dce)", module)]
    path = saved("".join(f"// -----// IR Dump After {name} //----- //\n{text}\n" for name, text in dumps))
    assert statuses(path) == [("cse", "unknown"), ("symbol-dce", "no-op")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "count"),
    [(WORKLOADS / "triton-3.9-matmul-sm_90.log.xz", 72), (OWN_DUMPS / "triton-3.6-matmul-sm_90.log.xz", 65)],
)
def test_tritons_log_has_the_passes_of_its_pipelines_with_the_others_nested(path, count):
    """The counts are those of `get_pipeline_str()`."""
    (compile,) = irlens.load(path).compiles
    assert (compile.name, compile.compiler, len(compile.passes)) == ("matmul", "triton", count)
    assert [each.name for each in compile.passes[0].nested] == ["canonicalize"] * 6
    assert [each.pass_name for each in compile.blame(op="tt.dot").events] == ["frontend", "tritongpu-accelerate-matmul"]


def test_several_kernels_and_a_second_try_of_one_are_several_compiles():
    crash, error = text_of("triton-3.9-crash"), text_of("triton-3.9-error")
    unfailed = crash[: crash.index("Unsupported conversion")]
    found = cli_json("list", saved(unfailed + crash + error + error + text_of("mlir-opt-after-all") * 2))["compiles"]
    assert [(each["name"], each["status"]) for each in found] == [
        *[("crash", "complete"), ("crash", "failed")],
        *[("error", "failed")] * 2,
        *[("scale", "complete")] * 2,
    ]
    assert statuses("passes.log", "--module", 6) == AFTER_ALL


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: "".join(
            f"2026-01-02T03:04:{n % 60:02}Z {line}\n" for n, line in enumerate(text.split("\n"))
        ).encode(),
        lambda text: f"It's slow:\n```\n{text}```\nThanks!\n".encode(),
        lambda text: re.sub(r"(//.*//)\n", "\x1b[1m\\1\x1b[0m\n", text).encode(),
        lambda text: re.sub(r"\n\n+", "\n", text).encode(),
        lambda text: ("loading the data\n" * 9000 + text).encode(),
        lambda text: re.sub(r"-----// (IR Dump \w+ \w+) \((.*)\) //----- //", r"*** \1 (\2) ***", text).encode(),
    ],
    ids=["crlf", "utf-16", "gzip", "prefixed", "fenced", "coloured", "no blank lines", "late", "old"],
)
def test_a_log_as_people_save_it_reads_as_the_clean_one(encode):
    Path("saved.mlir").write_bytes(encode(text_of("mlir-opt-after-all")))
    assert statuses("saved.mlir") == AFTER_ALL
    assert cli("show", "saved.mlir", 3).out == cli("show", OWN_DUMPS / "mlir-opt-after-all.log.xz", 3).out


def test_a_log_can_come_through_a_pipe(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text_of("mlir-opt-after-all").encode())))
    assert statuses("-") == AFTER_ALL


def test_a_log_that_is_cut_or_lost_a_header_says_so():
    text = text_of("mlir-opt-before-and-after")
    cut = cli_json("passes", saved(text[:-900]))
    assert cut["status"] == "incomplete" and cut["passes"][-1]["status"] == "unknown"
    broken = text_of("mlir-opt-after-all").replace("IR Dump After ConvertToLLVMPass", "IR Dump\nstep 3\n After X")
    assert any("is damaged" in each for each in cli_json("passes", saved(broken))["scope"]["missing"])


def test_a_log_is_not_held_in_memory():
    body = "".join(f"    %{n} = my.text {{value = {'7' * 200}}}\n" for n in range(400))
    with open("large.log", "w") as log:
        for number in range(300):
            log.write(f"// -----// IR Dump After P (p{number}) //----- //\nmodule @m{number} {{\n{body}}}\n\n")
    tracemalloc.start()
    (listing,) = open_recording(Path("large.log")).listings
    passes, peak = listing.open().passes, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(passes) == 300 and peak < Path("large.log").stat().st_size / 3


def test_a_tree_that_lost_a_file_is_refused():
    with tarfile.open(OWN_DUMPS / "mlir-opt-tree.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    next(Path().glob("*/*/func_func_scale/0_2_*")).unlink()
    assert "missing between 0_1_loop-invariant-code-motion.mlir and 0_3_cse.mlir" in refusal("passes", "mlir-opt-tree")


def test_mosaics_directory_has_one_compile_for_each_kernel():
    assert events(OWN_DUMPS / "mosaic_dump", "--op", "relayout") == [("relayout-insertion", "introduced", 0, 1)]
    assert "tpu.matmul" in cli("skeleton", OWN_DUMPS / "mosaic_dump").out
    original, changed = (path.read_text() for path in sorted((OWN_DUMPS / "mosaic_dump").iterdir()))
    shutil.copytree(OWN_DUMPS / "mosaic_dump", "many")
    for name, text in {
        "1600-0000-mosaic-dump-anonymous-original": original,
        "1650-0000-mosaic-dump-anonymous-post-deserialization": original,
        "1800-0001-mosaic-dump-fused-moe-k_8-original": original.replace("toy", "moe"),
        "1800-0002-mosaic-dump-fused-moe-k_8-post-simplify": original.replace("toy", "moe"),
        "1800-0004-mosaic-dump-fused-moe-k_8-post-lower-to-llo": changed.replace("toy", "moe"),
    }.items():
        Path(f"many/{name}.txt").write_text(text)
    assert [each["name"] for each in cli_json("list", "many")["compiles"]] == ["fused-moe-k_8", "toy_kernel"]
    assert statuses("many", "--module", "fused*") == [("simplify", "no-op"), ("lower-to-llo", "changed")]
    assert "step 0003" in cli_json("passes", "many", "--module", "fused*")["scope"]["missing"][0]


def test_tritons_stages_are_steps_and_its_assembly_is_the_code():
    compiles = {each.name: each for each in irlens.load(OWN_DUMPS / "triton-kernel-dump.tar.xz").compiles}
    assert {name: list(each.code) for name, each in compiles.items()} == {
        "double": ["double.amdgcn"],
        "matmul": ["matmul.ptx"],
    }
    found = compiles["matmul"].blame(op="local_alloc")
    assert [(each.pass_name, each.count_after) for each in found.events] == [("ttgir", 2)]
    assert "not the passes in a stage" in found.scope.missing[0]
    assert compiles["matmul"].blame(text=r"mma\.sync").events[0].pass_name == "code"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (text_of("opt-after-all"), "LLVM's passes"),
        ('#[version = "0.0.5"]\ndef @main(%x: Tensor[(4), float32]) {\n  add(%x, %x)\n}\n', "Relay"),
        ('@main = primfn(A_1: handle) -> ()\n  attr = {"global_symbol": "main"} {\n  A[0] = add\n}\n', "primfn"),
    ],
    ids=["llvm", "relay", "primfn"],
)
def test_what_is_not_read_is_refused_by_name_and_has_a_text_diff(text, name):
    for command in (["passes"], ["skeleton"], ["check"], ["blame", "--op", "add"]):
        assert name in refusal(*command, saved(text))
    assert cli_json("diff", "passes.log", saved(text.replace("add", "sub", 1), "other.log"))["added"] == 1


@pytest.fixture
def logs():
    """What mlir-opt 22 printed for small programs."""
    return unpack(OWN_DUMPS / "mlir-opt-small-logs.tar.xz") / "mlir_opt_logs"


def test_a_pipeline_that_repeats_is_one_compile_however_the_threads_take_turns(logs):
    assert len(cli_json("list", logs / "threads_both.log")["compiles"]) == 1
    assert events(logs / "threads_both.log", "--op", "mulf")[1:] == [("canonicalize", "removed", 1, 0)]


@pytest.mark.parametrize("side", ["after", "before"])
def test_a_pass_on_functions_beside_the_inliner_is_not_the_inliners(logs, side):
    path = logs / f"inliner_{side}.log"
    assert [name for name, _ in statuses(path)] == ["symbol-dce", "canonicalize", "inline", "canonicalize", "cse"]
    assert events(path, "--op", "sin")[1:] == [("canonicalize", "removed", 1, 0)]


def test_functions_of_one_name_are_told_apart_by_their_inputs(logs):
    path = logs / "twin_functions_both.log"
    assert [status for _, status in statuses(path)] == ["no-op", "changed", "changed", "changed", "no-op"]
    assert events(path, "--op", "exp")[1:] == [("cse", "removed", 2, 1)]


@pytest.mark.parametrize("side", ["after", "before"])
def test_no_pass_is_blamed_where_functions_cannot_be_placed(logs, side):
    path = logs / f"twin_kernels_{side}.log"
    assert [each[0] for each in events(path, "--op", "exp")] == ["frontend", "between passes, before convert-scf-to-cf"]
    assert ("cse", "unknown") in statuses(path)
    assert any("could not be placed" in each for each in cli_json("passes", path)["scope"]["missing"])


@pytest.mark.parametrize("sides", ["after", "both"])
def test_the_parts_of_a_split_file_are_compiles(logs, sides):
    assert len(cli_json("list", logs / f"split_{sides}.log")["compiles"]) == 3


@pytest.mark.parametrize(
    ("name", "unseen"), [("lost_end", "loop-invariant-code-motion"), ("lost_start", "convert-linalg-to-affine-loops")]
)
def test_a_pass_that_a_cut_log_has_for_only_some_functions_is_no_no_op(logs, name, unseen):
    assert (unseen, "unknown") in statuses(logs / f"{name}.log")
