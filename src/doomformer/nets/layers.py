"""The integer layers of a `Graph`. Each has a NumPy reference, and a lowering that shares no code with it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from doomformer.arrays import Ints, frozen, integers
from doomformer.circuit import BASE, Circuit, Signal, Sums, ops, wide
from doomformer.circuit.lanes import fits
from doomformer.circuit.matrices import weighted_sums
from doomformer.errors import InputError
from doomformer.nets.immutable import Immutable

Shape = tuple[int, ...]
Span = tuple[int, int]
"""The least and the most that any element of a value can be."""
Reads = str | Sequence[str] | None


class Layer(Immutable, ABC):
    """It reads the values named in `reads`, or else the one before it.

    Several values arrive flat and end to end. Every argument of a layer is an attribute of the same name.
    """

    arguments: ClassVar[tuple[str, ...]]
    editable = ("name",)
    prefix: ClassVar[str]
    """Of the names that it gets when it is given none."""
    held: ClassVar[bool] = True
    """Whether dolls hold its value, so that it can be read."""

    def __init__(self, name: str | None, reads: Reads) -> None:
        self.name = name
        self.reads = [reads] if isinstance(reads, str) else list(reads or ())

    @abstractmethod
    def shape_after(self, shape: Shape) -> Shape:
        """Or the error that says why it cannot read a value of this shape."""

    def span_after(self, span: Span) -> Span:
        return span

    @abstractmethod
    def apply(self, x: Ints) -> Ints:
        """The reference, on a batch."""

    @abstractmethod
    def lower(self, circuit: Circuit, x: Signal) -> Signal | Sums:
        """The same in a circuit, on one input."""

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.arguments, "name", "reads")}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)


class Staircase(Layer):
    """`base` plus the `rises` of the `thresholds` that an element reaches. Any activation is one.

    The last axis of `thresholds` and `rises` runs over one staircase. Their other axes, and `base`, broadcast
    with the value, so that each channel or element can have its own. A `signed` staircase gives f(x) − f(−x).
    """

    arguments = ("thresholds", "rises", "base", "signed")
    prefix = "a"
    held = False
    _STRETCH = 2**33

    def __init__(
        self,
        thresholds: ArrayLike,
        rises: ArrayLike = 1,
        base: ArrayLike = 0,
        signed: bool = False,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        super().__init__(name, reads)
        self.thresholds, self.signed = frozen(thresholds, "thresholds"), bool(signed)
        self.rises, self.base = frozen(rises, "rises"), frozen(base, "base")
        try:
            marks, ups, _ = np.broadcast_arrays(self.thresholds, self.rises, self.base[..., None])
        except ValueError:
            raise InputError("thresholds, rises and base must broadcast; give a rise a threshold") from None
        if not self.thresholds.ndim or np.any(np.diff(marks) < 0):
            raise InputError("thresholds must be a nondecreasing list; sort them")
        # One sorted list serves every staircase, each in a stretch of its own.
        self._which = np.arange(math.prod(marks.shape[:-1])).reshape(marks.shape[:-1])
        self._keys = (marks + self._which[..., None] * self._STRETCH).ravel()
        heights = np.cumulative_sum(ups, axis=-1, include_initial=True) + self.base[..., None]
        self._heights: Ints = heights.ravel()

    def shape_after(self, shape: Shape) -> Shape:
        own: Shape = self._which.shape
        pairs = zip(reversed(own), reversed(shape), strict=False)
        if len(own) > len(shape) or any(mine not in (1, theirs) for mine, theirs in pairs):
            raise InputError(f"its staircases have shape {own}, which does not broadcast to {shape}")
        return shape

    def span_after(self, span: Span) -> Span:
        lo, hi = int(self._heights.min()), int(self._heights.max())
        return (lo - hi, hi - lo) if self.signed else (lo, hi)

    def apply(self, x: Ints) -> Ints:
        return self._climb(x) - self._climb(-x) if self.signed else self._climb(x)

    def _climb(self, x: Ints) -> Ints:
        if self._which.ndim:
            at: Ints = self._keys.searchsorted(x + self._which * self._STRETCH, "right") + self._which
        else:
            at = self._keys.searchsorted(x, "right")
        return self._heights[at]

    @property
    def marks(self) -> Ints:
        """Where it rises. −x reaches t until x reaches 1 − t, so mirrored thresholds are rises too."""
        return np.concatenate([self.thresholds, 1 - self.thresholds], -1) if self.signed else self.thresholds

    def lower(self, circuit: Circuit, x: Signal | Sums) -> Signal:
        if not self.signed:
            return ops.staircase(x, self.thresholds, self.rises) + self.base
        rises = self.rises * np.ones_like(self.thresholds)
        return ops.staircase(x, self.marks, np.concatenate([rises, rises], -1)) - np.asarray(rises.sum(-1))


class WeightedSum(Layer):
    """(weighted sum + bias) // divisor. The division brings a sum of fine weights back into a lane."""

    prefix = "z"

    def __init__(self, rows: Any, bias: ArrayLike, divisor: int, name: str | None, reads: Reads) -> None:
        super().__init__(name, reads)
        self.bias, self.divisor = frozen(bias, "bias"), int(integers(divisor, "the divisor"))
        if self.divisor < 1 or self.divisor & (self.divisor - 1):
            raise InputError(f"the divisor is {divisor}; choose a power of two")
        if self.bias.shape[:1] not in ((), rows.shape[:1]):
            raise InputError(f"the bias has shape {self.bias.shape}; give {rows.shape[0]}, one an output")
        total, size = rows.sum(1), abs(rows).sum(1)
        self._ups, self._downs = (total + size) // 2, (total - size) // 2

    @abstractmethod
    def matrix(self, shape: Shape) -> sparse.csr_array:
        """From a flat input that had this shape to the flat sums."""

    def span_after(self, span: Span) -> Span:
        lo, hi = float(min(span[0], 0)), float(max(span[1], 0))
        least = (self.bias.T + self._ups * lo + self._downs * hi).min()
        most = (self.bias.T + self._ups * hi + self._downs * lo).max()
        return int(least) // self.divisor, int(most) // self.divisor


class Dense(WeightedSum):
    """`weights` is (out, in), an array or a SciPy sparse one. What it reads is flattened."""

    arguments = ("weights", "bias", "divisor")

    def __init__(
        self,
        weights: Any,
        bias: ArrayLike = 0,
        divisor: int = 1,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        if sparse.issparse(weights):
            rows = sparse.csr_array(weights, copy=True)
            rows.check_format()
            rows.sum_duplicates()
            rows.data = frozen(rows.data, "weights")
        else:
            rows = frozen(weights, "weights")
        if rows.ndim != 2 or 0 in rows.shape or np.ndim(bias) > 1:
            raise InputError(f"the weights have shape {rows.shape}; give (out, in), and a flat bias")
        self.weights = rows
        super().__init__(rows, bias, divisor, name, reads)

    def shape_after(self, shape: Shape) -> Shape:
        if math.prod(shape) != self.weights.shape[1]:
            raise InputError(f"its weights have shape {self.weights.shape}, for {math.prod(shape)} inputs")
        return (self.weights.shape[0],)

    def apply(self, x: Ints) -> Ints:
        sums: Ints = x.reshape(len(x), -1) @ self.weights.T + self.bias
        return sums if self.divisor == 1 else sums // self.divisor

    def lower(self, circuit: Circuit, x: Signal) -> Signal | Sums:
        bias = np.broadcast_to(self.bias, self.weights.shape[:1])
        return weighted_sums(circuit, x, self.matrix(x.shape), bias, self.divisor)

    def matrix(self, shape: Shape) -> sparse.csr_array:
        return sparse.csr_array(self.weights)

    def fields(self) -> dict[str, Any]:
        if not sparse.issparse(self.weights):
            return super().fields()
        # As gaps, the columns of an unrolled convolution repeat, and so compress well.
        rows = self.weights
        parts = {"data": rows.data, "gaps": np.diff(rows.indices, prepend=0), "starts": rows.indptr}
        return {**super().fields(), "weights": {**parts, "shape": [int(n) for n in rows.shape]}}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        rows = fields["weights"]
        if isinstance(rows, dict):
            parts = rows["data"], np.cumsum(rows["gaps"]), rows["starts"]
            rows = sparse.csr_array(parts, shape=tuple(rows["shape"]))
        return cls(**{**fields, "weights": rows})


class Largest(Layer):
    """Element i is the maximum of the flattened input at the indices `among[i]`."""

    arguments = ("among",)
    prefix = "m"

    def __init__(self, among: ArrayLike, *, name: str | None = None, reads: Reads = None) -> None:
        super().__init__(name, reads)
        self.among = frozen(among, "among")
        if self.among.ndim < 2 or not self.among.size:
            raise InputError(f"among has shape {self.among.shape}; give a list of indices for each output")

    def shape_after(self, shape: Shape) -> Shape:
        if self.among.min() < 0 or self.among.max() >= math.prod(shape):
            raise InputError(f"its indices must lie in 0..{math.prod(shape) - 1}")
        return self.among.shape[:-1]

    def apply(self, x: Ints) -> Ints:
        largest: Ints = x.reshape(len(x), -1)[:, self.among].max(-1)
        return largest

    def lower(self, circuit: Circuit, x: Signal) -> Signal:
        return knockout(x.reshape(-1)[self.among])


def knockout(x: Signal) -> Signal:
    """The maximum over the last axis, pair by pair."""
    while (half := x.shape[-1] // 2) > 0:
        winners = _larger(x[..., :half], x[..., half : 2 * half])
        x = ops.concatenate(
            [ops.hold(winners) if half > 2 and fits(winners) else winners, x[..., 2 * half :]], -1
        )
    return x[..., 0]


def _larger(a: Signal, b: Signal) -> Signal:
    """Values too wide for a lane are compared whole, and chosen digit by digit."""
    if fits(b - a):
        return ops.maximum(a, b)
    lo, hi = np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi)
    count, wins = wide.digit_count(np.minimum(a.lo, b.lo), hi, BASE), ops.hold(ops.at_least(b - a, 0))
    pairs = zip(wide.digits(b, count), wide.digits(a, count), strict=True)
    chosen = ops.stack([ops.select(wins, *pair) for pair in pairs], -1)
    return (chosen @ BASE ** np.arange(count)).assume(lo, hi)
