"""Measures of the marks in a picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from doomformer.arrays import Bools

Shades = NDArray[np.floating[Any]]
"""From 0 to 1. Colour pictures are (channel, row, column)."""
Box = tuple[slice, slice]
"""Rows and columns."""


def bounds(mask: Bools) -> Box:
    rows, columns = ndimage.find_objects(mask.view(np.uint8))[0]
    return rows, columns


def spanned(mask: Bools) -> Bools:
    """Each row filled from its first pixel to its last."""
    return np.logical_or.accumulate(mask, axis=1) & np.logical_or.accumulate(mask[:, ::-1], axis=1)[:, ::-1]


def extent(mask: Bools) -> int:
    return int(max(mask[bounds(mask)].shape))


def rim(plane: Shades | Bools) -> Shades:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]], dtype=np.float32)


def outline(planes: Shades, shading: float = 0) -> float:
    """The length of all edges, each weighted by its contrast. Slopes up to `shading` are no edges."""
    down, across = np.diff(planes, axis=-2)[..., :-1], np.diff(planes, axis=-1)[..., :-1, :]
    return float((np.hypot(down, across) - shading).clip(min=0).sum())


def pen_width(mask: Bools) -> float:
    """A stroke's area is its width times its length, and its outline is twice that length."""
    return 2 * int(mask.sum()) / outline(np.pad(mask, 1).astype(np.float32))
