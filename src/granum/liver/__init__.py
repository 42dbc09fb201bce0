"""Liver decision support: APRI and FIB-4, and the CDS pipeline. It is a screening and research aid, not a diagnosis."""

from typing import TYPE_CHECKING, Any

from granum.liver.scores import SCHEMES, Scheme, apri, fib4

if TYPE_CHECKING:
    from granum.liver.cds import LiverCDS

__all__ = ["SCHEMES", "LiverCDS", "Scheme", "apri", "fib4"]


def __getattr__(name: str) -> Any:
    if name != "LiverCDS":
        raise AttributeError(f"module 'granum.liver' has no attribute {name!r}")
    from granum.liver.cds import LiverCDS  # The scores need neither Numba nor scikit-learn.

    return LiverCDS
