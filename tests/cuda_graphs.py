"""Events for the shapes of CUDA graph that no real profile here has, by building and running a graph as XLA does."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count


@dataclass
class Node:
    name: str | None = None
    owner: str | None = None
    dimensions: tuple | None = None
    inner: list = field(default_factory=list)
    times: object = None
    """How often the inner graph runs. It is asked each time."""
    number: int = 0


class Machine:
    """`library` gives the names of the nodes of a call, with None for one that has no event."""

    def __init__(self, module, library, trips=None, branch=None):
        self.module, self.library, self.trips, self.branch = module, library, trips, branch
        self.events, self.microseconds = [], Counter()
        self._launches = count(1)

    def graph(self, buffer):
        nodes = self._nodes(buffer.children)
        _number(nodes, count())
        return nodes

    def launch(self, buffer, nodes, graph_id=7):
        arguments = {"hlo_module": self.module, "hlo_op": buffer.name, "correlation_id": str(next(self._launches))}
        self._run(nodes, arguments, graph_id)

    def _run(self, nodes, arguments, graph_id):
        for node in nodes:
            if node.name:
                self._emit(node, arguments | {"cuda_graph_node_id": str(graph_id << 32 | node.number)})
            for _ in range(node.times() if node.times else 1):
                self._run(node.inner, arguments, graph_id)

    def _emit(self, node, arguments):
        if node.dimensions:
            grid, block = (",".join(map(str, sizes)) for sizes in node.dimensions)
            arguments["kernel_details"] = f"regs:16 grid:{grid} block:{block}"
        duration = 1 + node.number
        start = len(self.events) * 10_000
        self.events.append({"ph": "X", "pid": 1, "ts": start, "dur": duration, "name": node.name, "args": arguments})
        self.microseconds[node.owner] += duration

    def _nodes(self, thunks):
        return [node for thunk in thunks for node in self._of_thunk(thunk)]

    def _of_thunk(self, thunk):
        match thunk.kind:
            case "kSequential" | "kAsyncStart" | "kAsyncDone":
                return self._nodes(thunk.children)
            case "kCustomKernel":
                return [Node(thunk.kernel, thunk.name, thunk.dimensions)]
            case "kCopy":
                return [Node("memcpy128", thunk.name)]
            case "kDynamicSliceFusion":
                return [Node(inner=self._nodes(thunk.children))]
            case "kWhile":
                body = [*self._nodes(thunk.regions["body"]), *self._test(thunk)]
                return [*self._test(thunk), Node(inner=body, times=lambda: self.trips[thunk.name])]
            case "kConditional":
                return self._case(thunk)
        return [Node(inner=[Node(name, thunk.name) for name in self.library(thunk)])]

    def _test(self, loop):
        return [*self._nodes(loop.regions["condition"]), Node("set_while_condition", loop.name)]

    def _case(self, thunk):
        headings = ["true_branch", "false_branch"] if "true_branch" in thunk.regions else list(thunk.regions)
        taken = []

        def times(heading):
            if heading == headings[0]:
                taken[:] = [self.branch(headings)]
            return taken.count(heading)

        nodes = []
        for index, heading in enumerate(headings):
            nodes += [] if index % 8 else [Node("set_case_condition", thunk.name)]
            nodes.append(Node(inner=self._nodes(thunk.regions[heading]), times=lambda heading=heading: times(heading)))
        return nodes


def _number(nodes, numbers):
    for node in nodes:
        node.number = next(numbers)
    for node in nodes:
        _number(node.inner, numbers)
