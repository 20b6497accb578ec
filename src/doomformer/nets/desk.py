"""A net as `doomformer build` lays it out, for a player to work at a desk."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doomformer import ir
from doomformer.arrays import Ints
from doomformer.circuit import Circuit, Netlist, ops
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.circuit.netlist import PORTABLE_LANE
from doomformer.circuit.portable import split_long_lanes
from doomformer.errors import RangeError
from doomformer.ir import Node, TensorGraph
from doomformer.ir.cost import Cost
from doomformer.ir.graph import Array, Levels
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import Passing
from doomformer.lowering import lower
from doomformer.lowering.matrices import as_signal
from doomformer.lowering.operators import Lowered, lower_operator
from doomformer.nets.converted import Converted
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net, State, Values, stack_passes

MARK = "DESK"
"""The lump by which a map says that it holds a `DeskNet`."""
HOLD, CHOICE, LATCHES = "desk/hold", "desk/choice", "latches"
"""The input that closes each latch, the one-hot of the likeliest class, and the layers of the latches."""
_LATCH_ELEMENTS, _LATCH_COUNTS, _INPUT_ELEMENTS = 2048, 40_000, 48
"""The most that get one latch, and the most inputs. Each element takes four dolls, and each count 4 steps."""
_SHORT_LANE = 32
_SMALLEST_SIDE, _FLAT_SIDE = 5, 7
_MOST_CLASSES = 1024


@dataclass(frozen=True, eq=False)
class Latch(Passing):
    """Gives its first argument, or what it gave a pass ago while the second is 1."""

    name: str

    holds_its_result = True

    def evaluate_with(self, state: State, *args: Array) -> Array:
        state[self.name] = state.get(self.name, args[0]) if args[1].any() else args[0]
        return np.asarray(state[self.name])

    def levels(self, node: Node, levels: Levels) -> int:
        return node.span

    def cost(self, node: Node, levels: Levels) -> Cost:
        return Cost(dolls=4, steps=4 * node.span, counts=6 * node.span) * node.size


@lower_operator.register
def _(op: Latch, node: Node, circuit: Circuit, x: Lowered, hold: Lowered) -> Lowered:
    new = as_signal(x)
    old = circuit.register(op.name, new.shape, new.lo, new.hi, new.lo)
    circuit.assign(op.name, kept := ops.hold(ops.select(as_signal(hold), old, new)))
    return kept


class DeskNet(Net):
    """The same net, in which dolls also pick a classifier's class, and latches can stop each layer's output.

    A host leaves the latches open, so it takes and gives what the net does. Long lanes are split for GZDoom.
    """

    kind = "desk"

    def __init__(self, net: Net) -> None:
        self.net, self.picture = net, _picture_shape(net)
        """The input's (channels, height, width), if it is a picture."""
        self.latched: list[str] = []
        """The names of the values behind the latches."""
        self._graph = self._extended(net) if isinstance(net, GraphNet) and _is_only_a_graph(net) else None

    def __getattr__(self, name: str) -> Any:
        if name == "net" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.net, name)

    @property
    def input_size(self) -> int:
        return self.net.input_size

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.net.input_shape

    def check(self, x: ArrayLike) -> Ints:
        return self.net.check(x)

    def drive(self, x: Ints) -> Ints:
        return np.append(self.net.drive(x), np.zeros(len(self.latched), np.int64))

    def evaluate(self, x: Ints, state: State) -> Values:
        """`x` may end with the holds. While there are none, the net's own reference has the last word."""
        if self._graph is None:
            return self.net.evaluate(x, state)
        assert isinstance(self.net, GraphNet)
        x, holds = x[: self.input_size], x[self.input_size :]
        ports = self.net.by_port(x[None] if holds.size else self.net.drive(x[None]))
        ports[HOLD] = holds[None] if holds.size else np.zeros((1, len(self.latched)), np.int64)
        for part in ("desk", "net"):
            state[part] = dict(state.get(part, {}))
        values = {name: own[0, ...] for name, own in self._graph.evaluate(ports, state["desk"]).items()}
        own = self.net.evaluate(x, state["net"])
        return values if holds.any() else values | own

    def evaluate_batch(self, batch: Ints, state: State) -> Values:
        if self._graph is None:
            return self.net.evaluate_batch(batch, state)
        return stack_passes([self.evaluate(x, state) for x in batch], {})

    def lower(self, circuit: Circuit) -> None:
        circuit.longest = PORTABLE_LANE
        if self._graph is None:
            self.net.lower(circuit)
        else:
            ports = self._graph.inputs.items()
            given = {name: circuit.input(name, port.shape, *port.bounds, _base(port)) for name, port in ports}
            lower(self._graph, circuit, given)

    def netlist(self, opt: int = DEFAULT_OPT, weights: Weights = "auto", in_world: bool = True) -> Netlist:
        netlist = self._portable(opt, weights)
        if weights == "auto" and self._graph and not _suits_gzdoom(netlist):
            try:
                netlist = other if _suits_gzdoom(other := self._portable(opt, "conveyors")) else netlist
            except RangeError:
                return netlist
        return netlist

    def _portable(self, opt: int, weights: Weights) -> Netlist:
        netlist = super().netlist(opt, weights, in_world=True)
        if netlist.tics == 1 or netlist.stateful:  # otherwise its dolls are not in the order of the layers
            netlist = split_long_lanes(netlist)
        if self.picture:
            name, port = next(iter(netlist.inputs.items()))
            lo, hi = port.lo.reshape(self.picture), port.hi.reshape(self.picture)
            port = replace(port, dolls=port.dolls.reshape(-1, *self.picture), lo=lo, hi=hi)
            netlist = replace(netlist, inputs={**netlist.inputs, name: port})
        if self._graph and not any(isinstance(node.op, ir.Cache | ir.Scan) for node in self._graph.nodes):
            netlist = replace(netlist, stateful=False)  # an open latch remembers nothing
        return netlist

    def _extended(self, net: GraphNet) -> TensorGraph:
        cuts, graph, names = _cuts(net.graph), TensorGraph(), list(net.graph.inputs)[:1]
        ports = {node: graph.add(node.op) for node in net.graph.inputs.values()}
        holds = graph.add(ir.Input(HOLD, (len(cuts),), 0, 1)) if cuts else None

        def latch(node: Node, args: list[Node], graph: TensorGraph) -> Node:
            value = ports[node] if node in ports else graph.add(node.op, *args)
            if isinstance(node.op, ir.Name) and node.op.name == "y" and _scores_classes(net):
                _choose(net, value)
            if (isinstance(node.op, ir.Name) and node.op.held) or (node in cuts and node in ports):
                names.append(node.op.parameters()["name"])
            if holds and node in cuts:
                graph.layer, name = LATCHES, f"{names[-1]} out"
                names_left = (name, f"{node.layer} out", f"{name} {len(self.latched)}")
                self.latched.append(name := next(own for own in names_left if own not in graph.named))
                return ir.Name(name)(Latch(f"desk/{name}")(value, holds[cuts.index(node)]))
            return value

        return net.graph.rewritten(latch, graph)

    @property
    def labels(self) -> dict[str, list[str]]:
        """What the elements of some values are called."""
        net, labels = self.net, {}
        if isinstance(net, Converted):
            columns = net.encoding.columns if net.encoding else range(net.input_size)
            for port, own in net.columns.items() if net.feature_names else ():
                labels[port] = [net.feature_names[at] for at in columns[own]]
            for name in {"y", "scores", CHOICE} & set(self._graph.named if self._graph else ()):
                if self._graph and self._graph.named[name].size == len(net.class_names):
                    labels[name] = list(map(str, net.class_names))
        return labels

    def fields(self) -> Mapping[str, Any]:
        return self.net.fields()

    def save(self, path: Any) -> None:
        self.net.save(path)

    def __repr__(self) -> str:
        return repr(self.net)


def _base(port: Node) -> int | None:
    """A fine feature is written as two digits, so that the lane of the higher is short enough to take in."""
    if port.op.parameters()["role"] != "features" or port.span <= _SHORT_LANE:
        return None
    return min(2 ** math.ceil(math.log2(math.sqrt(port.span) + 2)), 256)


def _suits_gzdoom(netlist: Netlist) -> bool:
    return bool(((netlist.hi - netlist.lo) * netlist.units).max(initial=0) <= PORTABLE_LANE)


def _is_only_a_graph(net: GraphNet) -> bool:
    return type(net).lower is GraphNet.lower and not net.port("controls")


def _picture_shape(net: Net) -> tuple[int, int, int] | None:
    """A flat input is a picture if its size is a square, and nothing tells its elements apart."""
    if not isinstance(net, GraphNet) or len(net.graph.inputs) > 1:
        return None
    (port,) = net.graph.inputs.values()
    names, shape = getattr(net, "feature_names", ()), [length for length in net.input_shape if length > 1]
    if math.prod(shape) != port.size or getattr(net, "encoding", None):
        return None
    if len(shape) == 1 and (side := math.isqrt(port.size)) ** 2 == port.size and side >= _FLAT_SIDE:
        alike = all(np.ptp(end) == 0 for end in port.bounds) and not names
        shape = [side, side] if alike or (names and all(n.lower().startswith("pixel") for n in names)) else []
    shape = [1, *shape] if len(shape) == 2 else shape
    is_picture = len(shape) == 3 and shape[0] <= 4 and min(shape[1:]) >= _SMALLEST_SIDE
    return (shape[0], shape[1], shape[2]) if is_picture else None


def _scores_classes(net: GraphNet) -> bool:
    """Outputs that share their units may be compared."""
    if not isinstance(net, Converted) or net.argmax or net.heads:
        return False
    _, zero, step = net.outputs
    several = 1 < zero.size == net.link.classes <= _MOST_CLASSES and np.ptp(zero) + np.ptp(step) == 0
    return bool(several or net.cut is not None)


def _choose(net: GraphNet, y: Node) -> None:
    assert isinstance(net, Converted)
    y.graph.layer = "argmax"
    ir.Name(CHOICE)(ir.Argmax()(net.class_scores(y)))


def _price(node: Node) -> int:
    """A name may widen the bounds, but no more dolls or steps come of that."""
    return _price(node.args[0]) if isinstance(node.op, ir.Name) else node.size * node.span


def _cuts(graph: TensorGraph) -> list[Node]:
    """Before each layer, the cheapest node that all of the data goes through, if one is cheap enough.

    All that follows such a node sees a value which it could also have had without a latch, so bounds hold.
    """
    readers, cuts = graph.readers(), list[Node]()
    unread: dict[Node, int] = {}
    passed, has_summed = list[Node](), False
    for node in graph.inputs.values():
        if node.op.parameters()["role"] in ("features", "token"):
            unread[node] = len(readers[node])
    for node in readers:
        read = [arg for arg in set(node.args) if arg in unread]
        embeds = isinstance(node.op, ir.Table) and node.op.values.ndim > 1
        if read and (embeds or isinstance(node.op, WeightedSum | ir.Scan)):
            cuts += [min(reversed(passed), key=_price)] if passed else []
            passed, has_summed = [], True
        if read:
            unread[node] = len(readers[node])
            for arg in read:
                unread[arg] -= 1
        unread = {own: left for own, left in unread.items() if left}
        most = _LATCH_ELEMENTS if has_summed else _INPUT_ELEMENTS
        if list(unread) == [node] and node.size <= most and 0 < _price(node) <= _LATCH_COUNTS:
            passed += [node] * (node.span <= PORTABLE_LANE // 2)
    return cuts
