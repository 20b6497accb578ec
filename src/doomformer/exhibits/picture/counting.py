"""Telling several digits from one that was written in several strokes."""

from itertools import combinations

import numpy as np
from scipy import ndimage

from doomformer.arrays import Bools
from doomformer.exhibits.picture.masks import bounds, extent, pen_width, rim

MOST_MARKS = 12


def separate(strokes: Bools) -> list[Bools]:
    """Strokes that lie close together, as one digit or as two of the several that they make."""
    tall = _size(strokes)[0]
    for bridge in 1, tall // 12 + 1:  # digits may be closer to each other than their own pieces are
        marks = [mark for mark in _marks(strokes, bridge) if _is_upright(mark) and _size(mark)[0] > tall / 8]
        for first, second in combinations(marks, 2):
            if _side_by_side(first, second, strokes) or _one_above_the_other(first, second):
                return [first, second]
    return [strokes]


def others(digit: Bools, ink: Bools) -> list[Bools]:
    """The marks further off that are about as tall as this digit."""
    tall = _size(digit)[0]
    return [
        mark
        for mark in _marks(ink, bridge=tall // 6 + 1)
        if tall / 2 < _size(mark)[0] < 2 * tall
        and _is_whole(mark)
        and (rim(digit).any() or not rim(mark).any())
    ]


def is_written(mark: Bools) -> bool:
    """Neither a blot nor a ruled line."""
    return pen_width(mark) <= 0.36 * extent(mark) and _is_upright(mark)


def _is_whole(mark: Bools) -> bool:
    """Too long for one of the scraps in which a dry pen leaves a stroke."""
    return pen_width(mark) <= 0.21 * _size(mark)[0] and _is_upright(mark)


def _is_upright(mark: Bools) -> bool:
    height, width = _size(mark)
    return width <= 3 * height


def _size(mark: Bools) -> tuple[int, ...]:
    return mark[bounds(mark)].shape


def _marks(ink: Bools, bridge: int) -> list[Bools]:
    """The heaviest marks, heaviest first. A gap narrower than `bridge` does not split one."""
    marks = ink * ndimage.label(ndimage.maximum_filter(ink, bridge), np.ones((3, 3)))[0]
    weights = np.bincount(marks.ravel())[1:]
    return [marks == mark + 1 for mark in np.argsort(-weights)[:MOST_MARKS]]


def _side_by_side(first: Bools, second: Bools, strokes: Bools) -> bool:
    """The pieces of one digit differ in height, all but touch, or close a ring."""
    (rows, columns), (other_rows, other_columns) = bounds(first), bounds(second)
    if _overlap(columns, other_columns) > min(_size(first)[1], _size(second)[1]) / 2:
        return False
    height, width = _size(strokes)
    shared = _overlap(rows, other_rows) / height
    if width > 1.1 * height:
        return shared > 0.45
    return shared > 0.75 and _gap(first, second) > 0.08 * height and not _is_ring(first, second)


def _is_ring(first: Bools, second: Bools) -> bool:
    """A 0 in two arcs, which are much closer at both ends than in the middle."""
    box = bounds(first | second)
    fifths = zip(np.array_split(first[box], 5), np.array_split(second[box], 5), strict=True)
    top, _, middle, _, bottom = (_gap(*fifth) for fifth in fifths)
    return max(top, bottom) < 0.7 * middle


def _one_above_the_other(first: Bools, second: Bools) -> bool:
    (rows, _), (other_rows, _) = bounds(first), bounds(second)
    short, tall = sorted(span.stop - span.start for span in (rows, other_rows))
    is_apart = -_overlap(rows, other_rows) > 0.25 * tall
    return is_apart and short > 0.6 * tall and _is_whole(first) and _is_whole(second)


def _overlap(first: slice, second: slice) -> int:
    """Negative for a gap."""
    return int(min(first.stop, second.stop) - max(first.start, second.start))


def _gap(first: Bools, second: Bools) -> float:
    if not (first.any() and second.any()):
        return np.inf
    return float(ndimage.distance_transform_edt(~first)[second].min())
