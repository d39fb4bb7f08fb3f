"""The page says what it did not see, as the commands do."""

from support import DATA, OWN_DUMPS, cli

ANSWERS = DATA / "answers"


def test_unread_lines_are_named_in_the_header_and_leave_the_findings_open(view):
    viewer = view(ANSWERS / "starts_mid_computation.hlo")
    assert "3 lines unread" in viewer.text("header")
    viewer.click("Findings", role="tab")
    assert "Unknown" in viewer.text("#findings-tab") and "No findings" not in viewer.text("#findings-tab")


def test_a_comparison_names_the_pair_that_it_shows(open_page, tmp_path):
    cli("compare", ANSWERS / "two_runs_a", ANSWERS / "two_runs_b", "-o", "both.html", "--no-open", code=1)
    assert open_page(tmp_path / "both.html").texts("#summary-tab .message")[:2] == [
        "The inputs differ in 1 of 2 compiles: jit_train_step.",
        "This page shows jit_train_step.",
    ]


def test_a_comparison_with_a_compile_that_was_killed_finds_no_difference(open_page, dump, tmp_path):
    whole, killed = dump("cpu_hoisting_inside_every_pass"), tmp_path / "killed"
    killed.mkdir()
    for path in [*whole.glob("*.before_optimizations.txt"), *whole.glob("*.000[0-3].*")]:
        (killed / path.name).write_bytes(path.read_bytes())
    cli("compare", whole, killed, "-o", "both.html", "--no-open")
    viewer = open_page(tmp_path / "both.html")
    assert viewer.text(".verdict").startswith("The IR was not seen whole.")
    assert viewer.texts("#summary-tab td")[:3] == ["? all-reduce", "6 (24.0 KiB)", "unknown"]
    assert "Incomplete: " in viewer.text("#summary-tab")


def test_a_pass_whose_input_a_log_lacks_is_unknown_and_its_mlir_has_colours_and_symbols(view):
    viewer = view(OWN_DUMPS / "mlir-opt-after-all.log.xz")
    assert "the input of pass 1, cse, is not in the dump" in viewer.text("header")
    assert viewer.texts(".pass .badge.unknown") == ["unknown"]
    viewer.page.locator(".pass.unknown").click()
    viewer.page.get_by_text("what it did is unknown").wait_for()
    assert "memref.load" in viewer.texts("#diff-tab .op")
    viewer.page.locator("#diff-tab .name", has_text="%c64").first.click()
    viewer.page.locator("#follow").get_by_text("scf.for").wait_for()
