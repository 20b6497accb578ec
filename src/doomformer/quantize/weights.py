"""A float matmul, convolution or table, as an integer one whose result counts in given units."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Floats, compact
from doomformer.circuit.conveyors import MAX_SPAN, MAX_WEIGHT
from doomformer.circuit.netlist import MAX_CARRY
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum
from doomformer.quantize.counts import Counts
from doomformer.quantize.gptq import Moments

_LATTICE = 1024
"""The largest whole weight that a quantised model is looked at for."""
_HEAVIEST = 0.9 * MAX_CARRY / 4
"""The most that one conveyor may carry: its weight times the span of its input."""
_LEAST_SPAN = MAX_CARRY / 4 / MAX_WEIGHT


class Matrix:
    """A weighted sum on the counts that it reads. Its arrays are (group, row, column)."""

    def __init__(self, node: Node, x: Counts) -> None:
        assert isinstance(node.op, WeightedSum)
        self.node, self._op = node, node.op
        self._conv = node.op if isinstance(node.op, ir.Conv) else None
        self.shape = (-1, *[1] * (len(node.shape) - 1)) if self._conv else (-1,)
        """Of an array with an entry a row."""
        groups, rows = self._conv.groups if self._conv else 1, node.op.rows
        self._floats = (rows.toarray() if sparse.issparse(rows) else rows).reshape(groups, -1, rows.shape[1])
        if self._conv and np.any(self._conv.padding):  # the padding is the count 0
            shift = np.rint(self._by_channel(x, x.zero / np.where(x.step, x.step, np.inf))).astype(np.int64)
            x = Counts.of(x.node + shift, x.zero - shift * x.step, x.step) if shift.any() else x
        self._x, self.node_read = x, x.node
        self._steps = self._columns(self._by_channel(x, x.step))
        self._spans = self._columns(self._by_channel(x, x.node.bounds.hi - x.node.bounds.lo))
        least = self._columns(self._by_channel(x, x.node.bounds.lo))
        self._zeros = self._columns(self._by_channel(x, x.zero)) + self._steps * least * (self._spans == 0)
        """A column that never changes gets no weights, so this has all of its value."""
        self.units = b"".join(own.tobytes() for own in (self._steps, self._spans, self._zeros))
        """Equal for matrices that read the same kind of counts."""
        rest = x.zero - self._by_channel(x, x.zero)
        plain = replace(node.op, bias=np.zeros(()))
        self.offset = compact(
            plain.evaluate(np.broadcast_to(rest, x.node.shape)[None])[0] if rest.any() else 0.0
        )
        """What the result has beyond the integer sum, where the input's zero differs between positions."""

    def _by_channel(self, x: Counts, values: Array) -> Array:
        """One for each channel. Where the input never changes, its entry does not matter."""
        rank = len(x.node.shape)
        axes = tuple(range(1, rank) if self._conv else range(rank - 1))
        values, varies = np.broadcast_arrays(values, x.node.bounds.hi > x.node.bounds.lo)
        own = np.where(varies, values, -np.inf).max(axes, keepdims=True)
        return np.asarray(np.where(np.isfinite(own), own, values.max(axes, keepdims=True)))

    def _columns(self, channels: Array) -> Floats:
        count = self._x.node.shape[0 if self._conv else -1]
        groups, _, columns = self._floats.shape
        return (
            np.broadcast_to(channels.ravel(), count)
            .repeat(groups * columns // count)
            .reshape(groups, 1, columns)
        )

    def exact(self) -> Counts | None:
        """If each row's weights are whole multiples of one number, as those of a quantised model are."""
        weights = self._floats * self._steps * (self._spans > 0)
        most = np.abs(weights).max(-1, keepdims=True)
        unit = most = np.where(most, most, 1)
        while np.all(unit * _LATTICE >= most):
            rest = np.abs(weights - np.rint(weights / unit) * unit)
            if np.all(exact := rest < 1e-4 * most):
                whole = np.rint(weights / unit)
                zero = self._rows(self._floats @ self._zeros.mT) + self._op.bias + self.offset
                fitted = (weights * whole).sum(-1) / np.maximum((whole * whole).sum(-1), 1)
                step = self._rows(np.where(fitted, fitted, 1))
                return Counts.of(self._integer(whole, np.zeros((), np.int64), 1)(self._x.node), zero, step)
            unit = np.minimum(unit, np.where(exact, np.inf, rest).min(-1, keepdims=True))
        return None

    def rounded(
        self, ratio: Floats, offset: Floats, noise: Floats, moments: Moments, wide: bool
    ) -> WeightedSum:
        """ratio · sum + offset, to the nearest count. Rounding the weights adds about `noise` counts."""
        ratio, noise = (self._per_row(own) for own in (ratio, noise))
        steps, live = np.where(self._steps, self._steps, 1), self._spans > 0
        least = (self._spans / 16) ** 2
        weights = self._floats * (self._steps * live).astype(np.float32)
        weights *= ratio.astype(np.float32)
        spread = np.sqrt(
            (np.maximum(moments.variance / steps**2, least) * live * (weights != 0)[:, :64]).sum(-1).mean()
        )
        wanted = np.log2(max(spread / np.quantile(noise, 0.25), 1))
        span = max(float((np.abs(weights) @ self._spans.mT).max()), 1)
        fitting = np.log2(0.9 * MAX_CARRY / span)
        # One belt holds the sum unless that takes too much from the weights.
        heaviest = max(float((np.abs(weights) * np.maximum(self._spans, _LEAST_SPAN)).max()), 1)
        longest = np.log2(0.9 * MAX_SPAN / span)
        most = min(max(fitting, wanted - 1.5), longest, np.log2(_HEAVIEST / heaviest))
        if wide and not self._conv:
            most = min(longest, np.log2(32 * _HEAVIEST / heaviest))
        divisor = 1 << int(max(min(round(wanted), most), 0))
        weights *= divisor
        whole = moments.rounded(weights, steps, least)

        # The bias makes up for what the weights' errors do on average.
        means = ((moments.mean - self._zeros) / steps * live).astype(np.float32)
        weights -= whole
        bias = self._rows(self._floats @ self._zeros.mT * ratio + weights @ means.mT / divisor)
        bias = (bias + self._op.bias * self._rows(ratio) + self._rows(self._per_row(offset)) + 0.5) * divisor
        return self._integer(whole, np.floor(bias).astype(np.int64), divisor)

    def _per_row(self, values: Floats) -> Floats:
        groups, rows, _ = self._floats.shape
        return np.broadcast_to(compact(values).ravel(), groups * rows).reshape(groups, rows, 1)

    def _rows(self, values: Array) -> Array:
        return values.reshape(self.shape)

    def _integer(self, whole: Array, bias: Array, divisor: int) -> WeightedSum:
        kind = np.min_scalar_type(-int(np.abs(whole).max()) - 1)
        weights: Any = whole.reshape(self._op.weights.shape).astype(kind)
        if sparse.issparse(self._op.weights):
            weights = sparse.csr_array(weights)
        bias = bias if self._conv or not bias.ndim else bias.ravel()
        return replace(self._op, weights=weights, bias=bias, divisor=divisor)


def shared_out(op: WeightedSum, x: Node) -> Node:
    """The same sum, with copies of each input whose weights are too heavy for one conveyor."""
    if not isinstance(op, ir.MatMul) or sparse.issparse(op.weights):
        return op(x)
    spans = (x.full_bounds.hi - x.full_bounds.lo).reshape(-1, x.shape[-1]).max(0)
    copies = (
        np.ceil(np.abs(op.weights).max(0) * np.maximum(spans, _LEAST_SPAN) / _HEAVIEST).clip(1).astype(int)
    )
    columns = np.arange(copies.size).repeat(copies)
    turn = np.arange(columns.size) - columns.searchsorted(columns)
    return replace(op, weights=(op.weights[:, columns] + turn) // copies[columns])(x[..., columns])
