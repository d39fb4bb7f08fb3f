"""`irlens view`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from irlens_instrument.analysis.skeleton.profiled import choose_profiled, final_timing, open_profile
from irlens_instrument.cli import arguments as shared, reports
from irlens_instrument.cli.output import note
from irlens_instrument.cli.progress import with_progress
from irlens_instrument.compilers.timing import Timing
from irlens_instrument.dumps.choice import choose, matching
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.layout import MANIFEST
from irlens_instrument.dumps.locations import files_below, input_path
from irlens_instrument.dumps.mirror import RemotePath, fetch
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.errors import InputError
from irlens_instrument.report import trace
from irlens_instrument.report.viewer.page import compiles_page


def run(parser: ArgumentParser, words: list[str]) -> None:
    shared.add_path(parser)
    reports.add_output(parser, "where to write it (default: NAME.html here); FILE.txt is the text report")
    parser.add_argument(
        "--profile", type=input_path, metavar="DIR", help="add a jax.profiler trace to the Skeleton tab"
    )
    arguments = parser.parse_intermixed_args(words)
    recording = open_recording(arguments.path)
    for text in (*recording.notes, *recording.missing):
        note(text)
    inputs = [recording.path]
    output = reports.checked(arguments.output, inputs) if arguments.output else reports.default_path(recording.path)
    compiles = _readable(recording, arguments)
    if output.suffix.lower() == ".txt":
        if arguments.profile:
            raise InputError("the text report has no place for a profile. Use `irlens skeleton --profile`.")
        lines = (line for compile in compiles.values() for line in trace.as_text(compile, with_progress))
        reports.write(output, "\n".join(lines), show=False)
    else:
        if arguments.profile:
            first, timed = _profiled(recording, compiles, arguments)
        else:
            first, timed = _largest(recording, compiles), None
        page = compiles_page(list(compiles.values()), list(compiles).index(first), with_progress, timed)
        reports.write(output, page, show=not arguments.no_open)


def _largest(recording: Recording, compiles: dict[Listing, Compile]) -> Listing:
    return choose(replace(recording, listings=tuple(compiles)), None, None)[0]


def _profiled(recording: Recording, compiles: dict[Listing, Compile], arguments: Namespace) -> tuple[Listing, Timing]:
    files = open_profile(arguments.profile)
    listing, remark = choose_profiled(files, recording, arguments.module, arguments.rank)
    if listing not in compiles:
        listing, remark = _largest(recording, compiles), None
    if remark:
        note(remark)
    found = final_timing(files, compiles[listing])
    for doubt in found.doubts:
        note(f"warning: {doubt}")
    return listing, found


def _readable(recording: Recording, arguments: Namespace) -> dict[Listing, Compile]:
    """One damaged compile does not keep the others from being seen."""
    compiles, problems = {}, []
    for listing in matching(recording, arguments.module, arguments.rank, with_children=True):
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
    for problem in problems:
        note(f"left out {problem}")
    return compiles
