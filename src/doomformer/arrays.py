"""Array types, and the array idioms that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doomformer.errors import InputError, RangeError

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


def integers(values: ArrayLike, what: str) -> Ints:
    """A user's whole numbers as a new int64 array. `what` names them in the error."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be a rectangular array of whole numbers") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold whole numbers, not {array.dtype.name}")
    if array.dtype.kind == "f":
        array = array.astype(np.float64)
        if (broken := array != np.round(array)).any():
            raise InputError(f"{what} must hold whole numbers, but has {_first(array, broken)}")
    if array.size and (array.min() < INT32_MIN or array.max() > INT32_MAX):
        outside = (array < INT32_MIN) | (array > INT32_MAX)
        raise RangeError(f"{what} must fit 32-bit integers, but has {_first(array, outside)}; scale it down")
    return array.astype(np.int64)


def frozen(values: ArrayLike, what: str) -> Ints:
    """`integers` that cannot be edited, since a compiled map would not follow."""
    array = integers(values, what)
    array.flags.writeable = False
    return array


def freeze(value: Any) -> None:
    """Makes the arrays in a value, or in nested lists of values, read-only."""
    if isinstance(value, list | tuple):
        for item in value:
            freeze(item)
    elif isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif hasattr(value, "nnz"):  # a sparse array
        freeze(value.data)


def compact(array: ArrayLike) -> NDArray[Any]:
    """With length 1 on every axis along which it does not change, so that it broadcasts to what it was."""
    array = np.asarray(array)
    for axis, length in enumerate(array.shape):
        if length > 1 and (not array.strides[axis] or np.all(array == array.take([0], axis))):
            array = array[(slice(None),) * axis + (slice(1),)]
    return array.copy()


def whole(value: int, what: str, lo: int, hi: int) -> int:
    """A user's single whole number from `lo` to `hi`."""
    number = integers(value, what)
    if number.ndim or not lo <= number <= hi:
        raise InputError(f"{what} is {value}; give a whole number from {lo:,} to {hi:,}")
    return int(number)


def _first(array: NDArray[np.generic], chosen: Bools) -> str:
    index = np.argwhere(chosen)[0].tolist()
    return f"{array[tuple(index)]}" + (f" at {index}" if index else "")


def ranges(starts: Ints, counts: Ints) -> Ints:
    """range(start, start + count) for every pair, end to end."""
    ends = np.cumsum(counts)
    joined: Ints = np.repeat(starts - (ends - counts), counts) + np.arange(counts.sum())
    return joined
