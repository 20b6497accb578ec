"""Everything on signals that is not linear. Elementwise unless it says otherwise, and exact."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import wide
from doomformer.circuit.conveyors import Sums
from doomformer.circuit.floors import STRIDE
from doomformer.circuit.lanes import fits, hold, hold_sums, mark_lanes, tabulate
from doomformer.circuit.netlist import BASE
from doomformer.circuit.signal import Signal, check_magnitude, concatenate, constants, stack
from doomformer.errors import InputError, RangeError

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


def table(x: Signal, function: Callable[..., ArrayLike], *parameters: ArrayLike) -> Signal:
    """`function(values, *parameters)` on a signal that fits a lane. Parameters broadcast with it.

    It costs a step wherever the function changes, and a doll unless `x` depends on a single one.
    """
    shape = np.broadcast_shapes(x.shape, *map(np.shape, parameters))
    if shape != x.shape:
        x = hold(x).broadcast_to(shape)
    flat = [np.broadcast_to(parameter, shape).ravel() for parameter in parameters]

    def apply(values: Ints, element: Ints) -> Ints:
        results = constants(function(values, *(parameter[element] for parameter in flat)))
        if results.shape not in (values.shape, ()):
            raise InputError("a table's function takes an array of values; return a result for each")
        return np.broadcast_to(results, values.shape)

    return tabulate(x, apply)


def staircase(x: Signal | Sums, thresholds: ArrayLike, rises: ArrayLike = 1) -> Signal:
    """The sum of `rises` over the `thresholds` that `x` reaches, for a signal of any width.

    The last axis of both runs over one staircase, in any order; the others broadcast with `x`.
    """
    shape = np.broadcast_shapes((*x.shape, 1), np.shape(thresholds), np.shape(rises))
    x.wiring.check_room(math.prod(shape), "thresholds")
    if not shape[-1]:
        return Signal.constant(x.wiring, np.zeros(shape[:-1], np.int64))
    thresholds, rises = constants(thresholds), constants(rises)
    check_magnitude(float(np.abs(rises).max()) * shape[-1])
    if isinstance(x, Sums):
        return x.staircase(*np.broadcast_arrays(thresholds, rises, np.empty(shape, bool))[:2])
    if shape[:-1] == x.shape and _is_a_slope(x, thresholds, rises):
        return (x - int(thresholds.min()) + 1) * int(rises.flat[0])
    if shape[:-1] != x.shape and fits(x):
        hold(x)
    x = x.broadcast_to(shape[:-1])
    marks = np.clip(np.broadcast_to(thresholds, shape), x.lo[..., None], x.hi[..., None] + 1)
    lo, hi = np.asarray(marks.min(-1) - 1), np.asarray(marks.max(-1))
    if not (fits(x) or wide.can_squeeze(lo, hi)):
        return (wide.reaches(x, marks) * rises).sum(-1)
    x = hold_sums(wide.squeeze(x, lo, hi))
    if np.all(x.doll >= 0):
        return mark_lanes(x.wiring, x.doll, x.lo, x.hi, marks, np.broadcast_to(rises, shape))

    # One sorted list serves every element, each in a stretch of its own.
    stretch = int((hi - lo).max(initial=0)) + 1
    start = np.arange(x.size) * stretch - lo.ravel()
    keys = (marks.reshape(x.size, shape[-1]) + start[:, None]).ravel()
    order = np.argsort(keys, kind="stable")
    totals = np.append(0, np.cumsum(np.broadcast_to(rises, shape).ravel()[order]))
    keys = keys[order]

    def climb(values: Ints, element: Ints) -> Ints:
        key = np.clip(values, lo.ravel()[element], hi.ravel()[element]) + start[element]
        height: Ints = totals[np.searchsorted(keys, key, "right")] - totals[element * shape[-1]]
        return height

    return tabulate(x, climb)


def _is_a_slope(x: Signal, thresholds: Ints, rises: Ints) -> bool:
    """Whether it rises at every count of a value that is kept as digits, and so needs no doll."""
    if thresholds.ndim != 1 or thresholds.size <= STRIDE or np.ptp(rises) or np.any(x.doll >= 0):
        return False
    covers = np.all((thresholds.min() - 1 <= x.lo) & (x.hi <= thresholds.max()))
    return bool(covers and np.all(np.diff(np.sort(thresholds)) == 1) and x.weights.nnz <= 4 * x.size)


def at_least(x: Signal, threshold: ArrayLike) -> Signal:
    """1 where x >= threshold, else 0."""
    return staircase(x, np.expand_dims(threshold, -1))


def equals(x: Signal, value: ArrayLike) -> Signal:
    """1 where x == value, else 0."""
    return staircase(x, np.expand_dims(value, -1) + np.array([0, 1]), [1, -1])


def clip(x: Signal, lo: ArrayLike, hi: ArrayLike) -> Signal:
    """For a signal of any width, so long as the result fits a lane."""
    first, last = (np.asarray(np.clip(constants(end), x.lo, x.hi)) for end in (lo, hi))
    return table(wide.squeeze(x, first, last), np.clip, lo, hi)


def relu(x: Signal) -> Signal:
    return clip(x, 0, np.maximum(x.hi, 0))


def floor_divide(x: Signal, divisor: int) -> Signal:
    """x // divisor, for a signal of any width. A wide one divides most cheaply by a power of two."""
    if constants(divisor) == 1:
        return x
    factor = next((small for small in range(BASE, 1, -1) if divisor % small == 0), divisor)
    if fits(x) or factor == divisor:
        return _divide(x, divisor)[0]
    return floor_divide(_divide(x, factor)[0], divisor // factor)


def remainder(x: Signal, divisor: int) -> Signal:
    return _divide(x, divisor)[1]


def _divide(x: Signal, divisor: int) -> tuple[Signal, Signal]:
    if constants(divisor) < 1 or (divisor > wide.MAX_DIVISOR and not fits(x)):
        raise RangeError(
            f"cannot divide by {divisor}: a divisor is positive, and at most {wide.MAX_DIVISOR} for a value "
            "wider than a lane; divide in two goes"
        )
    return wide.divide(x, divisor)


def gate(x: Signal, on: Signal) -> Signal:
    """x · on, where `on` is 0 or 1. One doll."""
    on = on.within(0, 1)
    above = relu(x - x.lo + (on - 1) * (x.hi - x.lo))
    return (above + on * x.lo).assume(np.minimum(x.lo, 0), np.maximum(x.hi, 0))


def select(on: Signal, a: Signal, b: Signal) -> Signal:
    """`a` where `on` is 1 and `b` where it is 0. Two dolls."""
    lo = np.minimum(a.lo, b.lo)
    return (gate(a - lo, on) + gate(b - lo, 1 - on) + lo).assume(lo, np.maximum(a.hi, b.hi))


def product(a: Signal, b: Signal) -> Signal:
    """a · b by quarter squares. Two dolls."""
    check_magnitude(sum(float(np.maximum(-x.lo, x.hi).max(initial=0)) for x in (a, b)) ** 2 / 4)
    corners = np.array(np.broadcast_arrays(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi))
    plus, minus = (table(x, lambda values: values * values // 4) for x in (a + b, a - b))
    return (plus - minus).assume(corners.min(0), corners.max(0))


def maximum(a: Signal, b: Signal) -> Signal:
    """One doll."""
    return (a + relu(b - a)).assume(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi))


def largest(x: Signal) -> Signal:
    """The maximum over the last axis: it counts the levels that any element reaches. A doll a level."""
    floor: Ints = np.asarray(x.lo.max(-1))
    count = int((x.hi.max(-1) - floor).max())
    x.wiring.check_room(x.size * count, "thresholds")
    levels = floor[..., None, None] + np.arange(1, count + 1)[:, None]
    reached = at_least(at_least(hold(x)[..., None, :], levels).sum(-1), 1)
    return reached.sum(-1) + floor


def argmax(x: Signal) -> Signal:
    """The one-hot of the first maximum over the last axis, for a signal of any width.

    A knockout by digits, highest first, with the digits of the position as the last rounds.
    """
    beaten = x.hi[..., 1:] <= np.maximum.accumulate(x.lo, -1)[..., :-1]
    runs = np.append(True, ~beaten.all(tuple(range(beaten.ndim - 1))))
    if not runs.all():  # what an earlier element always matches takes no part
        return argmax(x[..., runs])[..., np.cumsum(runs) - 1] * runs
    earliness = x.lift(np.broadcast_to(np.arange(x.shape[-1])[::-1], x.shape))
    alive = x.lift(np.ones(x.shape, np.int64))
    for key in (x, earliness):
        count = wide.digit_count(key.lo.min(-1), key.hi.max(-1), BASE)
        for digit in reversed(wide.digits(key, count)):
            bid = gate(digit - digit.lo.min(-1, keepdims=True) + 1, alive)
            alive = at_least(bid - largest(bid)[..., None], 0)
    return alive
