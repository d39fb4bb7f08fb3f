"""Which cases `make test` repeats on the oldest and the newest release of a compiler."""

import pytest


def on_one_release_but(cases, *on_every_release):
    """The parameters of a test, most of which are marked `one_release`."""
    assert set(on_every_release) <= set(cases)
    return [pytest.param(case, marks=() if case in on_every_release else pytest.mark.one_release) for case in cases]
