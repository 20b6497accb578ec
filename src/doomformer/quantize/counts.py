"""An integer node with its quantisation parameters, and how precise each kind of value is to be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Floats, compact
from doomformer.circuit import LANE
from doomformer.ir import Node
from doomformer.ir.nonlinear import POINT, rescale

_WIDE = LANE // 9
"""Up to so many levels, a lane has room for two more bits before they are rounded."""


@dataclass(frozen=True)
class Precision:
    """Bits for each kind of value, by what reads it."""

    weights: float
    """Weights are as fine as if their sum were rounded to so many bits."""
    activations: int
    residual: int
    """Of the quietest vector that a norm reads."""
    keys: int
    values: int
    scores: int
    pattern: int
    logits: int
    room: float = 0.5
    """The share of its calibrated range by which a value may pass either end of it."""
    guarded: bool = True
    """Whether the graph records where that room ends, so that `encode` can refuse to go past it."""
    snapped: bool = False
    """Whether steps are powers of two. A large net's values then need only a few different staircases."""
    levels: int | None = None
    """Thresholds for every activation, on each side of 0, in place of its bits."""
    top: int | None = None
    """The highest count of the one value that this precision is for, in place of the bits for its kind."""
    least_squares: bool = False
    """Whether ranges are clipped where that lessens the error."""
    scarcity: float = 0
    """About 1 if calibration has so few rows that a unit's own range says little, and 0 for many."""
    wide: bool = False
    """Whether a weight may be too heavy for one conveyor, and take several."""


class Counts(NamedTuple):
    """The float that an integer stands for is zero + step · count. Both broadcast to the node's shape."""

    node: Node
    zero: Floats
    step: Floats

    @classmethod
    def of(cls, node: Node, zero: Floats | float = 0.0, step: Floats | float = 1.0) -> "Counts":
        return cls(
            node, *(compact(np.array(own, float, copy=None, ndmin=len(node.shape))) for own in (zero, step))
        )

    def nearly_aligned(self) -> "Counts":
        """With the count 0 for the level that is nearest to 0."""
        shift = np.rint(self.zero / np.where(self.step, self.step, np.inf))
        if not shift.any() or np.abs(shift).max() > 2**24:
            return self
        return Counts.of(self.node + shift.astype(np.int64), self.zero - shift * self.step, self.step)

    def aligned(self) -> "Counts":
        """With the count 0 for 0, if that takes no rounding."""
        near = self.nearly_aligned()
        is_exact = np.all(np.abs(near.zero) <= 1e-7 * np.abs(self.zero))
        return Counts.of(near.node, 0, near.step) if is_exact else self

    def rescaled(self, zero: Floats, step: Floats, ends: tuple[int, int] | None = None) -> Node:
        """In other units, and clipped to `ends`. The result's operator is a `Rescale`."""
        x, ratio = self.node, self.step / step
        if np.any(ratio <= 0):
            x, ratio = x * np.sign(ratio).astype(np.int64), np.where(ratio, abs(ratio), abs(ratio).max() or 1)
        offset = (self.zero - zero) / step / ratio
        if ends is None:
            lo, hi = ((end + offset) * ratio for end in x.bounds)
            ends = int(np.floor(lo.min())), int(np.ceil(hi.max()))
        if (
            (power := np.log2(ratio.max())) <= 0
            and np.ptp(ratio) == 0
            and np.isclose(power, round(power), 0, 1e-9)
        ):
            shift = -round(power)
        else:
            if power > -2 and not np.allclose(offset, np.rint(offset)):  # a finer count for the offset's sake
                x, ratio, offset, power = x * 8, ratio / 8, offset * 8, power - 3
            shift = max(int(-power) - 2 * (ends[1] - ends[0] <= _WIDE), 0)
        multiplier = np.rint(ratio * 2.0 ** (POINT + shift)).clip(1).astype(np.int64)
        # A shift rounds down, so half of what it drops comes first.
        return rescale(*ends, shift, multiplier, np.floor(offset + 2**shift / 2).astype(np.int64))(x)


def power_of_two(values: Floats | float) -> Floats:
    """The least that is not below each."""
    return np.asarray(np.exp2(np.ceil(np.log2(values) - 1e-9)))
