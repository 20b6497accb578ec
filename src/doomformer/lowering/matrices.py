"""A matmul or a convolution, on lines or on conveyors."""

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Ints
from doomformer.circuit import Signal, Sums, ops
from doomformer.circuit.builder import Weights
from doomformer.circuit.conveyors import MAX_SPAN, can_convey
from doomformer.circuit.netlist import MAX_HEIGHT
from doomformer.ir import Node, TensorGraph
from doomformer.ir.linear import WeightedSum

SMALL = 150_000
"""A net whose matrices all take fewer steps stays on lines, and so takes one tic."""
_DIVIDED = 64
"""A sum that is divided counts this many times as large, since a belt divides for nothing."""
_GAIN = 2.5
"""Conveyors cost time even when nothing changes, so they must take this many times less memory."""


def conveyed_nodes(graph: TensorGraph, weights: Weights) -> set[Node]:
    """The matrices that go on conveyors. Once a net takes more than a tic, one more matters less."""
    on_lines = {}
    for node in graph.needed() if weights != "lines" else ():
        if not isinstance(op := node.op, WeightedSum):
            continue
        if weights == "conveyors":
            on_lines[node] = np.inf
        elif node.args[0].levels > 1 and (steps := op.cost(node).weight * (1 if op.divisor == 1 else _DIVIDED)) > SMALL / 16:
            within_limits = node.args[0].span <= MAX_HEIGHT and node.span * op.divisor <= MAX_SPAN
            if within_limits and op.cost(node).weight > _GAIN * op.cost_on_conveyors(node).weight:
                on_lines[node] = steps
    return set(on_lines) if max(on_lines.values(), default=0) > SMALL else set()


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
