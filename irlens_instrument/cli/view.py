"""`irlens view`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from irlens_instrument.analysis.cost.rates import Rates
from irlens_instrument.api.results.view import readable_compiles, view
from irlens_instrument.cli import arguments as shared, reports
from irlens_instrument.cli.output import note
from irlens_instrument.cli.progress import with_progress
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.model import Recording
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import listed
from irlens_instrument.report import trace


def run(parser: ArgumentParser, words: list[str]) -> None:
    shared.add_path(parser)
    reports.add_output(parser, "where to write it (default: NAME.html here); FILE.txt is the text report")
    parser.add_argument("--sources", action="store_true", help="put the text of your program's files into the page")
    parser.add_argument("--profile", metavar="DIR", help="add the times of a profile of JAX or PyTorch")
    shared.add_rates(parser)
    arguments = parser.parse_intermixed_args(words)
    rates = Rates.parse(arguments.peak_flops, arguments.peak_bandwidth)
    recording = open_recording(arguments.path)
    for text in (*recording.notes, *recording.missing):
        note(text)
    inputs = [recording.path]
    output = reports.checked(arguments.output, inputs) if arguments.output else reports.default_path(recording.path)
    if output.suffix.lower() == ".txt":
        return _write_text(recording, arguments, output)
    page = view(recording, arguments.module, arguments.rank, with_progress, arguments.sources, arguments.profile, rates)
    for text in page.notes:
        note(text)
    if checked := [path for path, state in page.sources.items() if state == "checked"]:
        note(f"the page has the text of {listed(checked)}.")
    return reports.write(output, page.html, show=not arguments.no_open)


def _write_text(recording: Recording, arguments: Namespace, output: Path) -> None:
    if arguments.profile:
        raise InputError("the text report has no place for a profile. Use `irlens skeleton --profile`.")
    if arguments.sources or arguments.peak_flops or arguments.peak_bandwidth:
        raise InputError("the text report has no place for source files or rates. Use `irlens cost`.")
    compiles, notes = readable_compiles(recording, arguments.module, arguments.rank)
    for text in notes:
        note(text)
    lines = (line for compile in compiles.values() for line in trace.as_text(compile, with_progress))
    reports.write(output, "\n".join(lines), show=False)
