"""Joins elementwise operators, so that x · sigmoid(x) is rounded once and takes one staircase."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from doomformer import ir
from doomformer.ir import Node, TensorGraph
from doomformer.ir.graph import Array


class _Activation(NamedTuple):
    """Says that a node is a function of each element of `base`."""

    base: Node
    function: Callable[[Array], Array]
    varies: ir.Shape
    step: Array | None
    sites: frozenset[ir.Name] = frozenset()
    """Those on the way from `base`."""


def fused(graph: TensorGraph) -> TensorGraph:
    """An activation begins at a nonlinear operator. A sum before or after it costs nothing where it is."""
    activations: dict[Node, _Activation] = {}
    bent: set[Node] = set()
    bypassed: set[object] = set()

    def rule(node: Node, args: list[Node], copy: TensorGraph) -> Node | None:
        op = node.op
        if isinstance(op, ir.Name) and args[0] in bent:
            bent.add(made := op(*args))
            activations[made] = activations[args[0]]._replace(sites=activations[args[0]].sites | {op})
            return made
        if node.integers or not op.elementwise or any(arg.shape != node.shape for arg in args):
            return None
        parts = [activations.get(arg) or _Activation(arg, lambda x: x, (), None) for arg in args]
        if len({part.base for part in parts}) > 1:
            return None
        joined = _Activation(
            parts[0].base,
            lambda x: op.evaluate(*(part.function(x) for part in parts)),
            np.broadcast_shapes(op.shape(*[()] * len(args)), *(part.varies for part in parts)),
            op.step if isinstance(op, ir.Pointwise) else None,
            frozenset().union(*(part.sites for part in parts)),
        )
        follows_a_bend, is_a_sum = not bent.isdisjoint(args), isinstance(op, ir.Affine)
        stays = (
            len(args) == 1
            if is_a_sum and follows_a_bend
            else not follows_a_bend and (is_a_sum or len(args) == 1)
        )
        made = op(*args) if stays else ir.Pointwise(*joined[1:4])(joined.base)
        bypassed.update(() if stays else joined.sites)
        # What a model has rounded stays as it is, since later sums are exact on it.
        if joined.step is None:
            activations[made] = joined
            if follows_a_bend or not is_a_sum:
                bent.add(made)
        return made

    # A change at a site between two bends would not reach the second, so it is given up.
    return graph.rewritten(rule).rewritten(lambda node, args, _: args[0] if node.op in bypassed else None)
