# The public names. Type checkers read this file, and so does `_exports.py`.
from irlens_instrument import __version__ as __version__
from irlens_instrument.analysis.check.rule import Dismissal as Dismissal, Problem as Problem, Rule as Rule
from irlens_instrument.api.plugins import register as register
from irlens_instrument.compilers.compiler import Compiler as Compiler, Reader as Reader
from irlens_instrument.compilers.torch import torch_dump as torch_dump
from irlens_instrument.compilers.tvm import TVM as TVM
from irlens_instrument.compilers.xla import XLA as XLA, protobuf as protobuf, xla_dump as xla_dump
from irlens_instrument.credentials import concealed as concealed, is_secret_name as is_secret_name
from irlens_instrument.dumps.constants import (
    MOST_ELEMENTS as MOST_ELEMENTS,
    digest as digest,
    without_constants_in_code as without_constants_in_code,
    without_constants_in_ir as without_constants_in_ir,
)
from irlens_instrument.dumps.conventions import Conventions as Conventions
from irlens_instrument.dumps.model import Compile as Compile, Configuration as Configuration, Parent as Parent
from irlens_instrument.dumps.passes import (
    ALL_PASSES as ALL_PASSES,
    FRONTEND as FRONTEND,
    CompileStatus as CompileStatus,
    Level as Level,
    Pass as Pass,
    log_entry as log_entry,
)
from irlens_instrument.dumps.snapshot import Snapshot as Snapshot
from irlens_instrument.dumps.text import read_text as read_text
from irlens_instrument.errors import InputError as InputError, describe as describe
from irlens_instrument.ir.core.op import Op as Op
from irlens_instrument.ir.core.ops import Ops as Ops
from irlens_instrument.ir.core.roles import Roles as Roles
from irlens_instrument.ir.core.types import ArrayType as ArrayType
from irlens_instrument.ir.hlo.language import HLO as HLO
from irlens_instrument.ir.language import Language as Language, TreeStyle as TreeStyle
from irlens_instrument.ir.languages import TEXT as TEXT
from irlens_instrument.ir.matching.sequences import common as common
from irlens_instrument.ir.memory.model import Buffer as Buffer, Space as Space
from irlens_instrument.ir.mlir.language import MLIR as MLIR
from irlens_instrument.ir.module import Module as Module
from irlens_instrument.ir.protocol import (
    Alignment as Alignment,
    Body as Body,
    Canonical as Canonical,
    Function as Function,
    Gap as Gap,
    Query as Query,
    Segment as Segment,
    Site as Site,
    Symbol as Symbol,
)
from irlens_instrument.ir.script.language import PYTHON as PYTHON
from irlens_instrument.ir.structure import (
    Nest as Nest,
    Node as Node,
    Placement as Placement,
    labelled_lines as labelled_lines,
    placements as placements,
)
from irlens_instrument.ir.traits.diff import CleanDiff as CleanDiff
from irlens_instrument.ir.traits.lineage import Descent as Descent, Lineage as Lineage, Link as Link, Subject as Subject
from irlens_instrument.ir.traits.mechanisms import Action as Action, Actions as Actions, Mechanisms as Mechanisms
from irlens_instrument.ir.traits.memory import Memory as Memory
from irlens_instrument.ir.traits.schedule import Schedule as Schedule
from irlens_instrument.ir.traits.sharding import Sharding as Sharding, Uncounted as Uncounted
from irlens_instrument.phrases import command as command, counted as counted
from irlens_instrument.record.adapters import (
    Adapter as Adapter,
    Replayer as Replayer,
    attach_optional as attach_optional,
    cannot_record as cannot_record,
    recording_into as recording_into,
)
from irlens_instrument.record.blocks import (
    Block as Block,
    block_for as block_for,
    process_wide_block as process_wide_block,
    this_run as this_run,
)
from irlens_instrument.record.callers import call_site as call_site, frames as frames
from irlens_instrument.record.compiles import record_compile as record_compile
from irlens_instrument.record.detached import run_detached as run_detached
from irlens_instrument.record.diagnostics import Stderr as Stderr, mlir_log as mlir_log
from irlens_instrument.record.header import Header as Header
from irlens_instrument.record.imports import when_imported as when_imported
from irlens_instrument.record.parents import Adoption as Adoption, adopting as adopting
from irlens_instrument.record.patching import (
    Call as Call,
    Hook as Hook,
    HookMoved as HookMoved,
    HookPoint as HookPoint,
    PerThread as PerThread,
    find as find,
    hooked as hooked,
    patched as patched,
    rerouted as rerouted,
)
from irlens_instrument.record.problems import (
    guarded as guarded,
    reset_warnings as reset_warnings,
    warn as warn,
    was_warned as was_warned,
)
from irlens_instrument.record.settings import Settings as Settings
from irlens_instrument.record.spelling import concealer as concealer, spelled as spelled
from irlens_instrument.record.stderr import DumpGuard as DumpGuard
from irlens_instrument.record.trials import (
    Setting as Setting,
    Switches as Switches,
    Trial as Trial,
    cache_directory as cache_directory,
    is_bisecting as is_bisecting,
)
from irlens_instrument.record.tuning import Tuning as Tuning
from irlens_instrument.record.writer import CompileWriter as CompileWriter, environment as environment
from irlens_instrument.transforms.rewrite import rewrite as rewrite
