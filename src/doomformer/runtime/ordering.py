"""An order for a batch in which dolls have less far to go. A pass costs by what differs from the last."""

from collections.abc import Iterator

import numpy as np

from doomformer.arrays import Ints

_FEWEST, _WINDOW = 100, 2000
"""Rows that are compared with each other. More bring closer neighbours, and take longer for each row."""


def by_likeness(rows: Ints, wanted: Ints) -> Iterator[Ints]:
    """The wanted indices a window at a time, each followed by the nearest row of those that are left."""
    for start in range(0, wanted.size, _WINDOW):
        window = wanted[start : start + _WINDOW]
        if window.size < _FEWEST:
            yield window
            continue
        points = rows[window].astype(np.float32)
        products = points @ points.T
        # The nearest q to p has the largest p·q − q·q/2. One that is taken loses every later comparison.
        handicap, tour = products.diagonal() / 2, [0]
        for _ in window[1:]:
            handicap[tour[-1]] = np.inf
            tour.append(int((products[tour[-1]] - handicap).argmax()))
        yield window[tour]
