"""Joining the static files and the data into one document."""

from __future__ import annotations

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from string import Template

_IMPORT = re.compile(r'^import \{[\w\s,]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_STYLES = ("theme.css", "controls.css", "passes.css", "panels.css", "layout.css", "code.css")


def document(blobs: Sequence[bytes]) -> str:
    """Text from the dump is only ever in the blobs, whose base64 cannot hold markup."""
    script, style = _linked("main.js", set()), "".join(map(_static, _STYLES))
    policy = f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; img-src data:"
    data = "\n".join(f'<script type="text/plain">{b64encode(blob).decode()}</script>' for blob in blobs)
    return Template(_static("page.html")).substitute(policy=policy, style=style, script=script, data=data)


def _linked(name: str, included: set[str]) -> str:
    """A module after those it imports. A file cannot import from itself, so they share one scope."""
    if name in included:
        return ""
    included.add(name)
    source = _static(name)
    imported = "".join(_linked(each, included) for each in _IMPORT.findall(source))
    return imported + _EXPORT.sub("", _IMPORT.sub("", source))


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(text.encode()).digest()).decode()
