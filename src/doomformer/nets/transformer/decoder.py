"""Builds the graph of a decoder-only transformer, a position a pass, in floats or in integers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from doomformer import ir
from doomformer.errors import InputError, RangeError
from doomformer.ir import Node, TensorGraph
from doomformer.ir.composites import weighted_mean
from doomformer.ir.graph import Array
from doomformer.ir.moves import Part
from doomformer.ir.nonlinear import at_least

MAX_CONTEXT = 256
Function = Callable[[Node], Node]


def unchanged(x: Node) -> Node:
    return x


class Attention(NamedTuple):
    """Its functions take and give flat values, unless they say otherwise."""

    norm: Function
    heads: int
    query: Callable[[Node, Node], Node]
    """It also gets the position, by which it may rotate. So does `key`."""
    key: Callable[[Node, Node], Node]
    value: Function
    pattern: Callable[[Node, Node], Node]
    """From the (heads, context) dot products, and a flag for each position still ahead, to weights."""
    out: Function
    mix: Function = unchanged
    residual: Function = unchanged
    most: int | None = None
    """The limit of an integer weight."""
    heaviest: int | None = None
    """What a head's integer weights add up to at most, if that is known."""


class FeedForward(NamedTuple):
    norm: Function
    hidden: Function
    down: Function
    residual: Function = unchanged


class Block(NamedTuple):
    attention: Attention
    mlp: FeedForward | None = None


def decoder(
    embedding: Array,
    positions: Array,
    blocks: list[Block],
    norm: Function,
    head: Function,
    stream: int = 0,
    embedded: Function = unchanged,
) -> TensorGraph:
    """`positions` is added to the embedding. In integers, the embedding may be changed up to ±`stream`."""
    if embedding.ndim != 2 or positions.shape[1:] != embedding.shape[1:]:
        raise InputError(f"embeddings of shapes {embedding.shape} and {positions.shape} do not go together")
    if len(positions) > MAX_CONTEXT:
        raise RangeError(f"a context of {len(positions)} is too long; keep to {MAX_CONTEXT} positions")
    graph = TensorGraph()
    token = graph.add(ir.Input("token", (), 0, len(embedding) - 1, "token"))
    position = graph.add(ir.Input("position", (), 0, len(positions) - 1, "position"))
    graph.layer = "embedding"
    x = ir.Table(embedding)(token)
    x = x + ir.Table(positions)(position) if positions.any() else x
    most = max(int(np.abs(embedding).max() + np.abs(positions).max()), stream)
    x = _site("x0", embedded(x), "stream" if blocks else "readout", (-most, most))
    for number, (attention, mlp) in enumerate(blocks):
        layer = f"L{number}"
        part: Part = "readout" if number == len(blocks) - 1 else "stream"
        x = _attend(layer, attention, x, position)
        if mlp:
            x = _feed_forward(layer, mlp, _site(f"{layer}.mid", x, part))
        x = _site(f"x{number + 1}", x, part)
    graph.layer = "logits"
    _site("logits", head(_site("nf", norm(x), "readout")), "readout")
    return graph


def with_logits(body: TensorGraph, change: Function) -> TensorGraph:
    """The same decoder with other outputs, such as only some of its own."""
    logits = body.named["logits"]
    return body.rewritten(lambda node, args, _: node.op(change(*args)) if node is logits else None)


def _attend(layer: str, part: Attention, x: Node, position: Node) -> Node:
    graph, context = x.graph, position.bounds.hull[1] + 1
    graph.layer = f"{layer}.qkv"
    n = _site(f"{layer}.n1", part.norm(x))
    flat = part.query(n, position), part.key(n, position), part.value(n)
    width, rest = divmod(flat[0].size, part.heads)
    if (
        rest
        or not width
        or flat[1].size % width
        or flat[0].size % flat[1].size
        or flat[1].size != flat[2].size
    ):
        raise InputError(
            f"{flat[0].size} query rows and {flat[1].size} key rows do not make {part.heads} heads; "
            "give heads of one width, in equal groups"
        )
    q, k, v = (
        _site(f"{layer}.{name}", own.reshape(-1, width)) for name, own in zip("qkv", flat, strict=True)
    )

    # The axes from here on: key/value head, head of its group, and then position and unit.
    graph.layer = f"{layer}.scores"
    groups = k.shape[0]
    keys = ir.Cache(f"{layer}.keys", context)(k, position).transpose(1, 0, 2)
    products = ir.Dot()(keys.reshape(groups, 1, context, width), q.reshape(groups, -1, 1, width))

    graph.layer = f"{layer}.pattern"
    weights = part.pattern(products.reshape(-1, context), 1 - at_least(position, np.arange(context)))
    weights = _site(f"{layer}.p", weights, limits=None if part.most is None else (0, part.most), causal=True)

    graph.layer = f"{layer}.mix"
    values = (
        ir.Cache(f"{layer}.values", context)(v, position)
        .transpose(1, 2, 0)
        .reshape(groups, 1, width, context)
    )
    weights = weights.reshape(groups, -1, 1, context)
    mixed = (
        weighted_mean(weights, values, part.heaviest, f"{layer}.p")
        if part.heaviest
        else ir.Dot()(weights, values)
    )
    mixed = part.mix(mixed.reshape(-1))

    graph.layer = f"{layer}.out"
    z = _site(f"{layer}.z", mixed.reshape(-1, width))
    return part.residual(x + _site(f"{layer}.ao", part.out(z.reshape(-1))))


def _feed_forward(layer: str, part: FeedForward, x: Node) -> Node:
    x.graph.layer = f"{layer}.up"
    hidden = _site(f"{layer}.h", part.hidden(_site(f"{layer}.n2", part.norm(x))))
    x.graph.layer = f"{layer}.down"
    return part.residual(x + _site(f"{layer}.mo", part.down(hidden)))


def _site(
    name: str, x: Node, part: Part = "branch", limits: tuple[int, int] | None = None, causal: bool = False
) -> Node:
    if x.integers and not limits:
        limits = min(x.bounds.hull[0], 0), max(x.bounds.hull[1], 0)
    return ir.Name(name, part, limits if x.integers else None, causal)(x)
