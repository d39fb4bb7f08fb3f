"""Results in a notebook that a real Jupyter kernel ran, and a plugin's language in the page."""

import nbclient
import nbformat

from support import EXAMPLES, python, script

CELLS = {
    "skeleton": 'step.skeleton(op="communication", bytes=True)',
    "blame": 'step.blame(op="all-reduce")',
    "check": "recording.check()",
    "compare": "irlens.compare(*recording.compiles[:2])",
    "pass": 'step.find("spmd-partitioning")',
}


def test_a_kernel_shows_tables_and_diffs_that_need_no_script(jax_recording, open_page, tmp_path):
    start = f"import irlens\nrecording = irlens.load({str(jax_recording)!r})\nstep = recording.compiles[0]"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in (start, *CELLS.values())])
    nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = {name: cell.outputs[-1]["data"] for name, cell in zip(CELLS, notebook.cells[1:], strict=True)}
    assert "introduced" in outputs["blame"]["text/plain"]
    body = "".join(f"<section id={name}>{data['text/html']}</section>" for name, data in outputs.items())
    (tmp_path / "notebook.html").write_text(f"<!doctype html><link rel=icon href=data:,>{body}")
    page = open_page(tmp_path / "notebook.html").page

    def cells(name):
        return [text.strip() for text in page.locator(f"#{name} td").all_text_contents()]

    assert {"all-reduce", "4096", "6"} <= set(cells("skeleton"))
    assert "0 -> 6" in cells("blame")
    assert {"reduce-in-loop", "gather-then-slice"} <= set(cells("check"))
    assert {"6 (24.0 KiB)", "1 (4.0 KiB)"} <= set(cells("compare"))
    marks = (page.locator("#pass span").get_by_text(mark, exact=True).first for mark in "+-")
    assert len({mark.evaluate("node => getComputedStyle(node).color") for mark in marks}) == 2
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and not page.locator("script").count()


def test_a_plugins_language_gets_its_colours_its_tree_and_its_findings(abacus, open_page, tmp_path):
    python(EXAMPLES / "plugin" / "program.py", cwd=tmp_path, IRLENS_DUMP="d", **abacus)
    python("-m", "irlens", "view", "d", "--no-open", cwd=tmp_path, **abacus)
    viewer = open_page(tmp_path / "d.html", tab="diff")
    assert viewer.texts("#diff .added .op") == ["div"]
    viewer.click("Skeleton", "tab")
    assert "repeat 8" in viewer.text("#skeleton")
    viewer.click("Findings (1)", "tab")
    viewer.click("%2")
    assert "%2 = div %1 2" in viewer.text("#diff .cursor")
    viewer["#follow h3"].get_by_text("1 use").wait_for()


def test_a_regex_that_only_python_accepts_costs_its_colour_and_not_the_page(open_page, tmp_path):
    program = r"""
        from irlens.plugin import Language, register
        from irlens_instrument.cli.main import main

        colours = {"name": "(?P<a>x)", "number": r"(\d)+"}
        register(Language("mine", "Mine", (".mine",), highlighting=colours, metadata="a++"))
        open("a.mine", "w").write("x 12")
        main(["view", "a.mine", "--no-open"])
    """
    script(program, tmp_path)
    viewer = open_page(tmp_path / "a.mine.html")
    assert viewer.texts("#diff .number") == ["12"]
    viewer.click("About", "tab")
    assert "The name regex of the language mine is ignored" in viewer.text("#about-tab")
