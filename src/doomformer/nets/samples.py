"""A user's floats, as rows of samples."""

from typing import Any

import numpy as np

from doomformer.arrays import Floats
from doomformer.errors import InputError


def floats(x: Any, what: str) -> Floats:
    """A user's array, tensor or data frame."""
    try:
        array = np.asarray(x.detach().cpu().double().numpy() if hasattr(x, "detach") else x, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers, one sample a row") from None
    if not (finite := np.isfinite(array)).all():
        at = np.argwhere(~finite)[0].tolist()
        raise InputError(f"{what} has {array[tuple(at)]} at {at}; fill in or drop that sample")
    return array


def samples(x: Any, shape: tuple[int, ...], what: str) -> tuple[Floats, bool]:
    """Flat rows, and whether it was a single sample. Samples may be flat, or lack axes of length 1."""
    array, size = floats(x, what), int(np.prod(shape))
    forms = [n for n in shape if n != 1], [size]
    batch = array.ndim > 0 and array.shape != shape and [n for n in array.shape[1:] if n != 1] in forms
    is_column = size > 1 and array.shape == (size, 1) != shape  # many samples of one feature
    if not batch and (is_column or [n for n in array.shape if n != 1] not in forms):
        moved = len(shape) > 1 and sorted(array.shape[-len(shape) :]) == sorted(shape)
        raise InputError(
            f"{what} has shape {array.shape}; give a sample of shape {shape}, or a batch of them"
            + ", with the axes in that order (see numpy.moveaxis)" * moved
        )
    return array.reshape(-1, size), not batch
