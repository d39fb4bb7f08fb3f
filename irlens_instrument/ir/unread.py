"""Texts that irlens recognizes and does not read. They are refused by name, and still get a text diff."""

from __future__ import annotations

from irlens_instrument.ir.language import Language

LLVM_LOG = Language(
    name="llvm-log",
    title="a log of LLVM's passes",
    suffixes=(".llvm-log",),
    signature=r"(?:[;#] )?\*\*\* IR (?:Dump|Pass|Deleted) ",
    is_refused=True,
)
RELAY = Language(
    name="relay",
    title="Relay",
    suffixes=(".relay",),
    signature=r'#\[version = "|def @[\w.]++[(\[]|fn \(%|free_var %',
    is_refused=True,
)
PRIMFN = Language(
    name="primfn",
    title="TIR in the old `primfn` text",
    suffixes=(".primfn",),
    signature=r"(?:@[\w.]++ = )?primfn\(|PrimFunc\(\[",
    is_refused=True,
)
