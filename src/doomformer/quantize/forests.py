"""A forest in integers, at about one doll for three splits.

A doll follows a path down a tree. Each split is a step that adds a power of two if the input leaves the path
there, the first split the largest, and a still larger one says that the input never comes to the path. So the
doll's highest bit tells where the input leaves. Steps there add that leaf, or open the next path.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.circuit.netlist import BASE, LANE
from doomformer.frontends.trees import Forest
from doomformer.ir import Node
from doomformer.ir.nonlinear import at_least
from doomformer.quantize.counts import Counts
from doomformer.quantize.quantizer import Quantizer
from doomformer.quantize.rounding import FAR

PATH = 7
"""The most splits on one doll."""
_MARKS = np.append(0, 2 ** np.arange(PATH + 1))
_FINEST = LANE * BASE // 2
"""Counts between the least and the most that the leaves can add up to. Two dolls hold that."""


@Quantizer._rule.register(Forest)
def _(quantizer: Quantizer, op: Forest, node: Node) -> Counts:
    levels, ends = zip(*_levels(op, _tests(op, quantizer.counts(node.args[0]))), strict=True)
    passed, (tree, leaf, mark) = ir.concatenate(levels), np.vstack(ends).T

    values, extremes = op.values[leaf], np.zeros((2, op.roots.size, op.base.size))
    extremes[:, tree] = values
    np.minimum.at(extremes[0], tree, values)
    np.maximum.at(extremes[1], tree, values)
    unit = _unit(np.append(values, op.base), np.ptp(extremes.sum(1), axis=0))
    base, whole, reach = (np.rint(own / unit).astype(np.int64) for own in (op.base, values, extremes))
    every = sparse.eye_array(passed.size, dtype=np.int64, format="csr")
    weights = sparse.csr_array(whole.T) @ (every[mark] - every[mark + 1])
    sums = ir.MatMul(weights.sorted_indices(), base)(passed)
    return Counts.of(ir.Assume(*base + reach.sum(1))(sums), 0, unit)


def _tests(op: Forest, x: Counts) -> Node:
    """Whether each of the forest's distinct tests holds."""
    features, cuts, _ = op.tests
    zero, step = (np.broadcast_to(own, x.node.shape)[features] for own in x[1:])
    places = np.arange(cuts.size) - features.searchsorted(features)
    marks = np.full((x.node.size, places.max() + 2), FAR)
    marks[features, places] = np.floor((cuts - zero) / np.abs(step).clip(1e-30)).clip(-FAR, FAR) + 1
    rising = x.node * np.where(x.step < 0, -1, 1) if np.any(x.step < 0) else x.node
    return at_least(rising.reshape(-1, 1), marks.astype(np.int64))[features, places]


def _levels(op: Forest, tests: Node) -> Iterator[tuple[Node, Ints]]:
    """The marks that dolls pass: on the roots' paths, then on the paths that those open, and so on.

    With them comes a row for each leaf: its tree, its node, and the last mark passed if it is reached.
    """
    children, heights, which = op.children.tolist(), op.heights.tolist(), op.tests[2].tolist()
    starts = op.owners.searchsorted(range(len(children) + 1)).tolist()
    read, first = tests, 0
    opened: list[tuple[int, int, int | None]] = [(tree, root, None) for tree, root in enumerate(op.roots)]
    while opened:
        steps, bias, exits = [(0, 0, 0)], np.zeros(len(opened), np.int64), []
        for doll, (tree, node, gate) in enumerate(opened):
            path: list[tuple[int, int]] = []
            while children[node][0] >= 0 and len(path) < PATH:
                stays = int(heights[children[node][1]] > heights[children[node][0]])
                path.append((node, stays))
                node = children[node][stays]
            exits.append((tree, node, doll * _MARKS.size))
            for bit, (split, stays) in enumerate(reversed(path)):
                own = which[starts[split] : starts[split + 1]]
                steps += [(doll, test, (-1) ** (at + stays) << bit) for at, test in enumerate(own)]
                bias[doll] += stays << bit
                exits.append((tree, children[split][1 - stays], doll * _MARKS.size + bit + 1))
            if gate is not None:
                steps += [
                    (doll, tests.size + gate + at, sign << len(path)) for at, sign in enumerate((-1, 1))
                ]
                bias[doll] += 1 << len(path)
        dolls, columns, weights = np.transpose(steps)
        codes = ir.MatMul(sparse.csr_array((weights, (dolls, columns)), (bias.size, read.size)), bias)(read)
        passed = at_least(codes.reshape(-1, 1), _MARKS).reshape(-1)
        leaves = [(tree, node, first + mark) for tree, node, mark in exits if children[node][0] < 0]
        yield passed, np.array(leaves, np.int64).reshape(-1, 3)
        opened = [own for own in exits if children[own[1]][0] >= 0]
        read, first = ir.concatenate([tests, passed]), first + passed.size


def _unit(values: Floats, spans: Floats) -> Floats:
    """Outputs of like size share one. Votes are counted as they are, so that a tie stays one."""
    finest = np.where((spans > 0) & (spans < spans.max() / 64), spans, spans.max() or 1) / _FINEST
    vote = np.abs(values[values != 0]).min(initial=np.inf)
    are_votes = finest.max() < vote < np.inf and np.allclose(values / vote, np.rint(values / vote), 0, 1e-4)
    return np.asarray(vote if are_votes else finest)
