"""All that a package needs to add a compiler, a language, a reader or a rule. `docs/plugins.md` explains it."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from irlens_instrument.analysis.check.rule import Dismissal, Problem, Rule
    from irlens_instrument.api.plugins import register
    from irlens_instrument.credentials import concealed
    from irlens_instrument.dumps.constants import without_constants_in_code, without_constants_in_ir
    from irlens_instrument.dumps.model import Compile, Configuration, Reader
    from irlens_instrument.dumps.passes import ALL_PASSES, Pass, log_entry
    from irlens_instrument.dumps.snapshot import Snapshot
    from irlens_instrument.dumps.text import read_text
    from irlens_instrument.errors import InputError
    from irlens_instrument.ir.hlo.language import HLO
    from irlens_instrument.ir.language import Language, TreeStyle
    from irlens_instrument.ir.languages import TEXT
    from irlens_instrument.ir.mlir.language import MLIR
    from irlens_instrument.ir.module import Module
    from irlens_instrument.ir.protocol import Alignment, Body, Canonical, Function, Gap, Query, Segment, Site, Symbol
    from irlens_instrument.ir.script.language import PYTHON
    from irlens_instrument.ir.structure import Nest, Node, Placement, placements
    from irlens_instrument.record.adapters import Adapter, Replayer, attach_optional
    from irlens_instrument.record.blocks import Block, block_for
    from irlens_instrument.record.callers import call_site, frames
    from irlens_instrument.record.compiles import record_compile
    from irlens_instrument.record.diagnostics import Stderr, mlir_log
    from irlens_instrument.record.header import Header
    from irlens_instrument.record.patching import Call, HookMoved, find, hooked, patched, rerouted
    from irlens_instrument.record.problems import guarded, warn
    from irlens_instrument.record.runs import this_run
    from irlens_instrument.record.spelling import concealer, spelled
    from irlens_instrument.record.trials import Setting, Switches, Trial, cache_directory
    from irlens_instrument.record.tuning import Tuning
    from irlens_instrument.record.writer import CompileWriter, environment

__all__ = [
    "ALL_PASSES",
    "HLO",
    "MLIR",
    "PYTHON",
    "TEXT",
    "Adapter",
    "Alignment",
    "Block",
    "Body",
    "Call",
    "Canonical",
    "Compile",
    "CompileWriter",
    "Configuration",
    "Dismissal",
    "Function",
    "Gap",
    "Header",
    "HookMoved",
    "InputError",
    "Language",
    "Module",
    "Nest",
    "Node",
    "Pass",
    "Placement",
    "Problem",
    "Query",
    "Reader",
    "Replayer",
    "Rule",
    "Segment",
    "Setting",
    "Site",
    "Snapshot",
    "Stderr",
    "Switches",
    "Symbol",
    "TreeStyle",
    "Trial",
    "Tuning",
    "attach_optional",
    "block_for",
    "cache_directory",
    "call_site",
    "concealed",
    "concealer",
    "environment",
    "find",
    "frames",
    "guarded",
    "hooked",
    "log_entry",
    "mlir_log",
    "patched",
    "placements",
    "read_text",
    "record_compile",
    "register",
    "rerouted",
    "spelled",
    "this_run",
    "warn",
    "without_constants_in_code",
    "without_constants_in_ir",
]

_HOMES = {
    "analysis.check.rule": "Dismissal Problem Rule",
    "api.plugins": "register",
    "credentials": "concealed",
    "dumps.model": "Compile Configuration Reader",
    "dumps.passes": "Pass log_entry ALL_PASSES",
    "dumps.snapshot": "Snapshot",
    "dumps.text": "read_text",
    "errors": "InputError",
    "ir.hlo.language": "HLO",
    "ir.language": "Language TreeStyle",
    "ir.languages": "TEXT",
    "ir.mlir.language": "MLIR",
    "ir.module": "Module",
    "ir.protocol": "Alignment Body Canonical Function Gap Query Segment Site Symbol",
    "ir.script.language": "PYTHON",
    "ir.structure": "Nest Node Placement placements",
    "record.adapters": "Adapter Replayer attach_optional",
    "record.blocks": "Block block_for",
    "record.callers": "call_site frames",
    "record.compiles": "record_compile",
    "dumps.constants": "without_constants_in_code without_constants_in_ir",
    "record.diagnostics": "Stderr mlir_log",
    "record.header": "Header",
    "record.patching": "Call HookMoved hooked patched find rerouted",
    "record.problems": "guarded warn",
    "record.runs": "this_run",
    "record.spelling": "concealer spelled",
    "record.trials": "Setting Switches Trial cache_directory",
    "record.tuning": "Tuning",
    "record.writer": "CompileWriter environment",
}


def __getattr__(name: str) -> object:
    """Everything is imported on first use, so that an adapter does not make a compile pay for the analyses."""
    home = next((module for module, names in _HOMES.items() if name in names.split()), None)
    if home is None:
        raise AttributeError(f"module 'irlens.plugin' has no attribute {name!r}")
    return getattr(import_module(f"irlens_instrument.{home}"), name)


def __dir__() -> list[str]:
    return __all__
