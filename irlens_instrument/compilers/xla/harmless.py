"""Which of the files that XLA dumps hold no large constant."""

from __future__ import annotations

from irlens_instrument.ir.mlir.elision import ELIDED

_OPTIONS = r"\.debug_options$|config\.pbtxt$"
_SNAPSHOTS = r"\.\d{4,}\..*\.txt$|_optimizations\.txt$"


def harmless_files(frontend: str, *, is_hlo_in_full: bool = False) -> str:
    """A regex for their names. It is empty, and so matches all, if the frontend has left nothing out."""
    if ELIDED not in frontend:
        return ""
    # HLO prints the attributes of a custom call or a composite as the text that they are.
    has_large_attribute = frontend.count(ELIDED) > frontend.count(f".constant {ELIDED}")
    return _OPTIONS if is_hlo_in_full or has_large_attribute else f"{_OPTIONS}|{_SNAPSHOTS}"
