"""What an adapter for PyTorch shares with the readers of PyTorch's own logs, so that the two write the same texts."""

from irlens_instrument.compilers.torch import messages as messages, steps as steps
from irlens_instrument.compilers.torch.code import files_of as files_of
from irlens_instrument.compilers.torch.logged import graphs_in as graphs_in
from irlens_instrument.compilers.torch.program import (
    INFERRED as INFERRED,
    Members as Members,
    Origins as Origins,
    Provenance as Provenance,
    op_name as op_name,
    program as program,
)
from irlens_instrument.ir.fx import graphs as graphs
from irlens_instrument.ir.fx.language import FX as FX
from irlens_instrument.ir.fx.opcodes import VIEWS as VIEWS, opcode_of as opcode_of
from irlens_instrument.ir.fx.ops import UNROUNDED as UNROUNDED
from irlens_instrument.ir.fx.tensors import annotation as annotation
from irlens_instrument.ir.inductor.language import INDUCTOR as INDUCTOR
from irlens_instrument.ir.protocol import is_in_library as is_in_library
