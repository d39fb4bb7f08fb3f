"""In MLIR too, any consistent renaming is `renamed`, and any one real edit on top of it is `changed`."""

import random
import re
from pathlib import Path

import pytest

from irlens_instrument.analysis.diff.lines import diff
from irlens_instrument.dumps.snapshot import Snapshot
from loop_nests import LoopNest
from support import OWN_DUMPS, cli

NAME = re.compile(r'"(?:[^"\\]|\\.)*"|([%^][\w.$-]+|[#!][A-Za-z_]\w*(?![\w.<]))')
EDITS = {
    "op": (r"arith\.addi|stablehlo\.add\b", "arith.subi"),
    "operand order": (r"(arith\.\w+i|stablehlo\.\w+) (%\w+), (?!\2\b)(%\w+) :", r"\1 \3, \2 :"),
    "wiring": (r"(arith\.\w+i|stablehlo\.\w+) (%\w+), (?!\2\b)(%\w+) :", r"\1 \2, \2 :"),
    "constant": (r"(constant (?:dense<)?-?\d+)(?=[ >])", r"\g<1>7"),
    "type": (r"(?m)^( *%.* : .*)\b(?:i32|index)\b", r"\1i16"),
    "attribute": (r"(= \d+)( : i32\})", r"\g<1>1\2"),
    "target": (r"(cf\.cond_br %\w+), (\^\w+), (\^\w+)", r"\1, \3, \2"),
    "order": (
        r"(?m)^( *%\w+ = \w+\.constant (?:dense<)?(-?\d+).*\n)( *%\w+ = \w+\.constant (?!(?:dense<)?\2\b).*\n)",
        r"\3\1",
    ),
    "new op": (r"(?m)^( *)((?:tt\.)?return\b)", r"\1gpu.barrier\n\1\2"),
    "lost op": (r"(?m)^ *(?:tt\.store|func\.call|tpu\.vector_store|ttng\.wait_barrier) .*\n", ""),
}


def compared(before, after):
    result = diff(Snapshot("before", before), Snapshot("after", after))
    return result.status, result.added + result.removed


@pytest.fixture(params=["warp_specialized.ttgir", "softmax_blocks.ttgir", "pallas.mlir", "nest", "stablehlo"])
def mlir(request, dump):
    if request.param == "stablehlo":
        return next(dump("format_1_xla").glob("*/00_frontend.mlir")).read_text()
    return LoopNest(5).text if request.param == "nest" else (OWN_DUMPS / request.param).read_text()


def renamed(text, generator):
    """Values, blocks and aliases take each other's names, the aliases change places, and the source moves down."""
    names = sorted(set(filter(None, NAME.findall(text))))
    new = {}
    for kind in ("%", "^", "#loc", "#", "!"):
        own = [name for name in names if name.startswith(kind) and name not in new]
        new |= dict(zip(own, generator.sample(own, len(own)), strict=True))
    text = NAME.sub(lambda match: new.get(match[0], match[0]), text)
    aliases = re.findall(r"(?m)^#(?!loc).*\n", text)
    text = "".join(generator.sample(aliases, len(aliases))) + re.sub(r"(?m)^#(?!loc).*\n", "", text)
    return re.sub(r'(\.py":)(\d+)', lambda match: f"{match[1]}{int(match[2]) + 3}", text)


def edited(text, pattern, replacement, generator):
    match = generator.choice(list(re.finditer(pattern, text)) or [None])
    return match and text[: match.start()] + match.expand(replacement) + text[match.end() :]


def test_renamed_mlir_is_renamed(mlir):
    for seed in range(6):
        assert compared(mlir, renamed(mlir, random.Random(seed))) == ("renamed", 0)


def test_one_edit_to_renamed_mlir_is_a_change_of_a_few_lines(mlir):
    for seed in range(4):
        generator = random.Random(seed)
        other = renamed(mlir, generator)
        results = {kind: edited(other, *edit, generator) for kind, edit in EDITS.items()}
        results = {kind: compared(mlir, text) for kind, text in results.items() if text}
        assert len(results) >= 3
        assert {kind: result for kind, result in results.items() if result[0] != "changed" or result[1] > 6} == {}


LAYOUTS = """#blocked = #ttg.blocked<{order = [0]}>
#blocked1 = #ttg.blocked<{order = [1]}>
tt.func @f(%p: tensor<8xf32, #blocked>) {
  %0 = ttg.convert_layout %p : tensor<8xf32, #blocked> -> tensor<8xf32, #blocked1>
  tt.return
}
"""


def test_a_changed_layout_behind_an_unchanged_alias_is_a_change():
    Path("a.mlir").write_text(LAYOUTS)
    Path("b.mlir").write_text(LAYOUTS.replace("[1]", "[2]"))
    shown = cli("diff", "a.mlir", "b.mlir").out
    assert "changed, +2 -2" in shown and "+#blocked1 = #ttg.blocked<{order = [2]}>" in shown
    assert "changed, +1 -1" in cli("diff", "a.mlir", "b.mlir", "--function", "f").out
    swapped = LAYOUTS.replace("[0]", "[x]").replace("[1]", "[0]").replace("[x]", "[1]")
    assert compared(LAYOUTS, swapped)[0] == "changed"


def test_an_alias_and_what_it_stands_for_are_the_same():
    first, second, rest = LAYOUTS.split("\n", 2)
    spelled = rest.replace("#blocked1", second.partition(" = ")[2]).replace(
        "#blocked>", first.partition(" = ")[2] + ">"
    )
    assert compared(LAYOUTS, spelled) == ("renamed", 0)


@pytest.mark.parametrize(("old", "new"), [("0xAB", "0xAC"), ("dense<1>", "dense<2>"), ("warps = 4", "warps = 8")])
def test_a_change_outside_the_functions_is_not_hidden(old, new):
    text = (
        "module attributes {warps = 4} {\n  memref.global @g : memref<i32> = dense<1>\n}\n"
        '{-#\n  dialect_resources: {\n    builtin: {\n      blob: "0xAB"\n    }\n  }\n#-}\n'
    )
    assert compared(text, text.replace(old, new)) == ("changed", 2)


def test_an_op_that_leaves_a_region_is_a_change():
    inside = "func.func @f(%b: i1) {\n  scf.if %b {\n    a.one\n    a.two\n  }\n  return\n}\n"
    assert compared(inside, inside.replace("    a.two\n  }\n", "  }\n  a.two\n"))[0] == "changed"


@pytest.mark.parametrize(("body", "status"), [("", "changed"), (" {\n  return\n}", "renamed")])
def test_only_a_function_with_a_body_can_be_renamed(body, status):
    text = f"func.func private @sinf(){body}\nfunc.func @main() {{\n  call @sinf() : () -> ()\n  return\n}}\n"
    assert compared(text, text.replace("sinf", "cosf"))[0] == status
