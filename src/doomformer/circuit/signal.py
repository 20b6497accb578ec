"""Arrays of integers inside a circuit, and the linear algebra on them, which needs no dolls."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit.bits import through_bits
from doomformer.circuit.netlist import Steps, run_starts, running_sums
from doomformer.circuit.wiring import Wiring
from doomformer.errors import InputError, RangeError

Axes = int | tuple[int, ...] | None
MAX_MAGNITUDE = 2**56
"""So that no sum of signals can wrap round in 64 bits."""


class Signal:
    """An array whose every element is `offset` plus a weighted sum of taps, within `lo` and `hi`.

    It adds, scales, broadcasts, indexes and multiplies with constant matrices as a NumPy array does.
    Everything else takes dolls, and is a function in `ops`.
    """

    __array_ufunc__ = None  # so that `array * signal` comes to us

    def __init__(self, wiring: Wiring, weights: sparse.csr_array, offset: Ints, lo: Ints, hi: Ints) -> None:
        self.wiring = wiring
        self._weights = weights
        self.offset, self.lo, self.hi = np.asarray(offset), np.asarray(lo), np.asarray(hi)
        check_magnitude(max(np.abs(array).max(initial=0) for array in (self.offset, self.lo, self.hi)))
        self.doll: Ints = np.full(self.shape, -1)
        """The doll that already holds each element, or -1."""
        self.held: Signal | None = None
        """The same values as `hold` gave them, so that it does not make their dolls twice."""

    @classmethod
    def constant(cls, wiring: Wiring, values: ArrayLike) -> Self:
        values = constants(values)
        return cls(wiring, sparse.csr_array((values.size, 0), dtype=np.int64), values, values, values)

    @classmethod
    def from_steps(cls, wiring: Wiring, steps: Steps, offset: Ints) -> Self:
        """`steps` are merged, and their targets count the elements."""
        return cls(wiring, wiring.add_taps(steps, offset.size), offset, *reach(steps, offset))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offset.shape

    @property
    def size(self) -> int:
        return self.offset.size

    @property
    def weights(self) -> sparse.csr_array:
        """A row an element and a column a tap."""
        self._weights.resize(self.size, self.wiring.taps.size)
        return self._weights

    def terms(self) -> tuple[Ints, Ints, Ints]:
        """The element, tap and factor of every term."""
        matrix = self._weights
        rows = np.repeat(np.arange(self.size), np.diff(matrix.indptr))
        return rows, matrix.indices.astype(np.int64), matrix.data

    def steps(self) -> tuple[Steps, Ints]:
        """The steps and biases that would feed each element to a doll."""
        if not self.wiring.reencode:
            return self.wiring.expand(*self.terms()), self.offset
        steps, shift = through_bits(self.wiring, *self.terms(), self.size)
        return steps, self.offset + shift.reshape(self.shape)

    def within(self, lo: ArrayLike, hi: ArrayLike) -> "Signal":
        """The same values with tighter bounds. A pass in which they do not hold fails."""
        bounded = self.assume(lo, hi)
        claimed = (bounded.lo > self.lo) | (bounded.hi < self.hi)
        if claimed.any():
            claim = bounded[claimed]
            self.wiring.add_claims(self.wiring.expand(*claim.terms()), claim.offset, claim.lo, claim.hi)
        return bounded

    def assume(self, lo: ArrayLike, hi: ArrayLike) -> "Signal":
        """`within` for bounds that have a proof, so that no pass has to check them."""
        lo = np.clip(constants(lo), self.lo, self.hi)
        bounded = Signal(self.wiring, self._weights, self.offset, lo, np.clip(constants(hi), lo, self.hi))
        bounded.doll = self.doll
        return bounded

    # Moving elements about

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Signal":
        return self._take(self._places()[key])

    def reshape(self, *shape: int) -> "Signal":
        return self._take(self._places().reshape(shape))

    def transpose(self, *axes: int) -> "Signal":
        return self._take(self._places().transpose(axes or None))

    def broadcast_to(self, shape: tuple[int, ...]) -> "Signal":
        if shape == self.shape:
            return self
        self.wiring.check_room(math.prod(shape), "elements in one signal")
        return self._take(np.broadcast_to(self._places(), shape))

    def _places(self) -> Ints:
        return np.arange(self.size).reshape(self.shape)

    def _take(self, places: Ints) -> "Signal":
        offset, lo, hi, doll = (np.take(a, places) for a in (self.offset, self.lo, self.hi, self.doll))
        taken = Signal(self.wiring, self._weights[np.ravel(places)], offset, lo, hi)
        taken.doll = np.asarray(doll)
        return taken

    # Linear algebra

    def __add__(self, other: "Signal | ArrayLike") -> "Signal":
        other = self.lift(other)
        shape = np.broadcast_shapes(self.shape, other.shape)
        a, b = self.broadcast_to(shape), other.broadcast_to(shape)
        return Signal(self.wiring, a.weights + b.weights, a.offset + b.offset, a.lo + b.lo, a.hi + b.hi)

    __radd__ = __add__

    def __neg__(self) -> "Signal":
        return self * -1

    def __sub__(self, other: "Signal | ArrayLike") -> "Signal":
        return self + -self.lift(other)

    def __rsub__(self, other: ArrayLike) -> "Signal":
        return -self + other

    def __mul__(self, factor: ArrayLike) -> "Signal":
        if isinstance(factor, Signal):
            raise InputError("a product of two signals takes dolls: write ops.product(a, b)")
        shape = np.broadcast_shapes(np.shape(factor), self.shape)
        self.wiring.check_room(math.prod(shape), "elements in one signal")
        factor, places = np.broadcast_arrays(constants(factor), self._places())
        return self._gather(np.arange(places.size), places, factor, places.shape)

    __rmul__ = __mul__

    def __matmul__(self, matrix: ArrayLike) -> "Signal":
        """With a constant vector or matrix, dense or sparse, over the last axis."""
        if np.ndim(matrix) == 1:
            return (self * matrix).sum(-1)
        weights = sparse.csr_array(matrix if sparse.issparse(matrix) else constants(matrix)).T
        weights.data = constants(weights.data)
        self.wiring.check_room(math.prod(self.shape[:-1]) * weights.nnz, "weights in one product")
        rows = sparse.eye_array(math.prod(self.shape[:-1]), dtype=np.int64)
        return self.linear(sparse.kron(rows, weights, "csr"), (*self.shape[:-1], weights.shape[0]))

    def __rmatmul__(self, matrix: ArrayLike) -> "Signal":
        return (self.transpose() @ np.transpose(matrix)).transpose()

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Signal":
        kept = self.offset.sum(axis, keepdims=True)
        rows = np.broadcast_to(np.arange(kept.size).reshape(kept.shape), self.shape)
        shape = kept.shape if keepdims else self.offset.sum(axis).shape
        return self._gather(rows, self._places(), np.ones_like(rows), shape)

    def linear(self, matrix: sparse.csr_array, shape: tuple[int, ...]) -> "Signal":
        """Any linear map: a sparse integer matrix times the flattened signal, in the given shape."""
        matrix = matrix.astype(np.int64)
        largest = np.maximum(np.abs(self.offset), np.maximum(-self.lo, self.hi)).ravel()
        largest = largest.clip(np.abs(self._weights.data).max(initial=0))
        check_magnitude((abs(matrix).astype(float) @ largest).max(initial=0))
        lo, spread, ups = self.lo.ravel(), (self.hi - self.lo).ravel(), matrix.maximum(0)
        low = matrix @ lo + (matrix - ups) @ spread
        high = matrix @ lo + ups @ spread
        offset = matrix @ self.offset.ravel()
        return Signal(self.wiring, matrix @ self._weights, *(a.reshape(shape) for a in (offset, low, high)))

    def _gather(self, rows: Ints, places: Ints, factors: Ints, shape: tuple[int, ...]) -> "Signal":
        entries = (factors.ravel(), (rows.ravel(), places.ravel()))
        return self.linear(sparse.csr_array(entries, shape=(np.prod(shape, dtype=int), self.size)), shape)

    def lift(self, other: "Signal | ArrayLike") -> "Signal":
        """A constant or a signal, as a signal of this circuit."""
        if not isinstance(other, Signal):
            return Signal.constant(self.wiring, other)
        if other.wiring is not self.wiring:
            raise InputError("these signals belong to two circuits; build them on one")
        return other

    def _compare(self, *_: object) -> NoReturn:
        raise InputError("only dolls can compare a signal: write ops.equals, ops.at_least or ops.select")

    # Python's own answers would be constants, and so build the wrong circuit without a word.
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = _compare

    def __repr__(self) -> str:
        return f"Signal(shape={self.shape}, {self.lo.min(initial=0)}..{self.hi.max(initial=0)})"


def concatenate(signals: Sequence[Signal], axis: int = 0) -> Signal:
    parts = [signals[0].lift(signal) for signal in signals]
    offset, lo, hi, doll = (
        np.concatenate([getattr(part, name).ravel() for part in parts])
        for name in ("offset", "lo", "hi", "doll")
    )
    flat = Signal(parts[0].wiring, sparse.vstack([part.weights for part in parts], "csr"), offset, lo, hi)
    flat.doll = doll
    places = np.split(np.arange(flat.size), np.cumsum([part.size for part in parts[:-1]], dtype=int))
    return flat[
        np.concatenate([at.reshape(part.shape) for at, part in zip(places, parts, strict=True)], axis)
    ]


def stack(signals: Sequence[Signal], axis: int = 0) -> Signal:
    return concatenate([signal.reshape(*np.expand_dims(signal.lo, axis).shape) for signal in signals], axis)


def reach(steps: Steps, bias: Ints) -> tuple[Ints, Ints]:
    """The least and the most that merged steps give, when each source may stand anywhere."""
    starts = run_starts(steps.dst, steps.src)
    levels = running_sums(steps.weight, starts)
    lo, hi = np.array(bias).ravel(), np.array(bias).ravel()
    np.add.at(lo, steps.dst[starts], np.minimum(np.minimum.reduceat(levels, starts), 0))
    np.add.at(hi, steps.dst[starts], np.maximum(np.maximum.reduceat(levels, starts), 0))
    return lo.reshape(np.shape(bias)), hi.reshape(np.shape(bias))


def constants(values: ArrayLike) -> Ints:
    """Whole numbers that a circuit is built with."""
    array = np.asarray(values)
    if array.dtype.kind == "O" and all(isinstance(number, int) for number in array.flat):
        check_magnitude(np.abs(array.ravel()).max(initial=0))
    elif array.dtype.kind not in "biu":
        raise InputError(f"a circuit works on integers, not on {array.dtype.name}; round them first")
    elif array.itemsize == 8 and array.size:
        check_magnitude(max(-int(array.min()), int(array.max())))
    return array.astype(np.int64)


def check_magnitude(largest: float) -> None:
    if largest > MAX_MAGNITUDE:
        raise RangeError(
            f"a value of the circuit can reach {float(largest):.3g}, past 2^56; scale it down first"
        )
