"""The arithmetic of an intervention: once in NumPy, which defines it, and once in dolls.

A site's controls are rows of integers as wide as the site, and rows of zeros change nothing:

    cut          the share to take away, in 1/ONE. Just 0 or 1 if the site is not open to scaling
    offset       added after that
    directions   each of length UNIT, projected out one after the other before all else
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Signal, ops, wide
from doomformer.circuit.netlist import BASE
from doomformer.nets.patching.sites import Site

ONE = 64
MAX_GAIN = 4
UNIT = 128
FINE = 8
"""A value's part along a direction is kept in this many parts of a count."""


@dataclass(frozen=True)
class Opening:
    """What the gates at a site can do, beyond replacing values and adding to them."""

    scales: bool = False
    directions: int = 0

    def __or__(self, other: "Opening") -> "Opening":
        return Opening(self.scales or other.scales, max(self.directions, other.directions))

    @property
    def whole(self) -> int:
        """The cut that leaves nothing."""
        return ONE if self.scales else 1

    def bounds(self, site: Site) -> tuple[Ints, Ints]:
        """The least and the most of each control."""
        cut = (ONE - MAX_GAIN * ONE, ONE + MAX_GAIN * ONE) if self.scales else (0, 1)
        span = site.hi - site.lo
        ends = np.array([cut, (-span, span), *[(-UNIT, UNIT)] * self.directions])
        return ends[:, :1].repeat(site.size, 1), ends[:, 1:].repeat(site.size, 1)


def reference(value: Ints, controls: Ints, site: Site, opening: Opening) -> Ints:
    x, (cut, offset, *directions) = value.ravel(), controls
    for direction in directions:
        along = (x @ direction * FINE + UNIT // 2) // UNIT
        x = x - (along * direction + UNIT * FINE // 2) // (UNIT * FINE)
        x = x.clip(site.lo, site.hi) if site.saturates else x
    x = (x * (opening.whole - cut) + opening.whole // 2) // opening.whole + offset
    changed: Ints = x.clip(site.lo, site.hi) if site.saturates else x
    return changed.reshape(value.shape)


def lower(value: Signal, controls: Signal, site: Site, opening: Opening) -> Signal:
    def saturated(x: Signal) -> Signal:
        return ops.clip(x, site.lo, site.hi) if site.saturates else x

    x = value.reshape(-1)
    for row in range(2, len(controls)):
        along = _rounded(_times(x, controls[row]).sum(keepdims=True), UNIT // FINE)
        x = saturated(x - _rounded(_times(along, controls[row]), UNIT * FINE))
    x = _rounded(_times(x, opening.whole - controls[0]), opening.whole)
    return saturated(x + controls[1]).reshape(*value.shape)


def _times(x: Signal, factor: Signal) -> Signal:
    """Long multiplication, so that `x` may have any width and every table is short."""
    if factor.lo.min() >= 0 and factor.hi.max() <= 1:
        products = [ops.gate(digit, factor) * worth for digit, worth in _digits(x, 2 * UNIT)]
    else:
        products = [ops.product(a, b) * (i * j) for (a, i), (b, j) in product(_digits(x), _digits(factor))]
    corners = np.array([x.lo * factor.lo, x.lo * factor.hi, x.hi * factor.lo, x.hi * factor.hi])
    return ops.stack(products).sum(0).assume(corners.min(0), corners.max(0))


def _digits(x: Signal, span: int = BASE) -> list[tuple[Signal, int]]:
    digits = wide.digits(x, wide.digit_count(x.lo, x.hi, span))
    return [(ops.hold(digit), BASE**place) for place, digit in enumerate(digits)]


def _rounded(x: Signal, divisor: int) -> Signal:
    return ops.floor_divide(x + divisor // 2, divisor)
