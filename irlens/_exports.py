"""Importing each public name on first use, so that a program pays only for those that it uses."""

from __future__ import annotations

import os
from importlib import import_module


class Exports:
    """The names of a module, as the stub beside it lists them: `from HOME import NAME as NAME, ...`."""

    def __init__(self, module: str, path: str, submodules: tuple[str, ...] = ()) -> None:
        self._module, self._submodules = module, submodules
        with open(os.path.splitext(path)[0] + ".pyi", encoding="utf-8") as stub:
            statements = stub.read().split("\nfrom ")[1:]
        self._homes: dict[str, str] = {}
        for statement in statements:
            home, _, names = statement.partition(" import ")
            self._homes |= dict.fromkeys(names.strip("()\n").split()[::3], home)

    def names(self) -> list[str]:
        return sorted(self._homes)

    def get(self, name: str) -> object:
        if name in self._submodules:
            return import_module(f"{self._module}.{name}")
        if name not in self._homes:
            raise AttributeError(f"module {self._module!r} has no attribute {name!r}")
        return getattr(__import__(self._homes[name], fromlist=[name]), name)
