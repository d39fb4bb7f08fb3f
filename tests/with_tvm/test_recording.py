import logging
import os
import re
import sys
import threading
import warnings

import numpy as np
import pytest
import tvm
import tvm_matmul
import tvm_relax_mlp
from tvm import relax
from tvm.ir.instrument import PassTimingInstrument, pass_instrument
from tvm.ir.transform import PassContext, Sequential, module_pass
from tvm.relax.frontend import nn
from tvm.tirx import transform

import irlens
from support import EXAMPLES, WORKLOADS, cli, cli_json, manifest, python, script
from trees import assert_nothing_is_lost


def mlp():
    return tvm_relax_mlp.Mlp(2).export_tvm({"forward": {"x": nn.spec.Tensor((4, 64), "float32")}})[0]


def python_pass(name, action=lambda mod: mod):
    return module_pass(lambda mod, _: action(mod) or mod, opt_level=0, name=name)


def fail(mod):
    raise ValueError("no good")


def with_constant(values):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.const(values).ty)
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.op.add(x, relax.const(values))))
    return builder.get()


def names(passes):
    return [p.name for p in passes]


@pytest.fixture(scope="module")
def compiles(tmp_path_factory):
    modules = tvm_matmul.scheduled(), mlp()
    with irlens.trace(tmp_path_factory.mktemp("tvm")) as recording:
        for module in modules:
            tvm.compile(module, target="llvm")
    return recording.compiles


def test_every_top_level_pass_is_recorded(compiles):
    assert [(c.name, c.compiler, len(c.passes)) for c in compiles] == [("main", "tvm", 52), ("forward", "tvm", 67)]
    hoist = compiles[0].find("HoistIfThenElse")
    assert names(hoist.nested) == ["InsertHoistIfThenElse", "StmtSimplify", "RemoveNoOp"]
    assert (hoist.qualified_name, hoist.seconds > 0) == ("s_tir.HoistIfThenElse", True)
    assert "define " in cli("show", compiles[0].path, "code").out


def test_each_pass_has_its_own_input_and_branch(compiles):
    host, device, lower = compiles[0].passes[48:51]
    assert [(p.name, p.branch) for p in (host, device, lower)] == [
        ("Filter", "host"),
        ("Filter", "device"),
        ("LowerTVMBuiltin", "host"),
    ]
    assert host.before == device.before and lower.before == host.after
    assert (device.added, device.removed) == (0, 0)
    assert "def main" in compiles[0].final


def test_a_function_that_relax_keeps_to_itself_was_not_removed(compiles):
    bind = compiles[1].find("BindTarget")
    assert "def forward" not in bind.before and bind.added == bind.removed
    assert compiles[1].final.count("def forward(") == compiles[1].final.count("def softmax(") == 1
    assert "forward: continues in another branch" in cli("diff", compiles[1].path, int(bind.id) - 1, bind.id).out
    events = cli_json("blame", compiles[1].path, "--op", "vm.alloc_tensor")["events"]
    assert [(e["pass"], e["event"]) for e in events] == [("LowerRuntimeBuiltin", "introduced")]


def test_no_change_is_missed_against_printing_everything():
    printed = []

    @pass_instrument
    class PrintEverything:
        def run_after_pass(self, mod, info):
            printed.append((info.name, mod.script().strip()))

    with irlens.trace() as recording, PassContext(instruments=[PrintEverything()]):
        tvm.compile(mlp(), target="llvm")
    remaining = iter(printed)
    for p in recording.compiles[0].passes:
        assert (p.qualified_name, p.after.partition("\n# metadata[")[0].strip()) in remaining


def test_the_structure_tree_of_every_snapshot_loses_nothing(compiles):
    for text in {p.after for compile in compiles for p in compile.passes}:
        assert_nothing_is_lost(text)


def test_the_structure_diff_names_what_happened(compiles):
    assert "-2 loop" in compiles[0].find("VectorizeLoop").summary


def test_recording_changes_neither_the_code_nor_the_result():
    def build():
        library = tvm.compile(tvm_matmul.scheduled(), target="llvm")
        x = np.random.default_rng(0).random((128, 128), np.float32)
        out = tvm.runtime.tensor(np.zeros_like(x))
        library["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(x), out)
        return re.sub(r"0x[0-9a-f]+", "", library.mod.inspect_source()), out.numpy().tobytes()

    plain = build()
    with irlens.trace():
        assert build() == plain


def test_two_recordings_of_one_program_are_the_same(compiles):
    with irlens.trace("again"):
        tvm.compile(mlp(), target="llvm")
    assert cli_json("compare", compiles[1].path, "again")["same"] is True


def test_a_pass_config_and_the_users_own_passes_show_up_by_themselves():
    mine = Sequential([python_pass("my.own/pass"), Sequential([transform.RemoveNoOp()], name="Inner")], name="Mine")
    with irlens.trace() as recording, PassContext(config={"tirx.disable_cse_tir": True}):
        tvm.compile(mine(tvm_matmul.scheduled()), target="llvm")
    (compile,) = recording.compiles
    assert [(p.name, p.pipeline) for p in compile.passes[:2]] == [("my.own/pass", "Mine"), ("RemoveNoOp", "Inner")]
    assert (compile.path / "01_my_own_pass.py").exists()
    assert "CommonSubexprElim" not in names(compile.passes)
    assert manifest(compile)["options"]["tirx.disable_cse_tir"] is True


def test_a_pipeline_that_edits_the_module_itself_is_a_pass():
    def edit(mod):
        return transform.RemoveNoOp()(mod).with_attr("edited", 1)

    with irlens.trace() as recording:
        python_pass("my_pipeline", edit)(tvm_matmul.scheduled())
    assert [(p.name, p.status) for p in recording.compiles[0].passes] == [
        ("RemoveNoOp", "no-op"),
        ("my_pipeline", "changed"),
    ]


def test_the_users_instruments_are_left_alone():
    def events():
        seen = []

        @pass_instrument
        class Watch:
            def enter_pass_ctx(self):
                seen.append("enter")

            def exit_pass_ctx(self):
                seen.append("exit")

            def should_run(self, mod, info):
                return "UnrollLoop" not in info.name

            def run_before_pass(self, mod, info):
                seen.append(info.name)

        timing = PassTimingInstrument()
        with PassContext(instruments=[Watch(), timing]) as context:
            tvm.compile(tvm_matmul.scheduled(), target="llvm")
            return seen, len(context.instruments), timing.render().count("\n")

    plain = events()
    with irlens.trace() as recording:
        assert events() == plain
    assert "UnrollLoop" not in names(recording.compiles[0].passes)


def test_a_change_behind_metadata_is_seen():
    values = np.arange(64, dtype="float32")
    with irlens.trace() as recording:
        Sequential(
            [
                python_pass("Same", lambda _: with_constant(values)),
                python_pass("Other", lambda _: with_constant(values + 1)),
            ]
        )(with_constant(values))
    same, other = recording.compiles[0].passes
    assert (same.status, other.status, other.added) == ("no-op", "changed", 1)
    assert "constant (64,) float32 sha256=" in other.after


def test_each_hidden_constant_is_matched_to_its_reference_through_a_whole_build():
    with irlens.trace() as recording:
        tvm.compile(with_constant(np.arange(64, dtype="float32")), target="llvm")
    for p in recording.compiles[0].passes:
        body, _, comments = p.after.partition("\n# metadata[")
        references = set(re.findall(r'"[\w.]+"\]\[\d+\]', body))
        assert references == set(re.findall(r'("[\w.]+"\]\[\d+\]) = ', comments)), p.name


def test_a_pass_that_mutates_in_place_has_a_true_before():
    def mutate(mod):
        mod["main"] = mod["main"].with_attr("touched", 1)

    with irlens.trace() as recording:
        python_pass("Mutate", mutate)(tvm_matmul.scheduled())
    (p,) = recording.compiles[0].passes
    assert "touched" in p.after and "touched" not in p.before


def test_warnings_go_to_the_log_of_their_pass_and_to_the_user(capfd, caplog):
    def complain(mod):
        os.write(2, b"[12:00:00] lower.cc:7: Warning: from C++\n")
        warnings.warn("from Python", stacklevel=1)
        logging.getLogger("quiet").warning("from %s", "logging")

    with irlens.trace() as recording, warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        Sequential([python_pass("A", complain), python_pass("B"), python_pass("C", complain)])(tvm_matmul.scheduled())
    expected = ["lower.cc:7: Warning: from C++", "UserWarning: from Python", "quiet: from logging"]
    assert [p.warnings for p in recording.compiles[0].passes] == [expected, [], expected]
    assert sorted(path.name for path in recording.compiles[0].path.glob("*.log")) == ["01_A.log", "03_C.log"]
    assert capfd.readouterr().err.count("from C++") == caplog.text.count("from logging") == 2
    assert [(str(each.message), each.filename) for each in shown] == [("from Python", __file__)]


def test_a_pass_that_throws_is_failed_and_the_next_compile_is_whole():
    with irlens.trace() as recording:
        with pytest.raises(ValueError, match="no good"):
            Sequential([python_pass("Fine"), python_pass("Outer", python_pass("Inner", fail))])(tvm_matmul.scheduled())
        tvm.compile(tvm_matmul.scheduled(), target="llvm")
    failed, whole = recording.compiles
    assert [(p.name, p.status) for p in failed.passes] == [("Fine", "no-op"), ("Outer", "failed")]
    assert (failed.status, failed.passes[1].nested[0].status) == ("failed", "failed")
    assert "no good" in (failed.path / "02_Outer.log").read_text()
    assert (whole.status, len(whole.passes)) == ("complete", 52)
    assert list(PassContext.current().instruments) == []


def test_a_failure_that_a_pass_catches_does_not_fail_it():
    def attempt(mod):
        with pytest.raises(ValueError):
            python_pass("Inner", fail)(mod)

    with irlens.trace() as recording:
        python_pass("Outer", attempt)(tvm_matmul.scheduled())
    (outer,) = recording.compiles[0].passes
    assert (recording.compiles[0].status, outer.status, outer.nested[0].status) == ("complete", "no-op", "failed")


def test_threads_get_a_compile_each():
    modules = [tvm_matmul.scheduled(), mlp(), tvm_matmul.scheduled()]
    with irlens.trace() as recording:
        threads = [threading.Thread(target=tvm.compile, args=(module, "llvm")) for module in modules]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(len(compile.passes) for compile in recording.compiles) == [52, 52, 67]


def test_level_final_keeps_the_ends_of_every_branch(compiles):
    with irlens.trace(level="final") as recording:
        tvm.compile(mlp(), target="llvm")
    assert recording.compiles[0].final == compiles[1].final
    assert len(list(recording.compiles[0].path.glob("*.py"))) <= 3


def test_outside_a_block_tvm_is_as_it_was():
    def hooks():
        return tvm.transform.Pass.__call__, tvm.tirx.build, tvm.relax.build, warnings.warn, os.fstat(2).st_ino

    before = hooks()
    with irlens.trace(only="forward") as recording:
        tvm.compile(tvm_matmul.scheduled(), target="llvm")
        tvm.compile(mlp(), target="llvm")
    assert hooks() == before
    assert names(recording.compiles) == ["forward"]


@pytest.mark.slow
def test_the_failing_workload_ends_in_its_pass(tmp_path):
    result = python(WORKLOADS / "tvm_failing.py", cwd=tmp_path, code=1, IRLENS_DUMP=1)
    last = cli_json("passes")["passes"][-1]
    assert (last["name"], last["status"]) == ("VectorizeLoop", "failed")
    assert "Failed to vectorize" in next(tmp_path.glob("*/*/*_VectorizeLoop.log")).read_text()
    assert "Failed to vectorize" in result.err


@pytest.mark.slow
def test_a_process_that_dies_in_a_pass_leaves_its_name_and_its_crash_log(tmp_path):
    program = f"""
        import os, sys, tvm
        sys.path.append({str(WORKLOADS)!r})
        import tvm_matmul

        @tvm.transform.module_pass(opt_level=0)
        def Crash(mod, context):
            os.write(2, b"about to crash\\n")
            os.kill(os.getpid(), 9)

        tvm.transform.Sequential([tvm.tirx.transform.RemoveNoOp(), Crash])(tvm_matmul.scheduled())
    """
    assert script(program, tmp_path, code=-9, IRLENS_DUMP="d").err == "about to crash\n"
    result = cli_json("passes", "d")
    assert result["status"] == "incomplete"
    assert [(p["name"], p["status"], p["warnings"]) for p in result["passes"]] == [
        ("RemoveNoOp", "no-op", []),
        ("Crash", "failed", ["about to crash"]),
    ]


def test_a_process_that_dies_in_code_generation_blames_no_pass(tmp_path):
    program = f"""
        import os, sys, tvm, tvm_ffi
        sys.path.append({str(WORKLOADS)!r})
        import tvm_matmul

        tvm_ffi.register_global_func("target.build.llvm", lambda *_: os.kill(os.getpid(), 9), override=True)
        tvm.compile(tvm_matmul.scheduled(), target="llvm")
    """
    script(program, tmp_path, code=-9, IRLENS_DUMP="d")
    result = cli_json("passes", "d")
    assert result["status"] == "incomplete" and len(result["passes"]) > 40
    assert "failed" not in {each["status"] for each in result["passes"]}


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))", "pass"])
def test_when_recording_has_to_stop_the_compile_goes_on(limit, tmp_path):
    program = (
        f"import resource, runpy, tvm\n{limit}\nrunpy.run_path({str(WORKLOADS / 'tvm_matmul.py')!r}, {{}}, '__main__')"
    )
    # The limit would also cut Python's cached bytecode short.
    variables = {"IRLENS_MAX_BYTES": "5kB" if limit == "pass" else "", "PYTHONDONTWRITEBYTECODE": 1}
    result = script(program, tmp_path, IRLENS_DUMP="d", **variables)
    assert result.err.count("IrlensWarning") == 1
    listed = cli_json("passes", "d")
    assert listed["status"] == "incomplete"
    assert 0 < len(listed["passes"]) < 52 and "failed" not in [p["status"] for p in listed["passes"]]


@pytest.mark.slow
def test_the_example_runs(tmp_path):
    assert "Recorded 52 passes" in python(EXAMPLES / "tvm_matmul.py", cwd=tmp_path).out


@pytest.mark.slow
def test_the_program_can_wait_for_all_its_children_and_hears_them_at_once(tmp_path):
    program = f"""
        import os, subprocess, sys, tvm
        sys.path.append({str(WORKLOADS)!r})
        import tvm_matmul

        workers = []

        @tvm.transform.module_pass(opt_level=0)
        def StartWorker(mod, context):
            workers.append(subprocess.Popen(["sh", "-c", "read x; echo worker >&2"], stdin=subprocess.PIPE))
            return mod

        heard, stderr = os.pipe()
        os.dup2(stderr, 2)
        tvm.compile(StartWorker(tvm_matmul.scheduled()), target="c")
        workers[0].communicate(b"\\n")
        print(os.read(heard, 100))
        try:
            os.wait()
        except ChildProcessError:
            print("done")
    """
    assert script(program, tmp_path, IRLENS_DUMP="d").out == "b'worker\\n'\ndone\n"


def test_a_progress_bar_is_no_warning():
    with irlens.trace() as recording:
        python_pass("Quiet", lambda _: os.write(2, b"\rTuning:  33%|###   | 1/3") and None)(tvm_matmul.scheduled())
    assert recording.compiles[0].passes[0].warnings == []


def test_without_the_hook_on_code_generation_the_passes_are_still_recorded(monkeypatch):
    build = sys.modules["tvm.tirx.build"]
    codegen = build.codegen_build
    monkeypatch.setattr(build, "codegen_build", lambda mod, machine: codegen(mod, machine))
    with pytest.warns(irlens.IrlensWarning, match="generated code is not recorded"), irlens.trace() as recording:
        tvm.compile(tvm_matmul.scheduled(), target="llvm")
    assert [(len(each.passes), list(each.code)) for each in recording.compiles] == [(52, [])]


@pytest.mark.slow
def test_a_worker_that_a_pass_forks_records_its_own_compiles(tmp_path):
    program = f"""
        import os, sys, tvm
        sys.path.append({str(WORKLOADS)!r})
        import tvm_matmul

        @tvm.transform.module_pass(opt_level=0)
        def Fork(mod, context):
            if not os.fork():
                tvm.compile(mod, target="llvm")
                os._exit(0)
            os.wait()
            return mod

        Fork(tvm_matmul.scheduled())
    """
    script(program, tmp_path, IRLENS_DUMP="d")
    assert [(each.status, len(each.passes)) for each in irlens.load("d").compiles] == [
        ("complete", 1),
        ("complete", 52),
    ]
