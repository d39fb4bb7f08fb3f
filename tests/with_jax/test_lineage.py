"""The lineage against names that it cannot see: each op has a scope of its own, and all metadata is hidden."""

from pathlib import Path

import pytest

import irlens
from lineage_oracle import program, verdicts

pytestmark = [pytest.mark.one_release, pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_link_leads_to_an_op_of_another_scope(seed):
    function, arguments = program(seed)
    with irlens.trace("d"):
        function.lower(*arguments).compile()
    counts, wrong = verdicts(Path("d"))
    assert wrong == []
    assert counts["checked"] > 100 and counts["own"] > 20
    assert counts["lost"] < 0.1 * (counts["own"] + counts["made"])
