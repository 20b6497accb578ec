"""Which values get more bits than others.

A value's rounding adds an error that falls fourfold with each bit, and lines that double. The fewest lines
for a given error come with levels in proportion to the cube root of sensitivity over cost.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.circuit.netlist import MAX_HEIGHT
from doomformer.frontends.trees import Forest
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import source_of
from doomformer.progress import progress
from doomformer.quantize.counts import Precision
from doomformer.quantize.needs import Readers, consumers, is_a_move
from doomformer.quantize.statistics import Statistics

_FEWEST_BITS = 3
_ON_A_BELT = 4096
"""The most levels of a belt's sum that are read by their digits, and not one by one."""
_WIDEST = 8192
_TALLEST = MAX_HEIGHT // 1024 * 1024
"""The most levels whose digits a floor holds."""
_NOISE = 2**-10
"""As a share of a value's range."""
_IN_DIGITS = 0.03
"""What a further level costs a value that goes from belt to belt, in the steps that it costs a staircase."""
_A_FLOOR = 0.25
"""The same for a matrix's input, which takes a line for each distinct weight that it has."""
_READING = {ir.Multiply: 3, ir.Dot: 3, ir.Max: 3, ir.Softmax: 4}


def precision_of(bits: float, in_digits: bool = False, most: int = _ON_A_BELT) -> Precision:
    """For one value. Past the `most` levels, only its weights get finer."""
    top = min(2 ** max(bits, _FEWEST_BITS), most)
    for cheap in 64, 512:  # two or three digits of base 8 take the fewest lines
        top = cheap if cheap * (1 / 4 if in_digits else 1) < top < cheap * 1.5 else top
    whole = round(math.log2(top))
    kinds = [whole] * 4 + [min(whole + 1, 12), min(whole, 12), whole]
    return Precision(max(bits, _FEWEST_BITS), *kinds, top=round(top) - 1)  # type: ignore[arg-type, misc]


class Allocation:
    """`inputs` are a few rows, and `ranges` those of the outputs."""

    def __init__(
        self, statistics: Statistics, inputs: Mapping[str, Array], ranges: Floats, rounds: bool
    ) -> None:
        graph, alike = statistics.graph, defaultdict[Hashable, list[Node]](list)
        readers, exact = graph.readers(), dict[Node, Array]()
        self._shares = dict.fromkeys(readers, (4.0, False))
        """Each node's bits beyond the output's, and whether it goes from belt to belt."""
        if rounds or any(isinstance(node.op, Forest) for node in readers):
            return  # slight noise tells nothing of steps
        graph.evaluate(inputs, hook=lambda node, args: exact.setdefault(node, node.op.evaluate(*args)))
        for node in readers:
            if not (node.integers or is_a_move(node) or isinstance(node.op, ir.Constant | ir.Max)):
                alike[statistics.keys[node]].append(node)
        errors = np.array(
            [_error(own, statistics, exact, ranges) for own in progress(alike.values(), "weighing")]
        )
        bits = np.log2(errors / [sum(_cost(node, readers) for node in own) for own in alike.values()]) / 3
        bits += np.log2(np.sum(errors * 4.0**-bits) * 12 / _NOISE**2) / 2
        shares = {
            node: (float(extra), not any(_staircases(other, readers) for other in own))
            for own, extra in zip(alike.values(), bits, strict=True)
            for node in own
        }
        for node in readers:
            self._shares[node] = shares.get(node) or max(
                map(self._shares.__getitem__, node.args), default=(0, True)
            )

    def precision(self, bits: float, wide: bool, node: Node) -> Precision:
        """Such that all errors together are about as if the output alone were rounded to so many bits."""
        extra, in_digits = self._shares[node]
        if wide:
            return replace(precision_of(bits + extra, in_digits, _TALLEST), wide=True, room=0.25)
        is_wide = isinstance(source_of(node).op, ir.Input | ir.Pointwise | ir.Multiply | ir.Dot)
        return precision_of(bits + extra, in_digits, _WIDEST if is_wide else _ON_A_BELT)


def _error(nodes: list[Node], statistics: Statistics, exact: Mapping[Node, Array], ranges: Floats) -> float:
    """The square of what noise in these nodes does to the output. Rows that suffer much count most."""
    seen, random = statistics.range(nodes[0]), np.random.default_rng(0)
    size = np.maximum(seen.hi - seen.lo, np.mean(seen.hi - seen.lo)) * _NOISE
    changed: dict[Node, Array] = {}
    for node, value in exact.items():
        if not changed.keys().isdisjoint(node.args):
            changed[node] = value = node.op.evaluate(*(changed.get(arg, exact[arg]) for arg in node.args))
        if node in nodes:
            is_rounded = (value > node.op.lo) & (value < node.op.hi) if isinstance(node.op, ir.Clip) else 1
            changed[node] = value + size * is_rounded * random.uniform(-0.5, 0.5, value.shape)
    y = statistics.graph.named["y"]
    shares = np.nan_to_num(changed.get(y, exact[y]) - exact[y]).reshape(len(exact[y]), -1) / ranges
    return float(np.sqrt(np.mean(shares**4) / 3)) + 1e-30


def _cost(node: Node, readers: Readers) -> float:
    """In steps, for each further level."""
    floors = _laid(node.args[0]) if isinstance(node.op, WeightedSum) else 0
    return (_staircases(node, readers) + _IN_DIGITS) * _laid(node) + _A_FLOOR * floors


def _laid(node: Node) -> float:
    """Between its size, which is what takes time, and the channels that tiles need lines for."""
    return math.sqrt(node.size * max(node.shape, default=1))


def _staircases(node: Node, readers: Readers) -> int:
    """About how many it takes to make and to read an element, each with a step for every level."""
    reading = sum(_READING.get(type(reader.op), 0) for reader, _, _ in consumers(node, node.places, readers))
    return reading + isinstance(node.op, ir.Pointwise | ir.Multiply | ir.Dot | ir.Softmax)
