"""What calibration shows of a float graph's values."""

import copy
import pickle
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.ir import Node, State, TensorGraph
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum
from doomformer.quantize.gptq import Moments

_KEPT = 1 << 19
"""Values of a node that are kept as a sample."""


class Range:
    """Of one node, element by element."""

    def __init__(self, shape: ir.Shape) -> None:
        self.lo, self.hi = np.full(shape, np.inf), np.full(shape, -np.inf)
        self.quietest, self.loudest = np.inf, 0.0
        """The root mean squares over the last axis."""
        self.sample: Floats = np.empty((0, *shape), np.float32)

    def see(self, values: Array, keep: float) -> None:
        self.lo, self.hi = np.minimum(self.lo, values.min(0)), np.maximum(self.hi, values.max(0))
        if values.ndim > 1:
            loudness = np.sqrt(np.einsum("...i,...i", values, values) / values.shape[-1])
            self.quietest, self.loudest = (
                min(self.quietest, loudness.min()),
                max(self.loudest, loudness.max()),
            )
        if keep and self.sample.size < _KEPT:
            self.sample = np.concatenate([self.sample, values[: max(int(keep * _KEPT) // self.lo.size, 1)]])


class Statistics:
    """Layers called "cell@0", "cell@1", ... are steps of one loop. They share statistics, and so weights."""

    def __init__(self, graph: TensorGraph, keep_samples: float = 0) -> None:
        """`keep_samples` is the share of a node's sample that each batch gives, if one is to be kept."""
        self.graph, self._keep_samples = graph, keep_samples
        self.keys: dict[Node, Hashable] = {}
        seen: Counter[Hashable] = Counter()
        for node in graph.needed():
            in_a_loop = "@" in node.layer and isinstance(node.op, WeightedSum) and not node.integers
            kind = type(node.op), node.shape, in_a_loop and hash(pickle.dumps(node.op.parameters()))
            seen[node.layer, kind] += 1
            self.keys[node] = node.layer.partition("@")[0], kind, seen[node.layer, kind]
        self._ranges: dict[Hashable, Range] = {}
        self._moments: dict[Hashable, Moments] = {}

    def carried_over(self, graph: TensorGraph) -> "Statistics":
        """The same, for a copy of the graph that has other weights."""
        other = copy.copy(self)
        other.graph, other.keys = graph, dict(zip(graph.needed(), self.keys.values(), strict=True))
        other._ranges = {key: copy.copy(own) for key, own in self._ranges.items()}
        return other

    def range(self, node: Node) -> Range:
        return self._ranges[self.keys[node]]

    def moments(self, node: Node) -> Moments:
        """Of what a matrix reads."""
        return self._moments[self.keys[node]]

    def see(
        self, inputs: Mapping[str, Array], state: State | None = None, typical: bool = True
    ) -> dict[str, Array]:
        """Runs a batch, and gives its named values. Rows that are not `typical` only widen the ranges."""
        state = {} if state is None else state

        def watch(node: Node, args: list[Array]) -> Array:
            op, key = node.op, self.keys[node]
            values = op.evaluate_with(state, *args)
            if key not in self._ranges:
                self._ranges[key] = Range(node.shape)
            if typical or np.isfinite(values).all():
                self._ranges[key].see(
                    values.astype(np.result_type(values, np.float32), copy=False),
                    self._keep_samples * typical * (not isinstance(op, ir.Cache)),
                )
            if typical and isinstance(op, WeightedSum) and not node.integers:
                rows = op.patches(args[0]) if isinstance(op, ir.Conv) else args[0][None]
                self._moments.setdefault(key, Moments()).see(rows.reshape(len(rows), -1, rows.shape[-1]))
            return values

        return self.graph.evaluate(inputs, hook=watch)

    def check_finite(self) -> None:
        for node in self.keys:
            if not np.isfinite([self.range(node).lo, self.range(node).hi]).all():
                raise InputError(
                    f"{node.layer} gives NaN or infinity on the calibration data; check its weights"
                )
