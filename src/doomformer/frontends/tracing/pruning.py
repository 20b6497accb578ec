"""Leaves out the positions that the output does not depend on, such as all but a class token's."""

from dataclasses import replace

import numpy as np

from doomformer import ir
from doomformer.arrays import Bools, Ints, compact
from doomformer.frontends.trees import Forest
from doomformer.ir import Node, TensorGraph
from doomformer.ir.graph import Array
from doomformer.ir.moves import take

Kept = list[Ints]
"""The indices that stay, along each axis."""


def pruned(y: Node) -> Node:
    """In a new graph."""
    used, kept = {node: np.zeros(node.shape, bool) for node in y.graph.needed([y])}, dict[Node, Kept]()
    used[y][...] = True
    for node, wanted in reversed(used.items()):
        if not (wanted.any() or isinstance(node.op, ir.Input)):
            continue
        kept[node], start = _kept(node, wanted), 0
        for arg in node.args:
            if _moves(node):
                read = _places(node)[wanted] - start
                used[arg].flat[read[(read >= 0) & (read < arg.size)]] = True
                start += arg.size
            else:
                used[arg][np.ix_(*_read(node, arg, kept[node]))] = True

    graph, copies = TensorGraph(), dict[Node, Node]()

    def part(nodes: tuple[Node, ...], places: Ints) -> Node:
        """Of the copies, by places in the nodes. What has been left out gives 0."""
        stay = [np.zeros(node.shape, bool) for node in nodes]
        for node, own in zip(nodes, stay, strict=True):
            own[np.ix_(*kept.get(node, []))] = node in kept
        flat = np.concatenate([*map(np.ravel, stay), [False]])
        sources = [copies[node] for node in nodes if node in kept]
        return (
            take(sources, np.where(flat, flat.cumsum() - 1, -1)[places])
            if sources
            else graph.add(ir.Constant(0 * places))
        )

    for node, own in reversed(kept.items()):
        graph.layer, op = node.layer, node.op
        if _moves(node):
            copies[node] = part(node.args, np.where(used[node], _places(node), -1)[np.ix_(*own)])
            continue
        if isinstance(op, ir.Affine):
            op = ir.Affine([_sliced(factor, own) for factor in op.factors], _sliced(op.offset, own))
        if isinstance(op, ir.Name) and tuple(map(len, own)) != node.shape:
            op = replace(op, kept=[np.isin(range(n), at) for n, at in zip(node.shape, own, strict=True)])
        args = [part((arg,), arg.places[np.ix_(*_read(node, arg, own))]) for arg in node.args]
        copies[node] = graph.add(op, *args)
    return copies[y]


def _moves(node: Node) -> bool:
    return isinstance(node.op, ir.Take | ir.Reshape)


def _places(node: Node) -> Ints:
    return node.op.places if isinstance(node.op, ir.Take) else node.places


def _kept(node: Node, used: Bools) -> Kept:
    """An operator keeps the last axes along which it is not the same, and a site keeps its units."""
    match node.op:
        case (
            ir.Take()
            | ir.Reshape()
            | ir.Affine()
            | ir.Clip()
            | ir.Multiply()
            | ir.Sum()
            | ir.Max()
            | ir.Dot()
        ):
            whole = 0
        case ir.MatMul() | ir.Norm() | ir.Softmax() | ir.Name():
            whole = 1
        case ir.Table(values):
            whole = values.ndim - 1
        case ir.Pointwise(_, varies):
            whole = len(varies)
        case _:
            whole = used.ndim
    along = [np.moveaxis(used, axis, 0).reshape(length, -1).any(1) for axis, length in enumerate(used.shape)]
    # A few unused positions cost less than a further rounding does.
    return [
        np.flatnonzero(own | (axis >= used.ndim - whole) | (own.mean() > 0.5))
        for axis, own in enumerate(along)
    ]


def _read(node: Node, arg: Node, kept: Kept) -> Kept:
    over_last = isinstance(node.op, ir.MatMul | ir.Sum | ir.Max | ir.Dot)
    alike = 0 if isinstance(node.op, ir.Conv | Forest) else len(arg.shape) - over_last
    return [
        kept[axis] if axis < alike and length > 1 else np.arange(length)
        for axis, length in enumerate(arg.shape)
    ]


def _sliced(values: Array, kept: Kept) -> Array:
    values = np.array(values, ndmin=len(kept))
    return compact(
        values[np.ix_(*(own * (length > 1) for own, length in zip(kept, values.shape, strict=True)))]
    )
