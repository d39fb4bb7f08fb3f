"""What the kernels of a compile do on the hardware, by their IR and their machine code."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from irlens_instrument.analysis.kernel import statements
from irlens_instrument.compilers.generated import GeneratedCode
from irlens_instrument.compilers.registry import compiler_of, without_glue
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.traits.kernel import Evidence, Surveyed


@lru_cache(maxsize=8)
def surveys(compile: Compile) -> Sequence[Survey]:
    """Empty for a compile that has no GPU kernel, or that did not get as far as choosing its instructions."""
    with suppress(InputError):
        return _of_module(compile) or statements.surveys(compile)
    return []


def _of_module(compile: Compile) -> list[Survey]:
    laid_out = compiler_of(compile).lowering.laid_out(compile)
    if laid_out is None or not compile.has_succeeded:
        return []
    surveyed = module_of(branches.final(without_glue(compile))).get(Surveyed)
    if surveyed is None:
        return []
    options = compile.configuration.known_options
    arguments = [str(own.get("name")) for own in (compile.invocation.signature or {}).get("arguments") or ()]
    code = GeneratedCode(compile).instructions
    evidence = Evidence(module_of(compile.frontend), module_of(laid_out), code, options, arguments)
    return list(filter(None, [surveyed.survey(evidence)]))
