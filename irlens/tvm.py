"""Structure trees pass by pass, for a `PassContext` of your own. For apache-tvm and for TileLang's TVM."""

from irlens_tvm.structure import PassStructureRecord, StructureTreePassInstrument, capture_structure

__all__ = ["PassStructureRecord", "StructureTreePassInstrument", "capture_structure"]
