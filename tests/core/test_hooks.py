"""Hooks take their arguments by name."""

import types

import pytest

from irlens_instrument.record.patching import HookMoved, find, hooked


def doubling(call):
    return call.proceed(size=2 * call["size"])


@pytest.mark.parametrize(
    ("build", "args", "kwargs"),
    [
        (lambda name, size: (name, size), ("a", 1), {}),
        (lambda size, name: (name, size), (1, "a"), {}),
        (lambda extra, name, size=0, *rest: (name, size), (None, "a", 1, None), {}),
        (lambda name, size: (name, size), ("a",), {"size": 1}),
        (lambda *names, size: (names[0], size), ("a", "b"), {"size": 1}),
    ],
)
def test_an_argument_is_found_and_replaced_wherever_it_stands(build, args, kwargs):
    compiler = types.SimpleNamespace(build=build)
    with hooked(compiler, "build", doubling, "size"):
        assert compiler.build(*args, **kwargs) == ("a", 2)
    assert compiler.build is build


def test_what_has_moved_is_named():
    with pytest.raises(HookMoved, match="build has no parameter `size`"):
        hooked(types.SimpleNamespace(build=lambda length: None), "build", doubling, "size")
    with pytest.raises(HookMoved, match=r"types\.Gone\.build is gone"):
        find("types:Gone.build")
