"""`view`: the viewer, as one HTML document."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from irlens_instrument.analysis.cost.rates import Rates
from irlens_instrument.analysis.scope import of_choice
from irlens_instrument.analysis.skeleton.profiled import choose_profiled, final_timing, open_profile
from irlens_instrument.analysis.work import Work
from irlens_instrument.api.results.result import Result, require_profile
from irlens_instrument.compilers.timing import Timing
from irlens_instrument.dumps.choice import choose, matching
from irlens_instrument.dumps.layout import MANIFEST
from irlens_instrument.dumps.locations import files_below, input_path
from irlens_instrument.dumps.mirror import RemotePath, fetch
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import counted, listed, size
from irlens_instrument.report.terminal import Pen
from irlens_instrument.report.viewer.contents import Pricing
from irlens_instrument.report.viewer.page import compiles_page, framed

_OF_SOURCES = {
    "unchecked": "the page has the text of {}, unchecked, since the recording has no digest of it.",
    "changed": "the page lacks the text of {}, which has changed since the recording.",
    "missing": "the page lacks the text of {}, which is not at hand.",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class ViewResult(Result):
    """As the last value of a notebook's cell, it shows the viewer."""

    html: str
    compiles: Sequence[str]
    sources: Mapping[str, str]
    """For each source file: `checked` or `unchecked` if the page has its text, and otherwise why it does not."""

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8", errors="replace", newline="\n")

    def text_lines(self, pen: Pen) -> Iterator[str]:
        yield pen(f"The viewer on {counted(len(self.compiles), 'compile')}, {size(len(self.html))}. save() writes it.")

    def _json(self) -> dict[str, object]:
        return {"compiles": self.compiles, "sources": self.sources, "html": self.html}

    def _repr_html_(self) -> str:
        return framed(self.html)


def view(
    recording: Recording,
    module: str | None,
    rank: int | None,
    work: Work,
    sources: bool,
    profile: str | os.PathLike[str] | None,
    rates: Rates,
) -> ViewResult:
    require_profile(profile)
    compiles, notes = readable_compiles(recording, module, rank)
    largest = choose(replace(recording, listings=tuple(compiles)), None, None)[0]
    timings: dict[Compile, Timing] = {}
    if profile is not None:
        files = open_profile(input_path(profile))
        listing, remark = choose_profiled(files, recording, module, rank)
        profiled = compiles.get(listing) or compiles[largest]
        timings[profiled] = final_timing(files, profiled)
        notes += [remark] if remark and listing in compiles else []
        notes += (f"warning: {doubt}" for doubt in timings[profiled].doubts)
    pricing = Pricing(rates, timings)
    page = compiles_page(list(compiles.values()), compiles[largest], work, pricing, with_sources=sources)
    for state, sentence in _OF_SOURCES.items():
        if paths := [path for path, own in page.sources.items() if own == state]:
            notes.append(sentence.format(listed(paths)))
    names = [compile.name for compile in compiles.values()]
    scope = of_choice(recording, list(compiles), is_narrowed=module is not None)
    return ViewResult(html=page.html, compiles=names, sources=page.sources, scope=scope, notes=notes)


def readable_compiles(
    recording: Recording, module: str | None, rank: int | None
) -> tuple[dict[Listing, Compile], list[str]]:
    """One damaged compile does not keep the others from being seen. There is a note for each."""
    compiles, problems = {}, []
    for listing in matching(recording, module, rank, with_children=True):
        if isinstance(listing.path, RemotePath) and (listing.path / MANIFEST).is_file():
            # The page needs all its files, and holds equal ones once only if they are here to be compared.
            fetch(files_below(listing.path).values())
        try:
            compile = listing.open()
            # The page may be sent on without the recording, so it must say what that lacks.
            compiles[listing] = replace(compile, notes=(*compile.notes, *(f"{loss}." for loss in recording.missing)))
        except InputError as error:
            problems.append(error)
    if not compiles:
        raise problems[0]
    return compiles, [f"left out {problem}" for problem in problems]
