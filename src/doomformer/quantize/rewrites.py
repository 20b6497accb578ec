"""The same float graph in the operators that cost least.

A belt weighs and divides for next to nothing, whatever the precision, while a staircase takes two lines a
level. So sums become matrices, and a norm becomes products.
"""

import math
from typing import NamedTuple

import numpy as np

from doomformer import ir
from doomformer.arrays import compact
from doomformer.frontends.traced import Traced
from doomformer.ir import Node, TensorGraph
from doomformer.ir.floats import softmax_in
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import source_of
from doomformer.nets.heads import Link
from doomformer.nets.samples import Layout
from doomformer.quantize.fusion import fused

_MANY = 256
_WIDEST = 512
"""The most inputs of a matrix that stands for a sum, beyond which its statistics would cost too much."""


class Ending(NamedTuple):
    """Of one output."""

    size: int
    link: Link
    bent: bool
    """Whether an activation comes last."""


def prepared(traced: Traced, for_belts: bool) -> tuple[TensorGraph, list[Ending]]:
    """The graph with its outputs as "y", each before any final softmax."""
    old = traced.output.graph
    graph = TensorGraph.from_rows(old.rows([traced.output]))
    y = graph.nodes[old.needed([traced.output]).index(traced.output)]
    layout, graph.layer = traced.outputs or Layout([0], [traced.output_shape]), y.layer
    heads = [y.take(places) for places in layout.split(np.arange(y.size))] if layout.keys[1:] else [y]
    scores, endings = zip(*map(_ending, heads, layout.shapes), strict=True)
    y = ir.concatenate([own.reshape(-1) for own in scores]) if scores[1:] or scores[0].integers else scores[0]
    ir.Name("y", "readout")(y)
    graph = fused(graph.rewritten(_written_out)).rewritten(_as_matrix) if for_belts else fused(graph)
    return graph, [own._replace(bent=own.bent and not traced.rounds) for own in endings]


def _ending(y: Node, shape: ir.Shape) -> tuple[Node, Ending]:
    """And the output before its link."""

    def before_moves(node: Node) -> Node:
        return before_moves(node.args[0]) if isinstance(node.op, ir.Reshape | ir.Name) else node

    name, last, link = "softmax", before_moves(y), Link("none", math.prod(shape[-1:]))
    if isinstance(last.op, ir.Pointwise) and last.op.function is np.log:
        name, last = "log_softmax", before_moves(last.args[0])
    if isinstance(last.op, ir.Softmax) and len(last.args) == 1:
        y, link = last.args[0], Link(name, last.shape[-1])
    while isinstance(y.op, ir.Reshape):
        y = y.args[0]
    return y, Ending(y.size, link, isinstance(source_of(y).op, ir.Pointwise | ir.Clip))


def _written_out(node: Node, args: list[Node], _: TensorGraph) -> Node | None:
    """A norm, and the logarithm of a softmax, whose small results would lose it too much."""
    if isinstance(op := node.op, ir.Norm):
        (x,), width = args, node.shape[-1]
        x = x - x.sum(keepdims=True) * (1 / width) if op.centred else x
        energy = ir.Dot()(x, x).reshape(*x.shape[:-1], 1)
        return x * ir.Pointwise(lambda total: (total.clip(0) / width + op.epsilon) ** -0.5)(energy)
    softmax = isinstance(op, ir.Pointwise) and op.function is np.log and softmax_in(args[0])
    if softmax and len(softmax.args) == 1:
        x = softmax.args[0].reshape(*node.shape)
        x = x - ir.Max()(x).reshape(*x.shape[:-1], 1)
        return x - ir.Pointwise(np.log)(ir.Pointwise(np.exp)(x).sum(keepdims=True))
    return None


def _as_matrix(node: Node, args: list[Node], _: TensorGraph) -> Node | None:
    if node.integers:
        return None
    if isinstance(node.op, ir.Sum) and args[0].shape[-1] <= _WIDEST:
        return _summed(args[0], _channels(node)).reshape(*node.shape)
    return _mixed(node.op, args, node.shape, _channels(node)) if isinstance(node.op, ir.Affine) else None


def _summed(x: Node, channels: int) -> Node:
    """Each channel keeps a step of its own, whether the sum runs over the channels or within each.

    The many channels of a global pool share one, so that tiles lay one sum for them all.
    """
    length = x.shape[-1]
    if not (channels or isinstance(x.op, ir.Take)) or (channels >= _MANY and x.size == channels * length):
        return ir.MatMul(np.ones((1, length)), np.zeros(()))(x)
    channels = channels or (x.size // length if x.size == math.prod(x.shape[-2:]) else 1)
    return _by_channel(x.reshape(channels, -1, length), np.ones((channels, 1, 1, length)), np.zeros(()))


def _mixed(op: ir.Affine, args: list[Node], shape: ir.Shape, channels: int) -> Node | None:
    """Several terms, or a matrix's result and an offset for each position, as in a positional encoding."""
    *factors, offset = (
        compact(np.broadcast_to(own, shape)).astype(float) for own in (*op.factors, op.offset)
    )
    width, terms = math.prod(shape[-1:]), [x.take(np.broadcast_to(x.places, shape)) for x in args]
    by_position = offset.size > (channels or width)
    if len(args) == 1 and not (
        by_position and isinstance(source_of(args[0]).op, WeightedSum) and not channels
    ):
        return None
    is_narrow = width * len(args) <= _WIDEST and all(own.size == math.prod(own.shape[-1:]) for own in factors)
    if is_narrow and not (channels or by_position):
        x = ir.concatenate([x.reshape(*shape[:-1], width) for x in terms], -1)
        weights = np.hstack([np.eye(width) * own.ravel() for own in factors])
        return ir.MatMul(weights, np.zeros(()))(x).reshape(*shape) + offset
    rows = (channels, *(shape[2:] or [1])) if channels else (1, math.prod(shape))
    kernel = np.stack([np.broadcast_to(own, shape).reshape(rows) for own in factors], 1)
    if np.ptp(kernel, tuple(range(2, kernel.ndim))).any():
        return None
    x = ir.stack([x.reshape(*rows) for x in terms], 1).reshape(-1, *rows[1:])
    bias = np.broadcast_to(offset, shape).reshape(rows)
    kernel = kernel[:, :, *[slice(1)] * len(rows[1:])]
    return _by_channel(x, kernel, bias if by_position else bias[:, *[slice(1)] * len(rows[1:])]).reshape(
        *shape
    )


def _channels(node: Node) -> int:
    """How many it has, if it comes from a convolution and is still of (1, channel, *plane). Else 0."""
    source = node
    while source.args and not isinstance(source.op, ir.Conv | ir.MatMul):
        source = source.args[0]
    return source.shape[0] if isinstance(source.op, ir.Conv) and node.shape[:2] == (1, source.shape[0]) else 0


def _by_channel(x: Node, kernel: Array, bias: Array) -> Node:
    window = ir.Window.of(kernel.shape[2:], 1, 0, 1)
    settings = {"stride": window.stride, "padding": window.padding, "dilation": window.dilation}
    return ir.Conv(kernel.copy(), bias.copy(), groups=len(kernel), **settings)(x)  # type: ignore[arg-type]
