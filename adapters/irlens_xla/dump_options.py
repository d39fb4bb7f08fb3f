"""The compile options that make XLA dump what a recording needs, whatever the user's own dump flags say."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from typing import Any

from irlens.plugin import Level
from irlens_xla import autotuning, emitters, internals
from irlens_xla.user_flags import UserFlags

PASS_REGEX: Mapping[Level, str] = {"all": ".+", "timed": ".*", "changed": ".*", "final": ""}

# Flags that would keep files from the recording, with their harmless values.
_WITHHOLDING = {
    "xla_enable_dumping": True,
    "xla_async_hlo_dump": False,
    "xla_dump_max_hlo_modules": -1,
    "xla_dump_hlo_unoptimized_snapshots": False,
}
# A release that lacks one of these still dumps every pass.
_DISPENSABLE = ("xla_dump_compact_gte", "xla_dump_emitter_re", *autotuning.OPTIONS)


def dumping(
    options: Any,
    directory: str,
    pass_regex: str,
    more: Mapping[str, Any],
    *,
    constants: bool,
    snapshots: bool,
    kernels: bool,
) -> Any:
    """A copy of `options`. An option that this jaxlib does not know would fail the compile.

    `snapshots` is whether the executable may write the user's `xla_dump_hlo_snapshots` when it runs. `kernels` asks for
    the logs of the emitters' passes.
    """
    flags = UserFlags(options)
    ours: dict[str, Any] = {
        "xla_dump_to": directory,
        "xla_dump_hlo_as_text": True,
        "xla_dump_hlo_pass_re": pass_regex,
        "xla_dump_hlo_module_re": ".*",
        "xla_dump_hlo_pipeline_re": ".*",
        **more,
        **{name: value for name, value in _WITHHOLDING.items() if flags.get(name) not in (None, value)},
    }
    if flags.get("xla_dump_hlo_snapshots") and not snapshots:
        ours["xla_dump_hlo_snapshots"] = False
    if constants:
        ours["xla_dump_large_constants"] = True
    # Anchored, or it would also dump every pass of `triton-to-llvm`, which takes many times the compile.
    wanted = ["^(llvm|ptx)$"] if internals.DUMPS_CODE_ON_REQUEST else []
    if kernels:
        wanted.append(emitters.REGEX)
    if wanted:
        ours["xla_dump_emitter_re"] = "|".join(filter(None, [*wanted, flags.get("xla_dump_emitter_re")]))
    if internals.HIDES_TUPLE_ELEMENTS and not flags.get("xla_dump_compact_gte"):
        ours["xla_dump_compact_gte"] = False
    return with_overrides(options, ours)


def rejected(error: Exception, options: Any, users: Any) -> str | None:
    """The name of the option that XLA refused, if it is one that irlens added."""
    added = dict(options.env_option_overrides).keys() - dict(users.env_option_overrides).keys()
    refusal = re.search(r"No such compile option: '(\w+)", str(error))
    return refusal[1] if refusal and refusal[1] in added else None


def without(options: Any, name: str) -> Any | None:
    """The options without one of them. None if XLA cannot dump without it."""
    if name not in _DISPENSABLE:
        return None
    options = copy.deepcopy(options)
    options.env_option_overrides = [(key, value) for key, value in options.env_option_overrides if key != name]
    return options


def without_users_directory(options: Any) -> Any:
    """The options without the user's `xla_dump_to`.

    XLA writes a compile's input there before it reads the overrides.
    """
    options = copy.deepcopy(options)
    options.executable_build_options.debug_options.xla_dump_to = ""
    return options


def with_overrides(options: Any, overrides: Mapping[str, Any]) -> Any:
    options = copy.deepcopy(options)
    options.env_option_overrides = list(dict(options.env_option_overrides, **overrides).items())
    return options


def hidden_by(flags: UserFlags) -> list[str]:
    """Notes on what the user's dump flags hide. XLA prints each snapshot once, so they affect the recording too."""
    hidden = []
    if flags.get("xla_dump_compact_gte"):
        hidden.append("Your xla_dump_compact_gte leaves get-tuple-element lines out of this recording.")
    if flags.get("xla_dump_disable_metadata") or flags.get("xla_dump_hlo_as_long_text") is False:
        hidden.append("Your xla_dump flags leave source positions out of this recording.")
    return hidden
