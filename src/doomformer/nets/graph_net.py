"""A net that is a tensor graph."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.circuit import LANE, Circuit
from doomformer.circuit.netlist import MAX_HEIGHT
from doomformer.ir import TensorGraph
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import Part, Role
from doomformer.lowering import lower
from doomformer.nets.net import Net, State, Values, check_range, join_batches

_VALUES_AT_ONCE = 1 << 17
"""A batch is evaluated so many values of its largest node at a time."""


@dataclass(frozen=True)
class Site:
    """A named value that an intervention can change."""

    shape: tuple[int, ...]
    """(units,) or (heads, units)"""
    lo: int
    hi: int
    role: Part = "branch"
    """All of a pass flows through a stream. After a readout, no other position is looked at either."""
    saturates: bool = True
    """Whether a changed value stops at `lo` and `hi`, as the net's own values do."""
    causal: bool = False
    """Whether its units are positions, of which those still ahead stay 0."""
    unit: Sequence[Floats] | None = field(default=None, repr=False, compare=False)
    """In a converted net, a count of each element stands for the float unit[0] + unit[1] · count."""
    layout: Ints | None = field(default=None, repr=False, compare=False)
    """There, the element at each (position, unit), or -1 for one that no output depends on."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class GraphNet(Net):
    """One pass takes the graph's ports, flat and end to end."""

    def __init__(self, graph: TensorGraph) -> None:
        self.graph = graph
        ports = graph.inputs.values()
        ends = np.cumsum([0, *(port.size for port in ports)]).tolist()
        self.columns = dict(zip(graph.inputs, map(slice, ends, ends[1:]), strict=False))
        """Where each port is in the input."""
        self._lo, self._hi = (
            np.concatenate([port.full_bounds[end].ravel() for port in ports]) for end in (0, 1)
        )
        self.stateful = any(isinstance(node.op, ir.Cache) for node in graph.needed())
        self._rows_at_once = max(_VALUES_AT_ONCE // max(node.size for node in graph.nodes), 4)

    @property
    def input_size(self) -> int:
        return self._lo.size

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one sample."""
        first, *others = self.graph.inputs.values()
        return (self.input_size,) if others else first.shape

    def port(self, role: Role) -> ir.Node | None:
        """The first with this role."""
        return next(
            (port for port in self.graph.inputs.values() if port.op.parameters()["role"] == role), None
        )

    def check(self, x: ArrayLike) -> Ints:
        return check_range(super().check(x), self._lo, self._hi)

    def drive_batch(self, batch: Ints) -> Ints:
        return self.drive(batch)

    def evaluate(self, x: Ints, state: State) -> Values:
        return {name: value[0, ...] for name, value in self.forward(x[None], state).items()}

    def evaluate_batch(self, batch: Ints, state: State) -> Values:
        has_its_own_reference = type(self).evaluate is not GraphNet.evaluate
        if self.stateful or has_its_own_reference:
            return super().evaluate_batch(batch, state)
        return join_batches(list(self.in_parts(batch)))

    def in_parts(self, batch: Ints) -> Iterator[Values]:
        """The named values of a checked batch of a net without state, a few rows at a time."""
        step = self._rows_at_once
        return (self.forward(batch[at : at + step], {}) for at in range(0, len(batch), step))

    def forward(self, batch: Ints, state: State) -> Values:
        """One pass on each row of a checked batch, where each row has a state of its own."""
        return self.graph.evaluate(self.by_port(self.drive(batch)), state)

    def by_port(self, batch: Ints) -> dict[str, Ints]:
        ports = self.graph.inputs
        return {
            name: batch[:, own].reshape(len(batch), *ports[name].shape) for name, own in self.columns.items()
        }

    def lower(self, circuit: Circuit) -> None:
        lower(self.graph, circuit)

    @cached_property
    def sites(self) -> Mapping[str, Site]:
        """Where it can be intervened on, in the order of computation."""
        named = [(node, node.op) for node in self.graph.needed() if isinstance(node.op, ir.Name)]
        return {op.name: _site(node, op, op.part) for node, op in named if op.part}

    @property
    def passes(self) -> int:
        """The most that one run takes."""
        return position.bounds.hull[1] + 1 if (position := self.port("position")) else 1

    def position_of(self, rows: Ints) -> Ints:
        """Each row's place in its sequence. Position 0 owes nothing to earlier rows."""
        position = self.port("position")
        return (
            rows[:, self.columns[position.op.parameters()["name"]].start]
            if position
            else np.zeros(len(rows), np.int64)
        )

    def rows(self, x: str | Sequence[int] | Ints) -> Ints:
        """The passes of one run: a sequence's tokens, or a single input vector."""
        return np.atleast_2d(self.check(x))


def _site(node: ir.Node, op: ir.Name, part: Part) -> Site:
    """A value without limits has no bit width, so even a small net's can go past its own bounds."""
    most = max(LANE, *map(abs, node.bounds.hull))
    lo, hi = op.limits or (-most, most)
    if not op.unit or op.held:
        shape = node.shape if len(node.shape) == 2 and op.limits else (node.size,)
        return Site(shape, lo, hi, part, op.limits is not None, op.causal)
    zero, step = (np.broadcast_to(own, node.shape).ravel() for own in op.unit)
    ends = np.append(node.bounds.hull, np.rint(-zero[step != 0] / step[step != 0]))
    # A value stays within what a conveyor's floor holds, but has room for 0.
    if saturates := node.span <= MAX_HEIGHT:
        lo, hi = (int(ends.min()), int(ends.max())) if np.ptp(ends) <= 4 * MAX_HEIGHT else node.bounds.hull
    return Site((node.size,), lo, hi, part, saturates, False, (zero, step), _layout(node, op))


def _layout(node: ir.Node, op: ir.Name) -> Ints:
    """The units are a convolution's channels, and otherwise the last axis."""
    places = node.places
    if op.kept:
        places = np.full([len(own) for own in op.kept], -1)
        places[np.ix_(*op.kept)] = node.places
    source = node
    while source.args and not isinstance(source.op, WeightedSum):
        if isinstance(source.op, ir.Take) and source.size == source.args[0].size:
            break  # its axes were swapped, as a ViT's patches are
        source = source.args[0]
    if isinstance(source.op, ir.Conv) and places.shape[:2] == (1, source.shape[0]) and places.ndim > 2:
        return places.reshape(source.shape[0], -1).T
    return places.reshape(-1, *places.shape[-1:] or [1])
