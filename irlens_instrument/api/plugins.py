"""Adding a plugin to this process, with no package."""

from __future__ import annotations

from irlens_instrument.analysis.check.rule import Rule
from irlens_instrument.compilers.compiler import Compiler, Reader
from irlens_instrument.ir.language import Language


def register(plugin: Compiler | Language | Reader | Rule) -> None:
    """For a notebook or a `conftest.py`. The `irlens` command sees only the plugins that packages declare."""
    from irlens_instrument.analysis.check.rules import RULES
    from irlens_instrument.compilers.registry import COMPILERS
    from irlens_instrument.dumps.readers import READERS
    from irlens_instrument.ir.languages import LANGUAGES

    if isinstance(plugin, Compiler):
        COMPILERS.add(plugin)
    elif isinstance(plugin, Language):
        LANGUAGES.add(plugin)
    elif isinstance(plugin, Reader):
        READERS.add(plugin)
    elif isinstance(plugin, Rule):
        RULES.add(plugin)
    else:
        raise TypeError(f"register takes a Compiler, a Language, a Reader or a Rule, not {plugin!r}.")
