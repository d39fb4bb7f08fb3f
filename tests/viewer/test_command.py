import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import irlens
from irlens_instrument.report.viewer.store import Store
from support import EXAMPLES, ROOT, cli, cli_json, python, refusal, write_dump

MARKUP = "</script><img src=x onerror=console.error(1)><!--$script"


def files_in(directory):
    return {path: path.stat().st_mtime_ns for path in (directory, *directory.rglob("*"))}


@pytest.fixture
def small(tmp_path):
    return write_dump(tmp_path / "passes_dump_small", "def f():\n    T.a()\n", ("Edit", "def f():\n    T.b()\n"))


def edited_copy(recording, target, edit):
    shutil.copytree(next(recording.glob("passes_dump*")), target)
    manifest = json.loads((target / "manifest.json").read_text())
    edit(manifest)
    (target / "manifest.json").unlink()
    (target / "manifest.json").write_text(json.dumps(manifest))
    return target


def test_markup_in_ir_names_logs_and_file_names_stays_text(view, tvm_dump, tmp_path):
    def rename(manifest):
        manifest["name"] = manifest["passes"][0]["name"] = MARKUP

    dump = edited_copy(tvm_dump, tmp_path / "dump", rename)
    frontend = (dump / "00_frontend.py").read_text()
    (dump / "00_frontend.py").unlink()
    (dump / "00_frontend.py").write_text(f"{frontend}# {MARKUP}\n")
    viewer = view(dump, at="0", tall=True)
    assert viewer.lines(".after")[-1][1] == f"# {MARKUP}"
    assert viewer.text("#pass-1 .pass-name") == viewer.text("#compile-name") == MARKUP
    assert viewer["img"].count() == 0

    name = "<img src=x onerror=console.error(1)>"
    bare = write_dump(tmp_path / f"passes_dump_{name}", "def f():\n    T.a()\n", ("Edit", "def f():\n    T.b()\n"))
    (bare / "01_Edit.log").write_text(MARKUP)
    viewer = view(bare)
    assert viewer.text("#messages .warning") == f"warning: {MARKUP}"
    viewer.click("About", "tab")
    assert name in viewer.text("#about-tab") and viewer["img"].count() == 0


@pytest.mark.parametrize("name", ["gpu_hoisting_auto_every_pass", "passes_dump_mlp", "format_1_tilelang"])
def test_foreign_dumps_can_be_shown_in_every_mode_and_tab(view, dump, name):
    viewer = view(dump(name), filter="changed")
    for _ in viewer.listed[:4]:
        viewer.press("j", "m", "2", "1")
        assert viewer["#diff .row"].count() > 0
    viewer.press("4", "5", "6")
    assert viewer["#about-tab"].is_visible()


def test_a_single_file_shows_its_ir_and_skeleton(view):
    viewer = view(EXAMPLES / "tiny-hlo.txt")
    assert viewer.lines(".after")[0][0] == 1
    viewer.press("2")
    assert viewer.texts("#skeleton .keyword")[0] == "ENTRY"


def test_an_unknown_language_gets_a_text_diff_and_no_skeleton(view, tmp_path):
    viewer = view(write_dump(tmp_path / "dump", "one\ntwo é 😀\n", ("Edit", "one\nthree é 😀\n")))
    assert viewer.lines(".added") == [(2, "three é 😀")]
    viewer.click("Structure")
    assert viewer.text("#messages") == "This IR has no structure to compare."
    viewer.press("2")
    assert viewer.text("#totals") == "This IR has no skeleton."


@pytest.mark.parametrize(("status", "remark"), [("incomplete", "dump is incomplete"), ("cached", "came from a cache")])
def test_a_compile_that_is_not_complete_says_so(view, tvm_dump, tmp_path, status, remark):
    viewer = view(edited_copy(tvm_dump, tmp_path / "dump", lambda manifest: manifest.update(status=status)))
    assert viewer.text("#compile-status .badge") == status and remark in viewer.text("#compile-status")


def test_a_damaged_compile_is_left_out_and_the_others_are_shown(jax_recording, open_page, tmp_path):
    shutil.copytree(jax_recording, tmp_path / "recording")
    next(min((tmp_path / "recording").iterdir()).glob("09_*")).unlink()
    assert "left out" in cli("view", "recording", "--no-open").err
    assert open_page(tmp_path / "recording.html")["#compile option"].count() == 2


def test_module_picks_what_goes_into_the_page(jax_recording, open_page, tmp_path):
    cli("view", jax_recording, "--module", "exchange", "-o", "one.html", "--no-open")
    assert open_page(tmp_path / "one.html").text("#compile-name") == "jit_exchange"


def test_viewing_writes_nothing_into_the_dump_even_from_inside_it(small, monkeypatch):
    before = files_in(small)
    monkeypatch.chdir(small)
    cli("view", ".", "--no-open")
    assert "would write into" in refusal("view", ".", "-o", "trace.html")
    assert files_in(small) == before and (small.parent / "passes_dump_small.html").exists()


def test_an_output_that_cannot_work_is_refused(small):
    assert "no directory" in refusal("view", small, "-o", "absent/trace.html")
    assert "is a directory" in refusal("view", small, "-o", ".")
    assert "would write into" in refusal("compare", small, small, "-o", small / "trace.html")


def test_the_page_opens_in_the_browser_unless_there_is_none_or_it_is_not_wanted(small, tmp_path):
    recorder = tmp_path / "browser.py"
    recorder.write_text("import sys; open('opened', 'w').write(sys.argv[1])")
    browser = f"{sys.executable} {recorder} %s"
    python("-m", "irlens", "view", "--no-open", cwd=tmp_path, BROWSER=browser)
    assert not (tmp_path / "opened").exists()
    python("-m", "irlens", "view", cwd=tmp_path, BROWSER=browser)
    assert (tmp_path / "opened").read_text() == (tmp_path / "passes_dump_small.html").as_uri()
    if sys.platform == "linux":
        assert (
            "no browser" in python("-m", "irlens", "view", cwd=tmp_path, BROWSER="", DISPLAY="", WAYLAND_DISPLAY="").err
        )


def test_the_text_report_has_every_status_and_structure_diff(any_dump, tmp_path):
    cli("view", any_dump, "-o", "report.txt")
    report = (tmp_path / "report.txt").read_text()
    passes = cli_json("passes", any_dump)["passes"]
    assert all(f"\n{each['id']} {each['name']}: {each['status']}" in report for each in passes)
    for each in [each for each in passes if each["status"] == "changed"][2:6]:
        printed = cli("diff", any_dump, each["id"], "--mode", "structure").out.partition("\n\n")[2]
        assert "\n".join(f"    {line}".rstrip() for line in printed.splitlines()) in report


def test_a_report_is_under_a_fifth_of_a_dump_of_several_megabytes(dump, tmp_path):
    source = dump("cpu_transformer_changed_passes")
    cli("view", source, "-o", "trace.html", "--no-open")
    assert 5 * os.path.getsize("trace.html") < sum(path.stat().st_size for path in source.rglob("*"))


def test_a_line_is_stored_once_however_many_texts_have_it():
    lines = [os.urandom(50).hex() for _ in range(2000)]
    store = Store()
    for n in range(20):
        store.add_text([*lines[:n], "new", *lines[n:]])
    store.chunks()
    assert sum(map(len, store.blobs)) < len("".join(lines))


def test_two_notebook_cells_do_not_disturb_each_other_or_the_notebook(open_page, jax_recording, tvm_dump, tmp_path):
    cells = irlens.load(jax_recording).view()._repr_html_() + irlens.load(tvm_dump).compiles[0]._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<!doctype html><link rel=icon href=data:,>{cells}")
    page = open_page(tmp_path / "notebook.html").page
    first, second = (page.frame_locator("iframe").nth(n) for n in range(2))
    second.locator("#summary-tab .verdict").wait_for()
    before = second.locator("#pass-title").text_content()
    first.locator("#pass-1").click()
    page.keyboard.press("j")
    first.locator("#pass-2[aria-selected=true]").wait_for()
    assert second.locator("#pass-title").text_content() == before
    assert page.url.endswith("notebook.html#") and page.locator("#passes").count() == 0


def test_an_empty_recording_has_no_viewer():
    assert irlens.Recording(ROOT / "absent")._repr_html_() is None


def test_the_wheel_ships_the_static_files(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    shipped = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    static = ROOT / "irlens_instrument" / "report" / "viewer" / "static"
    assert {path.relative_to(ROOT).as_posix() for path in static.rglob("*.*")} <= shipped
