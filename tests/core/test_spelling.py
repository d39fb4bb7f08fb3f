"""Static arguments as text."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import pytest

from irlens_instrument.record.spelling import spelled


class Mode(enum.Enum):
    FAST = 1


class Tile(NamedTuple):
    rows: int


class Model:
    def __repr__(self):
        pytest.fail("the program's code ran")


@dataclass
class Config:
    mode: Mode
    sizes: object

    __repr__ = Model.__repr__


def test_plain_data_reads_as_python_writes_it():
    value = (1, 0.5, "a", None, True, b"b", {"k": [2]})
    assert spelled(value) == repr(value)
    assert spelled(Config(Mode.FAST, Tile(8))) == "Config(mode=Mode.FAST, sizes=Tile(rows=8))"
    assert spelled(pytest.approx).endswith(".approx")


def test_no_repr_of_the_programs_runs_and_two_objects_read_differently():
    one, other = Model(), Model()
    assert spelled((one,)) != spelled((other,))
    assert len(spelled(Config(Mode.FAST, [one] * 30_000))) < 5000
