"""Random nests of MLIR's loops, which know how often they call `@tick`."""

import random

_KINDS = ["for", "affine", "tile", "while", "do", "parallel", "forall", "affine parallel", "call", "region", "blocks"]
_TICK = "func.call @tick() : () -> ()\n"


class LoopNest:
    def __init__(self, seed):
        self._random, self._count = random.Random(seed), 0
        body, self.ticks = self._body(2)
        self.text = (
            f"func.func private @tick()\nfunc.func private @twice() {{\n{_TICK}{_TICK}return\n}}\n"
            f"func.func @main() {{\n{body}return\n}}\n"
        )

    def _names(self, count):
        self._count += count
        return [f"%v{number}" for number in range(self._count - count, self._count)]

    def _body(self, depth):
        parts = [self._statement(depth) if depth else (_TICK, 1) for _ in range(self._random.randint(1, 2))]
        return "".join(text for text, _ in parts), sum(ticks for _, ticks in parts)

    def _statement(self, depth):
        kind, (body, ticks) = self._random.choice(_KINDS), self._body(depth - 1)
        low, high, stride = (self._random.randint(*each) for each in ((-3, 3), (2, 9), (1, 3)))
        trips = len(range(low, high, stride))
        start, stop, step, i, j, test, following, result = self._names(8)
        pairs = (start, low), (stop, high), (step, stride)
        constants = "".join(f"{name} = arith.constant {value} : index\n" for name, value in pairs)
        increment = f"{following} = arith.addi {i}, {step} : index\n"
        loop = f"{result} = scf.while ({i} = {start}) : (index) -> index {{\n"
        text, times = {
            "for": (f"scf.for {i} = {start} to {stop} step {step} {{\n{body}}}", trips),
            "affine": (f"affine.for {i} = {low} to {high} step {stride} {{\n{body}}}", trips),
            "tile": (
                f"affine.for {i} = 0 to 8 step 4 {{\naffine.for {j} = affine_map<(d0) -> (d0)>({i}) to "
                f"affine_map<(d0) -> (d0 + 4)>({i}) {{\n{body}}}\n}}",
                8,
            ),
            "while": (
                f"{loop}{test} = arith.cmpi sgt, {stop}, {i} : index\nscf.condition({test}) {i} : index\n}} do {{\n"
                f"^bb0({j}: index):\n{body}{increment.replace(f'{i},', f'{j},')}scf.yield {following} : index\n}}",
                trips,
            ),
            "do": (
                f"{loop}{body}{increment}{test} = arith.cmpi slt, {following}, {stop} : index\n"
                f"scf.condition({test}) {following} : index\n}} do {{\n^bb0({j}: index):\nscf.yield {j} : index\n}}",
                max(trips, 1),
            ),
            "parallel": (
                f"scf.parallel ({i}, {j}) = ({start}, {start}) to ({stop}, {stop}) step ({step}, {step}) {{\n{body}}}",
                trips * trips,
            ),
            "forall": (f"scf.forall ({i}, {j}) in (2, {stop}) {{\n{body}}}", 2 * high),
            "affine parallel": (
                f"affine.parallel ({i}, {j}) = (0, {low}) to (2, {high}) step (1, {stride}) {{\n{body}}}",
                2 * trips,
            ),
            "call": (f"func.call @twice() : () -> ()\n{body}", 1),
            "region": (f"scf.execute_region {{\n{body}scf.yield\n}}", 1),
            "blocks": (
                f"scf.execute_region {{\ncf.br ^test({start} : index)\n^done:\nscf.yield\n^test({i}: index):\n"
                f"{test} = arith.cmpi sge, {i}, {stop} : index\ncf.cond_br {test}, ^done, ^body\n"
                f"^body:\n{body}{increment}cf.br ^test({following} : index)\n}}",
                trips,
            ),
        }[kind]
        return f"{constants}{text}\n", ticks * times + 2 * (kind == "call")
