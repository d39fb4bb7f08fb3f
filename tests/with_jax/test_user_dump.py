"""The user's own `xla_dump_*` flags. The oracle is the same program without irlens."""

import re
from pathlib import Path

import jax
import pytest

import irlens
from releases import on_one_release_but
from support import cli, script

pytestmark = pytest.mark.slow

PROGRAM = """
    import jax, numpy as np
    def step(x):
        return jax.numpy.tanh(x * 2 + 0) @ x
    def other(x):
        return x + 1
    for function in {functions}:
        jitted = jax.jit(function)
        for _ in range(2):
            jitted(np.ones((4, 4), np.float32)).block_until_ready()
"""
FLAGS = [
    "",
    "hlo_pass_re=fusion|copy hlo_as_dot hlo_as_html",
    "hlo_pass_re=cse hlo_as_proto compress_protos",
    "hlo_pass_re=.+ hlo_pipeline_re=simplification include_timestamp",
    "hlo_snapshots",
    "hlo_snapshots hlo_module_re=other",
]
if jax.__version_info__ >= (0, 10):
    FLAGS += ["hlo_to_subfolder hlo_snapshots", "emitter_re=llvm full_hlo_config"]


def dumped(directory, flags, functions="[step, other]", **variables):
    flags = " ".join(f"--xla_dump_{flag}" for flag in [f"to={directory}", *flags.split()])
    result = script(PROGRAM.format(functions=functions), Path(), XLA_FLAGS=flags, **variables)
    assert "IrlensWarning" not in result.err
    names = (str(path.relative_to(directory)) for path in Path(directory).rglob("*") if path.is_file())
    return sorted(re.sub(r"\d{10,}\.module|_\d+/|snapshot\.-?\d+", "", name) for name in names)


def assert_whole(count):
    compiles = irlens.load("d").compiles
    assert [(each.status, len(each.passes) > 70) for each in compiles] == [("complete", True)] * count
    assert not list(Path("d").glob("*/raw"))


@pytest.mark.parametrize("flags", on_one_release_but(FLAGS, FLAGS[1], FLAGS[-1]))
def test_the_user_gets_the_same_files_and_the_recording_is_whole(flags):
    assert dumped("served", flags, IRLENS_DUMP="d") == dumped("plain", flags) != []
    assert_whole(2)


@pytest.mark.one_release
def test_a_limit_on_modules_holds_for_the_users_dump_alone():
    served = dumped("served", "max_hlo_modules=1", IRLENS_DUMP="d")
    assert set(dumped("plain", "max_hlo_modules=1", "[step]")) <= set(served)
    assert not any("other" in name and name.endswith(".txt") for name in served)
    assert_whole(2)


def test_dumping_that_is_switched_off_stays_off_for_the_user():
    flags = "--xla_dump_to=own"
    program = "import jax; jax.jit(lambda x: x * x + 1).lower(2.0).compile({'xla_enable_dumping': False})"
    script(program, Path(), XLA_FLAGS=flags, IRLENS_DUMP="d")
    assert not list(Path().glob("own/*.txt"))
    assert_whole(1)


if jax.__version_info__ >= (0, 10):

    def test_snapshots_of_the_input_need_a_second_compile():
        flags = "hlo_unoptimized_snapshots"
        assert dumped("served", flags, "[step]", IRLENS_DUMP="d") == dumped("plain", flags, "[step]") != []
        assert_whole(1)
        assert "a second compile" in cli("passes", "d").err

    def test_a_raw_dump_in_subfolders_is_read():
        dumped("flat", "hlo_pass_re=.+")
        dumped("nested", "hlo_pass_re=.+ hlo_to_subfolder")
        flat, nested = (
            [(each.name, len(each.passes), sorted(each.artifacts)) for each in irlens.load(path).compiles]
            for path in ("flat", "nested")
        )
        assert flat == nested and len(flat) == 2


if jax.__version_info__ >= (0, 11):

    def test_where_get_tuple_elements_are_hidden_the_reader_is_told():
        program = "import jax; jax.jit(lambda x: jax.lax.fori_loop(0, 9, lambda _, x: x * 2, x))(1.0)"
        script(program, Path(), XLA_FLAGS="--xla_dump_to=raw --xla_dump_hlo_pass_re=.+")
        script(program, Path(), XLA_FLAGS="--xla_dump_to=own --xla_dump_compact_gte", IRLENS_DUMP="d")
        assert all("get-tuple-element lines" in cli("passes", path).err for path in ("raw", "d"))
        assert "#1" in next(Path("own").glob("*before_optimizations.txt")).read_text()
