"""A key acts on what is in sight, and on nothing else."""

from support import pass_named, write_dump
from tvm_script import function


def test_where_no_pass_is_shown_the_arrows_scroll_and_the_pass_stays(view, jax_dump):
    viewer = view(jax_dump)
    viewer.select("3")
    for number in "465":
        viewer.press(number, "ArrowDown", "j", "]", "ArrowDown")
        assert viewer.selected == "3" and not viewer["#diff"].is_visible()
    assert viewer["#artifact"].evaluate("node => node.scrollTop") > 0


def test_the_keys_of_the_diff_do_nothing_in_another_tab(view, jax_dump):
    viewer = view(jax_dump)
    for tab in ("skeleton", "findings", "artifacts"):
        viewer.visit(tab=tab)
        viewer.press(*"bmvewfn")
        assert viewer["body"].page.url.endswith(f"#tab={tab}")


def test_typing_in_the_function_menu_finds_a_function_and_fires_no_shortcut(view, tmp_path):
    before, after = ("".join(function(name, f"T.{name}(a, {n})") for name in ("first", "move")) for n in (1, 2))
    viewer = view(write_dump(tmp_path / "dump", before, ("Edit", after), ("Undo", before)))
    viewer.press("f", *"move", "Enter")
    assert viewer["body"].page.url.endswith("&function=move&named=1%3Aafter")
    viewer.press("j")
    assert viewer.lines(".added") == [(5, "    T.move(a, 1)")]


def test_enter_selects_the_pass_that_was_found(view, jax_dump):
    viewer = view(jax_dump, tab="about")
    viewer.press("/", *"fusion", "Enter")
    assert viewer.selected == pass_named(jax_dump, "fusion") and viewer["#diff"].is_visible()
    viewer["#name"].fill("algsimp")
    viewer.press("Enter")
    assert viewer.text("#passes [aria-selected=true] .pass-name") == "algsimp"
    viewer["#name"].fill("fusion")
    viewer.press("ArrowDown", "ArrowDown", "Enter")
    assert viewer.selected == viewer.listed[1]
