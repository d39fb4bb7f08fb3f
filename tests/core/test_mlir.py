"""MLIR of any dialect: what is read, and how often it is said to run."""

import textwrap
from pathlib import Path

import pytest

from irlens_instrument.ir.mlir.module import Mlir
from loop_nests import LoopNest
from support import OWN_DUMPS, cli, cli_json


def saved(text):
    Path("m.mlir").write_text(textwrap.dedent(text))
    return "m.mlir"


def function(body, arguments="%p: !llvm.ptr, %n: index, %b: i1"):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 8))
    return saved(f"func.func @f({arguments}) {{\n{constants}{textwrap.dedent(body)}\nreturn\n}}\n")


def count(path, op):
    found = cli_json("blame", path, "--op", op)
    assert found["scope"]["complete"], found["scope"]
    return found["final_count"], found["exact"]


def test_a_triton_kernel_has_its_loads_and_stores():
    skeleton = cli_json("skeleton", OWN_DUMPS / "tiny.ttir")
    assert skeleton["computation"]["by_op"] == {"tt.load": 8, "tt.store": 8}
    assert [count(OWN_DUMPS / "tiny.ttir", op)[0] for op in ("load", "tt.load", "llvm.load", "oad")] == [8, 8, 0, 0]


def test_a_function_without_its_dialect_has_its_collective():
    assert cli_json("skeleton", OWN_DUMPS / "old_mhlo.mlir")["communication"]["by_op"] == {"all-reduce": 1}
    for spelling in ("all-reduce", "all_reduce", "mhlo.all_reduce", "stablehlo.all_reduce"):
        assert count(OWN_DUMPS / "old_mhlo.mlir", spelling) == (1, True)


def test_a_pallas_kernel_has_its_loop_and_its_remote_copy():
    skeleton = cli_json("skeleton", OWN_DUMPS / "pallas.mlir")
    assert skeleton["computation"]["by_op"]["tpu.matmul"] == 5 and not skeleton["lower_bound"]
    assert skeleton["communication"]["bytes_by_op"] == {"send": 128 * 128 * 4}
    assert [root["name"] for root in skeleton["tree"]] == ["kern"]


def test_a_reduction_over_lanes_is_no_collective():
    path = function("%0 = tpu.all_reduce %p {dim = 1 : i64} : vector<8x128xf32>")
    assert cli_json("skeleton", path)["communication"]["total"] == 0


def test_each_partition_of_a_warp_specialized_kernel_runs_its_loop():
    path = OWN_DUMPS / "warp_specialized.ttgir"
    assert count(path, "tc_gen5_mma") == (512 // 64, True)
    assert "ttng.tmem_alloc %" in cli("skeleton", path).out


def test_loops_are_found_among_blocks():
    path = OWN_DUMPS / "softmax_blocks.ttgir"
    assert (count(path, "math.exp"), count(path, "atomic_rmw")) == ((6, True), (len(range(2, 20, 3)), True))
    assert [cli_json("blame", path, "--op", op)["every_branch"] for op in ("tt.scan", "math.exp")] == [True, False]


def test_generated_loop_nests_have_exact_counts():
    for seed in range(150):
        nest = LoopNest(seed)
        skeleton = cli_json("skeleton", saved(nest.text))
        assert skeleton["scope"]["complete"] and not skeleton["lower_bound"], seed
        assert skeleton["computation"]["by_op"].get("func.call", 0) == nest.ticks, seed


LOAD = "llvm.load %p : !llvm.ptr -> f32"
CYCLE = "cf.br ^a(%c0 : index)\n^a(%i: index):\n%t = arith.cmpi slt, %i, %c8 : index\ncf.cond_br %t, ^b, ^end\n^b:\n"


@pytest.mark.parametrize(
    "body",
    [
        f"scf.for %i = %c0 to %n step %c1 {{\n{LOAD}\n}}",
        f"scf.for %i = %c0 to %c8 step %c0 {{\n{LOAD}\n}}",
        f"affine.for %i = 0 to min affine_map<()[s0] -> (8, s0)>()[%n] {{\n{LOAD}\n}}",
        f"%0:2 = my.pair : index\nscf.for %i = %0#0 to %0#1 step %c1 {{\n{LOAD}\n}}",
        f"my.repeat (%k) in %c8 {{\n{LOAD}\nmy.use %k\n}}",
        f'"tt.reduce"(%n) ({{\n^bb0(%a: f32):\n{LOAD}\ntt.reduce.return %a : f32\n}}) : (index) -> f32',
        f"{CYCLE}{LOAD}\n%j = arith.addi %i, %c1 : index\ncf.cond_br %b, ^a(%j : index), ^end\n^end:",
        f"{CYCLE}{LOAD}\n%j = arith.muli %i, %c8 : index\ncf.br ^a(%j : index)\n^end:",
        f"cf.cond_br %b, ^a, ^b\n^a:\n{LOAD}\ncf.br ^b\n^b:\ncf.cond_br %b, ^a, ^end\n^end:",
        f"{LOAD}\nfunc.call @f(%p, %n, %b) : (!llvm.ptr, index, i1) -> ()",
    ],
    ids=["bound", "step", "min", "results", "region", "combiner", "break", "update", "two entries", "recursion"],
)
def test_a_count_is_a_bound_where_the_trips_cannot_be_proven(body):
    assert count(function(body), "load") == (1, False)


def test_a_loop_that_is_mapped_to_threads_counts_for_one_thread():
    assert count(function(f"scf.forall (%i) in (8) {{\n{LOAD}\n}} {{mapping = [#gpu.thread<x>]}}"), "load") == (1, True)


def test_code_that_nothing_reaches_is_found_and_never_runs():
    path = saved(f"func.func @main() {{\n  return\n}}\nfunc.func private @dead(%p: !llvm.ptr) {{\n{LOAD}\nreturn\n}}\n")
    found = cli_json("blame", path, "--op", "load")
    assert (found["found"], found["final_count"]) == (True, 0)


def test_a_kernel_in_a_nested_module_runs_as_often_as_it_is_launched():
    kernels = "".join(
        f"gpu.module @{name} {{\ngpu.func @k(%p: !llvm.ptr) kernel {{\n{f'{LOAD}{chr(10)}' * loads}gpu.return\n}}\n}}\n"
        for name, loads in (("one", 1), ("two", 2))
    )
    launch = "affine.for %i = 0 to 5 {\ngpu.launch_func @two::@k args(%p : !llvm.ptr)\n}\ngpu.launch_func @one::@k\n"
    path = saved(f"module {{\n{kernels}func.func @main(%p: !llvm.ptr) {{\n{launch}return\n}}\n}}\n")
    assert count(path, "load") == (11, True)
    assert cli("show", path, "--function", "one::k").out.count("llvm.load") == 1


def test_what_people_write_by_hand_is_read():
    path = saved("""
        #same = affine_map<(i) -> (i)>
        func.func @f(%x: tensor<4xf32>,
                     %k: i32)   // The second is a key.
            -> tensor<4xf32> attributes {
          note = "a } in a string // and no comment"
        } {
          affine.for %i = 0 to 3 { %s = math.sin %x : tensor<4xf32> }
          %0 = linalg.generic {
            indexing_maps = [#same],
            iterator_types = ["parallel"]
          } outs(%x : tensor<4xf32>) {
          ^bb0(%a: f32): linalg.yield %a : f32
          } -> tensor<4xf32>
          cf.switch %k : i32, [
            default: ^done,
            1: ^done
          ]
        ^done:
          return %0
            : tensor<4xf32>
        }
        func.func private @g(%unused: i32) -> i32
        func.func private @h() { return }
    """)
    assert count(path, "sin") == (3, True)
    names = [each.name.rpartition(".")[2] for each in Mlir(Path(path).read_text(), "", {}).source.operations]
    assert names == ["func", "for", "sin", "generic", "yield", "switch", "return", "func", "func", "return"]


def test_a_region_may_start_and_end_on_the_line_of_an_op():
    path = saved("""
        func.func @f(%x: f32) { affine.for %i = 0 to 4 { %0 = math.exp %x : f32
            vector.print %0 : f32 }
          %1 = math.sin %x : f32
          return }
    """)
    assert (count(path, "print"), count(path, "sin")) == ((4, True), (1, True))


def test_a_function_that_is_called_through_a_pointer_runs_an_unknown_number_of_times():
    path = saved("""
        func.func private @w() {
          my.work
          return
        }
        func.func @main() {
          %f = constant @w : () -> ()
          call_indirect %f() : () -> ()
          return
        }
    """)
    skeleton = cli_json("skeleton", path)
    assert (skeleton["computation"]["by_op"]["my.work"], skeleton["lower_bound"]) == (1, True)


def test_locations_that_are_printed_for_people_are_named_as_the_cause():
    path = saved("#loc1 = a.mlir:1:23\nmodule {\n  my.work #loc1\n}\n")
    assert "--mlir-pretty-debuginfo" in cli_json("skeleton", path)["scope"]["missing"][0]


def test_the_compact_skeleton_keeps_the_if_of_an_else():
    path = function("scf.if %b {\nmy.work\n} else {\n%0 = stablehlo.all_reduce %p : tensor<4xf32>\n}")
    lines = cli("skeleton", path, "--compact", "--op", "communication").out.splitlines()
    assert [line.split()[0] for line in lines[1:4]] == ["if", "else:", "all-reduce"]


def test_any_frame_of_a_location_is_a_source_and_its_metadata_is_none():
    path = saved(r"""
        func.func @f(%x: f32 loc("f.py":1:1)) {
          %0 = math.sin %x : f32 loc(#loc3)
          %1 = math.cos %x : f32 loc(fused<"g.py:9">[#loc1, "caf\C3\A9.py":7:2 to :9])
          return loc(unknown)
        } loc(unknown)
        #loc1 = loc("inner.py":5:3)
        #loc2 = loc("x"("outer.py":12:1))
        #loc3 = loc(callsite(#loc1 at #loc2))
    """)
    places = ["inner.py:5", "outer.py:12", "café.py:7", "g.py:9", "f.py:1"]
    became = [cli_json("blame", path, "--source", place)["became"] for place in places]
    assert became == [{"math.sin": 1, "math.cos": 1}, {"math.sin": 1}, {"math.cos": 1}, {}, {}]


def test_a_text_is_also_found_behind_an_alias():
    found = cli_json("blame", OWN_DUMPS / "warp_specialized.ttgir", "--text", r"tmem_alloc.*tensor_memory_encoding")
    assert found["final_count"] == 1


@pytest.mark.parametrize(
    ("lost", "cause"),
    [("#blocked = ", "alias #blocked"), ("%c0_i32 = ", "%c0_i32 is used"), ("^bb3:", "^bb3 is used")],
)
def test_a_line_that_was_lost_is_missed(lost, cause):
    lines = (OWN_DUMPS / "softmax_blocks.ttgir").read_text().split("\n")
    path = saved("\n".join(line for line in lines if not line.lstrip().startswith(lost)))
    assert cause in cli_json("skeleton", path)["scope"]["missing"][0]


def test_a_name_that_two_regions_both_define_is_two_symbols():
    text = (
        "func.func @f(%b: i1) {\nscf.if %b {\n%0 = a.one\na.use %0\n} else {\n%0 = a.two\na.use %0\n}\n"
        "cf.br ^end\n^end:\nreturn\n}\n"
    )
    found = [(each.name, each.line, each.column, each.uses) for each in Mlir(text, "", {}).symbols()]
    assert found == [("b", 0, 14, [1]), ("0", 2, 1, [3]), ("0", 5, 1, [6]), ("^end", 9, 0, [8])]


def test_aliases_that_double_at_each_step_are_read_at_once():
    aliases = "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(200))
    assert count(saved(f"#a0 = #my.leaf\n{aliases}func.func @f() {{\nmy.op {{x = #a200}}\nreturn\n}}\n"), "op")[0] == 1
