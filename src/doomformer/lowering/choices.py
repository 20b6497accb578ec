"""What goes on conveyors and what is written as digits, and what each node then takes. Nothing is built."""

from collections.abc import Mapping

import numpy as np

from doomformer import ir
from doomformer.circuit.builder import Weights
from doomformer.circuit.conveyors import MAX_SPAN
from doomformer.circuit.floors import STRIDE, digit_base
from doomformer.circuit.netlist import LANE, MAX_HEIGHT
from doomformer.ir import Node, TensorGraph
from doomformer.ir.cost import Cost
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import Passing, source_of
from doomformer.ir.nonlinear import POINT

DIGITS = STRIDE + 1
"""The base of inputs that are written as digits. A digit in it sets a floor directly."""
SMALL = 150_000
"""A net whose matrices all take fewer steps stays on lines, and so takes one tic."""
_WIDE = 1024
_DIVIDED = 64
"""A sum that is divided counts this many times as large, since a belt divides for nothing."""
_GAIN = 2.5
"""Conveyors cost time even when nothing changes, so they must take this many times less memory."""


class Choices:
    def __init__(
        self, graph: TensorGraph, weights: Weights, in_world: bool = False, in_tiles: bool = False
    ) -> None:
        self.readers, self._in_tiles = graph.readers(), in_tiles
        self.conveyed: set[Node] = set()
        self.in_digits: set[Node] = set()
        """Ports."""
        self.levels = self._levels()
        self.conveyed = self._conveyed(weights)
        self.in_digits = {
            port
            for port in graph.inputs.values()
            if port.span > STRIDE
            and (port.op.parameters()["role"] == "copies" or (not in_world and self._only_summed(port)))
        }
        self.levels = self._levels()

    def cost(self, node: Node) -> Cost:
        if isinstance(node.op, WeightedSum) and node in self.conveyed:
            return node.op.cost_on_conveyors(node, self.levels)
        base, digits = digit_base(node.span)
        if node in self.in_digits:
            return Cost(dolls=digits, counts=digits * base) * node.size
        if self._counts_by_digits(node):  # each further digit is another rider, less the digits above it
            lane = self._sums_under(node).span * getattr(self._sums_under(node).op, "divisor", 1) * 3 / 65536
            return Cost(dolls=1, steps=base, counts=lane) * (node.size * (digits - 1))
        return node.op.cost(node, self.levels)

    def total(self) -> Cost:
        return sum(map(self.cost, self.readers), Cost())

    def _levels(self) -> dict[Node, int]:
        levels: dict[Node, int] = {}
        for node in self.readers:
            base, digits = digit_base(node.span)
            by_digits = node in self.in_digits or node in self.conveyed or self._counts_by_digits(node)
            by_digits |= self._shifts_a_wide_value(node)
            is_copied_wide = self._in_tiles and node.span > _WIDE
            by_digits |= is_copied_wide and not isinstance(node.op, ir.Table | ir.Staircase | Passing)
            by_digits |= node.span > LANE and isinstance(node.op, ir.Input | ir.Rescale)
            levels[node] = min(digits * (base - 1), node.span) if by_digits else self._as_read(node, levels)
        return levels

    def _as_read(self, node: Node, levels: Mapping[Node, int]) -> int:
        """A sum can be read from its terms. A table of a sum or of digits reads a doll that holds it."""
        if getattr(node.op, "holds_its_result", False) and node.args:
            return min(node.span, round(node.op.cost(node, levels).steps / node.size) + 1)
        if isinstance(node.op, ir.Staircase | ir.Table | ir.Rescale):
            (x,) = node.args
            base, digits = digit_base(x.span)
            is_whole = getattr(source_of(x).op, "holds_its_result", False) or levels[x] == digits * (base - 1)
            if is_whole and not (_is_even(node) and node.span == x.span):
                return node.op.levels(node, {x: x.span})
        return node.op.levels(node, levels)

    def _shifts_a_wide_value(self, node: Node) -> bool:
        return isinstance(node.op, ir.Rescale) and _is_even(node) and node.span > 4 * _WIDE

    def _sums_under(self, node: Node) -> Node:
        node = node.args[0]
        return self._sums_under(node) if isinstance(node.op, Passing) else node

    def _counts_by_digits(self, node: Node) -> bool:
        return _is_even(node) and self._sums_under(node) in self.conveyed

    def _conveyed(self, weights: Weights) -> set[Node]:
        """Once a net takes more than a tic, one more matters less."""
        on_lines = {}
        for node in self.readers if weights != "lines" else ():
            if not isinstance(op := node.op, WeightedSum):
                continue
            steps = op.cost(node, self.levels).weight
            size = np.inf if weights == "conveyors" else steps * (1 if op.divisor == 1 else _DIVIDED)
            possible = node.args[0].span <= MAX_HEIGHT and node.span * op.divisor <= MAX_SPAN
            if possible and (
                weights == "conveyors"
                or (
                    size > SMALL / 16
                    and self.levels[node.args[0]] > 1
                    and steps > _GAIN * op.cost_on_conveyors(node, self.levels).weight
                )
            ):
                on_lines[node] = size
        return set(on_lines) if max(on_lines.values(), default=0) > SMALL else set()

    def _only_summed(self, node: Node) -> bool:
        """Then its digits take far fewer lines than its every count would."""

        def sums(reader: Node) -> bool:
            if reader in self.conveyed or (isinstance(reader.op, ir.Affine) and len(reader.args) > 1):
                return True
            holds = isinstance(reader.op, ir.Name) and reader.op.held
            passes = isinstance(reader.op, Passing | ir.Take | ir.Affine) or (
                _is_even(reader) and reader.span == node.span
            )
            return passes and not holds and self._only_summed(reader)

        return all(map(sums, self.readers[node]))


def _is_even(node: Node) -> bool:
    """Whether it is a staircase whose gaps are one power of two."""
    if isinstance(node.op, ir.Rescale):
        return bool(np.all(node.op.multiplier == 2**POINT))
    if not isinstance(node.op, ir.Staircase) or node.op.thresholds.shape[-1] < 2:
        return False
    gaps = np.diff(node.op.thresholds[(0,) * (node.op.thresholds.ndim - 1)])
    return bool(np.ptp(gaps) == 0 and gaps[0] > 0 and not gaps[0] & gaps[0] - 1)
