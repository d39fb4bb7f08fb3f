"""Programs that compile for an H100 with XLA's real GPU compiler, and no GPU."""

import textwrap

from support import DATA, script

DESCRIPTION = DATA / "h100_description.pbtxt"
PRELUDE = f"""
import jax, jax.numpy as jnp, numpy as np, irlens
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

description = open({str(DESCRIPTION)!r}).read()
gpus = topologies.get_topology_desc("", "cuda", topology="1x1x4", target_config=description).devices

def array(shape, *axes, count=1):
    sharding = NamedSharding(Mesh(np.array(gpus[:count]), ("d",)), P(*axes))
    return jax.ShapeDtypeStruct(shape, jnp.float32, sharding=sharding)

def compiled(function, *arguments, **options):
    lowered = jax.jit(function).lower(*arguments)
    try:
        return lowered.compile(options or None)
    except ValueError as error:
        # jax 0.8 cannot wrap what it has compiled for such a GPU.
        if "Could not find memory addressable" not in str(error):
            raise
"""


def run(source, directory, **variables):
    on_gpu = {"JAX_PLATFORMS": "cuda,cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1}
    return script(PRELUDE + textwrap.dedent(source), directory, **on_gpu, **variables)
