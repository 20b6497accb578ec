"""Each operator in dolls. This shares no arithmetic with the operators' own evaluation."""

from functools import singledispatch

import numpy as np

from doomformer import ir
from doomformer.circuit import Circuit, Signal, Sums, ops, wide
from doomformer.circuit.lanes import fits
from doomformer.errors import InputError
from doomformer.ir import Node, Operator
from doomformer.ir.linear import WeightedSum
from doomformer.ir.nonlinear import POINT
from doomformer.lowering import memory
from doomformer.lowering.matrices import as_signal, on_lines

Lowered = Signal | Sums
_MOST_THRESHOLDS = 4096
"""Of a rescaling. A wider one only divides and clips."""


@singledispatch
def lower_operator(op: Operator, node: Node, circuit: Circuit, *args: Lowered) -> Lowered:
    raise InputError(f"dolls cannot compute {node!r}; convert the model to integers first")


@lower_operator.register
def _(op: ir.Constant, node: Node, circuit: Circuit) -> Lowered:
    return circuit.constant(op.values)


@lower_operator.register
def _(op: ir.Name, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return circuit.name(op.name, x) if op.held else x


@lower_operator.register
def _(op: ir.Assume, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return as_signal(x).assume(op.lo, op.hi)


@lower_operator.register
def _(op: ir.Reshape, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return x.reshape(*node.shape)


@lower_operator.register
def _(op: ir.Take, node: Node, circuit: Circuit, *args: Lowered) -> Lowered:
    return ops.concatenate([*(as_signal(x).reshape(-1) for x in args), circuit.constant([0])])[op.places]


@lower_operator.register
def _(op: ir.Cache, node: Node, circuit: Circuit, new: Lowered, position: Lowered) -> Lowered:
    return memory.cache(circuit, op.name, op.length, as_signal(new), as_signal(position))


@lower_operator.register
def _(op: ir.Scan, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return memory.scan(circuit, op, as_signal(x))


@lower_operator.register
def _(op: WeightedSum, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return on_lines(node, as_signal(x))


@lower_operator.register
def _(op: ir.Affine, node: Node, circuit: Circuit, *args: Lowered) -> Lowered:
    terms = [
        x if factor.shape == () and factor == 1 else x * factor
        for factor, x in zip(op.factors, map(as_signal, args), strict=True)
    ]
    return sum(terms[1:], terms[0]) + op.offset


@lower_operator.register
def _(op: ir.Sum, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return as_signal(x).sum(-1)


@lower_operator.register
def _(op: ir.Multiply, node: Node, circuit: Circuit, a: Lowered, b: Lowered) -> Lowered:
    return ops.product(as_signal(a), as_signal(b))


@lower_operator.register
def _(op: ir.Dot, node: Node, circuit: Circuit, a: Lowered, b: Lowered) -> Lowered:
    return ops.product(as_signal(a), as_signal(b)).sum(-1)


@lower_operator.register
def _(op: ir.Max, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return ops.largest(as_signal(x))


@lower_operator.register
def _(op: ir.Argmax, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return ops.argmax(as_signal(x))


@lower_operator.register
def _(op: ir.Staircase, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    return ops.staircase(_ready(x, node), op.thresholds, op.rises) + op.base


@lower_operator.register
def _(op: ir.Table, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    rows = op.values.reshape(len(op.values), -1).astype(np.int64)
    if isinstance(x, Sums) and op.values.ndim == 1:
        (changes,) = (rises := np.diff(rows[:, 0])).nonzero()
        return ops.staircase(x, op.first + 1 + changes, rises[changes]) + int(rows[0, 0])
    index, last = as_signal(x), len(rows) - 1
    lo, hi = (np.asarray(np.clip(op.first + end, index.lo, index.hi)) for end in (0, last))
    index = wide.squeeze(index, lo, hi)
    if op.values.ndim > 1:
        index = ops.hold(index)[..., None]
    columns = np.arange(rows.shape[1]) if op.values.ndim > 1 else 0
    found = ops.table(index, lambda at, column: rows[np.clip(at - op.first, 0, last), column], columns)
    return found if found.shape == node.shape else found.reshape(*node.shape)


@lower_operator.register
def _(op: ir.Rescale, node: Node, circuit: Circuit, x: Lowered) -> Lowered:
    """A staircase with a threshold at the least sum that rounds to each level."""
    if np.all(op.multiplier == 2**POINT) and (isinstance(x, Signal) or op.hi - op.lo > _MOST_THRESHOLDS):
        x = as_signal(x) + op.offset if op.offset.any() else as_signal(x)
        x = ops.floor_divide(x, 2**op.shift).broadcast_to(node.shape)
        return x if np.all((x.lo >= op.lo) & (x.hi <= op.hi)) else ops.clip(x, op.lo, op.hi)
    levels = np.arange(op.lo + 1, op.hi + 1)
    thresholds = -((2 ** (POINT - 1) - levels * 2**POINT) // op.multiplier[..., None])
    marks = (thresholds << op.shift) - op.offset[..., None]
    if isinstance(x, Signal) and not fits(x) and op.shift:
        x, marks = ops.floor_divide(x + op.offset, 2**op.shift), thresholds
    elif isinstance(x, Signal) and len(x.shape) == 1 and levels.size:
        x = wide.portable(
            x, *(np.broadcast_to(end, x.shape) for end in (marks[..., 0] - 1, marks[..., -1] + 1))
        )
    return ops.staircase(_ready(x, node), marks) + op.lo


def _ready(x: Lowered, node: Node) -> Lowered:
    """Sums on conveyors do not broadcast."""
    return x if x.shape == node.shape else as_signal(x)
