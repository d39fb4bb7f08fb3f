"""Damaged input gives a result or one message, never a traceback. `make fuzz` runs many more rounds."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

import irlens
from irlens.plugin import read_text
from mutations import Outcomes, mutated
from support import DATA, OWN_DUMPS, python, rounds, write_dump

pytestmark = pytest.mark.fuzz

ROUNDS = rounds(48)
VALUES = [None, True, -1, 1e999, 10**30, "", "0", "1.1", "99", "../x", "\0", "x" * 5000, [], [[]], {}, {"a": []}]


@pytest.fixture
def outcomes():
    return Outcomes()


@pytest.mark.slow
def test_every_parser_survives_damage(seed_text, outcomes):
    Path("whole").write_text(seed_text)
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        Path("damaged").write_text(mutated(seed_text, generator), encoding="utf-8")
        outcomes.survives("skeleton", "damaged", "--topology", "--bytes", *["--json"] * (seed % 2))
        outcomes.survives("cost", "damaged", "--peak-flops", "1T", "--peak-bandwidth", "1TB", *["--json"] * (seed % 2))
        others = [
            ["diff", "whole", "./damaged"],
            ["diff", "damaged", "./whole", "--mode", "structure"],
            ["compare", "whole", "damaged"],
            ["blame", "damaged", "--text", "a"],
            ["blame", "damaged", "--source", "x.py:1"],
            ["check", "damaged"],
            ["rewrite", "damaged"],
            ["skeleton", "damaged", "--overlap"],
        ]
        outcomes.survives(*others[seed % len(others)])
    assert outcomes.answered >= 0.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tiles", "merged", "relax", "assignment"])
def test_the_readers_of_memory_survive_damage(dump, kind, outcomes):
    raw = sorted(dump("gpu_hoisting_auto_every_pass").glob("module_0001.*after_optimizations*.txt"))
    originals = {
        "tiles": lambda: sorted((DATA / "memory" / "pypto_memory").glob("*.py")),
        "merged": lambda: sorted(dump("passes_dump_gemm").glob("*.py"))[59:61],
        "relax": lambda: sorted(dump("passes_dump_mlp").glob("*.py"))[7:9],
        "assignment": lambda: raw,
    }[kind]()
    Path("d").mkdir()
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        damaged = generator.choice(originals)
        for number, path in enumerate(originals):
            text = mutated(path.read_text(), generator) if path is damaged else path.read_text()
            name = path.name if path in raw else ["00_frontend.py", "01_Plan.py"][number]
            Path("d", name).write_text(text, encoding="utf-8")
        commands = [["memory"], ["memory", "--json"], ["memory", "d"], ["check", "--max-memory", "1KB"], ["passes"]]
        outcomes.survives(*commands[seed % len(commands)], "d")
    assert outcomes.answered >= 0.6


@pytest.mark.slow
@pytest.mark.parametrize("step", ["spmd-partitioning", "while-loop-all-reduce-code-motion", "async-collective-creator"])
def test_the_lineage_survives_damage(dump, step, outcomes):
    compile = irlens.load(dump("gpu_hoisting_auto_every_pass")).compiles[-1]
    texts = [compile.show(step, before=is_before).text for is_before in (True, False)]
    names = re.findall(r"%(\S+) = ", texts[1])
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        before, after = (mutated(text, generator) if seed % 2 == side else text for side, text in enumerate(texts))
        write_dump(Path("d"), before, (step, after), suffix=".hlo")
        chosen = [name for name in names if seed % 3 or "all-reduce" in name]
        outcomes.survives("why", "d", generator.choice([*chosen, "jax_hoisting.py:19"]))
    assert outcomes.answered >= 0.5


@pytest.mark.slow
def test_the_manifest_reader_survives_damage(dump, outcomes):
    shutil.copytree(dump("format_1_tvm"), "copy", copy_function=shutil.copyfile)
    path = next(Path("copy").glob("*/manifest.json"))
    whole = path.read_text()
    for seed in range(ROUNDS):
        generator, fields = random.Random(seed), json.loads(whole)
        holder = generator.choice([fields, generator.choice(fields["passes"]), fields["passes"][-3]])
        holder[generator.choice(sorted(holder))] = generator.choice(VALUES)
        path.write_text(json.dumps(fields) if seed % 5 else mutated(whole, generator), encoding="utf-8")
        outcomes.survives(
            *generator.choice(
                [["list"], ["passes"], ["show"], ["blame", "--op", "x"], ["compare", "copy"], ["memory"]]
            ),
            "copy",
        )
    assert outcomes.answered >= 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "mlir-opt-after-change.log.xz",
        "mlir-opt-generic.log.xz",
        "mlir-opt-before-and-after.log.xz",
        "mlir-opt-module-scope.log.xz",
        "triton-3.9-error.log.xz",
        "print_after_all.log",
    ],
)
def test_the_log_readers_survive_damage(name, outcomes):
    text = read_text(OWN_DUMPS / name)
    for seed in range(ROUNDS // 3):
        Path("damaged").write_text(mutated(text, random.Random(seed)), encoding="utf-8")
        outcomes.survives(
            *[["passes", "--nested"], ["blame", "--op", "load"], ["compare", "damaged"]][seed % 3], "damaged"
        )
    assert outcomes.answered >= 0.6


def test_the_directory_readers_survive_lost_and_misnamed_files(dump, outcomes):
    for seed in range(ROUNDS // 4):
        generator = random.Random(seed)
        files = sorted(
            path for path in dump(["cpu_hoisting_inside_every_pass", "passes_dump_gemm"][seed % 2]).glob("*.*")
        )
        shutil.rmtree("copy", ignore_errors=True)
        Path("copy").mkdir()
        for path in files[: generator.choice([3, 20, 90])] + files[-8:] * (seed % 3 == 0):
            name = mutated(path.name, generator) if generator.random() < 0.05 else path.name
            name = re.sub("[/\0]", "", name).encode()[:240].decode(errors="ignore").strip(".") or "_"
            if generator.random() < 0.98:
                Path("copy", name).write_bytes(path.read_bytes()[: generator.choice([None] * 50 + [0, 500])])
        outcomes.survives("passes", "copy")
    assert outcomes.answered >= 0.3


LONG_LINES = """
import sys, time
from pathlib import Path
from resource import RLIMIT_CPU, setrlimit
from mutations import FRAGMENTS, Outcomes, mutated
from support import IS_FUZZING, cli

setrlimit(RLIMIT_CPU, (100, 100))
PLACES = [
    "{}",
    "HloModule m, a={}\\nENTRY e {{\\n  a = f32[] add(x)\\n}}\\n{}",
    "ENTRY e {{\\n  a = {} add(x)\\n}}\\n",
    "ENTRY e {{\\n  a = f32[] all-reduce({}), replica_groups={}\\n}}\\n",
    "ENTRY e {{\\n  a = f32[] fusion(x), metadata={{scheduling_name=\\"{}\\" {}}}, backend_config={}\\n}}\\n",
    "def f(x):\\n    for i in T.serial({}):\\n        y = T.copy({})\\n",
    "module @m {{\\n  func.func @main() {{\\n    %0 = stablehlo.all_reduce {} loc({})\\n  }}\\n}}\\n",
    "#a = #b.c<{}>\\nfunc.func @f({}) {{\\n  affine.for %i = {} {{\\n  }}\\n}}\\n",
    "// -----// IR Dump After {}\\nmodule {{\\n}}\\n{}\\n// -----// IR Dump After x\\nfunc.func {}\\n",
]
codes = []

def seconds(unit, place, length):
    Path("long").write_text(place.format(*[unit * (length // len(unit))] * 3))
    Path("other").write_text(Path("long").read_text().replace("x", "z"))
    began = time.process_time()
    codes.append(cli("skeleton", "long", "--topology", code=None).code)
    codes.append(cli("diff", "long", "./other", code=None).code)
    return time.process_time() - began

# The first commands import what they need, which must not count.
for place in PLACES:
    seconds("a", place, 10)
codes.clear()
for unit in sys.argv[1:]:
    for place in PLACES:
        print(repr(unit), repr(place), flush=True)
        short, middle = seconds(unit, place, 4_000), seconds(unit, place, 16_000)
        # Noise can only make it suspect. The long line decides: linear is 12.5 times as slow, and quadratic 156.
        if IS_FUZZING or middle > 5 * short:
            long = seconds(unit, place, 200_000)
            assert long < 2 + 50 * middle, (short, middle, long)
assert set(codes) <= {0, 2} and codes.count(0) >= 0.4 * len(codes), codes
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "units", [["a", " ", "(", "{", "["], ['"', "\\", "/*", ".1", "a,"], ["a=", "%a ", "1"], ["a (\n"], ["\n"]]
)
def test_nothing_is_quadratic_on_a_long_line(units, tmp_path):
    """A quadratic scan of the long line can take minutes. The cap on CPU time turns such a hang into a failure."""
    python("-c", LONG_LINES, *units, cwd=tmp_path, PYTHONPATH=DATA.parent)
