"""The compilers, languages, readers and rules that irlens has, and those that installed packages add."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, Generic, Protocol, TypeVar

from irlens_instrument.errors import InputError, describe, raised_at


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)


class Registry(Generic[Item]):
    """Reading the entry points takes longer than a small command does, so it waits until a plugin is asked for."""

    def __init__(
        self, group: str, kind: type[Item], built_in: Iterable[Item], validate: Callable[[Item], None] | None = None
    ) -> None:
        self._group, self._kind, self._validate = group, kind, validate
        self._built_in = built_in
        self._added: dict[str, Item] = {}

    @cached_property
    def built_in(self) -> Sequence[Item]:
        """A generator is not run until now."""
        return list(self._built_in)

    @property
    def plugins(self) -> list[Item]:
        return list((self._installed | self._added).values())

    def add(self, item: Item) -> None:
        """It replaces a plugin of the same name, so that a notebook's cell can run twice."""
        self._added[self._checked(item).name] = item

    def get(self, name: str) -> Item | None:
        return next((item for item in self if item.name == name), None)

    def __iter__(self) -> Iterator[Item]:
        yield from self.built_in
        yield from self.plugins

    @contextmanager
    def running(self, item: Item) -> Iterator[None]:
        """Turn a fault in a plugin's code into a message that names the plugin."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if item in self.built_in:
                raise
            what = f"the {self._kind.__name__.lower()} {item.name!r}"
            raise InputError(f"{what} failed at {raised_at(error)}: {describe(error)}.") from error

    @cached_property
    def _installed(self) -> dict[str, Item]:
        found: dict[str, Item] = {}
        for entry in sorted(_entry_points().select(group=self._group), key=lambda entry: entry.name):
            try:
                item = self._checked(entry.load())
                if found.setdefault(item.name, item) is not item:
                    raise ValueError(f"another plugin has the name {item.name!r}")
            except Exception as error:
                package = entry.dist.name if entry.dist else entry.module
                raise InputError(
                    f"the plugin {entry.value} in {self._group} cannot be loaded: {describe(error)}. "
                    f"Mend or uninstall {package}."
                ) from error
        return found

    def _checked(self, item: object) -> Item:
        if not isinstance(item, self._kind):
            raise TypeError(f"it is a {type(item).__name__}, not a {self._kind.__name__}")
        if any(item.name == own.name for own in self.built_in):
            raise ValueError(f"{item.name!r} is the name of a built-in {self._kind.__name__}")
        if self._validate:
            self._validate(item)
        return item


@cache
def _entry_points() -> Any:
    """One reading serves all groups."""
    from importlib.metadata import entry_points

    return entry_points()
