"""A command that irlens suggests can be pasted, and nothing that it prints can drive the terminal."""

import os
import subprocess
from pathlib import Path

import pytest

from irlens_instrument.phrases import command

AWKWARD = [
    "my dump;id",
    "it's",
    '"$(id)"',
    "a\\nb\\",
    "\x1b]0;x\x07",
    "two\nlines\n",
    "\t'1",
    "é\u202e",
    "\udcff7",
    "*",
    "~",
]


def pasted(text):
    """The words that a shell makes of it."""
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {text}"], capture_output=True, check=True).stdout
    return [os.fsdecode(word) for word in printed.split(b"\0")[:-1]]


def test_a_shell_gives_back_the_very_words():
    text = command("irlens", *AWKWARD, "", 3)
    assert text.isprintable()
    assert pasted(text) == ["irlens", *AWKWARD, "", "3"]


@pytest.mark.parametrize(("word", "spelled"), [(Path("-dump"), "./-dump"), (Path("-"), "-"), ("--all", "--all")])
def test_a_path_is_not_taken_for_a_flag(word, spelled):
    assert command(word) == spelled
