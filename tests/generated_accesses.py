"""The accesses to global memory in generated CUDA or HIP, read without irlens."""

import re

_BYTES = {"char": 1, "uchar": 1, "short": 2, "half": 2, "int": 4, "uint": 4, "float": 4, "longlong": 8, "double": 8}
_SCALARS = {"half_t": 2, "bfloat16_t": 2, "signed char": 1, "int64_t": 8, **_BYTES}


def _size(name):
    if name in _SCALARS:
        return _SCALARS[name]
    if fp8 := re.fullmatch(r"fp8_e\d(?:_(\d+))?_t", name):
        return int(fp8[1] or 1)
    vector = re.fullmatch(r"u?([a-z]+)(\d)", name)
    return _BYTES[vector[1]] * int(vector[2])


def global_accesses(code, lines=None):
    """Each `(kind, means, bytes)` of some lines of the code, or of all. Atomics are left out."""
    parameters = {
        name: element for element, name in re.findall(r"[(,] ?(?:const )?([\w ]+)\* __restrict__ (\w+)", code)
    }
    found = set()
    for line in map(str.strip, code.splitlines() if lines is None else lines):
        if copy := re.match(r"tl::cp_async_gs\w*<(\d+)>", line):
            found.add(("load", "cp.async", int(copy[1])))
        elif bulk := re.match(r"tl::tma_(load|store)(?!_wait|_arrive)", line):
            found.add((bulk[1], "TMA", None))
        elif "Atomic" not in line:
            for name, element in parameters.items():
                for access in re.finditer(rf"\*\((\w+)\*\)\({name} \+|(?<!\w){name}\[", line):
                    found.add(("load" if access.start() else "store", "", _size(access[1] or element)))
    return found
