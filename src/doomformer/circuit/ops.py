"""Everything on signals that is not linear. Elementwise unless it says otherwise, and exact."""

from doomformer.circuit.functions import (
    at_least,
    clip,
    equals,
    floor_divide,
    relu,
    remainder,
    staircase,
    table,
)
from doomformer.circuit.lanes import hold
from doomformer.circuit.maxima import argmax, largest, maximum
from doomformer.circuit.products import gate, product, select
from doomformer.circuit.signal import concatenate, stack

__all__ = [
    "argmax",
    "at_least",
    "clip",
    "concatenate",
    "equals",
    "floor_divide",
    "gate",
    "hold",
    "largest",
    "maximum",
    "product",
    "relu",
    "remainder",
    "select",
    "stack",
    "staircase",
    "table",
]
