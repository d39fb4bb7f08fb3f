"""`list` on the dump that XLA writes by itself."""

from support import cli_json, script

PROGRAM = """
    import jax, numpy as np

    @jax.jit
    def scale(x, factor):
        return x * factor

    for rows in (4, 8):
        scale(np.ones((rows, 3), "float32"), 2.0)
"""


def test_two_shapes_of_one_function_are_named(tmp_path):
    script(PROGRAM, tmp_path, XLA_FLAGS="--xla_dump_to=raw")
    first, second = cli_json("list", "raw")["compiles"]
    assert (first["recompiled_because"], second["recompiled_because"]) == ([], ["x: f32[4,3] -> f32[8,3]"])
