"""Switching XLA's passes off for `irlens bisect`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from irlens.plugin import CompileWriter, Switches, Trial, command
from irlens_xla import internals, settings
from irlens_xla.dump_options import with_overrides
from irlens_xla.user_flags import UserFlags

_FLAG = "xla_disable_hlo_passes"
_MOST_RUNS = 200
"""The flag has no open range. A loop to a fixed point can run more often than it did in the recording."""

_SWITCHES = Switches(
    suspects=r".*(?:simpl|algsimp|fold|fusion|cse|dce|mover|motion|sink|combiner|merger|transforms|unroll).*",
    required=r".*(?:expander|decomposer|normalization|canonical|layout.assignment|inliner|call.graph|wrapper"
    r"|remover|upcaster|padder|config.assign|autotun|schedul|sanitiz).*",
    # Copy insertion dumps three steps of its own, which are no passes.
    never=r"copy-insertion|adding_.*copies.*|removing_.*copies|.*(?:spmd|shardy|sharding).*",
    by_run=internals.DISABLES_SINGLE_RUNS,
    settings=settings.SETTINGS,
    rounding=r".*(?:fusion|float.normalization|fp.conversions).*",
    exact_rounding=settings.EXACT_ROUNDING,
)


def switched(options: Any, writer: CompileWriter) -> Any:
    """The compile options with the settings that are tried, and without the passes that are off."""
    trial = writer.offer(_SWITCHES)
    if trial is None:
        return options
    for name in trial.settings:
        # The program may set XLA_FLAGS itself.
        options = with_overrides(options, settings.FLAGS.get(name, {}))
        trial.applied(settings.workaround(name))
    if not trial.passes:
        return options
    users = list(filter(None, (UserFlags(options).get(_FLAG) or "").split(",")))
    value = ",".join([*users, *(entry for name in trial.passes for entry in _entries(name, trial))])
    overrides = dict(options.env_option_overrides)
    in_options = f"pass compiler_options={{{_FLAG!r}: {value!r}}} to jax.jit"
    # The program's own compiler options would beat the variable.
    flag = command(f"--{_FLAG}={value}")
    in_variable = (
        f"add {flag} to XLA_FLAGS, wherever that is set" if os.environ.get("XLA_FLAGS") else f"set XLA_FLAGS={flag}"
    )
    trial.applied(f"{in_options}." if _FLAG in overrides else f"{in_variable}, or {in_options}.")
    return with_overrides(options, {_FLAG: value})


def _entries(name: str, trial: Trial) -> Iterable[str]:
    return [name] if trial.skips_all(name) else (f"{name}:{run}" for run in trial.passes[name][:_MOST_RUNS])
