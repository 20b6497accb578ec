"""Functions of single elements of a signal. All are exact."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import wide
from doomformer.circuit.conveyors import Sums
from doomformer.circuit.floors import STRIDE
from doomformer.circuit.lanes import fits, hold, hold_sums, mark_lanes, tabulate
from doomformer.circuit.netlist import BASE, LANE
from doomformer.circuit.signal import Signal, check_magnitude, constants
from doomformer.errors import InputError, RangeError

_LONG_CLIP = 1024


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
        x = hold(x)
    if shape[:-1] == x.shape and (divisor := _common_power_of_two(x, thresholds)) > 1:
        below = thresholds[..., 0] % divisor
        return staircase(floor_divide(x - below, divisor), thresholds // divisor, rises)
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


def _common_power_of_two(x: Signal, thresholds: Ints) -> int:
    """Of the gaps between thresholds that no lane has room for. Dividing by it may bring them into one."""
    if fits(x) or not thresholds.ndim or wide.can_squeeze(thresholds.min(-1), thresholds.max(-1)):
        return 1
    common = int(np.gcd.reduce(np.diff(thresholds), None))
    return common & -common


def at_least(x: Signal, threshold: ArrayLike) -> Signal:
    """1 where x >= threshold, else 0."""
    return staircase(x, np.expand_dims(threshold, -1))


def equals(x: Signal, value: ArrayLike) -> Signal:
    """1 where x == value, else 0."""
    return staircase(x, np.expand_dims(value, -1) + np.array([0, 1]), [1, -1])


def clip(x: Signal, lo: ArrayLike, hi: ArrayLike) -> Signal:
    """For a signal of any width, so long as the result fits a lane."""
    first, last = (np.asarray(np.clip(constants(end), x.lo, x.hi)) for end in (lo, hi))
    near = wide.squeeze(x, first, last, LANE if np.all(last - first <= _LONG_CLIP) else _snug(first, last))
    if fits(near, _LONG_CLIP) or np.any(near.hi - near.lo > (last - first) * 5 // 4):
        return table(near, np.clip, lo, hi)
    # It passes the ends by little, so a table of what to take off is far shorter.
    excess = table(near, lambda values, *ends: values - np.clip(values, *ends), lo, hi)
    return (near - excess).assume(*(np.clip(end, lo, hi) for end in (near.lo, near.hi)))


def _snug(lo: Ints, hi: Ints) -> int:
    return min(int((hi - lo).max()) * 5 // 4, LANE)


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
