"""What a program can depend on, as lists of strings.

`python tests/surface.py CHECKOUT` prints the part of it that the manual in CHECKOUT shows, for the irlens at hand.
"""

import inspect
import json
import os
import re
import sys
import tarfile
import tempfile
from functools import cached_property
from pathlib import Path

import irlens
import irlens.plugin
from support import DATA, cli

COMMANDS = ["run", "list", "passes", "show", "diff", "skeleton", "blame", "compare", "check", "rewrite", "view"]
COMMANDS += ["why", "memory", "bisect", "replay"]
DUMPS = ["format_1_later_xla", "format_1_later_triton", "format_1_later_tilelang"]
LATER_XLA, TRITON, TILELANG = DUMPS
DUMPS += ["format_1_xla", "format_1_tvm", "cpu_hoisting_inside_every_pass", "gpu_hoisting_auto_every_pass"]
XLA, TVM, INSIDE, GPU = DUMPS[3:]
GATHERS = DATA / "gather_slice"
CALLS = [
    ["list", XLA],
    ["passes", XLA, "--nested"],
    ["passes", TVM],
    ["show", XLA],
    ["diff", TVM, "final"],
    ["diff", INSIDE, "final", "--mode", "structure"],
    ["skeleton", INSIDE],
    ["skeleton", TVM],
    ["blame", INSIDE, "--op", "all-reduce"],
    ["compare", INSIDE, GPU],
    ["compare", XLA, XLA],
    ["check", INSIDE, "--max-count", "all-reduce=1"],
    ["check", GATHERS / "table.hlo"],
    ["check", GATHERS / "runtime_offset.hlo", "--verbose"],
    ["list", LATER_XLA],
    ["list", TRITON],
    ["why", INSIDE, "psum.7"],
    ["memory", INSIDE],
    ["memory", INSIDE, GPU],
    ["memory", TRITON],
    ["memory", TILELANG, "--no-registers"],
    ["passes", "absent"],
]
# The keys under these are data, such as the names of ops.
_FREE = ("by_op", "bytes_by_op", "traits", "signature", "config", "totals")
# The manual has these words for something else. And `writer.fields` ended with 0.1.
_NOT_PINNED = r"Module\.(?:memory|warnings)|Canonical\(text|Trial\(|(?:Adapter|Replayer)\(|CompileWriter\.fields"


def flags():
    for command in COMMANDS:
        options = cli(command, "--help").out.partition("options:")[2]
        for line in re.findall(r"(?m)^  (-\S.*?)(?:  |$)", options):
            yield from (f"{command} {flag}" for flag in re.findall(r"(?<![\w-])--?[\w-]+", line))
            for choices in re.findall(r"\{(.*?)\}", line):
                yield from (f"{command} {line.split()[0]} {choice}" for choice in choices.split(","))


def json_keys_and_statuses():
    """The dumps must lie in the working directory."""
    for number, call in enumerate(CALLS):
        result = cli(*call, "--json", code=None)
        yield f"call {number} ({call[0]}) exits with {result.code}"
        yield from _keys(result.json, call[0]) if result.out else ()


def python_names():
    recording = irlens.load(INSIDE)
    (compile,) = recording.compiles
    results = [recording.compile_table(), recording.pass_table(), recording.show(), recording.diff()]
    results += [recording.skeleton(), recording.blame(op="all-reduce"), recording.why("psum.7")]
    results += [recording.memory(), recording.check(), irlens.compare(INSIDE, GPU)]
    finding, event = recording.check().findings[0], recording.blame(op="all-reduce").events[0]
    for owner in (recording, compile, compile.passes[0], finding, event, *results):
        yield from (f"irlens.{type(owner).__name__}().{name}" for name in dir(owner) if not name.startswith("_"))
    for name in irlens.__all__:
        # A program gets these objects, and does not make them.
        yield from _signatures(f"irlens.{name}", getattr(irlens, name), with_constructor=False)


def plugin_names():
    for name in irlens.plugin.__all__:
        yield from _signatures(f"irlens.plugin.{name}", getattr(irlens.plugin, name))


def _keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from _keys(each, path)
    elif isinstance(value, dict) and not path.endswith(_FREE):
        for key, each in value.items():
            yield f"{path}.{key}"
            # A tree has the same keys at every depth.
            yield from _keys(each, path if key in ("children", "nested") else f"{path}.{key}")


def _signatures(name, thing, *, with_constructor=True):
    yield name
    if inspect.isclass(thing):
        if issubclass(thing, BaseException):
            return
        parameters = inspect.signature(thing).parameters
        for member, value in inspect.getmembers(thing):
            if member.startswith("_") or member in parameters:
                continue
            if inspect.isfunction(value):
                yield from _signatures(f"{name}.{member}", value)
            elif with_constructor and isinstance(value, property | cached_property):
                yield f"{name}.{member}"
    if inspect.isfunction(thing) or (inspect.isclass(thing) and with_constructor):
        for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
            yield f"{name}({parameter.name})"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name}) is optional"
            # The manual passes an optional one by position only among the first five.
            is_positional = parameter.default is parameter.empty or position < 5
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and is_positional:
                yield f"{name}({parameter.name}) at {position}"


def shown(part, checkout):
    """The entries whose every word is in the manual's code."""
    pages = [checkout / "README.md", *(checkout / "docs").glob("*.md")]
    pages = [checkout / "docs" / "plugins.md"] if part == "plugin" else pages
    code = " ".join(span for page in pages for span in re.findall(r"(?s)```.*?```|`[^`]*`", page.read_text()))
    words = {*re.findall(r"[\w-]+", code), *re.findall(r"\w+", code), *irlens.__all__, "self"}
    for entry in sorted(set(PARTS[part]())):
        name = re.sub(r" at \d+$| is optional$|^call .*", "", entry)
        if words.issuperset(re.findall(r"[\w-]+", name)) and not re.search(_NOT_PINNED, entry):
            yield entry


PARTS = {"flags": flags, "json": json_keys_and_statuses, "python": python_names, "plugin": plugin_names}

if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for dump in DUMPS:
            with tarfile.open(DATA / "dumps" / f"{dump}.tar.xz") as archive:
                archive.extractall(filter="data")
        print(json.dumps({part: list(shown(part, checkout)) for part in PARTS}, indent=0))
