"""Reading a compile that irlens recorded. `docs/dump-format.md` describes `manifest.json`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.layout import CRASH_LOG, FORMAT, MANIFEST, RAW, REPRODUCER
from irlens_instrument.dumps.locations import files_below, is_stray
from irlens_instrument.dumps.mirror import RemotePath, stand_in
from irlens_instrument.dumps.model import (
    Compile,
    Configuration,
    Invocation,
    Listing,
    Measurement,
    Parent,
    Reason,
    Reproducer,
)
from irlens_instrument.dumps.passes import CompileStatus, Level, Pass, PassKind, Role
from irlens_instrument.dumps.schema import wrong_type
from irlens_instrument.dumps.snapshot import Snapshot, SnapshotFiles
from irlens_instrument.dumps.text import read_recorded
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.languages import LANGUAGES, TEXT

_MAX_DEPTH = 100
_MOST_AXES = 16


def listings(directory: Path) -> list[Listing]:
    return [_Reader(directory).listing()] if os.path.isfile(directory / MANIFEST) else []


class _Reader:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.origin = directory / MANIFEST
        self._root = os.path.join(os.path.realpath(directory), "")
        self._real_folder = cache(lambda folder: os.path.join(os.path.realpath(folder), ""))
        self._snapshots: dict[str, Snapshot] = {}
        try:
            self.fields = json.loads(read_recorded(self.inside(MANIFEST)))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.origin}: not valid JSON: {error}. Copy the dump again.") from error
        version = self.fields.get("format") if isinstance(self.fields, dict) else None
        # A later format may give a field another type.
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{self.origin}: this dump has format {version}, and this irlens reads formats up to "
                f"{FORMAT}. Upgrade irlens."
            )
        if problem := wrong_type(self.fields):
            raise InputError(f"{self.origin}: {problem}. Copy or record the dump again.")
        self.get(self.fields, "format")

    def get(self, fields: Mapping[str, Any], key: str) -> Any:
        value = fields.get(key)
        if value is None:
            raise InputError(f"{self.origin}: `{key}` is missing. Copy or record the dump again.")
        return value

    def choice(self, key: str, choices: tuple[str, ...]) -> Any:
        value = self.get(self.fields, key)
        if value not in choices:
            raise InputError(f"{self.origin}: `{key}` should be one of {', '.join(choices)}.")
        return value

    def strings(self, key: str) -> dict[str, str]:
        return {name: v if isinstance(v, str) else json.dumps(v) for name, v in (self.fields.get(key) or {}).items()}

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self.fields.get(key) or ())

    def listing(self) -> Listing:
        fields = self.fields
        size = self.inside(self.get(fields, "frontend")).stat().st_size
        header = self.get(fields, "name"), self.directory, self.get(fields, "compiler")
        status, process = self.choice("status", get_args(CompileStatus)), self.get(fields, "process")
        label, parent = fields.get("label"), self._parent()
        has_said = bool(fields.get("warnings")) or any(entry.get("log") for entry in fields.get("passes") or ())
        return Listing(*header, status, process, size, self.compile, self.invocation(), label, parent, has_said)

    def _parent(self) -> Parent | None:
        """Its path is only compared with those of the recording's compiles, and never opened."""
        if (entry := self.fields.get("parent")) is None:
            return None
        return Parent(self.directory.parent / self.get(entry, "directory"), self.get(entry, "name"), entry.get("op"))

    def invocation(self) -> Invocation:
        return Invocation(
            seconds=_seconds(self.fields.get("seconds")),
            codegen_seconds=_seconds(self.fields.get("codegen_seconds")),
            assembler_seconds=_seconds(self.fields.get("assembler_seconds")),
            site=self.fields.get("site"),
            signature=self.fields.get("signature"),
            config=self.fields.get("config"),
            measurements=tuple(map(self._measurement, self.fields.get("tuning") or ())),
            grid=_grid(self.fields.get("grid")),
            breaks=self._reasons("breaks"),
            guards=self._reasons("guards"),
        )

    def _reasons(self, key: str) -> tuple[Reason, ...]:
        entries = self.fields.get(key) or ()
        return tuple(Reason(self.get(entry, "reason"), entry.get("source"), entry.get("advice")) for entry in entries)

    def _measurement(self, entry: Mapping[str, Any]) -> Measurement:
        return Measurement(
            id=self.get(entry, "id"),
            key=entry.get("key"),
            config=entry.get("config"),
            seconds=_seconds(entry.get("seconds")),
            chosen=entry.get("chosen"),
            error=entry.get("error"),
        )

    def inside(self, name: str) -> Path:
        path = self.directory / name
        if not self._is_inside(path):
            raise InputError(f"{self.origin}: {name!r} lies outside the dump, and is not opened.")
        if not os.path.isfile(stand_in(path)):
            raise InputError(f"{path}: missing, though the manifest names it. Copy the whole dump.")
        return path

    def _is_inside(self, path: Path) -> bool:
        try:
            local = os.fspath(stand_in(path))
            # Resolving each folder once is much quicker than resolving each file.
            real = os.path.realpath(local) if os.path.islink(local) else self._real_folder(os.path.dirname(local))
            return real.startswith(self._root)
        except ValueError:
            return False

    def snapshot(self, name: str) -> Snapshot:
        if name not in self._snapshots:
            sources = (self.fields.get("sources") or {}).get(name)
            self._snapshots[name] = self._files.get(self.inside(name), self.inside(sources) if sources else None)
        return self._snapshots[name]

    def compile(self) -> Compile:
        fields = self.fields
        artifacts = self._listed("artifacts")
        compile = Compile(
            name=self.get(fields, "name"),
            path=self.directory,
            compiler=self.get(fields, "compiler"),
            frontend=self.snapshot(self.get(fields, "frontend")),
            passes=self._passes(),
            status=self.choice("status", get_args(CompileStatus)),
            level=self.choice("level", get_args(Level)),
            lists_no_ops=self.get(fields, "lists_no_ops"),
            label=fields.get("label"),
            process=self.get(fields, "process"),
            cache_bypassed=self.get(fields, "cache_bypassed"),
            error=fields.get("error"),
            configuration=Configuration(
                versions=self.strings("versions"),
                target=fields.get("target"),
                options=None if fields.get("options") is None else self.strings("options"),
                device_flags=self.texts("device_flags"),
                environment=self.strings("environment"),
                device_includes=self.texts("device_includes"),
            ),
            artifacts=artifacts,
            roles=self._roles(artifacts),
            notes=self._notes(),
            warnings=self.texts("warnings"),
            invocation=self.invocation(),
            reproducer=self._reproducer(),
            replay_of=fields.get("replay_of"),
            trial=fields.get("trial"),
            parent=self._parent(),
            source_digests=fields.get("source_digests") or {},
        )
        recover = compiler_of(compile).recover
        if recover and compile.status == "incomplete" and not (compile.passes or compile.error):
            stderr = read_recorded(self.inside(CRASH_LOG)) if (self.directory / CRASH_LOG).exists() else ""
            return recover(compile, self._listed(RAW), stderr)
        return compile

    def _reproducer(self) -> Reproducer | None:
        """Its files may have been deleted to save space, or to share the dump without its constants."""
        facts = self.fields.get("reproducer")
        return None if facts is None else Reproducer(self.get(facts, "adapter"), facts, self._listed(REPRODUCER))

    @cached_property
    def _languages(self) -> dict[str, Language | None]:
        """By name. None for one whose plugin is not installed."""
        return {name: LANGUAGES.get(name) for name in self.strings("languages").values() if name != TEXT.name}

    @cached_property
    def _files(self) -> SnapshotFiles:
        names = self.strings("languages")
        return SnapshotFiles({suffix: self._languages.get(name) or TEXT for suffix, name in names.items()}, _ir_in)

    def _notes(self) -> tuple[str, ...]:
        unread = (
            f"{self.directory} has IR in the language {name!r}, whose plugin is not installed, so it is read as text."
            for name, language in self._languages.items()
            if language is None
        )
        return (*self.texts("notes"), *unread)

    def _roles(self, artifacts: Mapping[str, Path]) -> dict[str, Role]:
        """A role that a later version added is ignored."""
        named: dict[str, Any] = dict.fromkeys(self.texts("code"), "code") | (self.fields.get("roles") or {})
        return {name: role for name, role in named.items() if name in artifacts and role in get_args(Role)}

    def _listed(self, folder: str) -> dict[str, Path]:
        found = sorted(files_below(self.directory / folder).items())
        return {
            name: path for name, path in found if not is_stray(path.name) and self._is_inside(path) and path.is_file()
        }

    def _passes(self) -> tuple[Pass, ...]:
        children: dict[str | None, list[dict[str, Any]]] = {}
        seen: set[str | None] = {None}
        for entry in self.get(self.fields, "passes"):
            pass_id, parent = self.get(entry, "id"), entry.get("parent")
            number = len(children.setdefault(parent, [])) + 1
            expected = f"{parent}.{number}" if parent else str(number)
            if pass_id != expected or parent not in seen or pass_id.count(".") > _MAX_DEPTH:
                raise InputError(f"{self.origin}: found pass {pass_id!r} where pass {expected} should be.")
            children[parent].append(entry)
            seen.add(pass_id)
        return tuple(self._pass(entry, children) for entry in children.get(None, ()))

    def _pass(self, entry: dict[str, Any], children: dict[str | None, list[dict[str, Any]]]) -> Pass:
        output, log = entry.get("output"), entry.get("log")
        if output is None and log is None and (self.directory / CRASH_LOG).exists():
            log = CRASH_LOG
        follows = entry.get("follows")
        if follows and not (re.fullmatch(r"0|[1-9]\d{0,8}", follows) and int(follows) < int(entry["id"].split(".")[0])):
            raise InputError(f"{self.origin}: pass {entry['id']} follows {follows!r}, which is no earlier pass.")
        return Pass(
            qualified_name=self.get(entry, "name"),
            before=self.snapshot(self._input(entry, children)),
            after=None if output is None else self.snapshot(output),
            pipeline=entry.get("pipeline") or "",
            nested=tuple(self._pass(inner, children) for inner in children.get(entry["id"], ())),
            seconds=_seconds(entry.get("seconds")),
            log=read_recorded(self.inside(log)) if log else "",
            follows=follows,
            kind=next((kind for kind in get_args(PassKind) if kind == entry.get("kind")), "real"),
            stage=entry.get("stage") or "",
            branch=entry.get("branch") or "",
        )

    def _input(self, entry: dict[str, Any], children: dict[str | None, list[dict[str, Any]]]) -> str:
        """A pass's output may go on under the name of a nested pass's. In a store, no link shows that they are one."""
        name: str = self.get(entry, "input")
        if not (
            isinstance(self.directory, RemotePath) and name.startswith(f"nested/{entry.get('follows') or '':0>2}-")
        ):
            return name
        output = next((top.get("output") for top in children[None] if top["id"] == entry.get("follows")), None)
        return output if output and self.inside(output).stat().st_size == self.inside(name).stat().st_size else name


def _ir_in(path: Path) -> str:
    text = read_recorded(path)
    if "\0" in text[:4096]:
        raise InputError(f"{path}: this is not the UTF-8 text that irlens wrote. Copy or record the dump again.")
    return text


def _seconds(value: float | None) -> float | None:
    return value if value is not None and 0 <= value < 1e9 else None


def _grid(sizes: list[int] | None) -> tuple[int, ...] | None:
    return tuple(sizes) if sizes and len(sizes) <= _MOST_AXES and all(0 <= size < 2**63 for size in sizes) else None
