"""All that a package needs to add a compiler, a language, a reader or a rule. `docs/plugins.md` explains it."""

from irlens._exports import Exports

_public = Exports(__name__, __file__)
__getattr__, __dir__, __all__ = _public.get, _public.names, _public.names()
