"""Being told when the user's program has imported a compiler."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextmanager
def watching(names: Collection[str], imported: Callable[[str], object]) -> Iterator[None]:
    """Call `imported` as soon as one of the modules `names` has been imported."""
    finder = _Finder(names, imported)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)


@contextmanager
def when_imported(name: str, make_hook: Callable[[], object]) -> Iterator[None]:
    """Call `make_hook` once the module is there, without importing it. That may be at once."""
    with watching((name,), lambda _: make_hook()):
        if sys.modules.get(name):
            make_hook()
        yield


class _Finder:
    def __init__(self, names: Collection[str], imported: Callable[[str], object]) -> None:
        self._names = names
        self._imported = imported
        self._asking: set[tuple[int, str]] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        question = threading.get_ident(), name
        if name not in self._names or question in self._asking:
            return None
        self._asking.add(question)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self._asking.discard(question)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, self._imported)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec, imported: Callable[[str], object]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._imported = imported

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._imported(self._spec.name)
