"""What each node of a graph takes in one map, reckoned without building it."""

from doomformer.circuit.builder import Weights
from doomformer.ir import Node, TensorGraph
from doomformer.ir.cost import Cost
from doomformer.ir.linear import WeightedSum
from doomformer.lowering.matrices import conveyed_nodes


def costs(graph: TensorGraph, weights: Weights) -> dict[Node, Cost]:
    conveyed = conveyed_nodes(graph, weights)
    return {
        node: op.cost_on_conveyors(node)
        if isinstance(op := node.op, WeightedSum) and node in conveyed
        else op.cost(node)
        for node in graph.needed()
    }
