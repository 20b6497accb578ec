"""A convolution that is too large to unroll."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from doomformer.arrays import Ints, frozen, whole
from doomformer.circuit import Circuit, Signal, ops
from doomformer.errors import InputError
from doomformer.nets.convolution import Conv, Conv1d, Conv2d
from doomformer.nets.layers import Layer, Reads, Shape, Span, Staircase


class Scan(Layer):
    """A convolution and its staircase, with lines for only one band of the output's rows.

    In each of `tics` tics, gates lead another band of the input to those lines, and registers keep the
    result. `shape` is what the convolution reads, if that arrives flat. The sums have no name.
    """

    arguments = ("tics", "shape")
    prefix = "s"

    def __init__(
        self,
        convolution: Conv,
        staircase: Staircase,
        tics: int,
        shape: Sequence[int] = (),
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        super().__init__(name, reads)
        if not (isinstance(convolution, Conv) and isinstance(staircase, Staircase)):
            raise InputError("a Scan takes a Conv1d or Conv2d, and then a Staircase")
        self.convolution, self.staircase, self.tics = convolution, staircase, whole(tics, "tics", 2, 1_000)
        self.shape: Shape = tuple(frozen(shape, "shape").ravel().tolist())

    def shape_after(self, shape: Shape) -> Shape:
        if self.shape and math.prod(self.shape) != math.prod(shape):
            raise InputError(f"it reads a value of shape {shape}, which is not {self.shape}")
        after = self.convolution.shape_after(self.shape or shape)
        self.staircase.shape_after((after[0], 1, *after[2:]))  # every band must have the same ones
        return after

    def span_after(self, span: Span) -> Span:
        return self.staircase.span_after(self.convolution.span_after(span))

    def apply(self, x: Ints) -> Ints:
        return self.staircase.apply(self.convolution.apply(x.reshape(len(x), *self.shape or x.shape[1:])))

    def lower(self, circuit: Circuit, x: Signal) -> Signal:
        """The turn never stops: whichever band it starts at, all are fresh after `tics` tics."""
        conv, x = self.convolution, x.reshape(*self.shape or x.shape)
        name = circuit.layer_name
        channels, height, *rest = after = conv.shape_after(x.shape)
        rows = -(-height // self.tics)
        bands = -(-height // rows)
        circuit.tics += bands - 1
        turn = circuit.register(f"{name}.turn", 1, 0, bands - 1)
        circuit.assign(f"{name}.turn", ops.table(turn, lambda now: (now + 1) % bands))
        active = ops.equals(turn, np.arange(bands))
        on = active.reshape(bands, *[1] * len(after))

        window = conv.window
        starts = np.arange(bands) * rows * window.stride[0] - window.padding[0][0]
        read = starts[:, None] + np.arange((rows - 1) * window.stride[0] + window.extent[0])
        padded = ops.concatenate([x, x[:, :1] * 0], 1)[
            :, np.where((read < 0) | (read >= x.shape[1]), -1, read)
        ]
        inputs = padded.transpose(1, 0, *range(2, len(after) + 1))
        band = ops.hold(ops.gate(inputs, on).sum(0).assume(inputs.lo.min(0), inputs.hi.max(0)))

        places = np.arange(bands * rows).clip(max=height - 1).reshape(bands, rows)
        biases = np.broadcast_to(conv.offsets, after)[:, places].swapaxes(0, 1)
        bias = (on * (biases - biases[0])).sum(0) + biases[0]
        unrolled = replace(window, padding=((0, 0), *window.padding[1:])).unroll(conv.weights, band.shape)
        sums = band.linear(unrolled, biases.shape[1:]) + bias.assume(biases.min(0), biases.max(0))
        fresh = ops.hold(self.staircase.lower(circuit, ops.floor_divide(sums, conv.divisor)))

        kept = circuit.register(f"{name}.kept", biases.shape, fresh.lo, fresh.hi, fresh.lo)
        result = ops.hold(ops.select(on, fresh, kept))
        circuit.assign(f"{name}.kept", result)
        return result.transpose(1, 0, *range(2, len(after) + 1)).reshape(channels, -1, *rest)[:, :height]

    def fields(self) -> dict[str, Any]:
        parts = {"convolution": self.convolution.fields(), "staircase": self.staircase.fields()}
        return {**super().fields(), **parts}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        kind = Conv1d if np.ndim(fields["convolution"]["weights"]) == 3 else Conv2d
        parts = {"convolution": kind(**fields["convolution"]), "staircase": Staircase(**fields["staircase"])}
        return cls(**{**fields, **parts})
