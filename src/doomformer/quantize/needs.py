"""What the operators that read a value need of its rounding."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from doomformer import ir
from doomformer.arrays import Floats, Ints, compact
from doomformer.ir import Node
from doomformer.ir.floats import softmax_in
from doomformer.quantize.counts import Precision

Readers = Mapping[Node, list[Node]]


class Need(NamedTuple):
    tied: tuple[int, ...]
    """The axes along which the step must stay the same."""
    bits: int
    aligned: bool = False
    """Whether the count 0 must stand for 0."""


class Groups(NamedTuple):
    """The elements of a value that share a step."""

    labels: Ints
    """From 0 up. They broadcast to the value's shape."""
    needs: list[Need]

    def least(self, values: Floats) -> Floats:
        """For each element, that of its group."""
        axes = tuple(axis for axis, length in enumerate(self.labels.shape) if length == 1)
        values, labels = np.broadcast_arrays(
            np.array(values, copy=None, ndmin=self.labels.ndim).min(axes, keepdims=True), self.labels
        )
        least = np.full(labels.max() + 1, np.inf)
        np.minimum.at(least, labels, values)
        return np.asarray(least[self.labels])

    def most(self, values: Floats) -> Floats:
        return -self.least(-values)


def need_of(reader: Node, arg: Node, precision: Precision, readers: Readers) -> Need | None:
    """None if the reader takes a value in any units."""
    rank, bits = len(arg.shape), precision.activations
    match reader.op:
        case ir.MatMul():
            return Need(tuple(range(rank - 1)), bits)
        case ir.Conv():
            return Need(tuple(range(1, rank)), bits)
        case ir.Sum():
            return Need((rank - 1,), bits)
        case ir.Max():
            return Need((rank - 1,), bits, aligned=True)
        case ir.Multiply():
            return Need((), bits, aligned=True)
        case ir.Dot() if softmax_in(arg):
            return Need((rank - 1,), precision.pattern, aligned=True)
        case ir.Dot() if any(map(softmax_in, reader.args)):
            return Need((rank - 1,), precision.values, aligned=True)
        case ir.Dot():
            rotates = any(
                isinstance(later.op, ir.Dot) for later, _, _ in consumers(reader, reader.places, readers)
            )
            return Need((rank - 1,), precision.keys + 2 * rotates, aligned=True)
    return None


def is_a_move(node: Node) -> bool:
    """Then it changes no count."""
    scales = isinstance(node.op, ir.Affine) and len(node.args) == 1 and node.args[0].shape == node.shape
    return scales or isinstance(node.op, ir.Reshape | ir.Take | ir.Name | ir.Cache)


def consumers(node: Node, labels: Ints, readers: Readers) -> Iterator[tuple[Node, Node, Ints]]:
    """The nodes that compute with a value, each with its argument and the value's labels in that, or -1."""
    for reader in readers[node]:
        if not is_a_move(reader):
            yield reader, node, labels
            continue
        moved = labels
        if isinstance(reader.op, ir.Take):
            moved = reader.op.gather(reader.args, [labels if arg is node else -1 for arg in reader.args], -1)
        elif isinstance(reader.op, ir.Reshape):
            moved = labels.reshape(reader.shape)
        yield from consumers(reader, np.broadcast_to(moved, reader.shape), readers)


def groups_of(
    node: Node, shape: ir.Shape, precision: Precision, readers: Readers, need: Need | None
) -> Groups:
    """The finest that suit all who read the value, or else `need`. They broadcast from `shape` or less."""
    count = int(np.prod(shape))
    labels = np.arange(count).reshape(shape)
    spread = np.broadcast_to(labels, node.shape)
    reached = [(node, node, spread)] if need else consumers(node, spread, readers)
    needs, pairs, in_loops = [], [np.zeros((2, 0), np.int64)], dict[object, Ints]()
    for reader, arg, moved in reached:
        if own := need or need_of(reader, arg, precision, readers):
            needs.append(own)
            leaders = [np.broadcast_to(moved.max(own.tied, keepdims=True), moved.shape)]
            if "@" in reader.layer and isinstance(reader.op, ir.MatMul):  # the steps share their weights
                leaders.append(in_loops.setdefault((reader.layer.partition("@")[0], arg.shape), moved))
            for leader in leaders:
                differs = (moved >= 0) & (leader >= 0) & (moved != leader)
                pairs.append(np.array([moved[differs], leader[differs]]))
    ends = np.hstack(pairs)
    joined = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    merged = connected_components(joined, directed=False)[1][labels]
    return Groups(compact(merged.astype(np.int64)), needs)
