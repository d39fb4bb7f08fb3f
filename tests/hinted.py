"""Compiling a JAX function under irlens, for the tests of the hints."""

from dataclasses import dataclass

import jax
import numpy as np

import irlens

MIB = 1 << 20


@dataclass
class Compiled:
    recording: irlens.Recording
    lowered: jax.stages.Lowered
    executable: jax.stages.Compiled
    result: object

    def __post_init__(self):
        summary = self.recording.summary()
        self.found = [*summary.findings, *summary.hints]
        self.rules = sorted(finding.rule for finding in self.found)

    def only(self, rule):
        (finding,) = (finding for finding in self.found if finding.rule == rule)
        return finding

    @property
    def memory(self):
        """By XLA's own report."""
        report = self.executable.memory_analysis()
        given = report.argument_size_in_bytes + report.output_size_in_bytes - report.alias_size_in_bytes
        return given + report.temp_size_in_bytes

    def cost(self, key):
        return self.executable.cost_analysis()[key]


def compiled(function, *arguments, runs=True, **options):
    with irlens.trace(level="final") as recording:
        lowered = jax.jit(function, **options).lower(*arguments)
        executable = lowered.compile()
    result = executable(*jax.tree.map(jax.numpy.copy, arguments)) if runs else None
    return Compiled(recording, lowered, executable, result)


def rules(function, *arguments, **options):
    return compiled(function, *arguments, runs=False, **options).rules


def normal(*shape, dtype=np.float32, scale=1.0):
    return jax.numpy.asarray(np.random.default_rng(sum(shape)).normal(0, scale, shape), dtype)


def assert_close(one, other, tolerance=1e-4):
    for ours, theirs in zip(jax.tree.leaves(one.result), jax.tree.leaves(other.result), strict=True):
        ours, theirs = np.asarray(ours, np.float32), np.asarray(theirs, np.float32)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).max())
