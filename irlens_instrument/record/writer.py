"""Writing one compile's dump. What is on disk can be read at every moment, and says if it is incomplete."""

from __future__ import annotations

import json
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from irlens_instrument import __version__
from irlens_instrument.compilers.registry import COMPILERS, NEUTRAL, compiler_of
from irlens_instrument.credentials import concealed, concealed_signature
from irlens_instrument.dumps import layout
from irlens_instrument.dumps.passes import CompileStatus, Level, Pass, Role
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import describe
from irlens_instrument.record import directories, parents, signals, trials
from irlens_instrument.record.callers import call_site
from irlens_instrument.record.files import Files, OverBudget
from irlens_instrument.record.header import Header
from irlens_instrument.record.problems import guarded, warn
from irlens_instrument.record.settings import Settings
from irlens_instrument.record.source_digests import source_digests
from irlens_instrument.record.trials import Switches, Trial
from irlens_instrument.record.validation import drop_mistakes, mistake_in

_SPARE = 256
_NOTHING = Snapshot("", "")
_encode = json.JSONEncoder(default=str).encode


def environment(*names: str) -> dict[str, str]:
    """The values of these variables. No others are recorded, since they may hold secrets."""
    return {name: os.environ[name] for name in names if name in os.environ}


class _Entry(NamedTuple):
    """A pass in the manifest, which is written anew for every pass, and so encodes each only once."""

    id: str
    top: str
    """The id of the top-level pass that it is, or is in."""
    fields: str
    """JSON without the braces. The branch is left out, since a later pass can reveal a fork."""
    files: tuple[str | None, ...]


class CompileWriter:
    """Once a write fails it warns, marks the dump incomplete, and ignores the rest."""

    def __init__(self, settings: Settings, name: str, compiler: str, *, process: int = 0) -> None:
        """`process` is the rank in a job."""
        self._adoption = parents.CURRENT.value
        process = self._adoption.process if self._adoption else process
        self.level: Level = self._adoption.level if self._adoption else settings.level_for(process)
        self.stopped: str | None = None
        """Why the recording of this compile ended early."""
        self.is_over_budget = False
        self.unfinished: Pass | None = None
        """The pass that `running` announced, until it is added."""
        self.latest = _NOTHING
        """The output of the last pass that had one, or else the frontend."""
        self.trial: Trial | None = None
        """Under `irlens bisect`, after `offer`."""
        self.header = Header(
            name=f"{name}_{settings.label}" if settings.label else name,
            compiler=compiler,
            level=self.level,
            lists_no_ops=self.level != "final",
            label=settings.label,
            process=process,
            site=call_site(),
        )
        self._compiler = COMPILERS.get(compiler) or NEUTRAL
        self._files = Files(Path(), settings.max_bytes)
        self._frontend = _NOTHING
        self._passes: list[Pass] = []
        self._entries: list[_Entry] = []
        self._reproducer: Mapping[str, str | bytes] = {}
        self._amending = threading.Lock()

    @property
    def directory(self) -> Path:
        return self._files.directory

    @property
    def raw_directory(self) -> Path:
        """For the compiler to dump into. If the process dies, `Compiler.recover` gets what is there."""
        return self.directory / layout.RAW

    def set_level(self, level: Level) -> None:
        """Say that the compile is recorded at another level than the one that was asked for."""
        self.level = self.header.level = level
        self.header.lists_no_ops = level == "all"

    def fall_back(self, level: Level) -> None:
        """The same once the dump is open. If the process dies, the reader needs the level to read the raw files."""
        self.set_level(level)
        self.finish("incomplete")

    def set_parent(self, parent: CompileWriter, op: str | None = None) -> None:
        """Say that this compile is the code of an op of another. Both dumps must be open, and in one recording."""
        if parent.header.frontend:
            self._be_child(parent.adoption(op), self.directory.parent)

    def adoption(self, op: str | None = None) -> parents.Adoption:
        """For `adopting`, where another adapter makes the writers of this compile's children."""
        return parents.Adoption(self.directory, self.header.name, self.header.process, self.level, op)

    def _be_child(self, adoption: parents.Adoption, recording: Path) -> None:
        if adoption.directory.parent == recording:
            self.header.parent = {"directory": adoption.directory.name, "name": adoption.name, "op": adoption.op}

    def offer(self, switches: Switches) -> Trial | None:
        """Say what `irlens bisect` may switch off, and learn what it has, if it runs. It must come before `open`."""
        self.trial = Trial(self.header, switches) if trials.is_bisecting() else None
        return self.trial

    def keep_for_replay(self, adapter: str, facts: Mapping[str, Any], files: Mapping[str, str | bytes]) -> None:
        """Keep what the adapter with this entry point needs to compile again. It must come before `open`."""
        self.header.reproducer = {"adapter": adapter, "files": list(files), **facts}
        self._reproducer = files

    def open(self, recording: Path, frontend: Snapshot) -> bool:
        """Create the dump. It appears under its name only with a manifest and a frontend in it."""
        staging, self._frontend, self.latest = None, frontend, frontend
        if self._adoption:
            self._be_child(self._adoption, recording)
        if self.header.source_digests is None:
            with guarded("take the digests of the source files"):
                self.header.source_digests = source_digests(frontend)
        with self._writing(recording):
            number, staging = directories.claim(recording)
            self._files.directory = staging
            # A reader weighs a compile by the size of this file.
            name = "00_frontend" + self._suffix_of(frontend)
            self.header.frontend = self._files.store(frontend, name, may_compress=False)
            files, self._reproducer = self._reproducer, {}
            for name, content in files.items():
                self._files.add(f"{layout.REPRODUCER}/{name}", content)
            self._write_manifest([])
            self._files.directory = directories.publish(staging, number, self.header.name)
        if self.stopped and staging:
            shutil.rmtree(staging, ignore_errors=True)
        return not self.stopped

    def running(self, step: Pass) -> None:
        """Name the pass that is about to run, in case the process dies in it."""
        self.unfinished = step
        if self._accepts(step):
            with self._writing(self.directory):
                self.header.status = "incomplete"
                self._write_manifest(self._place(self._as_next(step), None))

    def add(self, step: Pass, *, announces_next: bool = False) -> str:
        """Record a top-level pass, with those nested in it. Returns its id, which a later pass may follow.

        `announces_next` promises a call of `running` at once, which saves writing the manifest twice.
        """
        announced, self.unfinished = self.unfinished, None
        if self._accepts(step):
            with self._writing(self.directory):
                step = self._as_next(step)
                self._entries += self._place(step, None)
                self.latest = step.after or self.latest
                # The texts are on disk now.
                self._passes.append(replace(step, before=_NOTHING, after=None, nested=()))
                if announced and not announces_next:
                    # Or a death before the next pass, as in code generation, would be put down to this one.
                    self._write_manifest([])
        return str(len(self._passes))

    def artifact(
        self, name: str, content: Path | str | bytes, *, is_code: bool = False, role: Role | None = None
    ) -> None:
        """Keep a text or a file that is no snapshot. `is_code` is short for the role `code`."""
        if not self.stopped:
            with self._writing(self.directory):
                self._files.add(f"artifacts/{name}", content)
                if is_code or role == "code":
                    self.header.code.append(name)
                elif role:
                    self.header.roles[name] = role

    def note(self, text: str | None) -> None:
        """Tell the reader what this dump lacks, or how it was made."""
        if text and text not in self.header.notes:
            self.header.notes.append(text)

    def keep_measurement(self, measurement: dict[str, Any]) -> None:
        """For `Tuning`, which calls it again when the measurement has changed. The compile may have ended long ago."""
        with signals.deferred(), self._amending:
            if not any(kept is measurement for kept in self.header.tuning):
                self.header.tuning.append(measurement)
            self._amend("the autotuner's result")

    def keep_grid(self, grid: tuple[int, ...] | None) -> None:
        """Say with which grid a kernel was launched. Its compile may have ended."""
        with signals.deferred(), self._amending:
            self.header.grid = grid
            self._amend("the grid of its launch")

    def _amend(self, news: str) -> None:
        try:
            # The dump may never have been opened, or the user may have deleted it since.
            if self.header.frontend and self.directory.is_dir():
                self._write_manifest([])
        except OSError as error:
            cause = f"cannot write to {self.directory}: {error.strerror or error}"
            warn("write-failed", f"{cause}. The dump lacks {news}.")

    def lose(self, cause: str) -> None:
        """Stop recording because files of this dump are lost, and warn of the `cause`."""
        self.stop(cause)
        warn("write-failed", f"{cause}, so {self.directory} is incomplete. The compile is not affected.")

    def check_files(self) -> None:
        """If files that were written are gone, keep only the passes before the first of them."""
        if not (lost := self._files.take_missing()):
            return
        self.lose("its files were deleted or moved during the compile")
        damaged = (entry.top for entry in self._entries if not lost.isdisjoint(entry.files))
        if first := next(damaged, None):
            self._entries = self._entries[: [entry.id for entry in self._entries].index(first)]
        if self.header.frontend in lost:
            # Without it, what is left would not open.
            with suppress(OSError, OverBudget):
                self._files.add(self.header.frontend, self._frontend.text())

    def stop(self, reason: str) -> None:
        """Record no more of this compile, which itself goes on."""
        self.stopped = self.stopped or reason

    @signals.deferred()
    def finish(self, status: CompileStatus, error: BaseException | str | None = None) -> None:
        """Write the manifest with its final status. More passes may still be added."""
        self.check_files()
        self.header.status = "incomplete" if self.stopped else status
        self.header.error = self.stopped or (describe(error) if isinstance(error, BaseException) else error)
        try:
            self._write_manifest([])
        except OSError as failure:
            self._give_up(self.directory, failure)
            self.header.status, self.header.error = "incomplete", self.stopped
            self.header.options, self.header.code, self.header.warnings = None, [], []
            self._overwrite_manifest()

    @contextmanager
    def _writing(self, where: Path) -> Iterator[None]:
        with signals.deferred():
            try:
                yield
            except OverBudget:
                self.is_over_budget = True
                self.stop("recording reached IRLENS_MAX_BYTES")
                limit = "this process has recorded all that IRLENS_MAX_BYTES allows"
                warn("size-limit", f"{limit}, so {where} stops here.")
            except OSError as error:
                self._give_up(where, error)

    def _give_up(self, where: Path, error: OSError) -> None:
        if isinstance(error, FileNotFoundError) and self.header.frontend:
            self.check_files()
        self.stop(f"a write failed: {error.strerror or error}")
        warn(
            "write-failed",
            f"cannot write to {where}: {error.strerror or error}. The dump is incomplete; the compile goes on.",
        )

    def _accepts(self, step: Pass) -> bool:
        if not self.stopped and (mistake := mistake_in(step, len(self._passes) + 1)):
            self.stop(mistake)
            warn("bad-adapter", f"{mistake}, so {self.directory} is incomplete.", about=self.header.compiler)
        return not self.stopped

    def _as_next(self, step: Pass) -> Pass:
        if self._compiler is NEUTRAL:
            from irlens_instrument.dumps.model import Compile

            # Any pass may be the first to show what the compiler is built on.
            so_far = Compile(self.header.name, self.directory, self.header.compiler, self._frontend, (step,))
            self._compiler = compiler_of(so_far)
        return self._compiler.conventions.numbered(step, str(len(self._passes) + 1))

    def _suffix_of(self, snapshot: Snapshot) -> str:
        language = snapshot.declared_language
        if language is None:
            return ".txt"
        # A reader tells the languages of one compile apart by their suffixes.
        for suffix in (*language.suffixes, f".{directories.file_safe(language.name)}"):
            if self.header.languages.setdefault(suffix, language.name) == language.name:
                break
        return suffix

    def _place(self, step: Pass, parent: Pass | None) -> list[_Entry]:
        """Store a pass's files, and return the manifest's entries for it and all nested in it."""
        files = self._files
        number = "-".join(part.zfill(2) for part in step.id.split("."))
        stem = f"{number}_{directories.file_safe(step.name)}"
        before = files.name_of(step.before) or files.store(step.before, f"inputs/{stem}{self._suffix_of(step.before)}")
        after = None
        if step.after is not None:
            unchanged = parent and files.name_of(step.after) == before
            name = ("nested/" if parent else "") + stem + self._suffix_of(step.after)
            after = before if unchanged else files.store(step.after, name)
        log = files.add(f"{stem}.log", step.log) if step.log else None
        entry = {
            "id": step.id,
            "name": step.qualified_name,
            "pipeline": step.pipeline,
            "parent": parent and parent.id,
            "follows": step.follows,
            "input": before,
            "output": after,
            "log": log,
            "seconds": step.seconds and round(step.seconds, 6),
        }
        if step.kind != "real":
            entry["kind"] = step.kind
        if step.stage:
            entry["stage"] = step.stage
        nested = (each for inner in step.nested for each in self._place(inner, step))
        return [_Entry(step.id, str(step.index), json.dumps(entry)[1:-1], (before, after, log)), *nested]

    def _manifest(self, entries: list[_Entry]) -> bytes:
        """One pass to a line, which reads well and keeps to `json`'s fast encoder."""
        branches = self._compiler.conventions.branch_names(self._passes)
        endings = {name: f', "branch": {_encode(name)}}}' for name in {"", *branches.values()}}
        passes = ",\n".join([f"    {{{each.fields}{endings[branches.get(each.top, '')]}" for each in entries])
        version = layout.FORMAT if self._files.has_compressed else layout.PLAIN_FORMAT
        fields = {"format": version, "irlens": __version__, **vars(self.header), "sources": self._files.sources}
        # Whatever the adapter has done about them.
        fields["config"] = concealed(self.header.config)
        fields["signature"] = self.header.signature and concealed_signature(self.header.signature)
        head = "".join([f'  "{key}": {"null" if each is None else _encode(each)},\n' for key, each in fields.items()])
        return f'{{\n{head}  "passes": [\n{passes}\n  ]\n}}\n'.encode()

    def _write_manifest(self, unfinished: list[_Entry]) -> None:
        for mistake in drop_mistakes(self.header):
            warn("bad-adapter", f"{mistake}, so {self.header.name} is recorded without it.", about=mistake)
        # The spare room is for saying why the dump is incomplete, should the disk fill.
        spare = b" " * _SPARE if self.header.status == "incomplete" and not self.stopped else b""
        self._files.replace(layout.MANIFEST, self._manifest(self._entries + unfinished) + spare)

    def _overwrite_manifest(self) -> None:
        """On a full disk, fit as many passes as possible into the space that the manifest already has."""
        with suppress(OSError), (self.directory / layout.MANIFEST).open("r+b") as file:
            room = file.seek(0, os.SEEK_END)
            ends = [n for n, entry in enumerate(self._entries) if "." not in entry.id] + [len(self._entries)]
            drafts = (self._manifest(self._entries[:end]) for end in reversed(ends))
            if (text := next((draft for draft in drafts if len(draft) <= room), None)) is not None:
                file.seek(0)
                file.write(text.ljust(room))
