"""The HTML file of some compiles, or of a comparison."""

from __future__ import annotations

import hashlib
import html
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from irlens_instrument.analysis.collector import collecting_seldom
from irlens_instrument.analysis.compare.comparison import Comparison
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.compilers.timing import Timing
from irlens_instrument.dumps.model import UNKNOWN, Compile
from irlens_instrument.dumps.tuning import discarded
from irlens_instrument.report.viewer.comparisons import comparison_entry, comparison_steps
from irlens_instrument.report.viewer.compiles import compile_entry, steps_of, timing_entry
from irlens_instrument.report.viewer.contents import Contents
from irlens_instrument.report.viewer.linker import link
from irlens_instrument.report.viewer.store import Json, packed_index

_STYLES = ("theme.css", "controls.css", "passes.css", "panels.css", "layout.css", "code.css", "memory.css")
# A frame prefers the colour scheme of its element, and JupyterLab names its theme only in an attribute.
_FRAME_THEME = "".join(
    f"[data-jp-theme-light={is_light}] iframe.irlens{{color-scheme:{scheme}}}"
    for is_light, scheme in (("true", "light"), ("false", "dark"))
)


@collecting_seldom()
def compiles_page(
    compiles: Sequence[Compile], start: int = 0, work: Work = serially, timing: Timing | None = None
) -> str:
    """The page opens on `compiles[start]`, which `timing` is of."""
    contents = Contents({compile: steps_of(compile) for compile in compiles}, work)
    losers = discarded(compiles)
    entries = [compile_entry(compile.name, compile, contents, is_discarded=compile in losers) for compile in compiles]
    if timing:
        entries[start]["timing"] = timing_entry(compiles[start], timing, contents)
    return _page(entries, start, contents)


@collecting_seldom()
def comparison_page(comparison: Comparison, at: str, remarks: Sequence[str], work: Work = serially) -> str:
    """The two compiles that the diffs are about can be browsed too."""
    name = " vs ".join(comparison.inputs[number] for number in comparison.pair)
    joint = Compile(name, Path(), UNKNOWN, comparison.snapshots[0])
    points = comparison_steps(comparison, at)
    shown = {comparison.inputs[number]: comparison.compiles[number] for number in comparison.pair}
    contents = Contents({compile: steps_of(compile) for compile in shown.values()} | {joint: points}, work)
    entries = [compile_entry(f"{label}: {each.name}", each, contents) for label, each in shown.items()]
    return _page([comparison_entry(comparison, remarks, joint, points, contents), *entries], 0, contents)


def framed(page: str) -> str:
    """For a notebook. The frame keeps the page's styles, keys and scripts apart from the notebook's."""
    style = "width:100%;height:680px;border:1px solid #8884;resize:vertical"
    attributes = f'class="irlens" title="IR Pass Trace" sandbox="allow-scripts allow-downloads" style="{style}"'
    return f'<iframe {attributes} srcdoc="{html.escape(page)}"></iframe><style>{_FRAME_THEME}</style>'


def _page(compiles: list[Json], start: int, contents: Contents) -> str:
    index = {
        "compiles": compiles,
        "start": start,
        "snapshots": contents.snapshots,
        "languages": contents.languages,
        "chunks": contents.store.chunks(),
    }
    return _document([*contents.store.blobs, packed_index(index)])


def _document(blobs: Sequence[bytes]) -> str:
    """Text from the dump is only ever in the blobs, whose base64 cannot hold markup."""
    script, style = link("main.js", _static), "".join(_static(f"styles/{name}") for name in _STYLES)
    policy = f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'"
    policy += "; img-src data:; worker-src blob:"
    data = "\n".join(f'<script type="text/plain">{b64encode(blob).decode()}</script>' for blob in blobs)
    return Template(_static("page.html")).substitute(policy=policy, style=style, script=script, data=data)


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(text.encode()).digest()).decode()
