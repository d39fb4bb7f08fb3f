import lzma

import pytest

from support import EXAMPLES, python, script

GUARD = (EXAMPLES / "test_collectives.py").read_text()


@pytest.mark.parametrize("is_sharded", [False, True])
@pytest.mark.one_release
def test_the_documented_guard_passes_until_the_weights_must_be_gathered(tmp_path, is_sharded):
    source = GUARD.replace("PartitionSpec())", 'PartitionSpec("data"))') if is_sharded else GUARD
    (tmp_path / "test_guard.py").write_text(source)
    result = python("-m", "pytest", "-q", "test_guard.py", cwd=tmp_path, code=int(is_sharded))
    assert ("AssertionError: budget: all-gather runs" in result.out) == is_sharded


def test_no_analysis_forks_a_jax_process_and_recording_imports_no_decoder(tmp_path):
    (tmp_path / "tiny.xz").write_bytes(lzma.compress((EXAMPLES / "tiny-hlo.txt").read_bytes()))
    program = """
        import sys, irlens, jax, jax.numpy as jnp

        def layers(x):
            for _ in range(60):
                x = jnp.tanh(x @ x)
            return x

        x = jnp.ones((8, 8))
        known = set(sys.modules)
        with irlens.trace("d") as recording:
            jax.jit(layers)(x)
        print(sorted({"xopen", "bytesense", "psutil"} & (set(sys.modules) - known)))

        starts = ("os.fork", "os.posix_spawn", "subprocess.Popen")
        sys.addaudithook(lambda event, _: event in starts and print(event))
        results = [recording.pass_table(nested=True), recording.blame(op="dot"), recording.check(), recording.diff()]
        results += [irlens.compare(recording, "tiny.xz"), recording.skeleton(), recording]
        print(all(each._repr_html_() for each in results), results[1].final_count)
    """
    assert script(program, tmp_path).out == "[]\nTrue 60\n"
