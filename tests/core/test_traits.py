"""A plugin's language has a trait by inheriting from it, or by listing an object that does."""

from functools import cached_property
from pathlib import Path

import pytest

from irlens.plugin import Buffer, Language, Mechanisms, Memory, Module, Op, Ops, Sharding, Space, TreeStyle, register
from support import cli, cli_json, write_dump


class Scratch(Memory):
    def spaces(self, earlier):
        buffer = Buffer("tile", 96, "all", 0, "f32[24]", (1, 2))
        return [Space("main", "scratch", {"all": 128}, [buffer], [], "scratch")]


class Words(Module, Mechanisms, Sharding):
    @cached_property
    def ops(self):
        lines = enumerate(self.text.splitlines())
        return Ops([Op(line.split()[0], range(n, n + 1), line, sources=[f"model.py:{n + 1}"]) for n, line in lines])

    @property
    def traits(self):
        return [Scratch()]

    def of(self, line):
        return ["a wide load"] if "wide" in self.ops.at(line).text else []

    def may_gain_collectives(self):
        return "sharded" in self.text


@pytest.fixture(autouse=True)
def _dump(monkeypatch):
    monkeypatch.setattr("irlens_instrument.ir.languages.LANGUAGES._added", {})
    register(Language("words", "Words", (".words",), parse=Words, tree=TreeStyle(False), takes_budgets=True))
    write_dump(Path("d"), "read sharded\n", ("Widen", "read sharded wide\n"), suffix=".words")


def test_each_trait_reaches_its_answer():
    assert cli_json("why", "d", "model.py:1")["reasons"] == ["It ends as a wide load. Decided by pass 1, Widen."]
    assert [(space["total"], space["peak"]) for space in cli_json("memory", "d")["spaces"]] == [(128, 96)]
    assert "partitioned" in cli("check", "d", "--max-count", "all-reduce=0", code=2).out


def test_a_module_without_a_trait_gives_none():
    assert Module("", "", {}).get(Memory) is None
