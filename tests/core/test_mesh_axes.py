import pytest

from irlens_instrument.ir.hlo.spmd.groups import axes_in


@pytest.mark.parametrize(
    ("groups", "axes"),
    [
        ("[4,2]<=[8]", "model"),
        ("mesh['axis_0'=4,'axis_1'=2] {'axis_0'}", "data"),
        ("{{6,4,2,0},{1,3,5,7}}", "data"),
        ("[1,8]<=[8]", "data,model"),
        ("[2,4]<=[8]", None),
        ("{{0,1},{2,4},{3,5},{6,7}}", None),
        ("[8,1]<=[8]", None),
        ("[2,2]<=[4]", None),
        ("{}", None),
    ],
)
def test_groups_are_named_only_by_whole_axes_of_a_mesh(groups, axes):
    assert axes_in(groups, {"data": 4, "model": 2, "unused": 1}) == axes
