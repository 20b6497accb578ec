"""Any function of each element, as staircases."""

from collections.abc import Callable

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError
from doomformer.ir.graph import Array

Function = Callable[[Array], Array]
_SAMPLES = 64
_MOST_THRESHOLDS = 1 << 20


def sampled(function: Function, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
    """Evenly spaced inputs along a new first axis, and the function's values there."""
    x = np.linspace(lo, hi, _SAMPLES)
    return x, function(x)


def tame_until(function: Function, start: Floats, end: Floats, least: Floats, most: Floats) -> Floats:
    """How far from `start` towards `end` the function stays defined, and within these values."""
    x, y = sampled(function, start, end)
    count = np.logical_and.accumulate((y >= least) & (y <= most)).sum(0, keepdims=True)
    return np.asarray(np.take_along_axis(np.broadcast_to(x, y.shape), (count - 1).clip(0), 0)[0])


def staircase(levels: Callable[[Ints], Floats], lo: Ints, hi: Ints, count: int, layer: str) -> ir.Staircase:
    """Equal to `levels`, which gives about `count` whole numbers, from `lo` to `hi`.

    It is sampled, and each change between two samples is found by bisection.
    """
    lo, hi = np.broadcast_arrays(lo, hi, levels(lo[None])[0])[:2]
    x = np.rint(np.linspace(lo, hi, max(count // 2, 4 * _SAMPLES))).astype(np.int64)
    y = levels(x).astype(np.int64)
    climbed = np.abs(np.diff(y, axis=0)).cumsum(0)
    most = max(int(climbed[-1].max()), 1)
    if most > _MOST_THRESHOLDS:
        raise InputError(
            f"the activation in {layer} rises and falls too often over the range of its input, which would "
            f"take {most:,} thresholds a unit; scale that input down, or raise the tolerance"
        )

    # Slot k holds the k-th change of one level. One sorted list finds its interval for all staircases.
    slots, which = np.arange(most).reshape(-1, *[1] * lo.ndim), np.arange(lo.size).reshape(lo.shape)
    keys = np.moveaxis(climbed + which * (most + 1), 0, -1).ravel()
    interval = (keys.searchsorted(slots + which * (most + 1), "right") - which * len(climbed)).clip(
        max=len(climbed) - 1
    )
    below, above, start, end, after = (
        np.take_along_axis(own, interval, 0) for own in (x[:-1], x[1:], y[:-1], y[1:], climbed)
    )
    rises = np.sign(end - start) * (slots < climbed[-1])
    target = end - rises * (after - 1 - slots)
    while np.any(above - below > 1):
        middle = (below + above + 1) // 2
        reached = rises * (levels(middle) - target) >= 0
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    marks = np.maximum.accumulate(np.where(rises, above, lo))
    return ir.Staircase(
        np.moveaxis(marks, 0, -1).copy(), np.moveaxis(rises, 0, -1).astype(np.int8), np.asarray(y[0])
    )
