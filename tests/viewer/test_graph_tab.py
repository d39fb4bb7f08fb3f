"""The graph around one op, which a click walks."""

from itertools import pairwise

import pytest

from support import pass_named, write_dump

HLO = """HloModule m

%inner (p: f32[4,8]) -> f32[4,8] {{
  %p = f32[4,8]{{1,0}} parameter(0)
  ROOT %root = f32[4,8]{{1,0}} sine(%p)
}}

ENTRY %main (x: f32[4,16], w: f32[16,8]) -> f32[4,8] {{
  %x = f32[4,16]{{1,0}} parameter(0)
  %w = f32[16,8]{{1,0}} parameter(1)
  %dot = f32[4,8]{{1,0}} dot(%x, %w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
{}
  %fused = f32[4,8]{{1,0}} fusion(%dot), kind=kLoop, calls=%inner
  %negated = f32[4,8]{{1,0}} negate(%fused)
  ROOT %last = f32[4,8]{{1,0}} abs(%negated)
}}
"""
SPARE = "\n".join(f"  %spare{n} = f32[4,8]{{1,0}} cosine(%dot)" for n in range(12))
TTIR = """module {
  tt.func public @k(%p: !tt.ptr<f16>) {
    %r = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %s = tt.splat %p : !tt.ptr<f16> -> tensor<64x!tt.ptr<f16>>
    %a = tt.addptr %s, %r : tensor<64x!tt.ptr<f16>>, tensor<64xi32>
    %m = arith.cmpi slt, %r, %r : tensor<64xi32>
    %v = tt.load %a, %m : tensor<64x!tt.ptr<f16>>
    tt.store %a, %v : tensor<64x!tt.ptr<f16>>
    tt.return
  }
}
"""
BOXES = "nodes => nodes.map((node) => node.getBoundingClientRect().toJSON())"
LABELS = "labels => labels.map((label) => label.firstChild.data)"


@pytest.fixture
def pruned(tmp_path):
    return write_dump(tmp_path / "dump", HLO.format(SPARE), ("dce", HLO.format("")), suffix=".hlo")


def names(viewer):
    return set(viewer.texts("#graph .node span:first-child"))


def centre(viewer):
    return viewer.text("#graph [aria-current=true] span:first-child")


def shapes(viewer):
    return sorted(viewer["#graph text"].evaluate_all(LABELS))


def node(viewer, name):
    return viewer["#graph .node"].filter(has=viewer.page.get_by_text(name, exact=True)).first


def test_producers_stand_above_and_users_below_with_shapes_on_the_edges(view, pruned):
    viewer = view(pruned, tab="graph")
    assert centre(viewer) == "dot" and names(viewer) == {"x", "w", "dot", "fused", "negated"}
    assert shapes(viewer) == ["f32[16,8]", "f32[4,16]", "f32[4,8]", "f32[4,8]"]
    tops = [node(viewer, name).bounding_box()["y"] for name in ("x", "dot", "fused", "negated")]
    assert tops == sorted(set(tops))
    viewer.click("1")
    assert names(viewer) == {"x", "w", "dot", "fused"}


def test_clicks_and_keys_walk_it_also_into_a_fusion_and_back_returns(view, pruned):
    viewer = view(pruned, tab="graph")
    node(viewer, "fused").click()
    assert centre(viewer) == "fused" and "last" in names(viewer)
    viewer.click("Into inner")
    assert names(viewer) == {"p", "root"}
    viewer.click("Out to fused")
    viewer.press("n")
    assert centre(viewer) == "negated"
    viewer.back()
    viewer.press("p")
    assert centre(viewer) == "dot"
    node(viewer, "x").focus()
    viewer.press("Enter")
    assert centre(viewer) == "x" == viewer.text("#graph :focus span:first-child")


def test_many_users_are_counted_until_they_are_asked_for_and_no_boxes_overlap(view, pruned):
    viewer = view(pruned, tab="graph", at="0")
    viewer.click("8 more users")
    assert sum(name.startswith("spare") for name in names(viewer)) == 12
    row = sorted((box["left"], box["right"]) for box in viewer["#graph .node"].evaluate_all(BOXES)[3:])
    assert all(right < left for (_, right), (left, _) in pairwise(row))


def test_the_op_is_followed_to_another_pass_and_one_that_is_gone_is_said_to_be(view, pruned):
    viewer = view(pruned, tab="graph", at="0", follow="0:after:24:fused")
    viewer.select("1")
    assert centre(viewer) == "fused" and not viewer["#graph-op .warning"].count()
    viewer.visit(tab="graph", at="1", follow="0:after:12:spare0")
    assert centre(viewer) == "spare0" and "No op after 1 dce is known to be this one" in viewer.text("#graph-op")


def test_an_edge_has_the_type_of_the_result_where_mlir_prints_that_of_an_operand(view, tmp_path):
    (tmp_path / "k.ttir").write_text(TTIR)
    viewer = view(tmp_path / "k.ttir", tab="graph", follow="0:after:7:v", depth="1")
    assert names(viewer) == {"a", "m", "v", "line 8"}
    assert shapes(viewer) == ["f16[64]", "pred[64]", "ptr[64]", "ptr[64]"]


def test_a_followed_name_leads_to_its_graph_and_from_there_to_its_code(view, jax_dump):
    viewer = view(jax_dump, at=pass_named(jax_dump, "fusion"), tall=True)
    viewer["#diff .added .name"].first.click()
    name = viewer.text("#follow .toolbar strong")
    viewer["#follow"].get_by_text("Graph").click()
    assert viewer["#graph [aria-current=true]"].count() == 1 and name
    name = centre(viewer)
    viewer.click("Code")
    assert f"%{name} = " in viewer.text("#source-ir .cursor")


def test_a_text_with_no_ops_has_no_graph(view, tmp_path):
    viewer = view(write_dump(tmp_path / "dump", "one\n", ("Edit", "two\n")), tab="graph")
    assert "no ops" in viewer.text("#graph")
