"""Running the text of an unfused HLO module on 8 CPU devices."""

import jax
import numpy as np
from jax._src import compiler
from jax._src.lib import _jax, xla_client
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib._hlo import hlo_module_from_text


def run(text, shards):
    """Each result as an array with one row for each device. `shards` has one such row of the only argument."""
    devices = jax.devices("cpu")
    stablehlo = _jax.mlir.hlo_to_stablehlo(hlo_module_from_text(text).as_serialized_hlo_module_proto())
    options = compiler.get_compile_options(1, 8, np.arange(8).reshape(1, 8))
    options.env_option_overrides = [("xla_disable_hlo_passes", "spmd-partitioner")]
    executable = devices[0].client.compile_and_load(stablehlo, xla_client.DeviceList(tuple(devices)), options)
    sharding = NamedSharding(Mesh(np.array(devices), ("x",)), PartitionSpec("x"))
    argument = jax.device_put(np.concatenate(list(shards)), sharding)
    with jax.enable_x64():
        results = executable.execute_sharded([argument]).disassemble_into_single_device_arrays()
        return [np.stack([np.asarray(each) for each in result]) for result in results]
