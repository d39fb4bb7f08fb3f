"""`irlens bisect` on programs whose compiled function differs from eager mode."""

import sys

import pytest

from support import DATA, cli

pytestmark = [pytest.mark.slow, pytest.mark.one_release]


def culprit_of(name):
    (culprit,) = cli("bisect", "--json", "-o", "d", "--", sys.executable, DATA / "torch" / name).json["culprits"]
    return culprit


def test_a_custom_pass_is_found_with_the_line_that_it_breaks():
    culprit = culprit_of("bad_pass.py")
    assert culprit["pass"] == "sort_operands" and "post_grad_custom_post_pass" in culprit["workaround"]
    assert f"{DATA / 'torch' / 'bad_pass.py'}:16" in culprit["sources"]


def test_a_config_explains_a_rounding():
    culprit = culprit_of("cast.py")
    assert culprit["option"] == "emulate_precision_casts"
    assert culprit["sources"] == [f"{DATA / 'torch' / 'cast.py'}:9"]
