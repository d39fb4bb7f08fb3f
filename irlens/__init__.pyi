# The public names. Type checkers read this file, and so does `_exports.py`.
from irlens_instrument import __version__ as __version__
from irlens_instrument.analysis.blame.events import Event as Event
from irlens_instrument.analysis.finding import Finding as Finding
from irlens_instrument.analysis.scope import Scope as Scope
from irlens_instrument.api.compiles import Compile as Compile, Pass as Pass
from irlens_instrument.api.questions import compare as compare
from irlens_instrument.api.recordings import Recording as Recording, load as load, trace as trace
from irlens_instrument.api.reruns import bisect as bisect, replay as replay
from irlens_instrument.api.results.bisect import BisectResult as BisectResult
from irlens_instrument.api.results.blame import BlameResult as BlameResult
from irlens_instrument.api.results.check import CheckResult as CheckResult
from irlens_instrument.api.results.compare import CompareResult as CompareResult
from irlens_instrument.api.results.cost import CostResult as CostResult
from irlens_instrument.api.results.diff import DiffResult as DiffResult
from irlens_instrument.api.results.listing import CompileTable as CompileTable
from irlens_instrument.api.results.memory import MemoryResult as MemoryResult
from irlens_instrument.api.results.passes import PassTable as PassTable
from irlens_instrument.api.results.result import Result as Result
from irlens_instrument.api.results.show import ShowResult as ShowResult
from irlens_instrument.api.results.skeleton import SkeletonResult as SkeletonResult
from irlens_instrument.api.results.summary import SummaryResult as SummaryResult
from irlens_instrument.api.results.view import ViewResult as ViewResult
from irlens_instrument.api.results.why import WhyResult as WhyResult
from irlens_instrument.errors import InputError as InputError
from irlens_instrument.record.problems import IrlensWarning as IrlensWarning
