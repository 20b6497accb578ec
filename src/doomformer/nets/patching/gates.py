"""The arithmetic of an intervention, as nodes of a tensor graph.

A site's controls are rows of integers as wide as the site, and rows of zeros change nothing:

    cut          the share to take away, in 1/ONE. Just 0 or 1 if the site is not open to scaling
    offset       added after that
    directions   each of length UNIT, projected out one after the other before all else

Where counts have float units, a direction is two rows: the one that measures the value, and the one that is
then taken from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from doomformer import ir
from doomformer.arrays import Ints
from doomformer.ir import Node, TensorGraph
from doomformer.ir.nonlinear import floor_divide
from doomformer.nets.graph_net import GraphNet, Site

ONE = 64
MAX_GAIN = 4
UNIT = 128
SKEW = 32
"""How many times as long as the first of those rows the second may be."""
FINE = 8
"""A value's part along a direction is kept in this many parts of a count."""


@dataclass(frozen=True)
class Opening:
    """What the gates at a site can do, beyond replacing values and adding to them."""

    scales: bool = False
    directions: int = 0

    def __or__(self, other: "Opening") -> "Opening":
        return Opening(self.scales or other.scales, max(self.directions, other.directions))

    @property
    def whole(self) -> int:
        """The cut that leaves nothing."""
        return ONE if self.scales else 1

    def bounds(self, site: Site) -> tuple[Ints, Ints]:
        """The least and the most of each control."""
        cut = (ONE - MAX_GAIN * ONE, ONE + MAX_GAIN * ONE) if self.scales else (0, 1)
        span = site.hi - site.lo
        direction = [(-UNIT, UNIT), *[(-SKEW * UNIT, SKEW * UNIT)] * bool(site.unit)]
        ends = np.array([cut, (-span, span), *direction * self.directions])
        return ends[:, :1].repeat(site.size, 1), ends[:, 1:].repeat(site.size, 1)


def with_gates(net: GraphNet, openings: Mapping[str, Opening]) -> TensorGraph:
    """The net's graph with a port "SITE.controls" for each open site, before its own ports."""
    gated, controls = TensorGraph(), {}
    for name, opening in openings.items():
        lo, hi = opening.bounds(net.sites[name])
        controls[name] = gated.add(ir.Input(f"{name}.controls", lo.shape, lo, hi, "controls"))

    def rule(node: Node, args: list[Node], _: TensorGraph) -> Node | None:
        if isinstance(op := node.op, ir.Name) and op.name in openings:
            changed = _gate(args[0].reshape(-1), controls[op.name], net.sites[op.name], openings[op.name])
            return replace(op, held=True)(changed.reshape(*node.shape))
        return args[0] if isinstance(op, ir.Assume) and op.unless in openings else None

    return net.graph.rewritten(rule, gated)


def _gate(x: Node, controls: Node, site: Site, opening: Opening) -> Node:
    def saturated(x: Node) -> Node:
        limits = [np.array(-(2**40)), np.array(2**40)] if site.unit else None  # the float model has none
        return ir.Rescale(site.lo, site.hi, limits=limits)(x) if site.saturates else x

    rows = 1 + bool(site.unit)
    for row in range(2, controls.shape[0], rows):
        along = _rounded(ir.Dot()(x, controls[row]), UNIT // FINE)
        x = saturated(x - _rounded(along * controls[row + rows - 1], UNIT * FINE))
    return saturated(_rounded(x * (opening.whole - controls[0]), opening.whole) + controls[1])


def _rounded(x: Node, divisor: int) -> Node:
    return floor_divide(x + divisor // 2, divisor)
