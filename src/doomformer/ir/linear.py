"""Sums and products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import sparse

from doomformer.arrays import compact
from doomformer.circuit.floors import STRIDE, digit_base
from doomformer.circuit.netlist import BASE, LANE, MAX_CARRY
from doomformer.circuit.products import LONGEST_FACTOR
from doomformer.errors import InputError
from doomformer.ir.cost import Cost, holding, reading
from doomformer.ir.graph import Array, Levels, Node, Operator, Shape, broadcast, is_whole
from doomformer.ir.moves import Input, source_of
from doomformer.ir.windows import Window

_CHUNK = 1 << 20
"""So many large integer weights are turned into floats at a time."""
_SAMPLE = 200_000


@dataclass(frozen=True, eq=False)
class WeightedSum(Operator):
    """(weighted sum + bias) // divisor, where the divisor is a power of two."""

    weights: Any
    bias: Array
    divisor: int = 1

    holds_its_result = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.divisor < 1 or self.divisor & (self.divisor - 1):
            raise InputError(f"the divisor is {self.divisor}; choose a power of two")

    @cached_property
    def rows(self) -> Any:
        """The weights with a row an output channel."""
        return self.weights if sparse.issparse(self.weights) else self.weights.reshape(len(self.weights), -1)

    @cached_property
    def nonzero(self) -> int:
        return int(self.rows.count_nonzero() if sparse.issparse(self.rows) else np.count_nonzero(self.rows))

    def positions(self, node: Node) -> int:
        """How often the weights are used."""
        return node.size // int(self.rows.shape[0])

    def _divided(self, sums: Array) -> Array:
        return sums if self.divisor == 1 else sums // self.divisor

    def cost(self, node: Node, levels: Levels) -> Cost:
        (x,), weights = node.args, self.nonzero * self.positions(node)
        read = reading(levels[x], weights / x.size) * x.size
        each = holding(node.span * self.divisor, read.steps / node.size)
        if self.divisor > 1:
            each += Cost(dolls=2, steps=min(node.span, 3 * read.steps / node.size), counts=node.span)
        return read + each * node.size

    def cost_on_conveyors(self, node: Node, levels: Levels) -> Cost:
        """A floor for each input, with a line for each weight that it has, and a belt for each output."""
        (x,), positions = node.args, self.positions(node)
        base, digits = digit_base(x.span)
        floor = Cost(steps=digits * (base - 1), sectors=1 + digits)
        if not isinstance(source_of(x).op, Input) or levels[x] > digits * STRIDE:
            floor += Cost(dolls=digits, steps=levels[x] * (1 + 1 / base), counts=digits * base)
        some = self.rows[:, :: max(self.nonzero // _SAMPLE, 1)]
        counts = np.unique(some.data if sparse.issparse(some) else some[some != 0], return_counts=True)[1]
        readers = self.nonzero * positions / x.size
        distinct = float(np.sum(1 - (1 - counts / max(counts.sum(), 1)) ** readers))
        belt = Cost(dolls=1, steps=1, counts=node.span * self.divisor * 3 / 65536, sectors=1)
        # The terms that one belt cannot carry are also summed a tic earlier, on floors of their own.
        again = 2 - min(MAX_CARRY / max(node.span * self.divisor, 1), 1)
        inputs = (floor + Cost(scrollers=distinct)) * x.size + Cost(conveyors=self.nonzero * positions)
        return inputs * again + belt * node.size


@dataclass(frozen=True, eq=False)
class MatMul(WeightedSum):
    """Over the last axis. `weights` is (out, in), an array or a SciPy sparse one."""

    def shape(self, *args: Shape) -> Shape:
        rows, columns = self.weights.shape
        if args[0][-1:] != (columns,):
            raise InputError(
                f"its weights have shape {self.weights.shape}, for {math.prod(args[0][-1:])} inputs"
            )
        if self.bias.shape not in ((), (rows,)):
            raise InputError(f"the bias has shape {self.bias.shape}; give {rows}, one an output")
        return *args[0][:-1], rows

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike] | None:
        if not is_whole(self.weights, self.bias):
            return None
        lo, hi = (np.broadcast_to(end, (*end.shape[:-1], self.weights.shape[1])) for end in args[0].bounds)
        least, most = interval(
            self.weights, lo.reshape(-1, lo.shape[-1]).min(0), hi.reshape(-1, hi.shape[-1]).max(0)
        )
        return (least + self.bias) // self.divisor, (most + self.bias) // self.divisor

    def evaluate(self, *args: Array) -> Array:
        return self._divided(times(args[0], self.weights) + self.bias)


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(WeightedSum):
    """As in PyTorch, on (channels, *plane): `weights` is (out, in / groups, *kernel), and the padding is
    zeros.

    `bias` broadcasts with the result.
    """

    stride: Sequence[int]
    padding: Sequence[Sequence[int]]
    dilation: Sequence[int]
    groups: int = 1

    @cached_property
    def window(self) -> Window:
        return Window.of(self.weights.shape[2:], self.stride, self.padding, self.dilation)

    def shape(self, *args: Shape) -> Shape:
        if self.groups < 1 or len(self.weights) % self.groups:
            raise InputError(
                f"groups is {self.groups}; it must divide the {len(self.weights)} output channels"
            )
        shape = len(self.weights), *self.window.checked_positions(args[0])
        if args[0][0] != self.weights.shape[1] * self.groups:
            raise InputError(f"it takes {self.weights.shape[1] * self.groups} channels, not {args[0][0]}")
        if self.bias.size > 1 and self.bias.shape not in (shape, (shape[0], *[1] * (len(shape) - 1))):
            raise InputError(f"its bias has shape {self.bias.shape}; give {shape[:1]} or {shape}")
        return shape

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike] | None:
        if not is_whole(self.weights, self.bias):
            return None
        (x,), plane = args, [1] * len(self.window.size)
        lo, hi = (
            np.broadcast_to(end, (x.shape[0], *end.shape[1:])).reshape(x.shape[0], -1) for end in x.bounds
        )
        lo, hi = lo.min(1), hi.max(1)
        if np.any(self.padding):
            lo, hi = lo.clip(max=0), hi.clip(min=0)
        lo, hi = (end.repeat(math.prod(self.window.size)).reshape(self.groups, -1) for end in (lo, hi))
        least, most = np.hstack(list(map(interval, np.split(self.rows, self.groups), lo, hi))).reshape(
            2, -1, *plane
        )
        return (least + self.bias) // self.divisor, (most + self.bias) // self.divisor

    def patches(self, x: Array) -> Array:
        """What each position reads, as (group, sample, *position, input)."""
        window, rank = self.window, len(self.window.size)
        every: Any = sliding_window_view(
            np.pad(x, [(0, 0), (0, 0), *window.padding]), window.extent, tuple(range(2, x.ndim))
        )
        taps = every[..., *(slice(None, None, step) for step in (*window.stride, *window.dilation))]
        grouped = taps.reshape(len(x), self.groups, -1, *taps.shape[2:])
        moved: Array = np.moveaxis(grouped, (1, 2), (0, 2 + rank))
        return moved.reshape(self.groups, len(x), *taps.shape[2 : 2 + rank], -1)

    def evaluate(self, *args: Array) -> Array:
        sums = np.concatenate(list(map(times, self.patches(args[0]), np.split(self.rows, self.groups))), -1)
        return self._divided(np.moveaxis(sums, -1, 1) + self.bias)


@dataclass(frozen=True, eq=False)
class Affine(Operator):
    """`offset` plus each argument times its factor."""

    factors: Sequence[Array]
    offset: Array

    elementwise = True

    def shape(self, *args: Shape) -> Shape:
        if len(args) != len(self.factors):
            raise InputError(f"a sum of {len(args)} terms has {len(self.factors)} factors")
        return broadcast(*args, self.offset.shape, *(factor.shape for factor in self.factors))

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike] | None:
        if not is_whole(self.offset, *self.factors):
            return None
        ends = [corners((factor, factor), arg.bounds) for factor, arg in zip(self.factors, args, strict=True)]
        return sum((lo for lo, _ in ends), self.offset), sum((hi for _, hi in ends), self.offset)

    def evaluate(self, *args: Array) -> Array:
        total = self.offset
        for factor, arg in zip(self.factors, args, strict=True):
            total = total + (arg if factor.ndim == 0 and factor == 1 and is_whole(factor) else factor * arg)
        return total

    @property
    def holds_its_result(self) -> bool:
        return len(self.factors) > 1

    def levels(self, node: Node, levels: Levels) -> int:
        return node.span if self.holds_its_result else levels[node.args[0]]

    def cost(self, node: Node, levels: Levels) -> Cost:
        if not self.holds_its_result:
            return Cost()
        read = sum((reading(levels[arg], node.size / arg.size) * arg.size for arg in node.args), Cost())
        return read + holding(node.span, read.steps / node.size) * node.size


@dataclass(frozen=True, eq=False)
class Sum(Operator):
    """Over the last axis."""

    holds_its_result = True

    def shape(self, *args: Shape) -> Shape:
        return args[0][:-1]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        lo, hi = (_total(end, args[0].shape[-1]) for end in args[0].bounds)
        return lo, hi

    def evaluate(self, *args: Array) -> Array:
        return np.asarray(args[0].sum(-1))

    def cost(self, node: Node, levels: Levels) -> Cost:
        steps = levels[node.args[0]] * node.args[0].shape[-1]
        if isinstance(source_of(node.args[0]).op, Input):  # its dolls stand in columns, and share their lines
            steps = -(-steps // min(node.args[0].shape[-1], 32))
        return (Cost(steps=steps) + holding(node.span, steps)) * node.size


@dataclass(frozen=True, eq=False)
class Multiply(Operator):
    """Of two live values."""

    elementwise = True
    holds_its_result = True

    def shape(self, *args: Shape) -> Shape:
        return broadcast(*args)

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        return corners(args[0].bounds, args[1].bounds)

    def evaluate(self, *args: Array) -> Array:
        return np.asarray(args[0] * args[1])

    def cost(self, node: Node, levels: Levels) -> Cost:
        return _products(node, levels, 1)


@dataclass(frozen=True, eq=False)
class Dot(Operator):
    """The sum of products over the last axis. The other axes broadcast."""

    broadcasts = True
    holds_its_result = True

    def shape(self, *args: Shape) -> Shape:
        if len(args[0]) != len(args[1]) or args[0][-1:] != args[1][-1:]:
            raise InputError(f"values of shapes {args[0]} and {args[1]} have no dot product")
        return broadcast(*args)[:-1]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        lo, hi = (_total(end, args[0].shape[-1]) for end in corners(args[0].bounds, args[1].bounds))
        return lo, hi

    def evaluate(self, *args: Array) -> Array:
        return np.asarray(np.einsum("...i,...i->...", *args))

    def cost(self, node: Node, levels: Levels) -> Cost:
        return _products(node, levels, node.args[0].shape[-1])


def affine(*terms: tuple[ArrayLike, Node], offset: ArrayLike = 0) -> Node:
    """A scaled or shifted term is taken in as it is."""
    factors, args, offset = [], [], np.asarray(offset)
    for factor, node in terms:
        if isinstance(node.op, Affine) and len(node.args) == 1:
            offset, factor = offset + np.multiply(factor, node.op.offset), factor * node.op.factors[0]
            (node,) = node.args
        factors.append(np.asarray(factor))
        args.append(node)
    shape = broadcast(offset.shape, *map(np.shape, factors), *(arg.shape for arg in args))
    if shape == broadcast(*(arg.shape for arg in args)):
        factors, offset = list(map(compact, factors)), compact(offset)
    return Affine(factors, offset)(*args)


def times(x: Array, weights: Any) -> Array:
    """x @ weights.T. Many integers go through BLAS as doubles, which is exact for all that a graph allows."""
    if sparse.issparse(weights):
        return np.asarray(weights @ x.reshape(-1, x.shape[-1]).T).T.reshape(*x.shape[:-1], -1)
    if not is_whole(x, weights):
        return np.reshape(x.reshape(-1, x.shape[-1]) @ weights.T, (*x.shape[:-1], -1))
    if x.size * len(weights) < _SAMPLE:
        return np.asarray(x @ weights.T)
    rows, doubles = max(_CHUNK // weights.shape[1], 1), x.reshape(-1, x.shape[-1]).astype(float)
    parts = [
        doubles @ weights[first : first + rows].T.astype(float) for first in range(0, len(weights), rows)
    ]
    return np.hstack(parts).astype(np.int64).reshape(*x.shape[:-1], -1)


def interval(weights: Any, lo: Array, hi: Array) -> Array:
    """The least and the most of each row's weighted sum, as floats so that they cannot wrap."""
    rows, ends = max(_CHUNK // weights.shape[1], 1), []
    for first in range(0, weights.shape[0], rows):
        part = weights[first : first + rows].astype(float)
        middle, reach = part @ (lo + hi), abs(part) @ (hi - lo)
        ends.append([(middle - reach) / 2, (middle + reach) / 2])
    return np.hstack(ends)


def corners(a: Sequence[Array], b: Sequence[Array]) -> tuple[Array, Array]:
    """The bounds of a product, from those of its factors."""
    products = np.array(np.broadcast_arrays(*(x * y.astype(float) for x in a for y in b)))
    return products.min(0), products.max(0)


def _total(end: Array, count: int) -> Array:
    return np.asarray(end.sum(-1) * (count // end.shape[-1]))


def _products(node: Node, levels: Levels, terms: int) -> Cost:
    """A doll for each a + b, or for each pair of their digits. Three tables lead into each sum."""
    count, spans, reading_both = node.size * terms, [x.span for x in node.args], Cost()
    if min(spans) <= 1:
        return Cost(dolls=1, steps=2 * max(spans) + 1, counts=2 * max(spans)) * count
    if max(spans) > LONGEST_FACTOR:
        digits = [max(math.ceil(math.log(span, BASE)), 1) for span in spans]
        for x, own in zip(node.args, digits, strict=True):
            span = min(x.span, LANE)  # a wider value is held in digits already
            reading_both += (
                Cost(dolls=own, steps=min(levels[x], LANE) + span / BASE * own, counts=span) * x.size
            )
        count, spans = (
            count * math.prod(digits),
            [int(span ** (1 / own)) for span, own in zip(spans, digits, strict=True)],
        )
    for x, span in zip(node.args, spans, strict=True):
        readers = count / x.size
        reading_both += (reading(min(levels[x], span), readers) + reading(span, readers) * 1) * x.size
    tables = Cost(dolls=1, steps=sum(spans) / min(terms, 64) ** 0.8, counts=sum(spans)) * count
    return (
        reading_both + tables + holding(node.span, (reading_both + tables).steps / node.size / 2) * node.size
    )
