"""The layers that slide a window over a value of shape (channels, length) or (channels, height, width)."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import sparse

from doomformer.arrays import Ints, frozen
from doomformer.circuit import Circuit, Signal, Sums
from doomformer.circuit.matrices import weighted_sums
from doomformer.errors import InputError
from doomformer.nets.layers import Layer, Reads, Shape, WeightedSum, knockout
from doomformer.nets.windows import Window


class Conv(WeightedSum):
    """As in PyTorch: `weights` is (out, in / groups, *kernel), and the padding is zeros.

    `bias` has an entry a channel, or the shape of the output.
    """

    arguments = ("weights", "bias", "stride", "padding", "dilation", "groups", "divisor")
    rank: ClassVar[int]

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike = 0,
        stride: ArrayLike = 1,
        padding: ArrayLike = 0,
        dilation: ArrayLike = 1,
        groups: int = 1,
        divisor: int = 1,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        self.weights, self.groups = frozen(weights, "weights"), int(frozen(groups, "groups"))
        if self.weights.ndim != self.rank + 2 or not self.weights.size:
            raise InputError(f"the weights have shape {self.weights.shape}; give {self.rank + 2} axes")
        if self.groups < 1 or len(self.weights) % self.groups:
            raise InputError(f"groups is {groups}; it must divide the {len(self.weights)} output channels")
        window = self.window = Window.of(self.weights.shape[2:], stride, padding, dilation)
        self.stride, self.padding, self.dilation = window.stride, window.padding, window.dilation
        super().__init__(self.weights.reshape(len(self.weights), -1), bias, divisor, name, reads)
        self.offsets = self.bias.reshape(-1, *[1] * self.rank) if self.bias.ndim < 2 else self.bias
        """The bias, ready to broadcast with the output."""

    def shape_after(self, shape: Shape) -> Shape:
        after = (len(self.weights), *_positions(self.window, shape))
        if shape[0] != self.weights.shape[1] * self.groups:
            raise InputError(f"it takes {self.weights.shape[1] * self.groups} channels, not {shape[0]}")
        if self.bias.ndim > 1 and self.bias.shape != after:
            raise InputError(f"its bias has shape {self.bias.shape}; give {after[:1]} or {after}")
        return after

    def apply(self, x: Ints) -> Ints:
        patches = _patches(np.pad(x, [(0, 0), (0, 0), *self.padding]), self.window)
        plane = patches.shape[2 : 2 + self.rank]
        kernels = self.weights.reshape(self.groups, len(self.weights) // self.groups, -1)
        patches = np.moveaxis(patches, 1, 1 + self.rank).reshape(len(x), -1, *kernels.shape[::2])
        sums = np.einsum("npgk,gok->ngop", patches, kernels).reshape(len(x), -1, *plane)
        return np.asarray((sums + self.offsets) // self.divisor)

    def lower(self, circuit: Circuit, x: Signal) -> Signal | Sums:
        bias = np.broadcast_to(self.offsets, self.shape_after(x.shape))
        x.wiring.check_room(bias.size * self.weights[0].size, "weights, counted at every position,")
        return weighted_sums(circuit, x, self.matrix(x.shape), bias, self.divisor)

    def matrix(self, shape: Shape) -> sparse.csr_array:
        return self.window.unroll(self.weights, shape)


class Conv1d(Conv):
    """An integer convolution over (channels, length). See `Conv`."""

    rank = 1


class Conv2d(Conv):
    """An integer convolution over (channels, height, width). See `Conv`."""

    rank = 2


class MaxPool(Layer):
    """The maximum of each window, channel by channel. The stride is the window's size unless it is given."""

    arguments = ("size", "stride")
    prefix = "m"

    def __init__(
        self,
        size: ArrayLike,
        stride: ArrayLike | None = None,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        super().__init__(name, reads)
        self.size = frozen(size, "size")
        self.stride = self.size if stride is None else frozen(stride, "stride")

    def _window(self, shape: Shape) -> Window:
        size = self.size.tolist() if self.size.ndim else [int(self.size)] * max(len(shape) - 1, 1)
        return Window.of(size, self.stride, 0, 1)

    def shape_after(self, shape: Shape) -> Shape:
        return (shape[0], *_positions(self._window(shape), shape))

    def apply(self, x: Ints) -> Ints:
        patches = _patches(x, self._window(x.shape[1:]))
        return np.asarray(patches.max(tuple(range(x.ndim, patches.ndim))))

    def lower(self, circuit: Circuit, x: Signal) -> Signal:
        window = self._window(x.shape)
        x.wiring.check_room(math.prod((*self.shape_after(x.shape), *window.size)), "comparisons")
        return knockout(x.reshape(-1)[window.places(x.shape)])


def _positions(window: Window, shape: Shape) -> Shape:
    if len(shape) != len(window.size) + 1:
        raise InputError(f"it reads channels and {len(window.size)} more axes, not a value of shape {shape}")
    positions = window.positions(shape[1:])
    if min(positions) < 1:
        raise InputError(f"its window {window.extent} is larger than the {shape[1:]} that it reads; pad it")
    return positions


def _patches(x: Ints, window: Window) -> Ints:
    """(batch, channel, *position, *tap) of a padded batch."""
    every: Any = sliding_window_view(x, window.extent, tuple(range(2, x.ndim)))
    patches: Ints = every[..., *(slice(None, None, step) for step in (*window.stride, *window.dilation))]
    return patches
