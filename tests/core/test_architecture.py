import ast
import re
from graphlib import TopologicalSorter

import pytest

from irlens_instrument.ir.languages import LANGUAGES
from irlens_instrument.ir.module import Module
from support import ROOT, python

COMPILERS = {"jax", "jaxlib", "tvm", "tvm_ffi", "tilelang", "triton", "torch"}
SHARED = {"credentials", "errors", "lazy", "phrases", "registry", "sizes", "__version__"}
READING = {"ir", "dumps", "compilers"}
MAY_IMPORT = {
    "ir": set(),
    "dumps": {"ir", "compilers"},
    "compilers": {"ir", "dumps"},
    "history": READING,
    "transforms": {"ir"},
    "record": {"dumps", "compilers"},
    "rerun": {"record", "dumps"},
    "analysis": {"history", "transforms", *READING},
    "report": {"analysis", "history", "transforms", *READING},
    "api": {"report", "analysis", "history", "record", "rerun", *READING},
    "cli": {"api", "report", "analysis", "history", "transforms", "rerun", *READING},
}
SOURCE = ROOT / "irlens_instrument"
# "c" is also the viewer's letter for a row that communicates.
NAMES = {language.name for language in LANGUAGES.built_in} - {"c"}
NAMES |= {"xla", "tvm", "tilelang", "jax", "stablehlo", "torch"}
NAMES |= {suffix for language in LANGUAGES.built_in for suffix in language.suffixes}
# `rewrite` is a transform of HLO, and the built-in rules are about HLO.
ABOUT_ONE_LANGUAGE = ("analysis/check/rules/", "cli/rewrite.py", "report/rewrite.py")
NEUTRAL = [
    *(path for layer in ("history", "analysis", "report", "api") for path in (SOURCE / layer).rglob("*.py")),
    *(SOURCE / "dumps" / f"{name}.py" for name in ("model", "conventions", "snapshot", "manifest", "inputs", "pasted")),
    SOURCE / "compilers" / "compiler.py",
    SOURCE / "record" / "writer.py",
]
NEUTRAL = [path for path in NEUTRAL if not path.relative_to(SOURCE).as_posix().startswith(ABOUT_ONE_LANGUAGE)]


def nodes(path):
    return ast.walk(ast.parse(path.read_text()))


def imports(where):
    for path in where.rglob("*.py") if where.is_dir() else [where]:
        for node in nodes(path):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layers(directory):
    return {name[1] for name in imports(directory) if name[0] == "irlens_instrument"} - SHARED


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    assert layers(ROOT / "irlens_instrument" / layer) - {layer} <= MAY_IMPORT[layer]


def test_only_adapters_import_a_compiler():
    assert not {name[0] for name in imports(SOURCE)} & COMPILERS


def test_adapters_import_nothing_of_irlens_but_the_plugin_module():
    used = {tuple(name[:2]) for name in imports(ROOT / "adapters") if name[0] in ("irlens", "irlens_instrument")}
    assert used == {("irlens", "plugin")}


def test_no_files_import_each_other_in_a_circle():
    """An import inside a function, or only for type checking, counts too."""
    packages = [ROOT / "irlens", SOURCE, *(ROOT / "adapters").iterdir()]
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for package in packages
        for path in package.rglob("*.py")
    }
    graph = TopologicalSorter()
    for module, path in files.items():
        for name in map(".".join, imports(path)):
            graph.add(module, name if name in files else name.rpartition(".")[0])
    graph.prepare()


def test_shared_code_imports_no_one_language_and_no_one_compiler():
    compiler = r"compilers\.(?:xla|tvm|triton|mlir|torch)"
    specific = re.compile(
        rf"irlens_instrument\.(?:ir\.(?:hlo|mlir|script|machine|fx|inductor)|{compiler}|transforms)\b"
    )
    assert [(path.name, name) for path in NEUTRAL for name in imports(path) if specific.match(".".join(name))] == []


def test_shared_code_spells_no_name_of_a_language_a_compiler_or_one_of_their_passes():
    passes = re.compile(r"stablehlo-to-hlo|^Filter$|\btirx?\b|apply-xla|HLO_passes|--xla_dump")
    found = [
        (path.name, node.value)
        for path in NEUTRAL
        for node in nodes(path)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        # A sentence may name them, as advice does.
        if node.value in NAMES or (" " not in node.value and passes.search(node.value))
    ]
    assert found == []


def test_shared_code_does_not_compare_names_of_languages_or_compilers():
    asking = [path for layer in ("history", "analysis", "report", "api") for path in (SOURCE / layer).rglob("*.py")]
    comparisons = [(path, node) for path in asking for node in nodes(path) if isinstance(node, ast.Compare)]
    name = re.compile(r"(?:\.compiler|language\.(?:name|title))$")
    sides = [(path, side) for path, node in comparisons for side in (node.left, *node.comparators)]
    assert [(path.name, ast.unparse(side)) for path, side in sides if name.search(ast.unparse(side))] == []


def test_the_viewers_javascript_names_no_language_and_no_compiler():
    quoted = re.compile("|".join(f'"{re.escape(name)}"' for name in NAMES))
    scripts = list((SOURCE / "report").rglob("*.js"))
    assert scripts and [(path.name, word) for path in scripts for word in quoted.findall(path.read_text())] == []


def test_commands_get_their_answers_from_the_python_interface():
    assert not layers(SOURCE / "cli" / "questions.py") & {"analysis", "report", "ir"}


@pytest.mark.parametrize(
    "program",
    [
        "import irlens",
        "import irlens, warnings; warnings.simplefilter('ignore')\nwith irlens.trace(): pass",
        f"from irlens_instrument.cli.main import main; main([{str(ROOT / 'examples' / 'tiny-hlo.txt')!r}])",
    ],
)
def test_nothing_heavy_is_imported_until_it_is_needed(program, tmp_path):
    loaded = python("-c", program + "\nimport sys; print(*sys.modules)", cwd=tmp_path).out.split()
    assert not set(loaded) & {*COMPILERS, "rich", "rapidfuzz"}


def test_a_built_in_compiler_is_found_without_reading_entry_points(tmp_path):
    program = """if True:
        import sys
        from irlens_instrument.compilers.registry import COMPILERS
        assert all(map(COMPILERS.get, ["xla", "tvm", "tilelang", "triton"]))
        print(*sys.modules)"""
    assert "importlib.metadata" not in python("-c", program, cwd=tmp_path).out.split()


def test_a_module_has_few_members_and_the_manual_shows_each():
    members = {name for name in dir(Module("", "", {})) if not name.startswith("_")}
    manual = (ROOT / "docs" / "plugins.md").read_text()
    assert len(members) <= 14
    assert [name for name in members if not re.search(rf"[`.]{name}[`(]", manual)] == []


def test_no_regex_repeats_a_group_possessively():
    """Before 3.11.5, as on Debian 12, Python keeps what a failed repetition consumed. An atomic group is right."""
    files = [*SOURCE.rglob("*.py"), *(ROOT / "adapters").rglob("*.py")]
    assert [path.name for path in files if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []
