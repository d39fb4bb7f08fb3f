"""Compiling a recorded module again. The hooks record it, as they would any compile."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jaxlib

from irlens.plugin import Compile, InputError, counted, describe, protobuf, read_text, xla_dump
from irlens_xla import internals
from irlens_xla.autotuning import LOAD_CHOICES, current
from irlens_xla.devices import DESCRIPTION_FLAG, devices_for
from irlens_xla.recorded_flags import EXTRA_OPTIONS, harmless, in_force, typed
from irlens_xla.reproducer import OPTIONS
from irlens_xla.stand_ins import with_stand_ins

_MODULE, _BYTECODE = "module.mlir", "module.mlirbc"
"""An older dump has one of these, with the constants that its frontend leaves out."""
_DEVICE_COUNT = "xla_force_host_platform_device_count"
_BUILD_OPTIONS = 3
_FLAG_FIELDS = (3, 13)
"""In the build options: `debug_options`, and `comp_envs`, where other backends keep their flags."""
_REFUSAL = re.compile(r"No such compile option: '(\w+)|While setting option '?(\w+)")

_NO_GPU = (
    "The replay had no GPU. XLA then cannot ask cuDNN or CUB how much workspace they need, and may sort without CUB or "
    "break ties between fusions in another way. So its IR and its memory can differ from those on the GPU."
)

Note = Callable[[str], None]


def prepare(compile: Compile, flags: Mapping[str, Any], note: Note) -> Callable[[], object]:
    assert compile.reproducer
    _, facts, files = compile.reproducer
    serialized = files[OPTIONS].read_bytes()
    asked = facts.get("flags")
    original = in_force(asked if isinstance(asked, dict) else {}, _artifact(compile, "debug_options"))
    recorded = harmless(original)
    chosen = {name: typed(value) for name, value in flags.items()}
    extras = chosen.pop(EXTRA_OPTIONS, ",".join(recorded.extra_options))
    count = str(original.get(_DEVICE_COUNT))
    variable = {EXTRA_OPTIONS: extras, _DEVICE_COUNT: count if count.isdecimal() else ""}
    # XLA reads this once, when the first options are made.
    os.environ["XLA_FLAGS"] = " ".join(f"--{name}={value}" for name, value in variable.items() if value)
    options = _without_flags(serialized)
    overrides = harmless(dict(options.env_option_overrides))
    has_choices = xla_dump.holds_choices(compile.artifacts.get(xla_dump.CHOICES))
    if refused := sorted({*recorded.refused, *overrides.refused} - set(LOAD_CHOICES if has_choices else ())):
        note(f"The replay leaves out {', '.join(refused)}, which could read, write or run a file.")
    module = _module(files.get(_BYTECODE) or files.get(_MODULE) or _filled(compile.frontend.text(), note))
    given = chosen.pop(DESCRIPTION_FLAG, None)
    description = read_text(Path(str(given))) if given else _description(compile)
    devices = devices_for(facts, options.num_replicas * options.num_partitions, description)
    # A compile that had no GPU either has no platform among its versions.
    if internals.only_compiles(devices[0].client) and "platform" in compile.configuration.versions:
        note(_NO_GPU)
    wanted = recorded.kept | overrides.kept
    if xla_dump.is_for_gpu(compile) and chosen.keys().isdisjoint({xla_dump.LEVEL, *LOAD_CHOICES}):
        wanted |= _autotuning(compile, devices[0], note)
    accepted = _accepted(wanted | chosen, chosen, devices[0], note)
    options.env_option_overrides = list(accepted.items())
    return lambda: internals.compile_module(module, options, devices)


def _description(compile: Compile) -> str | None:
    """An older dump of a compile that failed early lacks it, and another compile of its recording may not."""
    if xla_dump.DESCRIPTION in compile.artifacts or not xla_dump.is_for_gpu(compile):
        return _artifact(compile, xla_dump.DESCRIPTION)
    kind = (compile.configuration.target or "").partition(" x ")[2]
    others = map(read_text, sorted(compile.path.parent.glob(f"passes_dump_*/artifacts/{xla_dump.DESCRIPTION}")))
    return next((text for text in others if f'"{kind}"' in text), None)


def _autotuning(compile: Compile, device: Any, note: Note) -> dict[str, Any]:
    """The flags by which the autotuner chooses as it did. XLA loads a file only once, in the first compile."""
    if xla_dump.holds_choices(compile.artifacts.get(xla_dump.CHOICES)):
        loading = {current(LOAD_CHOICES): os.path.abspath(compile.artifacts[xla_dump.CHOICES])}
        try:
            internals.compile_nothing(loading, device)
            return loading
        except Exception as error:
            reason = describe(error).partition("\n")[0]
            note(f"jaxlib {jaxlib.__version__} cannot load the autotuner's choices, so it chooses anew: {reason[:200]}")
    elif compile.status != "failed" and (compile.configuration.options or {}).get(xla_dump.LEVEL) != "0":
        note("The dump lacks the autotuner's choices, so the replay chooses anew, and perhaps differently.")
    return {xla_dump.LEVEL: 0} if internals.NEEDS_GPU_TO_CHOOSE and internals.only_compiles(device.client) else {}


def _without_flags(serialized: bytes) -> Any:
    """The compile options with this process's flags in place of the recorded ones."""

    def stripped(build: memoryview) -> bytes:
        return b"".join(field.whole for field in protobuf.fields(build) if field.number not in _FLAG_FIELDS)

    damage = InputError(f"its {OPTIONS} is cut short or damaged. Copy the dump again.")
    try:
        options = internals.parse_options(protobuf.mapped(memoryview(serialized), _BUILD_OPTIONS, stripped))
    except Exception as error:
        raise damage from error
    if min(options.num_replicas, options.num_partitions) < 1:
        raise damage
    return options


def _filled(frontend: str, note: Note) -> str:
    module, count = with_stand_ins(frontend)
    if count:
        note(
            f"The replay has stand-ins for {counted(count, 'large constant')}, whose values the dump does not keep. "
            "What XLA computes from them may differ. To keep them, record with --constants."
        )
    return module


def _module(source: Path | str) -> Any:
    is_bytecode = isinstance(source, Path) and source.name == _BYTECODE
    content = source if isinstance(source, str) else source.read_bytes() if is_bytecode else read_text(source)
    try:
        module = internals.parse_module(content)
    except Exception as error:
        why = " Constants this large are kept as bytecode, which only the release that wrote it reads." * is_bytecode
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"jaxlib {jaxlib.__version__} cannot read its module: {reason}.{why}") from error
    if feature := internals.call_into_python(module):
        raise InputError(f"it uses {feature}, for which XLA calls back into the program as it compiles.")
    return module


def _artifact(compile: Compile, name: str) -> str | None:
    return read_text(compile.artifacts[name]) if name in compile.artifacts else None


def _accepted(flags: dict[str, Any], chosen: Mapping[str, Any], device: Any, note: Note) -> dict[str, Any]:
    """The flags that this jaxlib takes, as a compile of an empty module tells. It must take the user's choices."""
    while flags:
        try:
            internals.compile_nothing(flags, device)
            break
        except Exception as error:
            refusal = _REFUSAL.search(str(error))
            name = refusal and (refusal[1] or refusal[2])
            if not name or name not in flags:
                break
            if flags[name] in ("0", "1"):
                flags[name] = flags[name] == "1"
            elif name in chosen:
                raise InputError(
                    f"jaxlib {jaxlib.__version__} refuses a flag: {str(error).partition(': ')[2]}"
                ) from None
            else:
                note(f"The replay leaves out {name}={flags.pop(name)}, which jaxlib {jaxlib.__version__} refuses.")
    return flags
