"""The operators that keep values in registers."""

from dataclasses import replace

import numpy as np

from doomformer import ir
from doomformer.circuit import Circuit, Signal, ops
from doomformer.ir.moves import CELL_BASE, WIDEST_CELL


def cache(circuit: Circuit, name: str, length: int, new: Signal, position: Signal) -> Signal:
    """A row of registers for each position. A wide value is kept as digits, which take fewer steps."""
    here = ops.hold(ops.equals(position, np.arange(length))).reshape(length, *[1] * len(new.shape))
    lo, hi = np.minimum(new.lo, 0), np.maximum(new.hi, 0)
    if (hi - lo).max() <= WIDEST_CELL:
        return _cells(circuit, name, here, new)
    high = ops.floor_divide(new + CELL_BASE // 2, CELL_BASE)
    low = (new - high * CELL_BASE).assume(-CELL_BASE // 2, CELL_BASE // 2 - 1)
    above = cache(circuit, f"{name}.high", length, high, position)
    return (above * CELL_BASE + _cells(circuit, name, here, ops.hold(low))).assume(lo, hi)


def _cells(circuit: Circuit, name: str, here: Signal, new: Signal) -> Signal:
    """One doll keeps a cell, and another writes it."""
    lo, hi = np.minimum(new.lo, 0), np.maximum(new.hi, 0)
    old = circuit.register(name, (len(here), *new.shape), lo, hi)
    kept = ops.relu(old - lo - here * (hi - lo))
    written = ops.relu(new - lo - (1 - here) * (hi - lo))
    cells = ops.hold((kept + written + lo).assume(lo, hi))
    circuit.assign(name, cells)
    return cells


def scan(circuit: Circuit, op: ir.Scan, x: Signal) -> Signal:
    """In each tic, gates lead another band of the input to the same lines, and registers keep the result.

    The turn never stops: whichever band it starts at, all are fresh after one round.
    """
    conv, stairs, name = op.convolution, op.staircase, circuit.layer_name
    channels, height, *rest = after = conv.shape(x.shape)
    rows = -(-height // op.tics)
    bands = -(-height // rows)
    circuit.tics += bands - 1
    turn = circuit.register(f"{name}.turn", 1, 0, bands - 1)
    circuit.assign(f"{name}.turn", ops.table(turn, lambda now: (now + 1) % bands))
    on = ops.equals(turn, np.arange(bands)).reshape(bands, *[1] * len(after))

    window = conv.window
    starts = np.arange(bands) * rows * window.stride[0] - window.padding[0][0]
    read = starts[:, None] + np.arange((rows - 1) * window.stride[0] + window.extent[0])
    padded = ops.concatenate([x, x[:, :1] * 0], 1)[:, np.where((read < 0) | (read >= x.shape[1]), -1, read)]
    inputs = padded.transpose(1, 0, *range(2, len(after) + 1))
    band = ops.hold(ops.gate(inputs, on).sum(0).assume(inputs.lo.min(0), inputs.hi.max(0)))

    places = np.arange(bands * rows).clip(max=height - 1).reshape(bands, rows)
    biases = np.broadcast_to(conv.bias, after)[:, places].swapaxes(0, 1)
    bias = (on * (biases - biases[0])).sum(0) + biases[0]
    unrolled = replace(window, padding=((0, 0), *window.padding[1:])).unroll(conv.weights, band.shape)
    sums = band.linear(unrolled, biases.shape[1:]) + bias.assume(biases.min(0), biases.max(0))
    divided = ops.floor_divide(sums, conv.divisor)
    fresh = ops.hold(ops.staircase(divided, stairs.thresholds, stairs.rises) + stairs.base)

    kept = circuit.register(f"{name}.kept", biases.shape, fresh.lo, fresh.hi, fresh.lo)
    result = ops.hold(ops.select(on, fresh, kept))
    circuit.assign(f"{name}.kept", result)
    return result.transpose(1, 0, *range(2, len(after) + 1)).reshape(channels, -1, *rest)[:, :height]
