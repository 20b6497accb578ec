"""What an integer graph would give if its values had all the room that they need."""

from collections.abc import Mapping

import numpy as np

from doomformer.ir.graph import Array, Node, TensorGraph
from doomformer.ir.moves import Assume
from doomformer.ir.nonlinear import Rescale, Staircase


def unclipped(graph: TensorGraph, inputs: Mapping[str, Array]) -> tuple[dict[str, Array], list[str]]:
    """The named values, and for each row the first layer that passes its room, or ""."""
    layers = [""] * len(next(iter(inputs.values())))

    def evaluate(node: Node, args: list[Array]) -> Array:
        op = node.op
        value = free = args[0] if isinstance(op, Assume) else op.evaluate(*args)
        if isinstance(op, Rescale) and op.limits:
            free = op.unclipped(args[0]).clip(*op.limits)
        elif isinstance(op, Staircase) and op.room:
            lo, hi, below, above = op.room
            beyond = (args[0] - hi).clip(0) * above - (lo - args[0]).clip(0) * below
            free = value + beyond // np.maximum(hi - lo, 1)
        if free is not value:
            for row in np.flatnonzero((free != value).reshape(len(free), -1).any(1)).tolist():
                layers[row] = layers[row] or node.layer
        return free

    return graph.evaluate(inputs, hook=evaluate), layers
