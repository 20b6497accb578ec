"""A NIR graph as one population of float neurons, stepped by the forward Euler rule."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from doomformer.arrays import Bools, Floats
from doomformer.errors import InputError, RangeError
from doomformer.ir import Shape, Window
from doomformer.nets.spiking import MAX_NEURONS, check_size

NEURONS = "LIF", "CubaLIF", "IF", "LI", "CubaLI", "I"
WIRES = (
    "Input",
    "Output",
    "Affine",
    "Linear",
    "Scale",
    "Flatten",
    "Conv1d",
    "Conv2d",
    "SumPool2d",
    "AvgPool2d",
)
MAX_INPUTS = 100_000


@dataclass(frozen=True)
class FloatNeurons:
    """As in `SpikingNet`, with potentials counted from rest. One that never fires has threshold infinity."""

    input_weights: Floats
    forward_weights: Floats
    recurrent_weights: Floats
    bias: Floats
    decay: Floats
    current_decay: Floats
    threshold: Floats
    reset: Floats
    layers: list[slice]
    outputs: slice

    @cached_property
    def _sparse(self) -> list[Any]:
        forward = (self.forward_weights[layer] for layer in self.layers)
        return list(map(sparse.csr_array, (self.input_weights, self.recurrent_weights, *forward)))

    def run(self, inputs: Floats) -> tuple[Floats, Floats, Bools]:
        """The currents, potentials and spikes of every step, from rest."""
        currents, potentials = np.zeros((2, len(inputs), self.bias.size))
        current, kept, spikes = np.zeros((3, self.bias.size))
        from_inputs, recurrent, *forward = self._sparse
        for step, x in enumerate(inputs):
            current = current * self.current_decay + from_inputs @ x + self.bias
            current += recurrent @ spikes
            for layer, weights in zip(self.layers, forward, strict=True):
                current[layer] += weights @ spikes
                potentials[step, layer] = kept[layer] * self.decay[layer] + current[layer]
                spikes[layer] = potentials[step, layer] > self.threshold[layer]
            currents[step], kept = current, np.where(spikes, self.reset, potentials[step])
        return currents, potentials, potentials > self.threshold


def read_graph(graph: Any, dt: float) -> FloatNeurons:
    """An edge that closes a loop takes a step; every other one acts at once."""
    nodes, edges = _flattened(graph)
    kinds = {name: type(node).__name__ for name, node in nodes.items()}
    if unknown := [f"{name} ({kind})" for name, kind in kinds.items() if kind not in NEURONS + WIRES]:
        raise InputError(f"cannot import {', '.join(unknown)}; use only {', '.join(NEURONS + WIRES[2:])}")
    entry, exit_ = (only(graph, kind) for kind in ("Input", "Output"))
    shapes = {entry: tuple(map(int, np.ravel(nodes[entry].input_type["input"])))}
    if (width := math.prod(shapes[entry])) > MAX_INPUTS:
        raise RangeError(f"the graph has {width:,} inputs; give it at most {MAX_INPUTS:,}")
    # A node's constants may be single numbers, so its size is that of what reaches it.
    wires: dict[str, tuple[Any, Floats]] = {}
    for name in _downstream(entry, edges)[1:]:
        shape = next(shapes[src] for src, dst in edges if dst == name and src in shapes)
        try:
            matrix, bias = _wire(nodes[name], shape)
        except ValueError as error:
            raise InputError(
                f"{name} does not fit the {shape} that reaches it ({error}); export it again"
            ) from None
        wires[name], shapes[name] = (matrix, bias.reshape(-1, 1)), bias.shape
    order = [name for name in wires if kinds[name] in NEURONS]
    bounds = np.cumsum([0, *(math.prod(shapes[name]) for name in order)]).tolist()
    if not order or bounds[-1] > MAX_NEURONS:
        raise RangeError(f"the input leads to {bounds[-1]:,} neurons; give a graph with 1 to {MAX_NEURONS:,}")
    check_size(bounds[-1], width)
    layers = dict(zip(order, (slice(*pair) for pair in pairwise(bounds)), strict=True))
    every = sparse.eye_array(bounds[-1] + width + 1, format="csr")

    def arriving(name: str, via: tuple[str, ...] = ()) -> Any:
        """The sum into a node, as a sparse matrix over all neurons, the inputs and 1."""
        if name in via:
            raise InputError(f"{name} lies on a loop without neurons; put neurons on it")
        return reduce(operator.add, [leaving(src, (*via, name)) for src, dst in edges if dst == name])

    def leaving(name: str, via: tuple[str, ...]) -> Any:
        if name == entry or kinds[name] in NEURONS:
            return every[layers.get(name, slice(bounds[-1], -1))]
        matrix, bias = wires[name]
        return matrix @ arriving(name, via) + sparse.csr_array(bias) @ every[-1:]

    parts = [_discretised(name, nodes[name], arriving(name).toarray(), shapes[name], dt) for name in order]
    spans, readout = list(layers.values()), arriving(exit_).toarray()
    outputs = next(
        (span for name, span in layers.items() if np.array_equal(readout, leaving(name, ()).toarray())), None
    )
    if outputs is None:  # weights come last, so their sums get neurons that keep nothing
        outputs = slice(bounds[-1], bounds[-1] + len(readout))
        spans.append(outputs)
        parts.append((readout, *np.full((len(readout), 4), [0, 0, np.inf, 0]).T))
    weights, decay, current_decay, threshold, reset = map(np.concatenate, zip(*parts, strict=True))
    if not np.isfinite(weights).all():
        raise InputError("the graph has weights or constants that are not finite; export it again")

    among = np.pad(weights[:, : bounds[-1]], ((0, 0), (0, len(weights) - bounds[-1])))
    if among[:, np.isinf(threshold)].any():
        raise InputError("neurons that do not spike may lead only to the output; take out what follows them")
    layer = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
    onward = layer[:, None] > layer
    forward, recurrent = among * onward, among * ~onward
    from_inputs, bias = weights[:, bounds[-1] : -1], weights[:, -1]
    return FloatNeurons(
        from_inputs, forward, recurrent, bias, decay, current_decay, threshold, reset, spans, outputs
    )


def _wire(node: Any, shape: Shape) -> tuple[Any, Floats]:
    """A node's sparse matrix, and its bias in the shape of its result. Neurons pass their input on here."""
    kind, size = type(node).__name__, math.prod(shape)
    if kind in ("Affine", "Linear"):
        weight = np.asarray(node.weight, float)
        if weight.shape[-1] != size:
            raise ValueError(f"its weights have shape {weight.shape}")
        matrix = sparse.csr_array(weight.reshape(-1, size))
        return matrix, _each(getattr(node, "bias", 0), matrix.shape[:1])
    if not kind.startswith(("Conv", "SumPool", "AvgPool")):
        scale = _each(getattr(node, "scale", 1), shape).ravel()
        return sparse.diags_array(scale, format="csr"), np.zeros(size if kind == "Flatten" else shape)

    rank = int(kind[-2])
    plane = (
        shape[-rank:] if getattr(node, "input_shape", None) is None else np.ravel(node.input_shape).tolist()
    )
    shape = np.empty(size, "V0").reshape(-1, *plane).shape
    if "Pool" in kind:
        kernel = np.ones((shape[0], 1, *np.broadcast_to(node.kernel_size, rank)))
        kernel /= kernel[0].size if kind == "AvgPool2d" else 1
    elif (kernel := np.asarray(node.weight, float)).shape[1] * node.groups != shape[0]:
        raise ValueError(f"it takes {kernel.shape[1] * node.groups} channels")
    dilation, padding = getattr(node, "dilation", 1), node.padding
    if isinstance(padding, str | bytes):
        total = (np.array(kernel.shape[2:]) - 1) * dilation * (padding in ("same", b"same"))
        padding = np.column_stack([total // 2, total - total // 2])
    window = Window.of(kernel.shape[2:], node.stride, padding, dilation)
    bias = np.reshape(_each(getattr(node, "bias", 0), kernel.shape[:1]), (-1, *[1] * rank))
    return window.unroll(kernel, shape), bias + np.zeros(window.checked_positions(shape))


def _each(constant: Any, shape: Shape) -> Floats:
    """From one number, one an element, or any that broadcast."""
    array = np.asarray(0 if constant is None else constant, float)
    return array.reshape(shape) if array.size == math.prod(shape) else np.broadcast_to(array, shape)


def _discretised(name: str, node: Any, arriving: Floats, shape: Shape, dt: float) -> tuple[Floats, ...]:
    """Weights, decay, current decay, threshold and reset."""
    if np.size(node.r) > len(arriving) or len(arriving) % np.size(node.r):
        raise InputError(
            f"{name} has {np.size(node.r)} neurons but gets {len(arriving)} values; export it again"
        )

    def constant(field: str, absent: float) -> Floats:
        return _each(getattr(node, field, absent), shape).ravel()

    tau, tau_syn = constant("tau" if hasattr(node, "tau") else "tau_mem", np.inf), constant("tau_syn", dt)
    if not (shortest := np.minimum(tau, tau_syn).min()) >= dt * (1 - 1e-6):
        raise InputError(
            f"{name} has a time constant of {shortest:g}, shorter than dt = {dt:g}; "
            "give the dt that the net was trained with"
        )
    leak, threshold, reset = constant("v_leak", 0), constant("v_threshold", np.inf), constant("v_reset", 0)
    # A neuron starts at v_leak if it can rest there. One that fires by itself starts at v_reset.
    start = np.where((leak < threshold) & np.isfinite(threshold), leak, reset)
    if not np.all((start < threshold) & (reset <= threshold) & ((leak == start) | (tau_syn == dt))):
        raise InputError(f"{name} needs v_reset below its threshold and, with a synaptic current, v_leak too")
    gain = constant("r", 1) * np.where(np.isinf(tau), dt, dt / tau) * constant("w_in", 1) * dt / tau_syn
    weights = arriving * gain[:, None]
    weights[:, -1] += (leak - start) * dt / tau
    return weights, (1 - dt / tau).clip(0), (1 - dt / tau_syn).clip(0), threshold - start, reset - start


def only(graph: Any, kind: str) -> str:
    names: list[str] = [name for name, node in graph.nodes.items() if type(node).__name__ == kind]
    if len(names) != 1:
        raise InputError(f"a graph has {len(names)} {kind} nodes; give it exactly one")
    return names[0]


def _flattened(graph: Any, prefix: str = "") -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """With every inner graph opened up. Its own Input and Output nodes pass values on."""
    nodes: dict[str, Any] = {}
    edges: list[tuple[str, str]] = []
    entries, exits = {}, {}
    for name, node in graph.nodes.items():
        if type(node).__name__ == "NIRGraph":
            inner_nodes, inner_edges = _flattened(node, f"{prefix}{name}.")
            nodes |= inner_nodes
            edges += inner_edges
            entries[name], exits[name] = (f"{name}.{only(node, kind)}" for kind in ("Input", "Output"))
        else:
            nodes[prefix + name] = node
    return nodes, edges + [(prefix + exits.get(a, a), prefix + entries.get(b, b)) for a, b in graph.edges]


def _downstream(entry: str, edges: list[tuple[str, str]]) -> list[str]:
    """What `entry` leads to, with each node before those that it feeds, loops aside."""
    seen, finished = set(), []

    def visit(name: str) -> None:
        seen.add(name)
        for src, dst in edges:
            if src == name and dst not in seen:
                visit(dst)
        finished.append(name)

    visit(entry)
    return finished[::-1]
