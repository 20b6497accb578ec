"""A forest in integers, at about one doll for three splits.

A doll follows a path down a tree. Each split is a step that adds a power of two if the input leaves the path
there, the first split the largest, and a still larger one says that the input never comes to the path. So the
doll's highest bit tells where the input leaves. Steps there add that leaf, or open the next path.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.circuit.netlist import BASE, LANE
from doomformer.frontends.trees import Forest
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.linear import affine
from doomformer.ir.nonlinear import at_least
from doomformer.quantize.counts import Counts
from doomformer.quantize.quantizer import Quantizer
from doomformer.quantize.rounding import FAR

PATH = 7
"""The most splits on one doll."""
_MARKS = np.append(0, 2 ** np.arange(PATH + 1))
_FINEST = LANE * BASE // 2
"""Counts between the least and the most that the leaves can add up to. Two dolls hold that."""
_GROVE = 6000
"""The trees are built so many splits at a time, which is about what a tile takes."""


class Level(NamedTuple):
    """The dolls of the roots' paths, or of the paths that those open, and so on. Marks count doll by doll."""

    bias: Ints
    splits: Ints
    """Rows of a doll, one of the forest's tests, and a weight."""
    gates: Ints
    """Rows of a doll, a mark of the level before, and a weight."""
    leaves: Ints
    """Rows of a tree, a leaf, and the last mark that is passed if the leaf is reached."""


@Quantizer._rule.register(Forest)
def _(quantizer: Quantizer, op: Forest, node: Node) -> Counts:
    x, groves = quantizer.counts(node.args[0]), _groves(op)
    reach = np.array([_reach(op, levels) for levels in groves])
    values = op.values[np.concatenate([level.leaves[:, 1] for levels in groves for level in levels])]
    unit, sums = _unit(np.append(values, op.base), np.ptp(reach.sum(0), axis=0)), []
    rounded = replace(op, values=np.rint(op.values / unit).astype(np.int64))
    for number, levels in enumerate(groves):
        quantizer.graph.layer = f"{node.layer}@{number}" if len(groves) > 1 else node.layer
        sums.append(ir.Assume(*_reach(rounded, levels))(_grove(rounded, levels, x)))
    quantizer.graph.layer = f"{node.layer}@sum" if len(groves) > 1 else node.layer
    return Counts.of(
        affine(*((1, own) for own in sums), offset=np.rint(op.base / unit).astype(np.int64)), 0, unit
    )


def _groves(op: Forest) -> list[list[Level]]:
    children, heights, which = op.children.tolist(), op.heights.tolist(), op.tests[2].tolist()
    starts = op.owners.searchsorted(range(len(children) + 1)).tolist()

    def levels(opened: list[tuple[int, int, int | None]]) -> Iterator[Level]:
        while opened:
            bias, splits, gates, exits = np.zeros(len(opened), np.int64), [], [], []
            for doll, (tree, node, gate) in enumerate(opened):
                path: list[tuple[int, int]] = []
                while children[node][0] >= 0 and len(path) < PATH:
                    stays = int(heights[children[node][1]] > heights[children[node][0]])
                    path.append((node, stays))
                    node = children[node][stays]
                exits.append((tree, node, doll * _MARKS.size))
                for bit, (split, stays) in enumerate(reversed(path)):
                    tests = which[starts[split] : starts[split + 1]]
                    splits += [(doll, test, (-1) ** (at + stays) << bit) for at, test in enumerate(tests)]
                    bias[doll] += stays << bit
                    exits.append((tree, children[split][1 - stays], doll * _MARKS.size + bit + 1))
                if gate is not None:
                    gates += [(doll, gate, -1 << len(path)), (doll, gate + 1, 1 << len(path))]
                    bias[doll] += 1 << len(path)
            leaves = [own for own in exits if children[own[1]][0] < 0]
            yield Level(bias, *(np.array(own, np.int64).reshape(-1, 3) for own in (splits, gates, leaves)))
            opened = [own for own in exits if children[own[1]][0] >= 0]

    count = min(-(-np.unique(op.owners).size // _GROVE), op.roots.size)
    trees = np.array_split(np.arange(op.roots.size), count)
    return [list(levels([(tree, op.roots[tree], None) for tree in own])) for own in trees]


def _grove(op: Forest, levels: list[Level], x: Counts) -> Node:
    """The sum of some trees."""
    used = np.unique(np.concatenate([[0], *(level.splits[:, 1] for level in levels)]))
    tests, passed = _tests(x, op.tests[0][used], op.tests[1][used]), list[Node]()
    for bias, splits, gates, _ in levels:
        read = ir.concatenate([tests, *passed[-1:]])
        dolls, _, weights = np.vstack([splits, gates]).T
        columns = np.append(used.searchsorted(splits[:, 1]), used.size + gates[:, 1])
        codes = ir.MatMul(sparse.csr_array((weights, (dolls, columns)), (bias.size, read.size)), bias)(read)
        passed.append(at_least(codes.reshape(-1, 1), _MARKS).reshape(-1))
    firsts = np.cumsum([0, *(own.size for own in passed)])
    _, leaf, mark = np.vstack(
        [np.add(level.leaves, (0, 0, first)) for level, first in zip(levels, firsts, strict=False)]
    ).T
    every = sparse.eye_array(firsts[-1], dtype=np.int64, format="csr")
    matrix = sparse.csr_array(op.values[leaf].T) @ (every[mark] - every[mark + 1])
    return ir.MatMul(matrix.sorted_indices(), np.zeros((), np.int64))(ir.concatenate(passed))


def _tests(x: Counts, features: Ints, cuts: Floats) -> Node:
    """Whether each feature exceeds its cut. Those with about as many cuts share a table of marks."""
    zero, step = (np.broadcast_to(own, x.node.shape)[features] for own in x[1:])
    marks = np.floor((cuts - zero) / np.abs(step).clip(1e-30)).clip(-FAR, FAR).astype(np.int64) + 1
    rising = x.node * np.where(x.step < 0, -1, 1) if np.any(x.step < 0) else x.node
    places = np.arange(cuts.size) - features.searchsorted(features)
    sizes, parts = np.frexp(np.bincount(features)[features])[1], []
    for size in np.unique(sizes):
        own = sizes == size
        read, rows = np.unique(features[own], return_inverse=True)
        table = np.full((read.size, places[own].max() + 2), int(FAR))
        table[rows, places[own]] = marks[own]
        parts.append(at_least(rising.take(read[:, None]), table)[rows, places[own]])
    return ir.concatenate(parts).take(np.argsort(np.argsort(sizes, kind="stable")))


def _reach(op: Forest, levels: list[Level]) -> Array:
    """The least and the most that these trees add up to."""
    tree, leaf, _ = np.vstack([level.leaves for level in levels]).T
    values, starts = op.values[leaf[np.argsort(tree)]], np.unique(np.sort(tree), return_index=True)[1]
    return np.array([end.reduceat(values, starts).sum(0) for end in (np.minimum, np.maximum)])


def _unit(values: Floats, spans: Floats) -> Floats:
    """Outputs of like size share one. Votes are counted as they are, so that a tie stays one."""
    finest = np.where((spans > 0) & (spans < spans.max() / 64), spans, spans.max() or 1) / _FINEST
    vote = np.abs(values[values != 0]).min(initial=np.inf)
    are_votes = finest.max() < vote < np.inf and np.allclose(values / vote, np.rint(values / vote), 0, 1e-4)
    return np.asarray(vote if are_votes else finest)
