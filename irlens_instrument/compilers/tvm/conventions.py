"""The conventions of TVM, and of the compilers that are built on it."""

from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.lazy import imported_on_use

FILTER = "Filter"
"""Two of these in a row read one module, and so fork the compile."""

TVM = Conventions(
    namespace=r"^(?:s_tir|tirx?|tl|relax)\.(?:\w+\.)*(?=\w)",
    # TVM and TileLang both take the host's functions first.
    forks={(FILTER, FILTER): ("host", "device")},
    kernels=imported_on_use("irlens_instrument.dumps.kernels.registers", "kernels"),
)
