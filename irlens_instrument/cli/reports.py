"""Where a report goes, and opening it in a browser."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from irlens_instrument.cli.output import note
from irlens_instrument.dumps.locations import PREFIX, on_disk
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import size


def add_output(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=help)
    parser.add_argument("--no-open", action="store_true", help="write the HTML file, but do not open a browser")


def checked(output: Path, inputs: Sequence[Path]) -> Path:
    """Refuses a place that cannot work before the analyses run, not after."""
    if re.match(r"[a-z][a-z\d]++:/", str(output)):
        raise InputError("the output cannot be a URL. Name a local file.")
    for path in inputs:
        if output.resolve().is_relative_to(on_disk(path).resolve()):
            raise InputError(f"{output}: this would write into {path}, which is being read. Choose another place.")
    if output.is_dir():
        raise InputError(f"{output}: this is a directory. Name a file, such as {output / 'trace.html'}.")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no directory {output.parent}. Create it first.")
    return output


def default_path(source: Path) -> Path:
    """In the working directory, or beside the dump if that is inside one."""
    here, read = Path.cwd().resolve(), on_disk(source).resolve()
    around = [each for each in (here, *here.parents) if each == read or each.name.startswith(PREFIX)]
    directory = around[-1].parent if around else Path()
    if not os.access(directory, os.W_OK) or directory == read:
        import tempfile

        directory = Path(tempfile.mkdtemp(prefix="irlens-"))
    return directory / f"{'stdin' if str(source) == '-' else read.name}.html"


def write(output: Path, text: str, *, show: bool) -> None:
    output.write_text(text, encoding="utf-8", errors="replace", newline="\n")
    note(f"wrote {output} ({size(output.stat().st_size)})")
    if show:
        _open(output)


def _open(page: Path) -> None:
    import webbrowser

    # With no display, `webbrowser` would hand the terminal to a text browser, which cannot run the page.
    has_screen = sys.platform in ("darwin", "win32") or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if not (has_screen and webbrowser.open(page.resolve().as_uri())):
        note("there is no browser to open here. The file needs nothing else: copy it to a machine that has one.")
