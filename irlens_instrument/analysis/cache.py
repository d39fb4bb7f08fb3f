"""Results that are kept between commands, in the user's cache directory. A fault here only makes a command slower."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from irlens_instrument import __version__
from irlens_instrument.compilers.registry import COMPILERS, NEUTRAL, compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.languages import LANGUAGES, TEXT
from irlens_instrument.phrases import is_off, is_on

MAX_BYTES = 512 << 20
_LEAST_BYTES = 128 << 10
"""An entry counts as this much, which bounds their number."""
_WORTH_KEEPING = 256 << 10
"""The bytes of snapshots. Fewer are analysed before the cache's libraries are imported."""
_SUFFIX = ".result"

Value = TypeVar("Value")


class Entry(NamedTuple):
    """Its file has a checksum, and then the result in MessagePack."""

    path: Path

    def read(self, kind: Any) -> Any:
        """None unless there is an intact value of that type."""
        import msgspec

        with suppress(OSError, msgspec.MsgspecError):
            data = self.path.read_bytes()
            if data[:32] == self._checksum(data[32:]):
                value = msgspec.msgpack.decode(data[32:], type=kind)
                os.utime(self.path)
                return value
        return None

    def write(self, value: object) -> None:
        """Another process sees all of it or none. Call `make_room` after the last."""
        import tempfile

        import msgspec

        # MessagePack has no huge integers, and no text that is not Unicode.
        with suppress(OSError, OverflowError, UnicodeError):
            data = msgspec.msgpack.encode(value)
            if len(data) <= MAX_BYTES // 4:
                draft, name = tempfile.mkstemp(_SUFFIX, ".", self.path.parent)
                with open(draft, "wb") as file:
                    file.writelines([self._checksum(data), data])
                os.replace(name, self.path)

    def make_room(self) -> None:
        """Delete the entries that were used longest ago, until the rest fit."""
        found = []
        for path in self.path.parent.glob(f"*{_SUFFIX}"):
            with suppress(OSError):
                status = path.stat()
                found.append((status.st_mtime_ns, max(status.st_size, _LEAST_BYTES), path))
        room = MAX_BYTES
        for _, size, path in sorted(found, reverse=True):
            room -= size
            if room < 0:
                with suppress(OSError):
                    path.unlink()

    def _checksum(self, data: bytes) -> bytes:
        return hashlib.sha256(self.path.name.encode() + data).digest()


def remembered(
    entry: Entry | None,
    kind: type[Value],
    compute: Callable[[], Value],
    may_keep: Callable[[Value], bool] = lambda value: True,
) -> Value:
    """What the entry has. Failing that, it is computed and kept."""
    value: Value | None = entry.read(kind) if entry else None
    if value is None:
        value = compute()
        if entry and may_keep(value):
            entry.write(value)
            entry.make_room()
    return value


def entry_for(
    compile: Compile,
    steps: Sequence[Pass],
    question: Hashable,
    identify: Callable[[Snapshot], object] = attrgetter("digest"),
) -> Entry | None:
    """For what follows from these passes, among which are all top-level ones. None if that is not to be kept.

    The result must not name a path, since a copy of the dump has the same entry.
    """
    sides = (side for step in steps for side in (step.before, step.after) if side)
    numbers = {snapshot: number for number, snapshot in enumerate(dict.fromkeys([compile.frontend, *sides]))}
    # A snapshot that cannot be read matters only to a question that needs it.
    with suppress(InputError, OSError):
        if sum(snapshot.size for snapshot in numbers) < _WORTH_KEEPING or (directory := _directory()) is None:
            return None
        # A plugin's code can change at any time.
        compiler, languages = compiler_of(compile), {snapshot.language for snapshot in numbers}
        if compiler not in (NEUTRAL, *COMPILERS.built_in) or not languages <= {TEXT, *LANGUAGES.built_in}:
            return None
        passes = [_described(step, numbers) for step in steps]
        texts = [(identify(own), own.language.name, own.sources(), own.unread) for own in numbers]
        key = ascii((_build(), question, compiler.name, passes, texts))
        return Entry(directory / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX))
    return None


def entry_about(compile: Compile, question: Hashable, steps: Sequence[Pass] | None = None) -> Entry | None:
    """For what also follows from a compile's artifacts and its call. Without `steps`, from its first and last IR.

    It goes by the files' paths, sizes and times, and not by their bytes. So the result may name a path.
    """
    with suppress(OSError):
        files = list(map(_stamp, compile.artifacts.values()))
        facts = (
            compile.name,
            compile.status,
            compile.error,
            compile.invocation,
            compile.configuration,
            files,
            str(compile.path),
        )
        return entry_for(compile, compile.passes[-1:] if steps is None else steps, (question, ascii(facts)), _stamp_of)
    return None


def _stamp_of(snapshot: Snapshot) -> object:
    return _stamp(snapshot.path) if snapshot.path else snapshot.digest


def _stamp(path: Path) -> tuple[object, ...]:
    status = path.stat()
    return os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _described(step: Pass, numbers: dict[Snapshot, int]) -> tuple[object, ...]:
    sides = numbers[step.before], step.after and numbers[step.after]
    return step.id, step.qualified_name, step.kind, step.follows, step.branch, step.unseen, step.error, sides


def _directory() -> Path | None:
    """None if the cache is switched off, or if others could read or write it."""
    setting = os.environ.get("IRLENS_CACHE", "").strip()
    if setting and is_off(setting):
        return None
    from platformdirs import user_cache_dir

    is_default = not setting or is_on(setting)
    home = Path(user_cache_dir("irlens", appauthor=False) if is_default else os.path.expanduser(setting))
    directory = home / "results"
    home.mkdir(0o700, parents=True, exist_ok=True)
    directory.mkdir(0o700, exist_ok=True)
    status = directory.stat()
    is_private = sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    return directory if is_private else None


@cache
def _build() -> str:
    """The version is not enough, since a checkout keeps it from one commit to the next."""
    return ascii((__version__, sys.version, sorted(_sources(str(Path(__file__).parents[1])))))


def _sources(folder: str) -> Iterator[tuple[str, int, int]]:
    for found in os.scandir(folder):
        if found.is_file():
            status = found.stat()
            yield found.name, status.st_size, status.st_mtime_ns
        elif found.name != "__pycache__":
            yield from _sources(found.path)
