"""The recording of one XLA compile: XLA dumps into `raw/`, and that is tidied into passes afterwards."""

from __future__ import annotations

import copy
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jaxlib

from irlens_instrument.dumps import locations, manifest, xla
from irlens_instrument.dumps.model import ALL_PASSES, Level, Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.xla_timing import TimedPipeline, skips_passes
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.problems import describe, guarded, warn
from irlens_instrument.record.writer import CompileWriter, environment, log_entry
from irlens_xla import internals
from irlens_xla.frontend import frontend_text
from irlens_xla.profile import Profile
from irlens_xla.user_dump import UserDump, emitter_regex

_VARIABLES = (
    "XLA_FLAGS",
    "LIBTPU_INIT_ARGS",
    "JAX_DEFAULT_MATMUL_PRECISION",
    "JAX_DISABLE_MOST_OPTIMIZATIONS",
    "JAX_ENABLE_PGLE",
    "JAX_ENABLE_X64",
    "JAX_OPTIMIZATION_LEVEL",
    "JAX_USE_SHARDY_PARTITIONER",
    "NVIDIA_TF32_OVERRIDE",
)
_PLUGINS = [f"jax-{kind}-{part}" for kind in ("cuda12", "cuda13", "rocm7") for part in ("plugin", "pjrt")]
_DEVICE_COMPILERS = ["libtpu", "nvidia-cuda-nvcc", "nvidia-cuda-nvcc-cu12"]
_PASS_REGEX = {"all": ".+", "timed": ".*", "changed": ".*", "final": ""}
_LOST = "XLA could not write all of its dump, most likely because the disk is full"


class Session:
    def __init__(self, block: Block, name: str, *, cache_bypassed: bool) -> None:
        self._block, self._name = block, name
        self._writer = CompileWriter(block.settings, name, "xla", ".hlo", internals.process()[0])
        self._writer.fields["cache_bypassed"] = cache_bypassed
        self._set_level(self._writer.level)
        self._frontend = Snapshot("frontend", "")
        self._user: UserDump | None = None
        self._profile: Profile | None = None
        self._compiled = self._dumping = False

    def open(self, backend: Any, computation: Any, devices: Any) -> bool:
        self._block.agree_on_path(lambda name: internals.first_proposal("irlens/recording", name))
        self._frontend = Snapshot("frontend", frontend_text(computation, constants=self._block.settings.constants))
        self._writer.fields |= {
            "versions": {"jax": jax.__version__, "jaxlib": jaxlib.__version__, **_plugins(backend.platform)}
            | ({} if backend.platform == "cpu" else {"platform": " ".join(backend.platform_version.split())}),
            "target": f"{backend.platform}: {devices.size} x {devices.flat[0].device_kind}",
            "environment": environment(*_VARIABLES),
        }
        return self._block.open(self._writer, self._frontend, ".mlir")

    def dumping(self, options: Any) -> Any:
        """A copy of the compile options that makes XLA dump."""
        self._compiled = True
        self._user = UserDump.of(options)
        if self._user and not self._user.is_redirectable:
            where = self._user.directory.replace("-", "") and self._user.directory
            warn(
                "foreign-dump",
                f"XLA_FLAGS sends XLA's dump to {where or 'stdout'}, so only the first and the last IR are recorded.",
            )
            self._fall_back("final")
            return options
        if self._writer.level == "timed":
            self._start_profile()
        regex = _PASS_REGEX[self._writer.level]
        ours: dict[str, Any] = {
            "xla_dump_to": str(self._raw),
            "xla_dump_hlo_as_text": True,
            # The user's own dump may need more passes than this level does.
            "xla_dump_hlo_pass_re": ".+" if self._user and self._user.pass_regex not in ("", regex) else regex,
            "xla_dump_hlo_module_re": ".*",
            "xla_dump_hlo_pipeline_re": ".*",
        }
        if self._block.settings.constants:
            ours["xla_dump_large_constants"] = True
        if jaxlib.version.__version_info__ >= (0, 11):
            # From then on, generated code is dumped only on request.
            ours["xla_dump_emitter_re"] = "|".join(filter(None, ["llvm|ptx", emitter_regex(options)]))
        options = copy.deepcopy(options)
        options.env_option_overrides = [*(o for o in options.env_option_overrides if o[0] not in ours), *ours.items()]
        self._dumping = True
        return options

    def rejects_dumping(self, error: Exception) -> bool:
        """Whether XLA refused one of the dump options. If so, the compile must run again without them."""
        if not (self._dumping and re.search(r"No such compile option: 'xla_dump_", str(error))):
            return False
        self._dumping = False
        self._fall_back("final")
        warn("hook-moved", f"jaxlib {jaxlib.__version__} cannot dump passes as irlens asks: {error}.", about="jaxlib")
        return True

    def close(self, executable: Any, error: BaseException | None) -> None:
        writer = self._writer
        reason = "irlens failed while storing the passes"
        with guarded(f"store the passes of {self._name}"):
            profile = self._profile.stop(self._name) if self._profile else []
            if self._dumping:
                self._store_dump(error, profile)
            elif executable is not None:
                final = Snapshot("final", executable.hlo_modules()[0].to_string())
                self._set_level("final")
                writer.add(Pass(ALL_PASSES, self._frontend, final))
            reason = ""
        if reason:
            writer.stop(reason)
        if writer.stopped:
            # Make room for the manifest.
            shutil.rmtree(self._raw, ignore_errors=True)
        writer.finish("failed" if error else "complete" if self._compiled else "cached", error)
        shutil.rmtree(self._raw, ignore_errors=True)

    @property
    def _raw(self) -> Path:
        return self._writer.directory / manifest.RAW

    def _start_profile(self) -> None:
        if self._user and self._user.pass_regex not in ("", ".*"):
            self._go_untimed("all", "your own xla_dump_hlo_pass_re makes XLA print every pass")
        elif (profile := self._profile or Profile.start()) is None:
            self._go_untimed("all", "the profiler is in use")
        else:
            self._profile = profile

    def _go_untimed(self, level: Level, reason: str) -> None:
        self._fall_back(level)
        warn("not-timed", f"{reason}, so {self._name} is recorded at level {level}, with no durations.")

    def _fall_back(self, level: Level) -> None:
        """On disk at once: should the process die, the level tells the reader what the raw files can show."""
        self._set_level(level)
        self._writer.finish("incomplete")

    def _set_level(self, level: Level) -> None:
        self._writer.level = level
        self._writer.fields |= {"level": level, "lists_no_ops": level == "all"}

    def _store_dump(self, error: BaseException | None, profile: Sequence[TimedPipeline]) -> None:
        writer = self._writer
        files = locations.files_below(self._raw)
        if self._user:
            try:
                self._user.serve(self._name, files)
            except OSError as failure:
                warn("write-failed", f"cannot copy XLA's dump to {self._user.directory}: {failure}.", about="user")
        recorded = xla.read_recorded(files, self._frontend, writer.level, profile)
        writer.fields["lists_no_ops"] |= recorded.is_timed
        if writer.level == "timed" and recorded.is_whole and not recorded.is_timed:
            fault = "may list disabled passes" if skips_passes(recorded.options) else "does not match its dump"
            self._go_untimed("changed", f"XLA's profile {fault}")
        writer.fields["options"] = recorded.options
        for step in recorded.passes:
            if step.after is not None:
                writer.add(step)
            elif error is not None:
                writer.add(replace(step, log=log_entry("error", describe(error))))
        for name, path in recorded.artifacts.items():
            writer.artifact(name, path, is_code=name in recorded.code)
        if error is None and not recorded.is_whole and not writer.stopped:
            writer.stop(_LOST)
            warn("write-failed", f"{_LOST}. {writer.directory} is incomplete; the compile succeeded.")


@cache
def _plugins(platform: str) -> dict[str, str]:
    versions = {}
    for package in () if platform == "cpu" else _PLUGINS + _DEVICE_COMPILERS:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return versions
