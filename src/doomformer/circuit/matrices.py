"""A constant matrix times a signal, on lines or on conveyors."""

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit import ops
from doomformer.circuit.builder import Circuit
from doomformer.circuit.conveyors import Sums, can_convey
from doomformer.circuit.netlist import BASE, LANE
from doomformer.circuit.signal import Signal
from doomformer.circuit.wiring import CONVEYORS_A_STEP

SMALL = 125_000
"""A matrix of fewer steps stays on lines, so that a small net takes one tic. Once it takes more, one more
matters less."""
_GAIN = 2.5
"""Conveyors cost time even when nothing changes, so they must take this many times less memory."""
_STEPS_A_FLOOR, _STEPS_A_BELT = 40, 10


def prefers_conveyors(circuit: Circuit, weights: sparse.csr_array, levels: int) -> bool:
    """For inputs that have so many thresholds."""
    if circuit.weights != "auto":
        return circuit.weights == "conveyors"
    rows, columns = weights.shape
    span = np.abs(weights.data).sum() * levels / rows
    digits = 1 + np.ceil(np.log(max(span / LANE, 1)) / np.log(BASE))
    on_lines = weights.nnz * max(levels.bit_length(), 1) * digits
    scrollers = columns * min(int(np.ptp(weights.data)) + 1 if weights.nnz else 0, weights.nnz / columns) / 2
    on_conveyors = (
        weights.nnz / CONVEYORS_A_STEP + scrollers + columns * _STEPS_A_FLOOR + rows * _STEPS_A_BELT
    )
    small = SMALL // 16 if circuit.has_conveyors else SMALL
    return bool(on_lines > max(small, _GAIN * on_conveyors) and levels > 1)


def weighted_sums(
    circuit: Circuit, x: Signal, weights: sparse.csr_array, bias: Ints, divisor: int = 1
) -> Signal | Sums:
    """(weights @ x + bias) // divisor, with x flattened, in the shape of `bias`."""
    weights = weights.astype(np.int64)
    weights.eliminate_zeros()
    if prefers_conveyors(circuit, weights, int((x.hi - x.lo).max(initial=0))) and can_convey(x, weights):
        return Sums(x, weights, bias, divisor)
    return ops.floor_divide(x.linear(weights, bias.shape) + bias, divisor)


def as_signal(x: Signal | Sums) -> Signal:
    return x.signal() if isinstance(x, Sums) else x
