"""What did each compiler pass do to my program?

    with irlens.trace() as recording:
        jax.jit(step)(x)
    print(recording.pass_table(changed=True))
    print(recording.blame(op="all-reduce"))

`irlens.xla` and `irlens.tvm` hold what needs a compiler, and `irlens.plugin` what a plugin needs.
"""

from irlens._exports import Exports

_public = Exports(__name__, __file__, ("plugin", "tvm", "xla"))
__getattr__, __dir__, __all__ = _public.get, _public.names, _public.names()
