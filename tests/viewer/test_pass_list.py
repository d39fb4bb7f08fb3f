from support import cli_json, write_dump


def passes(dump, *flags):
    return cli_json("passes", dump, *flags)["passes"]


def test_the_list_says_what_irlens_passes_says(view, any_dump):
    viewer, expected = view(any_dump), passes(any_dump)
    assert viewer.texts(".pass-name") == ["frontend", *(each["name"] for each in expected)]
    for each, marks in zip(expected, viewer.texts(".marks")[1:], strict=True):
        counts = f"+{each['added']:,} \N{MINUS SIGN}{each['removed']:,}"
        assert marks.endswith(counts if each["status"] == "changed" else each["status"])
    assert viewer.texts(".pass-summary") == [each["summary"] for each in expected if each["summary"]]


def test_it_opens_on_the_first_pass_that_changed_something(view, any_dump):
    viewer = view(any_dump)
    assert viewer.selected == next(each["id"] for each in passes(any_dump) if each["status"] == "changed")
    assert viewer.lines(".added")


def test_a_failed_compile_opens_on_the_failure_with_its_error_and_input(view, failed_dump):
    viewer = view(failed_dump)
    assert viewer.text("#pass-title").startswith(f"{len(passes(failed_dump))} VectorizeLoopfailed")
    assert "Failed to vectorize" in viewer.text("#messages .error")
    assert any("T.vectorized(n)" in text for _, text in viewer.lines(".same"))


def test_the_filters_match_those_of_irlens_passes_and_the_keys_respect_them(view, any_dump):
    viewer = view(any_dump)
    viewer.click("No-op")
    assert viewer.listed == [each["id"] for each in passes(any_dump, "--no-op")]
    viewer.click("Changed")
    changed = [each["id"] for each in passes(any_dump, "--changed")]
    assert viewer.listed == changed
    viewer.select(changed[0])
    for key, position in (("j", 1), ("ArrowDown", 2), ("k", 1), ("ArrowUp", 0), ("k", 0)):
        viewer.press(key)
        assert viewer.selected == changed[position]


def test_brackets_skip_what_changed_nothing(view, jax_dump):
    viewer = view(jax_dump)
    viewer.press("]", "]", "[")
    assert viewer.selected == [each["id"] for each in passes(jax_dump) if each["status"] == "changed"][1]


def test_a_search_by_name_finds_nested_passes_and_typing_triggers_no_keys(view, jax_dump):
    viewer = view(jax_dump)
    viewer.press("/", *"algsimp")
    names = viewer.texts(".pass-name")
    assert "algsimp" in names and "simplification" in names and "fusion" not in names
    assert viewer.text("#tab [aria-selected=true]") == "Diff"
    viewer.press(*"zz")
    assert viewer.text("#passes") == "No pass matches."


def test_stages_head_their_passes_until_switched_off(view, jax_dump, tvm_dump):
    assert {"host", "device"} <= set(view(tvm_dump).texts("#passes .stage"))
    viewer = view(jax_dump)
    assert "SPMD partitioning" in viewer.texts("#passes .stage")
    viewer.click("Stages")
    assert viewer.texts("#passes .stage") == []


def test_nested_passes_unfold_under_their_parent_and_have_diffs_of_their_own(view, jax_dump):
    parent = next(each for each in passes(jax_dump) if each["name"] == "simplification")
    inner = next(each for each in parent["nested"] if each["status"] == "changed")
    viewer = view(jax_dump, at=parent["id"], tall=True)
    assert inner["id"] not in viewer.listed
    viewer[f"#pass-{parent['id']} .twist"].click()
    viewer.select(inner["id"])
    assert len(viewer.lines(".removed")) == cli_json("diff", jax_dump, inner["id"])["removed"]
    viewer.press("h", "h")
    assert viewer.selected == parent["id"] and inner["id"] not in viewer.listed
    viewer.press("l", "j")
    assert viewer.selected == parent["nested"][0]["id"]


def test_warnings_and_renamings_are_marked_in_words(view, tmp_path):
    dump = write_dump(tmp_path / "dump", "def f(a):\n    return a\n", ("Rename", "def f(b):\n    return b\n"))
    (dump / "01_Rename.log").write_text("warning: b shadows a builtin\n")
    viewer = view(dump)
    assert viewer.text("#pass-1 .marks") == "⚠ 1renamed"
    assert viewer.text("#messages .warning") == "warning: b shadows a builtin"
    assert not viewer.lines(".added")
    viewer.click("Text")
    assert viewer.lines(".added") == [(1, "def f(b):"), (2, "    return b")]


def test_the_picker_switches_between_the_compiles_of_a_recording(view, jax_recording):
    viewer = view(jax_recording)
    assert viewer.texts("#compile option") == ["1  jit_accumulate", "2  jit_accumulate", "3  jit_exchange"]
    viewer.choose("#compile", "3")
    assert viewer["body"].page.title().startswith("jit_exchange") and "shard" in viewer.lines(".added")[0][1]


def test_the_timeline_measures_each_pass_and_a_click_selects_it(view, jax_dump):
    viewer = view(jax_dump)
    index = next(each["index"] for each in passes(jax_dump) if each["name"] == "fusion")
    viewer["#timeline .column"].nth(index).click()
    assert viewer.selected == str(index)
    before, after = (len(next(jax_dump.glob(f"{n:02}_*.hlo")).read_text().splitlines()) for n in (index - 1, index))
    assert viewer.texts("#timeline .values span") == [f"{before} → {after}", "6", "24.0 KiB"]


def test_the_question_mark_lists_the_keys(view, bare_dump):
    viewer = view(bare_dump)
    viewer.press("?")
    assert viewer["#keys"].get_by_text("Next pass", exact=True).is_visible()
    viewer.press("Escape")
    assert not viewer["#keys"].is_visible()


def test_the_header_counts_the_renamings_itself(view, tmp_path):
    x, y = (f"def f({name}):\n    return {name}\n" for name in "xy")
    viewer = view(write_dump(tmp_path / "dump", x, ("Rename", y), ("Nothing", y)))
    assert viewer.text("#compile-status").endswith("1 of 2 passes changed the IR, 1 of them only by renaming")


def test_a_link_to_what_is_not_there_says_so_until_something_is_chosen(view, bare_dump):
    viewer = view(bare_dump)
    for key in ("compile", "at", "since", "tab", "mode", "artifact", "line"):
        viewer.visit(**{key: "after:9999" if key == "line" else "9999"})
        assert "9999" in "".join(viewer.in_sight(":is(#notices, #messages) .message")), key
    viewer.visit(at="9999")
    viewer.press("j")
    assert viewer.text("#notices") == ""


def test_a_compile_that_failed_after_its_passes_is_seen_from_the_others_and_opens_at_its_end(view, unlinked_recording):
    expected = cli_json("passes", unlinked_recording, "--module", "unlinked")
    viewer = view(unlinked_recording, width=700)
    assert viewer["#compile"].input_value() == "1" and "no_such_target" in viewer.in_sight("#notices .error")[0]
    viewer.click("2 jit_unlinked")
    assert viewer.selected == expected["passes"][-1]["id"]
    assert expected["error"] in viewer.in_sight("#notices .error")[0]


def test_changed_keeps_a_pass_that_only_warned(view, tmp_path):
    text = "def f(a):\n    return a\n"
    dump = write_dump(tmp_path / "dump", text, ("Quiet", text), ("Loud", text))
    (dump / "02_Loud.log").write_text("warning: this loop cannot be vectorized\n")
    assert view(dump, filter="changed").listed == ["2"]
