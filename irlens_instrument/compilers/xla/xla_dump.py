"""What an adapter for XLA shares with the reader of XLA's dumps, so that the two agree on every file."""

from irlens_instrument.compilers.xla.autotuning import CHOICES as CHOICES
from irlens_instrument.compilers.xla.autotuning import DESCRIPTION as DESCRIPTION
from irlens_instrument.compilers.xla.autotuning import LEVEL as LEVEL
from irlens_instrument.compilers.xla.autotuning import TIMES as TIMES
from irlens_instrument.compilers.xla.autotuning import holds_choices as holds_choices
from irlens_instrument.compilers.xla.autotuning import is_for_gpu as is_for_gpu
from irlens_instrument.compilers.xla.files import LONGEST_SAFE_NAME as LONGEST_SAFE_NAME
from irlens_instrument.compilers.xla.files import MODULE_FILE as MODULE_FILE
from irlens_instrument.compilers.xla.files import PIPELINE_START as PIPELINE_START
from irlens_instrument.compilers.xla.files import Step as Step
from irlens_instrument.compilers.xla.files import harmless_files as harmless_files
from irlens_instrument.compilers.xla.files import modules as modules
from irlens_instrument.compilers.xla.log import Message as Message
from irlens_instrument.compilers.xla.log import messages as messages
from irlens_instrument.compilers.xla.log import with_logs as with_logs
from irlens_instrument.compilers.xla.options import PASS_LISTS as PASS_LISTS
from irlens_instrument.compilers.xla.recorded import read_recorded as read_recorded
from irlens_instrument.compilers.xla.timing import TimedPass as TimedPass
from irlens_instrument.compilers.xla.timing import TimedPipeline as TimedPipeline
from irlens_instrument.dumps.locations import files_below as files_below
from irlens_instrument.dumps.text import read_fresh as read_fresh
from irlens_instrument.ir.mlir.elision import DIGEST as DIGEST
from irlens_instrument.ir.mlir.elision import ELIDED as ELIDED
