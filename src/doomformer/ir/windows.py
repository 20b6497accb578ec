"""Which elements a sliding window covers, and the sparse matrix of a convolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from doomformer.arrays import Ints, integers
from doomformer.errors import InputError


@dataclass(frozen=True)
class Window:
    """One entry an axis. `padding` is (before, after)."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]

    @classmethod
    def of(cls, size: Sequence[int], stride: ArrayLike, padding: ArrayLike, dilation: ArrayLike) -> Self:
        """From a number or one an axis. Padding may also be a (before, after) pair an axis."""
        rank, pads = len(size), integers(padding, "padding")
        try:
            steps, gaps = (np.broadcast_to(integers(n, "a window"), rank) for n in (stride, dilation))
            pads = np.broadcast_to(pads[:, None] if pads.ndim == 1 else pads, (rank, 2))
        except ValueError:
            raise InputError(f"stride, padding and dilation take one number, or {rank}") from None
        if min(*size, *steps, *gaps) < 1 or pads.min() < 0:
            raise InputError("a window's size, stride and dilation are 1 or more, and its padding 0 or more")
        return cls(
            tuple(map(int, size)),
            tuple(steps.tolist()),
            tuple((before, after) for before, after in pads.tolist()),
            tuple(gaps.tolist()),
        )

    @property
    def extent(self) -> tuple[int, ...]:
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True))

    def positions(self, plane: Sequence[int]) -> tuple[int, ...]:
        """How often it fits along each axis."""
        axes = zip(plane, self.padding, self.extent, self.stride, strict=True)
        return tuple((length + sum(pads) - extent) // stride + 1 for length, pads, extent, stride in axes)

    def checked_positions(self, shape: Sequence[int]) -> tuple[int, ...]:
        """For a value of (channel, *plane)."""
        if len(shape) != len(self.size) + 1:
            raise InputError(
                f"it reads channels and {len(self.size)} more axes, not a value of shape {shape}"
            )
        if min(positions := self.positions(shape[1:])) < 1:
            raise InputError(f"its window {self.extent} is larger than the {shape[1:]} that it reads; pad it")
        return positions

    def places(self, shape: Sequence[int]) -> Ints:
        """Flat indices as (channel, *position, tap), with -1 in the padding. `shape` is (channel, *plane)."""
        channels, *plane = shape
        rank = len(plane)
        index = np.arange(channels).reshape(-1, *[1] * 2 * rank)
        inside = np.ones(index.shape, bool)
        for axis, count in enumerate(self.positions(plane)):
            start = np.arange(count) * self.stride[axis] - self.padding[axis][0]
            at = start[:, None] + np.arange(self.size[axis]) * self.dilation[axis]
            at = np.expand_dims(at, [other for other in range(2 * rank) if other % rank != axis])
            index, inside = index * plane[axis] + at, inside & (at >= 0) & (at < plane[axis])
        return np.where(inside, index, -1).reshape(channels, *self.positions(plane), -1)

    def unroll(self, kernel: NDArray[Any], shape: Sequence[int]) -> sparse.csr_array:
        """The convolution with a kernel (out, in / groups, *size), from flat input to flat output."""
        outputs, groups = len(kernel), shape[0] // kernel.shape[1]
        places = self.places(shape).reshape(groups, kernel.shape[1], -1, math.prod(self.size))
        places = places.transpose(0, 2, 1, 3).reshape(groups, 1, places.shape[2], -1).astype(np.int32)
        columns, weights = np.broadcast_arrays(places, kernel.reshape(groups, outputs // groups, 1, -1))
        used = (columns >= 0) & (weights != 0)
        starts = np.append(0, np.cumsum(used.sum(-1)))
        size = (starts.size - 1, math.prod(shape))
        return sparse.csr_array((weights[used], columns[used], starts), shape=size)
