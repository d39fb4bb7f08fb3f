"""Reading graphs: as irlens writes them, as `print_readable` does, and as `print(graph)` does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.fx.graphs import ACCESSES, ATTRIBUTE, PLACEHOLDER, RETURN, Graph, Kernel, Node
from irlens_instrument.ir.fx.language import stack_in
from irlens_instrument.ir.fx.opcodes import opcode_of
from irlens_instrument.ir.protocol import MAX_NESTING, Gap, lines_of, missing, unread

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_CODE = re.compile(rf"(?>(?:[^#;\"']++|{_STRING})*)")
_HEADER = re.compile(r"(graph|schedule) (\S+):(?:  # (.*))?")
_CLASS = re.compile(r"class (\S+?)\(torch\.nn\.Module\):")
_ASSIGNMENT = re.compile(r'(\w++) ?(?:: (?:"([^"]*+)"|[\w.\[\], ]+?))?(?: = (.+))?')
_TABULAR = re.compile(
    r'%(\w++) : (?:[\w.]++ ?)?(?:"([^"]*+)")?\[[^\]]*+\] = (\w++)\[target=(.*?)\](?:\(args = (.*)\))?'
)
_KERNEL = re.compile(r"kernel (\S++) = (\w++)(?:\[(.*)\])?\(([\w, ]*+)\)(?: -> ([\w, ]++))?")
_PARAMETER = re.compile(r'(\w++)(?:: "([^"]*+)"| ?: [\w.\[\]]++)?(?= ?[,)=])')
_REMARK = re.compile(r"# (?:from (\S++) ?)?(?:at (.++))?")
_FILE = re.compile(r"\sFile:\s(.+?:\d++)(?:\sin\s|,|$)")
_REFUSAL = re.compile(r"# (\w++) is not fused with (\w++): (.*)")
_NAME = re.compile(rf"{_STRING}|(?<![\w.])([A-Za-z_]\w*+)(?! ?=[^=]|\()")
_UNPACKING = re.compile(r"[\w, ]++= fx_pytree\.tree_flatten_spec\(")
_LIKE_A_NODE = re.compile(r'\w(?:\[.*\])?"? = \S|^return [(\[\w]|^(?:load|store) \w++\[|\w: "\w++\[|^%')
"""What else stands outside a graph is an import, a fence or prose."""


class Parsed(NamedTuple):
    graphs: list[Graph]
    gaps: list[Gap]


def parse(text: str) -> Parsed:
    """`print_readable(colored=True)` has a terminal's codes in it."""
    return _Parser().parse(lines_of(re.sub(r"\x1b\[[\d;]*+m", "", text)))


class _Parser:
    def __init__(self) -> None:
        self._graphs: list[Graph] = []
        self._graph: Graph | None = None
        """The one that has begun, and not yet returned."""
        self._gaps: list[Gap] = []
        self._unread: list[int] = []
        self._classes: list[tuple[int, str]] = []
        self._kernels: list[tuple[int, Kernel]] = []
        """Those that are open, with their indentation, as are the classes."""
        self._known: set[str] = set()
        self._sources: Sequence[str] = ()

    def parse(self, lines: Sequence[str]) -> Parsed:
        outside: list[int] = []
        for line, stop, indent, text in _statements(lines):
            if text.startswith("#"):
                self._comment(text)
            elif self._opens(text, indent, line, stop):
                continue
            elif self._graph is None:
                outside += range(line, stop) if _LIKE_A_NODE.search(text) else ()
            elif not self._add(self._graph, text, indent, line, stop):
                self._unread += range(line, stop)
        self._close(len(lines))
        # `fx_graph_runnable.py` is a program, with its graph in the middle.
        is_program = any(graph.name == "Repro" for graph in self._graphs)
        return Parsed(self._graphs, [*unread([*self._unread, *(() if is_program else outside)]), *self._gaps])

    def _comment(self, text: str) -> None:
        """An annotation may come first, and so may `Backward of forward node:`."""
        if place := _FILE.search(text):
            self._sources = (place[1],)
        elif "No stacktrace found" in text:
            self._sources = ()
        elif self._graph and (refusal := _REFUSAL.fullmatch(text)):
            self._graph.refusals.append((refusal[1], refusal[2], refusal[3]))

    def _opens(self, text: str, indent: int, line: int, stop: int) -> bool:
        if found := _HEADER.fullmatch(text):
            facts = dict(re.findall(r"(\w++)=(\S++)", found[3] or ""))
            self._begin(Graph(found[2], is_schedule=found[1] == "schedule", facts=facts, line=line))
        elif found := _CLASS.fullmatch(text):
            self._close(line)
            self._classes = [*(outer for outer in self._classes if outer[0] < indent), (indent, found[1])]
        elif text == "graph():" or text.startswith("def forward("):
            name = ".".join(name for _, name in self._classes) or "forward"
            graph = self._begin(Graph(name, line=line))
            for parameter, annotation in _PARAMETER.findall(text, len("def forward(")):
                if parameter != "self" and (annotation or parameter not in ("primals", "tangents")):
                    graph.parameters.append(Node(parameter, annotation, PLACEHOLDER, "placeholder()", line=line))
                    self._known.add(parameter)
            graph.stop = stop
        else:
            return False
        return True

    def _begin(self, graph: Graph) -> Graph:
        self._close(graph.line)
        if any(other.name == graph.name for other in self._graphs):
            graph.name += f"_{len(self._graphs)}"
        self._graph, self._known, self._sources, self._kernels = graph, set(), (), []
        self._graphs.append(graph)
        graph.stop = graph.line + 1
        return graph

    def _close(self, line: int) -> None:
        if self._graph:
            self._gaps.append(missing(line, f"the graph {self._graph.name} has no `return`"))
        self._graph = None

    def _add(self, graph: Graph, text: str, indent: int, line: int, stop: int) -> bool:
        if _UNPACKING.match(text):
            return True
        fields = _fields(text)
        if fields is None:
            return False
        kind, name, annotation, opcode, expression, names, sources, origin = fields
        node = kind(name, annotation, opcode, expression, names, sources or self._sources, origin, line, stop)
        while self._kernels and self._kernels[-1][0] >= indent:
            self._kernels.pop()
        (self._kernels[-1][1].children if self._kernels else graph.nodes).append(node)
        if isinstance(node, Kernel) and (call := _KERNEL.match(text)):
            node.target, node.writes = call[3] or "", re.findall(r"\w++", call[5] or "")
            self._kernels += [(indent, node)] if len(self._kernels) < MAX_NESTING else []
        elif not graph.is_schedule:
            node.operands = [name for name in names if name in self._known]
            self._known.add(name)
        graph.stop = stop
        if opcode == RETURN:
            self._graph = None
        return True


_Fields = tuple[type[Node], str, str, str, str, Sequence[str], Sequence[str], str]


@lru_cache(maxsize=1 << 16)
def _fields(text: str) -> _Fields | None:
    """Most lines of a snapshot were in the one before it."""
    code = _code_of(text)
    remark = _REMARK.fullmatch(text[len(code) :].strip())
    rest = (_stack(remark[2]) if remark and remark[2] else (), (remark and remark[1]) or "")
    if call := _KERNEL.fullmatch(code):
        return Kernel, call[1], "", call[2], "", re.findall(r"\w++", call[4]), *rest
    word, _, after = code.partition(" ")
    if word == RETURN or (word in ACCESSES and re.match(r"\w++\[", after)):
        code = re.sub(r"pytree\.tree_unflatten\((.*), self\._out_spec\)", r"\1", code)
        return Node, "", "", word, code, _names(code)[1:], *rest
    if row := _TABULAR.fullmatch(code):
        name, annotation, kind, target, arguments = row.groups("")
        arguments = re.sub(r"^\((.*?),?\), kwargs = \{(.*)\}$", r"\1, \2", arguments.replace("%", ""))
        arguments = re.sub(r"(\w++): ", r"\1 = ", arguments).removesuffix(", ")
        spelled = {PLACEHOLDER: "placeholder()", ATTRIBUTE: f"self.{target}"}.get(kind, f"{target}({arguments})")
        return Node, name, annotation, opcode_of(spelled), spelled, _names(spelled), *rest
    if (found := _ASSIGNMENT.fullmatch(code)) and (found[2] or found[3]):
        expression = found[3] or "placeholder()"
        annotation = re.sub(r"(?<=[a-z]):\d++$", "", found[2] or "")
        return Node, found[1], annotation, opcode_of(expression), expression, _names(expression), *rest
    if re.match(r"\w++(?:\[.*\] | [-+*/%@&|^]{1,2})= ", code):
        return Node, "", "", "setitem", code, _names(code), *rest
    return None


_stack = lru_cache(maxsize=4096)(stack_in)


def _code_of(text: str) -> str:
    """Without a comment, and without the `;  x = None` by which a graph frees its values."""
    found = _CODE.match(text)
    return found[0].rstrip() if found else text


def _names(expression: str) -> list[str]:
    return [name for name in _NAME.findall(expression) if name and name not in ("None", "True", "False")]


def _statements(lines: Sequence[str]) -> Iterator[tuple[int, int, int, str]]:
    """Each with its first line, the line after it and its indentation. A `def` or a `return` may take several."""
    number = 0
    while number < len(lines):
        start, text = number, lines[number].strip()
        number += 1
        if text.endswith(("(", "[")) and text.startswith(("def ", RETURN)):
            parts = [text]
            while number < len(lines) and not parts[-1].startswith((")", "]")):
                parts.append(_code_of(lines[number]).strip() + " ")
                number += 1
            text = "".join(parts).rstrip() if parts[-1].startswith((")", "]")) else f"? {text}"
        if text:
            yield start, number, len(lines[start]) - len(lines[start].lstrip()), text
