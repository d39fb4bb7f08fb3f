"""A command that irlens suggests can be pasted, and nothing that it prints can drive the terminal."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import irlens
from irlens_instrument.phrases import command
from support import cli, write_dump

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


@pytest.mark.parametrize("name", ["my dump;id", "-it's\x1b[2J\n"])
def test_the_command_in_a_refusal_names_the_very_path(name):
    Path(name).mkdir()
    suggestion = cli("rewrite", f"./{name}", code=2).err.split("`")[1].removesuffix(" | irlens rewrite -")
    _, _, path, _ = pasted(suggestion)
    assert os.path.samefile(path, name) and not path.startswith("-")


def test_a_name_cannot_drive_the_terminal_from_a_usage_error_an_exception_or_a_repr():
    name = "passes_dump_\x1b[2J\udc9b"
    with pytest.raises(irlens.InputError) as caught:
        irlens.load(name)
    recording = irlens.load(write_dump(Path(name), "a = 1\n", ("\x1b[2J", "a = 2\n")))
    (compile,) = recording.compiles
    shown = [cli("list", ".", name, code=2).err, str(caught.value), *map(repr, [recording, compile, *compile.passes])]
    for text in shown:
        assert "\\x1b[2J" in text and text.replace("\n", "").isprintable()


def test_the_command_for_the_input_of_a_failed_pass_can_be_pasted(dump):
    (compile,) = shutil.copytree(dump("format_1_later_tvm"), Path("my dump;id")).glob("passes_dump_001*")
    fields = json.loads((compile / "manifest.json").read_text())
    fields["passes"] = [fields["passes"][0] | {"output": None}]
    (compile / "manifest.json").write_text(json.dumps(fields | {"status": "failed"}))
    words = pasted(cli("show", compile, "1", code=2).err.split("`")[1])
    assert words == ["irlens", "show", str(compile), "1", "--before"]
    cli(*words[1:])
