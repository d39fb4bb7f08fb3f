"""Replays that share a directory."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy

import irlens
from irlens_instrument.rerun.replay import add_note


def test_two_replays_at_once_are_each_held_against_their_own_compile():
    functions = {"first": lambda x: jnp.tanh(x) + 1, "second": lambda x: x @ x}
    for name, function in functions.items():
        with irlens.trace(name, level="final"):
            jax.jit(function)(numpy.ones((8, 8), "float32"))
    with ThreadPoolExecutor(2) as pool:
        replays = list(pool.map(lambda name: irlens.replay(name, output="shared"), functions))
    for name, replay in zip(functions, replays, strict=True):
        (compile,) = replay.compiles
        assert compile.final == irlens.load(name).compiles[0].final
        assert "This is a replay" not in (compile.path / "manifest.json").read_text()
    assert [name[:15] for name in sorted(os.listdir("shared"))] == ["passes_dump_001", "passes_dump_002"]


def test_a_note_replaces_the_manifest_whole_and_honours_the_umask():
    manifest = Path("manifest.json")
    manifest.write_text('{"notes": []}')
    usual = os.umask(0o077)
    try:
        with manifest.open() as reader:
            add_note(Path(), "a note")
            assert reader.read() == '{"notes": []}'
    finally:
        os.umask(usual)
    assert "a note" in manifest.read_text()
    assert (stat.S_IMODE(manifest.stat().st_mode), os.listdir()) == (0o600, ["manifest.json"])
