"""Triton kernels with one planted reason to miss an optimization, and the same kernels with the advice followed."""

import random
import runpy
from dataclasses import dataclass, field, replace
from pathlib import Path

import triton
from triton.compiler import ASTSource
from triton_matmul import target

import irlens

NAMES = ["pitch", "lda", "span", "skip", "width", "bound", "shift", "gap", "extent", "lead"]
POINTERS = {"x": None, "w": None, "y": None, "table": "i32"}


@dataclass(frozen=True)
class Program:
    body: str
    scalars: tuple[str, ...] = ()
    unaligned: frozenset[str] = frozenset()
    ones: frozenset[str] = frozenset()
    dtype: str = "fp16"
    options: dict = field(default_factory=dict)

    def text(self):
        head = (
            f"import triton, triton.language as tl\n@triton.jit\ndef kernel({', '.join([*POINTERS, *self.scalars])}):\n"
        )
        return head + "".join(f"    {line}\n" for line in self.body.strip("\n").split("\n"))

    def line(self, part):
        return next(f"kernel.py:{n}" for n, line in enumerate(self.text().split("\n"), 1) if part in line)

    def edited(self, old, new):
        assert old in self.body
        return replace(self, body=self.body.replace(old, new))

    def aligned(self, name):
        return replace(self, unaligned=self.unaligned - {name})

    def compile(self, arch, folder, level="all"):
        """Gives Triton's kernel, its assembly and the recording."""
        path = Path(folder, "kernel.py").resolve()
        path.parent.mkdir()
        path.write_text(self.text())
        kernel = runpy.run_path(str(path))["kernel"]
        types = {name: f"*{kind or self.dtype}" for name, kind in POINTERS.items()}
        types |= {name: "constexpr" if name in self.ones else "i32" for name in self.scalars}
        known = [(n,) for n, name in enumerate(types) if name not in self.unaligned | self.ones]
        source = ASTSource(
            kernel, types, dict.fromkeys(self.ones, 1), {key: [["tt.divisibility", 16]] for key in known}
        )
        with irlens.trace(path.parent / "dump", level=level) as recording:
            built = triton.compile(source, target=target(arch), options=self.options)
        return built, built.asm["amdgcn" if arch.startswith("gfx") else "ptx"], recording


@dataclass(frozen=True)
class Planted:
    program: Program
    what: str
    cause: str
    """A regex."""
    fix: str
    mended: Program
    innocent: tuple[str, ...]


def narrow(cause, seed, arch):
    """Some innocent arguments are unaligned too, where that does no harm."""
    rng = random.Random(seed)
    scalars = row, step, start, columns, rows, factor, other = tuple(rng.sample(NAMES, 7))
    terms = [f"r * {row}", f"c * {step}", start, f"tl.program_id(0) * {factor} * 64"]
    rng.shuffle(terms)
    body = f"""
r = tl.arange(0, {rng.choice([32, 64])})[:, None]
c = tl.arange(0, {rng.choice([64, 128])})[None, :]
at = {" + ".join(terms)}
value = tl.load(x + at, (r < {rows}) & (c < {columns}))
tl.store(y + r * 128 + c, value + {other})
"""
    harmless = frozenset({rows, factor, other, "w"})
    sound = Program(body, tuple(rng.sample(scalars, 7)), harmless, frozenset({step}), rng.choice(["fp16", "fp32"]))

    def planted(program, said, fix, culprit=None, mended=sound):
        return Planted(program, "vectorize", said, fix, mended, tuple(set(scalars) - {culprit}))

    if culprit := {"stride": row, "offset": start, "mask": columns, "pointer": "x"}.get(cause):
        said = f'^the mask "c < {columns}" is not aligned, since ' if cause == "mask" else "^"
        said += f"{culprit} is not known to be (a multiple of|aligned to) 16( bytes)?$"
        return planted(replace(sound, unaligned=harmless | {culprit}), said, culprit, culprit)
    if cause == "step":
        program = replace(sound, ones=frozenset(), unaligned=harmless | {step})
        return planted(program, f"^the stride {step} is not known to be 1$", f"{step} equal to 1", step)
    if cause == "constant":
        number = rng.choice([1, 3, 17])
        return planted(sound.edited("x + at", f"x + at + {number}"), f"^the constant {number} ", "Pad or shift")
    if cause == "inclusive":
        program = sound.edited(f"c < {columns}", f"c <= {columns}")
        return planted(program, f'^the mask "c <= {columns}" may differ', "i < n", columns)
    if cause == "renamed":
        program = replace(sound.edited("at = ", f"base = {start}\nat = "), unaligned=harmless | {start})
        return planted(program, f"^{start} is not known", f"Make {start} ", start)
    if cause == "rows":
        program = sound.edited("value = tl.load(x + at", "first = tl.load(table + r)\nvalue = tl.load(x + first + at")
        mended = program.edited("tl.load(table + r)", "tl.multiple_of(tl.load(table + r), [16, 16])")
        if arch.startswith("gfx"):
            mended = program.edited("tl.load(table + r)", "tl.load(table + r) // 16 * 16")
            return planted(program, "^the value in first ", "// 16 * 16", mended=mended)
        return planted(program, "^the value in first ", "tl.multiple_of(..., [16, 16])", mended=mended)
    program = sound.edited("value = tl.load(x + at", "first = tl.load(table)\nvalue = tl.load(x + first + at")
    mended = program.edited("tl.load(table)", "tl.multiple_of(tl.load(table), 16)")
    return planted(program, r"^the value in first \(kernel.py:7\) is not known", "tl.multiple_of", mended=mended)


def matmul(rng=None, rows=64, **keywords):
    scalars = length, pitch, flag = tuple(rng.sample(NAMES, 3)) if rng else ("length", "pitch", "flag")
    body = f"""
m, n, s = tl.arange(0, {rows})[:, None], tl.arange(0, 64)[None, :], tl.arange(0, 32)
total = tl.zeros(({rows}, 64), tl.float32)
for k in range(0, {length}, 32):
    value = tl.load(x + m * {pitch} + k + s[None, :])
    right = tl.load(w + (k + s[:, None]) * 64 + n)
    total = tl.dot(value, right, total)
tl.store(y + m * 64 + n, total + {flag})
"""
    return Program(body, scalars, frozenset({length, flag}), **keywords)


def slow(cause, seed):
    sound = matmul(random.Random(seed))
    length, pitch, flag = sound.scalars
    load = f"value = tl.load(x + m * {pitch} + k + s[None, :])"
    branches = f"if k > {flag}:\n        {load}\n    else:\n        value = tl.zeros((64, 32), tl.float16)"
    looping = sound.edited(f"for k in range(0, {length}, 32):", f"k = 0\nwhile k < {length}:")
    single = replace(sound, dtype="fp32")
    programs = {
        "branch": (sound.edited(load, branches), r"^it is under an `if` \(kernel.py:7\)$", "into the mask"),
        "while": (looping.edited("right, total)", "right, total)\n    k += 32"), "is a while loop$", "for loop"),
        "stages": (replace(sound, options={"num_stages": 1}), "^the kernel has num_stages=1$", "2 or more"),
        "narrow": (replace(sound, unaligned=sound.unaligned | {pitch}), f"needs 4: {pitch} is not known", pitch),
        "rows": (matmul(random.Random(seed), 32), r"^M is 32, and \S+ needs 64$", "64 rows"),
        "warps": (replace(sound, options={"num_warps": 2}), "^num_warps is 2, and", "num_warps to 4"),
        "ieee": (single.edited("right, total)", 'right, total, input_precision="ieee")'), '"ieee"', "tf32"),
    }
    program, said, fix = programs[cause]
    mended = sound.edited(load, f"{load[:-1]}, k > {flag}, 0.0)") if cause == "branch" else sound
    what = "mma" if cause in ("rows", "warps", "ieee") else "pipeline"
    innocent = tuple(set(sound.scalars) - ({pitch} if cause == "narrow" else set()))
    return Planted(program, what, said, fix, single if cause == "ieee" else mended, innocent)
