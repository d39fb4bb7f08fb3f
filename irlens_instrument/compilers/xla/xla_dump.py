"""What an adapter for XLA shares with the reader of XLA's dumps, so that the two agree on every file."""

from irlens_instrument.compilers.xla.autotuning import (
    CHOICES as CHOICES,
    DESCRIPTION as DESCRIPTION,
    LEVEL as LEVEL,
    TIMES as TIMES,
    holds_choices as holds_choices,
    is_for_gpu as is_for_gpu,
)
from irlens_instrument.compilers.xla.files import (
    LONGEST_SAFE_NAME as LONGEST_SAFE_NAME,
    MODULE_FILE as MODULE_FILE,
    PIPELINE_START as PIPELINE_START,
    Step as Step,
    harmless_files as harmless_files,
    modules as modules,
)
from irlens_instrument.compilers.xla.kernel_calls import (
    MOSAIC as MOSAIC,
    MOSAIC_GPU as MOSAIC_GPU,
    TRITON as TRITON,
    KernelCall as KernelCall,
    kernel_calls as kernel_calls,
)
from irlens_instrument.compilers.xla.log import Message as Message, messages as messages, with_logs as with_logs
from irlens_instrument.compilers.xla.options import PASS_LISTS as PASS_LISTS
from irlens_instrument.compilers.xla.recorded import read_recorded as read_recorded
from irlens_instrument.compilers.xla.timing import TimedPass as TimedPass, TimedPipeline as TimedPipeline
from irlens_instrument.dumps.locations import files_below as files_below
from irlens_instrument.dumps.text import read_fresh as read_fresh
from irlens_instrument.ir.mlir.elision import DIGEST as DIGEST, ELIDED as ELIDED
from irlens_instrument.lazy import imported_on_use

logged_passes = imported_on_use(f"{__package__}.kernel_logs", "logged_passes")
print_kernel = imported_on_use(f"{__package__}.kernel_printer", "printed")
