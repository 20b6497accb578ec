"""Integer functions of single elements, and maxima."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, compact
from doomformer.circuit.maxima import FEW
from doomformer.circuit.netlist import LANE
from doomformer.errors import InputError
from doomformer.ir.cost import Cost, reading
from doomformer.ir.graph import MAX_MAGNITUDE, Array, Levels, Node, Operator, Shape, broadcast, is_whole
from doomformer.ir.linear import Conv
from doomformer.ir.moves import args_levels

POINT = 20
"""A multiplier has this many bits after its binary point."""


@dataclass(frozen=True, eq=False)
class Rescale(Operator):
    """(x + offset >> shift) · multiplier / 2^POINT, rounded, and clipped to `lo` and `hi`."""

    lo: int
    hi: int
    shift: int = 0
    multiplier: Ints = field(default_factory=lambda: np.array(1 << POINT))
    offset: Ints = field(default_factory=lambda: np.array(0))
    limits: Sequence[Ints] | None = None
    """Where the float model itself stops, if `lo` and `hi` are only the room that calibration left."""

    elementwise = True

    def shape(self, *args: Shape) -> Shape:
        if not (is_whole(self.multiplier, self.offset, self.lo, self.hi) and self.shift in range(50)):
            raise InputError("a rescaling takes whole numbers, and a shift below 50")
        if self.multiplier.min() < 1:
            raise InputError("a multiplier must be positive; put the sign in the weights")
        return broadcast(args[0], self.multiplier.shape, self.offset.shape)

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        largest = max(map(abs, args[0].bounds.hull)) + int(np.abs(self.offset).max()) >> self.shift
        if largest * int(self.multiplier.max()) >> 62:
            raise InputError("a rescaling passes 64 bits; shift before multiplying")
        return self.lo, self.hi

    def unclipped(self, x: Array) -> Array:
        return np.asarray((x + self.offset >> self.shift) * self.multiplier + (1 << POINT - 1) >> POINT)

    def evaluate(self, *args: Array) -> Array:
        return np.minimum(np.maximum(self.unclipped(args[0]), self.lo), self.hi)

    def levels(self, node: Node, levels: Levels) -> int:
        lo, hi = (self.evaluate(end) for end in node.args[0].bounds)
        return min(int((hi - lo).mean()), levels[node.args[0]])


@dataclass(frozen=True, eq=False)
class Staircase(Operator):
    """`base` plus the `rises` of the `thresholds` that an element reaches.

    The last axis of both runs over one staircase, lowest first. Their other axes broadcast with the value.
    """

    thresholds: Ints
    rises: Ints = field(default_factory=lambda: np.array(1))
    base: Ints = field(default_factory=lambda: np.array(0))
    room: Sequence[Ints] | None = None
    """The least and the most input that it was made for, and how far the float function rises over as much
    again below and above them."""

    elementwise = True

    def shape(self, *args: Shape) -> Shape:
        if not self.thresholds.ndim or np.any(np.diff(self.thresholds) < 0):
            raise InputError("thresholds must be a nondecreasing list; sort them")
        return broadcast(
            args[0], broadcast(self.thresholds.shape, self.rises.shape, (*self.base.shape, 1))[:-1]
        )

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        return self._heights.min(-1), self._heights.max(-1)

    @cached_property
    def _heights(self) -> Ints:
        _, rises, _ = np.broadcast_arrays(self.thresholds, self.rises, self.base[..., None])
        return np.asarray(np.cumulative_sum(rises, axis=-1, include_initial=True) + self.base[..., None])

    @cached_property
    def _search(self) -> tuple[Ints, Ints, int, int]:
        """One sorted list serves every staircase, each in a stretch of its own."""
        *shape, count = self._heights.shape
        which = np.arange(math.prod(shape)).reshape(shape)
        lo, hi = int(self.thresholds.min(initial=0)) - 1, int(self.thresholds.max(initial=0))
        if (hi - lo + 1) * which.size > MAX_MAGNITUDE << 12:
            raise InputError("these staircases' thresholds lie too far apart; scale them down")
        keys = np.broadcast_to(self.thresholds, (*shape, count - 1)) + which[..., None] * (hi - lo + 1)
        return keys.ravel(), which, lo, hi

    def evaluate(self, *args: Array) -> Array:
        keys, which, lo, hi = self._search
        if not which.ndim:
            return self._heights[keys.searchsorted(args[0], "right")]
        at = keys.searchsorted(args[0].clip(lo, hi) + which * (hi - lo + 1), "right") + which
        return np.asarray(self._heights.take(at))

    def levels(self, node: Node, levels: Levels) -> int:
        lo, hi = node.args[0].bounds.hull
        within = (self.thresholds > lo) & (self.thresholds <= hi) & (self.rises != 0)
        distinct = np.diff(self.thresholds, prepend=lo) != 0
        return min(math.ceil((within & distinct).sum(-1).mean()), levels[node.args[0]])


@dataclass(frozen=True, eq=False)
class Table(Operator):
    """values[x − first], where an index past an end takes that end. Rows may be arrays: an embedding."""

    values: Array
    first: int = 0

    def shape(self, *args: Shape) -> Shape:
        if not self.values.ndim or not self.values.size:
            raise InputError("a table needs at least one entry")
        return *args[0], *self.values.shape[1:]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike] | None:
        rows = self._reached(args[0])
        return (rows.min(0), rows.max(0)) if is_whole(rows) else None

    def _reached(self, x: Node) -> Array:
        lo, hi = np.clip(np.subtract(x.bounds.hull, self.first), 0, len(self.values) - 1)
        return self.values[lo : hi + 1]

    def evaluate(self, *args: Array) -> Array:
        rows = self.values.take(args[0] - self.first, 0, mode="clip")
        return rows.astype(np.int64, copy=False) if is_whole(rows) else rows

    def levels(self, node: Node, levels: Levels) -> int:
        rows = self._reached(node.args[0])
        some = rows.reshape(len(rows), -1)[:, :64]
        return min(int(np.count_nonzero(np.diff(some, axis=0))) // some.shape[1], levels[node.args[0]])


@dataclass(frozen=True, eq=False)
class Max(Operator):
    """Over the last axis."""

    def shape(self, *args: Shape) -> Shape:
        return args[0][:-1]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        return args[0].bounds.lo.max(-1), args[0].bounds.hi.max(-1)

    def evaluate(self, *args: Array) -> Array:
        return np.asarray(args[0].max(-1))

    def levels(self, node: Node, levels: Levels) -> int:
        return args_levels(node, levels)

    def cost(self, node: Node, levels: Levels) -> Cost:
        (x,) = node.args
        if x.shape[-1] > FEW or x.span > LANE // 2:
            return _contest(x, levels)
        return Cost(dolls=1, steps=2 * levels[node] + x.span, counts=2 * x.span) * (x.size - node.size)


@dataclass(frozen=True, eq=False)
class Argmax(Operator):
    """The one-hot of the first maximum over the last axis."""

    def shape(self, *args: Shape) -> Shape:
        return args[0]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        return 0, 1

    def evaluate(self, *args: Array) -> Array:
        return np.asarray(np.arange(args[0].shape[-1]) == args[0].argmax(-1)[..., None], np.int64)

    def cost(self, node: Node, levels: Levels) -> Cost:
        return _contest(node.args[0], levels) + Cost(dolls=2.2, steps=40, counts=40) * node.size


@dataclass(frozen=True, eq=False)
class Scan(Operator):
    """A convolution and its staircase, with lines for only one band of the rows. It takes a tic a band."""

    convolution: Conv
    staircase: Staircase
    tics: int

    holds_its_result = True

    def shape(self, *args: Shape) -> Shape:
        shape = self.convolution.shape(*args)
        if self.staircase.shape(band := (shape[0], 1, *shape[2:])) != band:
            raise InputError("every row of a scan must have the same staircases")
        return shape

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        return self.staircase.bounds()

    def evaluate(self, *args: Array) -> Array:
        return self.staircase.evaluate(self.convolution.evaluate(*args))

    def cost(self, node: Node, levels: Levels) -> Cost:
        (x,), weights = node.args, self.convolution.nonzero * self.convolution.positions(node)
        gates = Cost(dolls=1, steps=2 * levels[x]) * x.size + Cost(dolls=4, steps=6 * node.span) * node.size
        return gates + reading(levels[x], weights / x.size) * (x.size / self.tics)


def _contest(x: Node, levels: Levels) -> Cost:
    """For each digit, a doll for each element and for each level."""
    digits = -(-x.span.bit_length() // 6)
    each = (
        Cost(dolls=1, steps=min(levels[x], x.span) + 30 * (digits > 2), counts=min(x.span, LANE // 12))
        * digits
    )
    return each * x.size + Cost(dolls=1, steps=3, counts=x.shape[-1]) * (
        min(x.span, 24 * digits) * x.size / x.shape[-1]
    )


def table(x: Node, function: Callable[[Ints], ArrayLike]) -> Node:
    """Any integer function, written out over all that the node can be."""
    lo, hi = x.bounds.hull
    return Table(np.asarray(function(np.arange(lo, hi + 1)), np.int64), lo)(x)


def clip(x: Node, lo: int, hi: int) -> Node:
    return Rescale(lo, hi)(x)


def floor_divide(x: Node, divisor: int) -> Node:
    lo, hi = (end // divisor for end in x.bounds.hull)
    if divisor & (divisor - 1):
        return Staircase(np.arange(lo + 1, hi + 1) * divisor, base=np.array(lo))(x)
    return x if divisor == 1 else Rescale(lo, hi, divisor.bit_length() - 1)(x)


def at_least(x: Node, threshold: ArrayLike) -> Node:
    """1 where x >= threshold, else 0."""
    return Staircase(np.asarray(threshold)[..., None])(x)


def rescale(lo: int, hi: int, shift: int, multiplier: ArrayLike, offset: ArrayLike) -> Rescale:
    """With parameters that are the same everywhere kept once."""
    return Rescale(lo, hi, shift, compact(multiplier), compact(offset))
