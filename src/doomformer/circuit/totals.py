"""What many steps add up to, at far less than a comparison for each."""

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints, ranges
from doomformer.circuit.netlist import Steps, run_starts

_LONG = 16
"""So many steps from one doll to another are quicker to search than to compare."""
_DENSE = 2000
"""A matrix with fewer cells is multiplied before SciPy has checked its arguments."""
_STRETCH = 1 << 34


class Totals:
    """`Steps.totals` for values with a row a source and a column a tic. The steps are merged.

    It is a matrix over the terms that the steps share: single comparisons, and long staircases.
    """

    def __init__(self, steps: Steps, targets: int) -> None:
        starts = run_starts(steps.dst, steps.src)
        self.sources = np.unique(steps.src[starts])
        long = np.diff(starts, append=steps.size) >= _LONG
        is_long = np.repeat(long, np.diff(starts, append=steps.size))
        src, threshold, dst, weight = steps.pick(~is_long)
        (self._src, marks), column = _distinct(src, threshold)
        self._threshold = marks[:, None]

        self._staircases = _Staircases(steps.pick(is_long)) if long.any() else None
        terms = self._src.size
        if stairs := self._staircases:
            dst, weight = np.append(dst, stairs.dst), np.append(weight, stairs.factor)
            column, terms = np.append(column, terms + stairs.term), terms + stairs.src.size
        matrix = sparse.csr_array((weight, (dst, column)), shape=(targets, terms))
        self._matrix = matrix.toarray() if targets * terms < _DENSE else matrix

    def __call__(self, values: Ints) -> Ints:
        terms = values.take(self._src, 0) >= self._threshold
        if self._staircases:
            terms = np.concatenate([terms, self._staircases(values)])
        totals: Ints = self._matrix @ terms
        return totals


class _Staircases:
    """The steps from a doll to a target are a `factor` times a `term`: a shape, shifted along that doll."""

    def __init__(self, steps: Steps) -> None:
        starts = run_starts(steps.dst, steps.src)
        counts = np.diff(starts, append=steps.size)
        self.dst, shifts = steps.dst[starts], steps.threshold[starts]
        self.factor = np.gcd.reduceat(steps.weight, starts) * np.sign(steps.weight[starts])
        marks, rises = steps.threshold - shifts.repeat(counts), steps.weight // self.factor.repeat(counts)

        firsts: dict[bytes, int] = {}
        spans = map(slice, starts.tolist(), (starts + counts).tolist())
        alike = [
            firsts.setdefault(marks[at].tobytes() + rises[at].tobytes(), n) for n, at in enumerate(spans)
        ]
        kept, shape = np.unique(alike, return_inverse=True)

        # One sorted list serves all shapes, each in a stretch of its own.
        rows = ranges(starts[kept], counts[kept])
        self._marks = marks[rows] + (np.arange(kept.size) * _STRETCH).repeat(counts[kept])
        self._heights = np.cumulative_sum(rises[rows], include_initial=True)
        (self.src, offset), self.term = _distinct(steps.src[starts], shape * _STRETCH - shifts)
        self._offset = offset[:, None]
        self._ground = self._heights[self._marks.searchsorted(self._offset - _STRETCH // 2)]

    def __call__(self, values: Ints) -> Ints:
        reached = self._marks.searchsorted(values.take(self.src, 0) + self._offset, "right")
        heights: Ints = self._heights.take(reached) - self._ground
        return heights


def _distinct(first: Ints, second: Ints) -> tuple[tuple[Ints, Ints], Ints]:
    """The distinct pairs, and which of them each pair is."""
    seconds, rank = np.unique(second, return_inverse=True)
    pairs, which = np.unique(first * seconds.size + rank, return_inverse=True)
    kinds = max(seconds.size, 1)
    return (pairs // kinds, seconds[pairs % kinds]), which
