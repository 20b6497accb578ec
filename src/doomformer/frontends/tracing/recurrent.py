"""Recurrent cells, with PyTorch's order of gates, and the loop over a sequence."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from doomformer import ir
from doomformer.frontends.tracing.elementwise import Value, compare, is_live, where
from doomformer.frontends.tracing.graph import tracing_of
from doomformer.frontends.tracing.layers import constant, linear
from doomformer.ir import Node
from doomformer.ir.graph import Array

Activation = Callable[[Node], Node]
SIGMOID, TANH, RELU = ir.Pointwise(expit), ir.Pointwise(np.tanh), ir.Clip(0)


class Weights(NamedTuple):
    """The matrices are (gate · unit, input)."""

    input: Array
    hidden: Array
    input_bias: Array | None = None
    hidden_bias: Array | None = None
    projection: Array | None = None

    def of(self, gates: Sequence[int], among: int, x: Node | None, h: Node | None) -> Node:
        """These gates' sums over the input, the state or both, as one matrix."""
        constant(*self)
        rows = np.arange(len(self.input)).reshape(among, -1)[gates].ravel()
        parts = [
            own for own in ((x, self.input, self.input_bias), (h, self.hidden, self.hidden_bias)) if own[0]
        ]
        nodes, matrices, biases = zip(*parts, strict=True)
        bias = sum(own[rows] for own in biases if own is not None)
        return linear(ir.concatenate(nodes, -1), np.hstack(matrices)[rows], bias)  # type: ignore[no-any-return]


Cell = Callable[[Weights, Node, Sequence[Node]], list[Node]]


def rnn(weights: Weights, x: Node, state: Sequence[Node], f: Activation = TANH) -> list[Node]:
    return [f(weights.of([0], 1, x, state[0]))]


def gru(
    weights: Weights,
    x: Node,
    state: Sequence[Node],
    f: Activation = SIGMOID,
    g: Activation = TANH,
    resets_first: bool = False,
) -> list[Node]:
    (h,) = state
    reset, keep = _split(f(weights.of([0, 1], 3, x, h)), 2)
    if resets_first:
        new = g(weights.of([2], 3, x, reset * h))
    else:
        new = g(weights.of([2], 3, x, None) + reset * weights.of([2], 3, None, h))
    return [new + keep * (h - new)]


def lstm(
    weights: Weights,
    x: Node,
    state: Sequence[Node],
    f: Activation = SIGMOID,
    g: Activation = TANH,
    out: Activation = TANH,
) -> list[Node]:
    h, c = state
    write, keep, show = _split(f(weights.of([0, 1, 3], 4, x, h)), 3)
    c = keep * c + write * g(weights.of([2], 4, x, h))
    h = show * out(c)
    return [h if weights.projection is None else linear(h, weights.projection), c]


CELLS: dict[str, Cell] = {"rnn_tanh": rnn, "rnn_relu": partial(rnn, f=RELU), "gru": gru, "lstm": lstm}


def stepped(cell: Cell, weights: Weights, x: Value, state: Sequence[Value]) -> list[Node]:
    node = tracing_of(x, *state).node
    return cell(weights, node(x), list(map(node, state)))


def unrolled(
    cell: Cell,
    weights: Weights,
    x: Value,
    state: Sequence[Value],
    part: str,
    reverse: bool,
    lengths: Value = None,
) -> tuple[Node, Sequence[Node]]:
    """The outputs for `x` of (time, batch, input), and the last state. `part` names it within its layer.

    Past a sequence's length its state stays, and its outputs are 0.
    """
    outputs, times = [], range(x.shape[0])
    order = -1 if reverse else 1
    for time in tracing_of(x, *state).steps(times[::order], part):
        new = stepped(cell, weights, x[time], state)
        if is_live(lengths):
            going = compare(np.greater, lengths.reshape(-1, 1), time)
            state = [where(going, *pair) for pair in zip(new, state, strict=True)]
            outputs.append(going * new[0])
        else:
            state = new
            outputs.append(new[0])
    return ir.stack(outputs[::order]), state


def _split(x: Node, count: int) -> list[Node]:
    return list(map(x.take, np.split(x.places, count, -1)))
