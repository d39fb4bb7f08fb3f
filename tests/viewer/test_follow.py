"""The follow panel, in the languages whose printers give names out again."""

import re

import irlens
from support import OWN_DUMPS


def follow(viewer, text, target=".name"):
    row = viewer["#diff .row"].filter(has_text=text).first
    row.locator(target).first.click()
    viewer["#follow .history .entry"].first.wait_for()
    return list(zip(viewer.texts("#follow .history .badge"), viewer.texts("#follow .history .entry"), strict=True))


def test_an_op_of_triton_stays_of_its_kind_from_the_input_on(view):
    log = OWN_DUMPS / "triton-3.6-matmul-sm_90.log.xz"
    step = irlens.load(log).compiles[0].find("tritongpu-pipeline")
    viewer = view(log, at=step.id, mode="ir", tall=True)
    kinds = {
        "tt.splat": "splat",
        "tt.addptr": "addptr",
        "ttng.warp_group_dot ": "dot",
        "async_copy_global": "load|copy",
    }
    for text, kind in kinds.items():
        history = follow(viewer, text)
        before_llvm = [entry for _, entry in history if not re.search(r"\b(?:llvm|nvg|nvgpu|nvvm)\.", entry)]
        assert history[0][0] == "in the input" and len(before_llvm) > 1
        assert [entry for entry in before_llvm if not re.search(rf"= [\w.]*(?:{kind})", entry)] == []


def test_a_statement_goes_on_in_the_branch_that_keeps_it(view, dump):
    path = dump("format_1_later_tilelang")
    viewer = view(path, at=0, mode="ir", tall=True)
    events = [event for event, _ in follow(viewer, "T.gemm(", ".number-of-line")]
    assert "lowered" in events and "outlined" in events and "removed" not in events


def test_of_the_ops_that_a_load_is_lowered_to_one_that_stays_is_followed(view, dump):
    viewer = view(dump("format_1_later_triton"), at=0, mode="ir", tall=True)
    events = [event for event, _ in follow(viewer, "= tt.load")]
    assert "lowered" in events and "removed" not in events
