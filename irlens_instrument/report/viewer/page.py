"""The HTML file of some compiles, or of a comparison."""

from __future__ import annotations

import hashlib
import html
import zlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import NamedTuple

from irlens_instrument.analysis.collector import collecting_seldom
from irlens_instrument.analysis.compare.comparison import Comparison
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps.model import UNKNOWN, Compile
from irlens_instrument.dumps.tuning import discarded
from irlens_instrument.report.viewer.comparisons import comparison_entry, comparison_steps
from irlens_instrument.report.viewer.compiles import compile_entry, steps_of
from irlens_instrument.report.viewer.contents import Contents, Pricing
from irlens_instrument.report.viewer.linker import link
from irlens_instrument.report.viewer.picker import distinctions, tuning_entries
from irlens_instrument.report.viewer.store import Json, packed_index
from irlens_instrument.report.viewer.summary import Overview

_STYLES = ("theme.css", "controls.css", "passes.css", "panels.css", "layout.css", "code.css")
_STYLES_OF_TABS = ("memory.css", "source.css", "cost.css", "graph.css", "summary.css")
_GRAPH_LIBRARY = "vendor/dagre.js.txt"
# A frame prefers the colour scheme of its element, and JupyterLab names its theme only in an attribute.
_FRAME_THEME = "".join(
    f"[data-jp-theme-light={is_light}] iframe.irlens{{color-scheme:{scheme}}}"
    for is_light, scheme in (("true", "light"), ("false", "dark"))
)


class Page(NamedTuple):
    html: str
    sources: Mapping[str, str]
    """The state of each source file, as `file_entries` gives it."""


@collecting_seldom()
def compiles_page(
    compiles: Sequence[Compile], largest: Compile, work: Work, pricing: Pricing, *, with_sources: bool
) -> Page:
    """It opens on the compile that the summary is mainly about, unless `largest` has failed."""
    contents = Contents({compile: steps_of(compile) for compile in compiles}, work, pricing)
    losers, apart = discarded(compiles), distinctions(compiles)
    overview = Overview(compiles, contents, with_sources=with_sources)
    entries = [
        compile_entry(compile.name, compile, contents, is_discarded=compile in losers, with_sources=with_sources)
        | apart[compile]
        | overview.of_compile(compile)
        for compile in compiles
    ]
    first = largest if largest.status == "failed" and not pricing.timings else overview.main
    index = {
        "compiles": entries,
        "start": compiles.index(first),
        "summary": overview.of_recording(),
        "tunings": tuning_entries(compiles),
    }
    return Page(_page(index, contents), {file["path"]: file["state"] for entry in entries for file in entry["files"]})


@collecting_seldom()
def comparison_page(comparison: Comparison, at: str, remarks: Sequence[str], work: Work = serially) -> str:
    """The two compiles that the diffs are about can be browsed too."""
    name = " vs ".join(comparison.inputs[number] for number in comparison.pair)
    joint = Compile(name, Path(), UNKNOWN, comparison.snapshots[0])
    points = comparison_steps(comparison, at)
    shown = {comparison.inputs[number]: comparison.compiles[number] for number in comparison.pair}
    pricing = Pricing()
    contents = Contents({compile: steps_of(compile) for compile in shown.values()} | {joint: points}, work, pricing)
    entries = [comparison_entry(comparison, remarks, joint, points, contents)]
    for label, compile in shown.items():
        own = Overview([compile], contents, with_sources=False).of_compile(compile)
        entries.append(compile_entry(f"{label}: {compile.name}", compile, contents) | own)
    return _page({"compiles": entries, "start": 0, "tunings": []}, contents)


def framed(page: str) -> str:
    """For a notebook. The frame keeps the page's styles, keys and scripts apart from the notebook's."""
    style = "width:100%;height:680px;border:1px solid #8884;resize:vertical"
    attributes = f'class="irlens" title="IR Pass Trace" sandbox="allow-scripts allow-downloads" style="{style}"'
    return f'<iframe {attributes} srcdoc="{html.escape(page)}"></iframe><style>{_FRAME_THEME}</style>'


def _page(index: Json, contents: Contents) -> str:
    """The library is a blob too, since only the graph needs it."""
    library = _static(_GRAPH_LIBRARY)
    index |= {
        "snapshots": contents.snapshots,
        "languages": contents.languages,
        "graphLibrary": contents.store.add(zlib.compress(library.encode(), 9)),
        "chunks": contents.store.chunks(),
    }
    return _document([*contents.store.blobs, packed_index(index)], library)


def _document(blobs: Sequence[bytes], library: str) -> str:
    """Text from the dump is only ever in the blobs, whose base64 cannot hold markup."""
    script = link("main.js", _static)
    style = "".join(_static(f"styles/{name}") for name in (*_STYLES, *_STYLES_OF_TABS))
    policy = f"default-src 'none'; script-src '{_digest(script)}' '{_digest(library)}'"
    policy += f"; style-src '{_digest(style)}'; img-src data:; worker-src blob:"
    data = "\n".join(f'<script type="text/plain">{b64encode(blob).decode()}</script>' for blob in blobs)
    return Template(_static("page.html")).substitute(policy=policy, style=style, script=script, data=data)


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(text.encode()).digest()).decode()
