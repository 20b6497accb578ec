"""The grid that `encode` rounds each feature to."""

from typing import NamedTuple

import numpy as np

from doomformer import ir
from doomformer.arrays import Bools, Floats
from doomformer.ir import Node
from doomformer.nets.converted import FLAG_LEVELS
from doomformer.quantize.counts import Precision, power_of_two
from doomformer.quantize.needs import Readers, consumers, groups_of
from doomformer.quantize.rounding import grid_for, widened
from doomformer.quantize.statistics import Range

_MANY = 48
_MOST_BITS = 13


class PortGrid(NamedTuple):
    """Flat, with an entry a feature. The levels are zero + step · count."""

    zero: Floats
    step: Floats
    lo: Floats
    hi: Floats


class Features(NamedTuple):
    """What calibration shows of a port, flat."""

    lo: Floats
    hi: Floats
    flags: Bools
    whole: Bools
    room: Floats
    zeros: Bools
    """Whether it was ever exactly 0."""

    @classmethod
    def of(cls, rows: Floats) -> "Features":
        """Pixels share a range, since any could be lit. A feature that was only ever 0 or 1 can be both."""
        lo, hi, whole = rows.min(0), rows.max(0), (rows == np.rint(rows)).all(0)
        flags, width = whole & (lo >= 0) & (hi <= 1), hi.max() - lo.min()
        alike = np.mean(lo <= lo.min() + 0.1 * width) > 0.8 and np.mean(hi >= hi.max() - 0.1 * width) > 0.25
        zeros = (rows == 0).any(0)
        if alike and lo.size >= _MANY and not flags.all():
            every = np.ones(lo.size)
            return cls(
                every * lo.min(), every * hi.max(), every < 0, every * whole.all() > 0, every / 4, zeros
            )
        return cls(np.where(flags, 0, lo), np.where(flags, 1, hi), flags, whole, np.ones(lo.size), zeros)

    def probes(self, rows: Floats) -> Floats:
        """Calibration rows with one feature at an end of its range, which shows what its weights can do."""
        features = np.tile(np.arange(self.lo.size), 2)
        probes = rows[np.arange(features.size) % len(rows)]
        probes[np.arange(features.size), features] = np.append(self.lo, self.hi)
        return np.asarray(probes)


def port_grid(
    port: Node, features: Features, seen: Range, precision: Precision, readers: Readers
) -> PortGrid:
    groups = groups_of(port, port.shape, precision, readers, None)
    if precision.levels:
        grid = grid_for(*widened(seen, groups, 0), seen, groups, precision)
        return PortGrid(*(np.full(port.shape, own, float).ravel() for own in grid))

    def least(flat: Floats | Bools) -> Floats:
        return np.broadcast_to(groups.least(flat.reshape(port.shape).astype(float)), port.shape).ravel()

    lo, hi, flags, whole = (
        least(features.lo),
        -least(-features.hi),
        least(features.flags) > 0,
        least(features.whole) > 0,
    )
    width = np.where(hi > lo, hi - lo, np.maximum(np.abs(lo), 1))
    lo, hi = lo - features.room * width, hi + features.room * width
    step = (hi - lo) / max((top := precision.top or 1) - 2, 1)
    # Whole numbers stay exact.
    step = np.where(whole & (step <= 1), power_of_two(step * np.where(2 * width < top, 0.75, 1)), step)
    zero = np.zeros_like(step) if np.all(np.abs(lo) < 64 * width) else np.rint((lo + hi) / 2 / step) * step
    if cells := _cells(port, lo.min(), hi.max(), bool(features.zeros.any()), readers):
        zero[:], step[:], flags = *cells, flags & False
    counts = np.floor((lo - zero) / step), np.ceil((hi - zero) / step)
    return PortGrid(
        *(
            np.where(flags, flag, own)
            for flag, own in zip((0, 1, 0, FLAG_LEVELS), (zero, step, *counts), strict=True)
        )
    )


def _cells(port: Node, lo: float, hi: float, has_zeros: bool, readers: Readers) -> tuple[float, float] | None:
    """If the model begins by rounding, the zero and the step of a grid that rounds at the same places."""
    (reader, arg, _), *others = list(consumers(port, port.places, readers)) or [(port, port, port.places)]
    if others or not isinstance(op := reader.op, ir.Pointwise) or op.step is None or np.prod(op.varies) > 1:
        return None
    scale, shift = 1.0, 0.0
    while arg is not port:
        if isinstance(arg.op, ir.Affine):
            if arg.op.factors[0].size * arg.op.offset.size > 1:
                return None
            scale, shift = scale * arg.op.factors[0].item(), shift + scale * arg.op.offset.item()
        if len(arg.args) > 1:
            return None
        arg = arg.args[0]

    x = np.linspace(lo, hi, 1 << 16)
    (changes,) = np.diff(op.evaluate(scale * x + shift).ravel()).nonzero()
    if not 0 < changes.size < 1 << _MOST_BITS - 2:
        return None
    below, above = x[changes], x[changes + 1]
    for _ in range(40):
        middle = (below + above) / 2
        same = op.evaluate(scale * middle + shift).ravel() == op.evaluate(scale * below + shift).ravel()
        below, above = np.where(same, middle, below), np.where(same, above, middle)
    before, at, after = (
        op.evaluate(scale * own + shift).ravel() for own in (x[changes], above.round(9), x[changes + 1])
    )
    apart = np.diff(above, prepend=-np.inf) > (x[1] - x[0]) / 2
    if has_zeros and not np.all(apart & ((at == before) | (at == after))):
        return None  # a level is a single point, as that of sign(0) is
    gaps = np.diff(above[apart])  # rounding towards 0 has a double one there
    step = gaps.sum() / np.rint(gaps / gaps.min()).sum() if gaps.size else hi - lo
    step /= np.ceil(step * 8 / (hi - lo))
    # A value on the very edge goes to the side on which the model has it.
    edge = float(np.round(above[0], 9))
    nudge = (
        1e-9
        if op.evaluate(np.array([scale * edge + shift])) == op.evaluate(scale * below[:1] + shift)
        else -1e-9
    )
    return edge + step * (nudge - 0.5), step
