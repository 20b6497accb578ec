"""Products of two signals."""

import math

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import wide
from doomformer.circuit.functions import relu, table
from doomformer.circuit.lanes import cheapest, fits, hold
from doomformer.circuit.netlist import BASE
from doomformer.circuit.signal import Signal, check_magnitude, stack

LONGEST_FACTOR = 300
"""Past this span, the tables of one product take more lines than long multiplication does."""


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
    """a · b, for signals of any width. One doll, or one for each pair of digits."""
    check_magnitude(math.prod(float(np.maximum(-x.lo, x.hi).max(initial=0)) for x in (a, b)))
    if _is_a_flag(a):
        a, b = b, a
    if _is_a_flag(b):
        parts = [gate(digit, b) * worth for digit, worth in _digits(a, LONGEST_FACTOR)]
    else:
        span = LONGEST_FACTOR if fits(a, LONGEST_FACTOR) and fits(b, LONGEST_FACTOR) else BASE
        theirs = _digits(b, span)
        parts = [_by_triangles(x, y) * (i * j) for x, i in _digits(a, span) for y, j in theirs]
    corners = np.array(np.broadcast_arrays(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi))
    return (parts[0] if len(parts) == 1 else stack(parts).sum(0)).assume(corners.min(0), corners.max(0))


def _by_triangles(a: Signal, b: Signal) -> Signal:
    """a · b = T(a + b) − T(a) − T(b), where T gives the triangular numbers."""
    check_magnitude(sum(float(np.maximum(-x.lo, x.hi).max(initial=0)) for x in (a, b)) ** 2 / 2)
    own, other = table(a, _triangle), table(b, _triangle)
    return table(cheapest(a) + cheapest(b), _triangle) - own - other


def _triangle(values: Ints) -> Ints:
    return values * (values + 1) // 2


def _is_a_flag(x: Signal) -> bool:
    return bool(np.all((x.lo >= 0) & (x.hi <= 1)))


def _digits(x: Signal, span: int) -> list[tuple[Signal, int]]:
    """Each with its worth."""
    if (count := wide.digit_count(x.lo, x.hi, span)) == 1:
        return [(x, 1)]
    return [(hold(digit), BASE**place) for place, digit in enumerate(wide.digits(x, count))]
