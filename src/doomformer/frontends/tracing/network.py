"""A PyTorch or ONNX model as a function of batches, and the trace of one of its samples."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.traced import Traced, chosen_output
from doomformer.frontends.tracing.elementwise import Value, is_live, spread
from doomformer.frontends.tracing.graph import Retrace, Tracing
from doomformer.frontends.tracing.pruning import pruned
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.nets.samples import Key, Layout

Walk = Callable[[Tracing, list[Node]], Mapping[Key, Value]]
"""Builds the model's outputs from its inputs."""


@dataclass(frozen=True)
class Network:
    call: Callable[[list[Array]], Mapping[Key, Array]]
    inputs: Layout
    types: Sequence[Any]
    forms: Sequence[ir.Shape]
    """The shapes in which it takes its inputs, with -1 for the batch."""
    batch: int | None = None
    """If it takes batches of one size only."""

    def fed(self, rows: Floats, count: int | None = None) -> list[Array]:
        """These rows, repeated to fill a batch."""
        parts = self.inputs.split(np.resize(rows, (self.batch or count or len(rows), rows.shape[1])))
        return [
            own.reshape(form).astype(kind)
            for own, form, kind in zip(parts, self.forms, self.types, strict=True)
        ]

    def traced(self, walk: Walk, rows: Floats, output: Key | None) -> Traced:
        """Without a choice, of all outputs that are floats and that follow from the input."""
        first, size = self.call(self.fed(rows, 1)), self.batch or 1
        keys = [key for key, array in first.items() if array.dtype.kind == "f"] or list(first)
        graph, results = self._walked(walk, rows)
        keys = [
            key
            for key in (keys if output is None else [chosen_output(keys, output)])
            if is_live(results.get(key))
        ]
        if not keys:
            raise InputError("no output follows from the input by the model's own operators; check the model")
        graph.check(results[key] for key in keys)
        batched, axes = self._batch_axes(rows, {key: first[key].shape for key in keys})

        def by_sample(array: Array, key: Key, count: int) -> Array:
            return np.moveaxis(np.atleast_1d(array), axes[key], 0).reshape(count, -1)

        def run(some: Floats) -> Floats:
            count = batched.batch or len(some)
            parts = (self.call(batched.fed(some[at : at + count])) for at in range(0, len(some), count))
            return np.vstack([np.hstack([by_sample(own[key], key, count) for key in keys]) for own in parts])[
                : len(some)
            ]

        shapes = [_of_a_sample(first[key].shape, axes[key], size) for key in keys]
        nodes = [
            results[key].take(by_sample(results[key].places, key, size)[0].reshape(own))
            for key, own in zip(keys, shapes, strict=True)
        ]
        y = pruned(nodes[0] if len(nodes) == 1 else ir.concatenate([node.reshape(-1) for node in nodes]))
        outputs = Layout(keys, shapes)
        return Traced(
            y, self.inputs.shape, outputs.shape, run, None, _rounds(y), inputs=self.inputs, outputs=outputs
        )

    def _walked(self, walk: Walk, rows: Floats) -> tuple[Tracing, Mapping[Key, Value]]:
        parts = zip(self.inputs.split(rows), self.types, strict=True)
        flags = np.hstack(
            [
                np.full(own[0].size, np.dtype(kind).kind != "f" and np.isin(own, (0, 1)).all())
                for own, kind in parts
            ]
        )
        wholes = dict.fromkeys(np.flatnonzero(flags).tolist(), (0, 1))
        while True:
            graph = Tracing(rows, self.inputs.shapes, wholes)
            batches = [spread(x, (self.batch or 1, *x.shape)) for x in graph.arguments]
            with suppress(Retrace):
                return graph, walk(
                    graph, [x.reshape(*form) for x, form in zip(batches, self.forms, strict=True)]
                )

    def _batch_axes(self, rows: Floats, shapes: Mapping[Key, ir.Shape]) -> tuple["Network", dict[Key, int]]:
        """The axis of each output that grows with the batch. If one has none, samples go one at a time."""
        with suppress(InputError, ValueError):
            if not self.batch:
                two = self.call(self.fed(rows, 2))
                grown = {
                    key: np.subtract(two[key].shape, shape).tolist()
                    for key, shape in shapes.items()
                    if two[key].ndim == len(shape)
                }
                if len(grown) == len(shapes) and all(np.count_nonzero(own) == 1 for own in grown.values()):
                    return self, {key: int(np.argmax(own)) for key, own in grown.items()}
        size = self.batch or 1
        axes = {key: shape.index(size) if size > 1 and size in shape else 0 for key, shape in shapes.items()}
        if any(np.prod(shape[axes[key] :][:1]) % size for key, shape in shapes.items()):
            raise InputError("an output is of the whole batch, as a loss is; choose another with output=")
        return replace(self, batch=size), axes


def _of_a_sample(shape: ir.Shape, axis: int, batch: int) -> ir.Shape:
    own = [length // batch for length in shape[axis:][:1] if length != batch]
    return *shape[:axis], *own, *shape[axis + 1 :]


def _rounds(y: Node) -> bool:
    """Whether a weighted sum or the output reads values that the model has rounded."""
    rounded = set[Node]()
    for node in y.graph.needed([y]):
        if isinstance(node.op, ir.MatMul | ir.Conv) and node.args[0] in rounded:
            return True
        moves = isinstance(node.op, ir.Reshape | ir.Take | ir.Name | ir.Affine | ir.Max | ir.Clip)
        if getattr(node.op, "step", None) is not None or (moves and rounded.issuperset(node.args)):
            rounded.add(node)
    return y in rounded
