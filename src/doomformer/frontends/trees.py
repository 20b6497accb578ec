"""Decision trees, forests and boosted trees as one operator, and ONNX's tree ensembles as that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from doomformer import ir
from doomformer.arrays import Bools, Floats, Ints
from doomformer.errors import InputError
from doomformer.ir import Node, Shape
from doomformer.ir.graph import Array

ONNX_ENSEMBLES = "TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble"
_MODES = "LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"
_TRANSFORMS = "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"
"""Both in the order of their numbers in a TreeEnsemble."""


class Tree(NamedTuple):
    """An entry a node. A value that exceeds an odd number of its node's `cuts` goes to the second child."""

    feature: Ints
    cuts: Sequence[Sequence[float]]
    """One for a threshold, and two around each member of a set."""
    missing_goes_second: Bools
    children: Ints
    """(node, 2), and -1 in a leaf."""
    values: Floats
    """(node, output)"""
    roots: Sequence[int] = (0,)


@dataclass(frozen=True, eq=False)
class Forest(ir.Operator):
    """`base` plus the leaves that a vector reaches. Nodes are as in `Tree`, but that NaN exceeds no cut."""

    roots: Ints
    feature: Ints
    children: Ints
    values: Floats
    base: Floats
    owners: Ints
    """The node of each of the `cuts`. They are sorted by it, and then by size."""
    cuts: Floats
    takes_missing: bool

    def shape(self, *args: Shape) -> Shape:
        return self.base.shape

    @cached_property
    def tests(self) -> tuple[Ints, Floats, Ints]:
        """The distinct pairs of a feature and a cut, sorted, and which of them each cut is."""
        pairs = np.column_stack([self.feature[self.owners], self.cuts])
        distinct, which = np.unique(pairs, axis=0, return_inverse=True)
        return distinct[:, 0].astype(np.int64), distinct[:, 1], which.ravel()

    @cached_property
    def heights(self) -> Ints:
        heights = np.zeros(len(self.children) + 1, np.int64)  # the last is that of a leaf's child
        for _ in heights:
            if np.array_equal(taller := np.append(1 + heights[self.children].max(1), 0), heights):
                return heights
            heights = taller
        raise InputError("a tree leads back into itself; export the model again")

    def evaluate(self, *args: Array) -> Array:
        (x,), (features, cuts, which) = args, self.tests
        first = features.searchsorted(np.arange(x.shape[1] + 1))
        ranks = np.zeros(x.shape, np.int64)
        for at in np.unique(features):
            own = cuts[first[at] : first[at + 1]].searchsorted(x[:, at])
            ranks[:, at] = first[at] + np.where(np.isnan(x[:, at]), 0, own)
        # One sorted list has every node's cuts, each in a stretch of its own.
        keys, starts = self.owners * cuts.size + which, self.owners.searchsorted(range(len(self.children)))
        nodes = np.tile(self.roots, (len(x), 1))
        for _ in range(self.heights.max() - 1):
            rows, _ = inner = np.nonzero(self.children[nodes, 0] >= 0)
            at = nodes[inner]
            exceeded = keys.searchsorted(at * cuts.size + ranks[rows, self.feature[at]]) - starts[at]
            nodes[inner] = self.children[at, exceeded % 2]
        return np.asarray(self.base + sum(self.values[own] for own in nodes.T))


def forest(x: Node, trees: Sequence[Tree], base: Floats, single: bool, takes_missing: bool = True) -> Node:
    """Of shape (1, outputs). With `single`, the trees see `x` rounded to single precision."""
    roots, children, owners, cuts, first = [], [], [], [], 0
    for tree in trees:
        swapped = (tree.children[:, 0] >= 0) & (tree.missing_goes_second != 0) & takes_missing
        for node in np.flatnonzero(tree.children[:, 0] >= 0).tolist():
            own = [-np.inf] * int(swapped[node]) + sorted(tree.cuts[node])
            owners += [first + node] * len(own)
            cuts += own
        pairs = np.where(swapped[:, None], tree.children[:, ::-1], tree.children).astype(np.int64)
        children.append(np.where(pairs < 0, -1, pairs + first))
        roots += [first + root for root in tree.roots]
        first += len(pairs)
    feature = np.concatenate([tree.feature for tree in trees]).astype(np.int64)
    if not owners:
        raise InputError("these trees have no splits, so every input gives the same; fit them on more data")
    if not 0 <= feature[owners].min() <= feature[owners].max() < x.size:
        raise InputError(f"the trees read feature {feature[owners].max()}, but there are {x.size}")
    values = np.vstack([tree.values for tree in trees])
    edges = _before_rounding(np.array(cuts)) if single else np.array(cuts)
    op = Forest(
        np.array(roots), feature, np.vstack(children), values, base, np.array(owners), edges, takes_missing
    )
    return op(x.reshape(-1)).reshape(1, -1)


def members(values: Any) -> list[float]:
    """The cuts that send just these values to the second child."""
    distinct = np.unique(values).astype(float)
    return [*np.nextafter(distinct, -np.inf), *distinct]


def two_classes(score: Node) -> Node:
    """A sigmoid is the softmax of (0, score)."""
    return ir.Softmax()(score.take([[-1, 0]]))


def _before_rounding(cuts: Floats) -> Floats:
    """The largest doubles that round to singles of at most `cuts`."""
    with np.errstate(over="ignore", invalid="ignore"):
        near = cuts.astype(np.float32)
        below = np.where(near > cuts, np.nextafter(near, np.float32(-np.inf)), near)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        rounds_down = middle.astype(np.float32) == below
        return np.asarray(np.where(rounds_down, middle, np.nextafter(middle, -np.inf)))


def from_onnx(kind: str, attributes: Mapping[str, Any], x: Node) -> Node:
    """The scores of one of the `ONNX_ENSEMBLES`, as (1, outputs). Give its tensors as NumPy arrays."""
    given = {name.removesuffix("_as_tensor"): np.asarray(own) for name, own in attributes.items()}

    def word(name: str, words: Sequence[str], default: int) -> str:
        own = given.get(name, np.array(default))
        return words[own.item()] if own.dtype.kind in "iu" else str(own.astype(str))

    labels = given.get("classlabels_strings", given.get("classlabels_int64s", np.empty(0)))
    outputs = labels.size or int(given["n_targets"])
    tree = _listed(given, outputs) if kind == "TreeEnsemble" else _numbered(given, outputs)
    if (total := word("aggregate_function", ("AVERAGE", "SUM", "MIN", "MAX"), 1)) in ("MIN", "MAX"):
        raise InputError(f"it takes the {total} of its trees; only their SUM or AVERAGE is supported")
    values = tree.values / (len(tree.roots) if total == "AVERAGE" else 1)
    base, transform = given.get("base_values", np.zeros(1)), word("post_transform", _TRANSFORMS, 0)
    if one_score := labels.size == 2 and np.unique(given["class_ids"]).size == 1:
        values, base = values.sum(1, keepdims=True), base[-1:]
    # Only a tensor can hold doubles.
    thresholds = attributes.get("nodes_splits", attributes.get("nodes_values_as_tensor", np.float32(0)))
    single = np.asarray(thresholds).dtype != np.float64
    y = forest(x, [tree._replace(values=values)], base + np.zeros(values.shape[1]), single)

    if one_score and transform == "LOGISTIC":
        return two_classes(y)
    if one_score:
        y = y.take([[0, 0]]) * np.array([-1.0, 1.0]) + np.array([float(values.min() >= 0), 0])
    if transform.startswith("SOFTMAX"):
        return ir.Softmax()(y)
    bend = {"LOGISTIC": special.expit, "PROBIT": special.ndtri}.get(transform)
    return ir.Pointwise(bend)(y) if bend else y


def _numbered(given: Mapping[str, Array], outputs: int) -> Tree:
    """The older form, in which a node is known by its tree's number and its own."""
    trees, prefix = given["nodes_treeids"], "class" if "class_ids" in given else "target"
    places = {
        key: at for at, key in enumerate(zip(trees.tolist(), given["nodes_nodeids"].tolist(), strict=True))
    }

    def find(trees: Array, nodes: Array) -> Ints:
        return np.array([places.get(key, -1) for key in zip(trees.tolist(), nodes.tolist(), strict=True)])

    values = np.zeros((trees.size, outputs))
    leaves = find(given[f"{prefix}_treeids"], given[f"{prefix}_nodeids"])
    np.add.at(values, (leaves, given[f"{prefix}_ids"]), given[f"{prefix}_weights"])
    modes = np.char.replace(given["nodes_modes"].astype(str), "BRANCH_", "")
    sides = np.transpose([find(trees, given[f"nodes_{side}nodeids"]) for side in ("true", "false")])
    sides[modes == "LEAF"] = -1
    roots = np.unique(trees, return_index=True)[1]
    return _tree(given, modes, given["nodes_values"].astype(float)[:, None], sides, values, roots)


def _listed(given: Mapping[str, Array], outputs: int) -> Tree:
    """The newer form, in which leaves have a list of their own."""
    modes, weights = np.take(_MODES, given["nodes_modes"]), given["leaf_weights"]
    sides = [
        given[f"nodes_{side}nodeids"] + modes.size * given[f"nodes_{side}leafs"] for side in ("true", "false")
    ]
    values = np.zeros((modes.size + weights.size, outputs))
    values[modes.size + np.arange(weights.size), given["leaf_targetids"]] = weights
    listed = given.get("membership_values", np.empty(0))
    sets = (own[~np.isnan(own)] for own in np.split(listed, np.flatnonzero(np.isnan(listed))))
    splits = given["nodes_splits"].astype(float)
    operands = [
        next(sets) if mode == "MEMBER" else [split] for mode, split in zip(modes, splits, strict=True)
    ]
    return _tree(given, modes, operands, np.transpose(sides), values, given["tree_roots"])


def _tree(
    given: Mapping[str, Array], modes: Array, operands: Any, sides: Ints, values: Floats, roots: Ints
) -> Tree:
    """`sides` are the children for true and for false."""
    cuts = [
        members(own)
        if mode in ("EQ", "NEQ", "MEMBER")
        else np.nextafter(own, -np.inf)
        if mode in ("LT", "GTE")
        else own
        for mode, own in zip(modes.tolist(), operands, strict=True)
    ]
    second_is_true = np.isin(modes, ("GTE", "GT", "EQ", "MEMBER"))
    missing_is_true = (given.get("nodes_missing_value_tracks_true", 0) != 0) | (modes == "NEQ")
    children = np.full((len(values), 2), -1)
    children[: modes.size] = np.where(second_is_true[:, None], sides[:, ::-1], sides)
    feature, missing = (
        np.pad(own, (0, len(values) - modes.size))
        for own in (given["nodes_featureids"], missing_is_true == second_is_true)
    )
    return Tree(feature, cuts, missing, children, values, roots.tolist())
