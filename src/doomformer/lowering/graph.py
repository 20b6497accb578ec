"""Walks a graph, and builds each node in dolls."""

from collections.abc import Mapping

from doomformer import ir
from doomformer.circuit import Circuit, Signal, Sums
from doomformer.circuit.floors import STRIDE
from doomformer.circuit.lanes import cheapest
from doomformer.ir import Node, TensorGraph
from doomformer.ir.moves import Passing
from doomformer.lowering.matrices import conveyed_nodes, on_conveyors
from doomformer.lowering.operators import Lowered, lower_operator

DIGITS = STRIDE + 1
"""The base of inputs that are written as digits. A digit in it sets a floor directly."""


def lower(
    graph: TensorGraph, circuit: Circuit, given: Mapping[str, Signal] | None = None
) -> dict[str, Lowered]:
    """Names the graph's values in the circuit, and gives them. Ports that are not `given` become its inputs."""
    readers, conveyed = graph.readers(), conveyed_nodes(graph, circuit.weights)
    values: dict[Node, Lowered] = {}
    for name, node in graph.inputs.items():
        assert isinstance(node.op, ir.Input)
        copied = node.op.role == "copies"
        as_digits = node.span > STRIDE and (
            copied or (not circuit.in_world and _only_summed(node, readers, conveyed))
        )
        values[node] = (
            given[name]
            if given and name in given
            else circuit.input(name, node.shape, *node.bounds, DIGITS if as_digits else None)
        )

    for node in readers:
        if node in values:
            continue
        if node.layer != circuit.layer_name:
            circuit.layer(node.layer)
        args = [value if isinstance(value := values[arg], Sums) else cheapest(value) for arg in node.args]
        carried = on_conveyors(node, args[0]) if node in conveyed else None
        values[node] = lower_operator(node.op, node, circuit, *args) if carried is None else carried
    return {name: values[node] for name, node in graph.named.items()}


def _only_summed(node: Node, readers: Mapping[Node, list[Node]], conveyed: set[Node]) -> bool:
    """Then its digits take far fewer lines than its every count would."""

    def sums(reader: Node) -> bool:
        if reader in conveyed or (isinstance(reader.op, ir.Affine) and len(reader.args) > 1):
            return True
        passes = isinstance(reader.op, Passing | ir.Take | ir.Staircase) and not isinstance(
            reader.op, ir.Name
        )
        return passes and reader.levels == node.span and _only_summed(reader, readers, conveyed)

    return all(map(sums, readers[node]))
