"""An order for a batch in which dolls have less far to go. A pass costs by what differs from the last."""

from collections.abc import Iterator

import numpy as np

from doomformer.arrays import Ints

_FEWEST, _WINDOW = 100, 2000
"""Rows that are compared with each other. More bring closer neighbours, and take longer for each row."""
_AT_A_TIME = 8 * _WINDOW
"""BLAS's threads spin for a while after each use, on cores that the games need."""


def by_likeness(rows: Ints, wanted: Ints) -> Iterator[Ints]:
    """The wanted indices in stretches, with rows that are alike next to each other."""
    for stretch in np.split(wanted, range(_AT_A_TIME, wanted.size, _AT_A_TIME)):
        windows = np.split(stretch, range(_WINDOW, stretch.size, _WINDOW))
        yield np.concatenate([own[_tour(rows[own])] if own.size >= _FEWEST else own for own in windows])


def _tour(rows: Ints) -> list[int]:
    """From the first row, always on to the nearest of those that are left."""
    points = rows.astype(np.float32)
    products = points @ points.T
    # The nearest q to p has the largest p·q − q·q/2. One that is taken loses every later comparison.
    handicap, tour = products.diagonal() / 2, [0]
    for _ in range(len(rows) - 1):
        handicap[tour[-1]] = np.inf
        tour.append(int((products[tour[-1]] - handicap).argmax()))
    return tour
