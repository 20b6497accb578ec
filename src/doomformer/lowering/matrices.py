"""A matmul or a convolution, on lines or on conveyors."""

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Ints
from doomformer.circuit import Signal, Sums, ops
from doomformer.circuit.conveyors import can_convey
from doomformer.ir import Node
from doomformer.ir.linear import WeightedSum


def on_lines(node: Node, x: Signal) -> Signal:
    matrix, bias, divisor = _unrolled(node, x)
    return ops.floor_divide(x.linear(matrix, node.shape) + bias, divisor)


def on_conveyors(node: Node, x: Signal | Sums) -> Sums | None:
    """None if it is past their limits."""
    matrix, bias, divisor = _unrolled(node, x := as_signal(x))
    return Sums(x, matrix, bias, divisor) if can_convey(x, matrix) else None


def as_signal(x: Signal | Sums) -> Signal:
    return x.signal() if isinstance(x, Sums) else x


def _unrolled(node: Node, x: Signal) -> tuple[sparse.csr_array, Ints, int]:
    """The matrix from the flat input to the flat sums, their bias and their divisor."""
    op = node.op
    assert isinstance(op, WeightedSum)
    if (positions := op.positions(node)) > 1:
        x.wiring.check_room(op.nonzero * positions, "weights, counted at every position,")
    if isinstance(op, ir.Conv):
        matrix = op.window.unroll(op.weights, x.shape)
    elif positions > 1:
        matrix = sparse.kron(sparse.eye_array(positions, dtype=np.int64), sparse.csr_array(op.weights), "csr")
    else:
        matrix = sparse.csr_array(op.weights)
    matrix = matrix.astype(np.int64)
    matrix.eliminate_zeros()
    return matrix, np.broadcast_to(op.bias.astype(np.int64), node.shape), op.divisor
