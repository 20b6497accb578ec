"""Walks a graph, and builds each node in dolls."""

from collections.abc import Mapping

from doomformer.circuit import Circuit, Signal, Sums
from doomformer.circuit.lanes import cheapest
from doomformer.ir import Node, TensorGraph
from doomformer.lowering.choices import DIGITS, Choices
from doomformer.lowering.matrices import on_conveyors
from doomformer.lowering.operators import Lowered, lower_operator


def lower(
    graph: TensorGraph, circuit: Circuit, given: Mapping[str, Signal] | None = None
) -> dict[str, Lowered]:
    """Names the graph's values in the circuit, and gives them. Ports not `given` become inputs."""
    choices, values = Choices(graph, circuit.weights, circuit.in_world), dict[Node, Lowered]()
    for name, node in graph.inputs.items():
        base = DIGITS if node in choices.in_digits else None
        values[node] = (
            given[name] if given and name in given else circuit.input(name, node.shape, *node.bounds, base)
        )

    for node in choices.readers:
        if node in values:
            continue
        if node.layer != circuit.layer_name:
            circuit.layer(node.layer)
        args = [value if isinstance(value := values[arg], Sums) else cheapest(value) for arg in node.args]
        carried = on_conveyors(node, args[0]) if node in choices.conveyed else None
        values[node] = lower_operator(node.op, node, circuit, *args) if carried is None else carried
    return {name: values[node] for name, node in graph.named.items()}
