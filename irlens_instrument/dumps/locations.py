"""What a dump's path looks like."""

from __future__ import annotations

import os
import re
from pathlib import Path

from irlens_instrument.errors import InputError

PREFIX = "passes_dump"

_ARCHIVE = re.compile(r"\.(?:zip|tgz|tar(?:\.(?:gz|xz|bz2))?)$", re.IGNORECASE)


def is_dump(path: Path) -> bool:
    return os.path.isdir(path) or (_ARCHIVE.search(path.name) is not None and os.path.isfile(path))


def files_below(top: Path) -> dict[str, Path]:
    """By their relative name, with forward slashes."""
    files: dict[str, Path] = {}
    for parent, _, names in os.walk(top):
        folder = Path(parent)
        prefix = "".join(f"{part}/" for part in folder.relative_to(top).parts)
        files |= {prefix + name: folder / name for name in names}
    return files


def newest(directory: Path) -> Path:
    found = [path for path in directory.glob(f"{PREFIX}*") if path.is_dir()]
    if not found:
        raise InputError(
            f"there is no {PREFIX}* directory here. Name a dump or a file, or record one with `irlens run SCRIPT`."
        )
    return max(found, key=lambda path: (path.stat().st_mtime_ns, path.name))
