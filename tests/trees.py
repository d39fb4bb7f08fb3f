"""A check of structure trees against the text, which shares no code with the parser."""

import re

from irlens_instrument.ir.script.module import Script
from irlens_instrument.ir.structure import placements

_NO_WORK = ("reads", "writes", "func_attr", "sblock_attr", "output", "axis", "Buffer", "int", "float", "bool")


def assert_nothing_is_lost(text):
    nodes = [each.node for each in placements(Script(text, "snapshot", {}).structure())]
    for number, line in enumerate(map(str.strip, text.split("\n"))):
        here = [node for node in nodes if node.line == number]
        if line.startswith("for "):
            variables = line[4 : line.index(" in ")].split(", ")
            assert [node.name for node in here if node.op in ("for", "thread")] == variables, line
        elif allocation := re.match(r"(\w+) = T\.\w*alloc_buffer\(", line):
            assert [(node.op, node.name) for node in here] == [("alloc", allocation[1])], line
        elif (call := re.match(r"(?:\w+(?:: .*?)? = )?(?:T|R|cls)\.([\w.]+)\(", line)) and not call[1].startswith(
            _NO_WORK
        ):
            assert here, line
