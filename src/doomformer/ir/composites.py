"""Integer forms of a norm, a softmax and a rotation, written with the primitive operators.

Both the norm and the softmax divide by subtracting logarithms, which takes one doll where a reciprocal and a
product take three. These functions define the integer net, so the reference and the dolls share them;
tests/ir/test_composites.py compares them with the float operators.
"""

import math
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.ir.graph import Node
from doomformer.ir.linear import Dot, affine
from doomformer.ir.moves import Assume
from doomformer.ir.nonlinear import Max, Staircase, Table, clip, floor_divide, table

_IN_A_LANE = 28_000


class Logarithms(NamedTuple):
    """A pair of tables."""

    octave: int = 64
    """A logarithm counts this many to a doubling."""
    largest: int = _IN_A_LANE
    """The most that a logarithm is taken of."""
    unit_length: int = 4096
    """Of a normalised vector."""
    significant: int = 62
    """A value is rounded to so many bits before it is squared, which spares a wide one most of its table."""

    def square(self, values: Ints, shift: int) -> Ints:
        unit = 1 << np.maximum(np.frexp(values)[1].astype(np.int64) - self.significant, 0)
        return np.asarray(((abs(values) + unit // 2) // unit * unit) ** 2 + (1 << shift) // 2 >> shift)

    def log2(self, values: Ints) -> Ints:
        return np.asarray(np.rint(self.octave * np.log2(np.maximum(values, 1))), np.int64)

    def exp2(self, logarithms: Ints, one: int) -> Ints:
        """The fraction of `one` that has this logarithm, and never more than the whole."""
        return np.asarray(np.rint(one * np.exp2(np.minimum(logarithms, 0) / self.octave)), np.int64)

    def of_sum(self, x: Node, least: int, halved: bool = False, plus: int = 0) -> Node:
        """log2 + plus, or half of that, for a sum of any width that is taken to be `least` to `largest`.

        Each staircase fits a lane, since those for larger sums only look at their higher digits.
        """
        most, parts = max(min(self.largest, x.bounds.hull[1]), least), list[Node]()
        first, grain = least, 1
        while not parts or first < most:
            last = min(most, max(_IN_A_LANE * grain, first))
            steps = np.arange(int(self.log2(np.array(first))), int(self.log2(np.array(last))) + 1)
            near = np.floor(np.exp2((steps + 0.5) / self.octave) / grain).astype(np.int64)
            marks = (np.concatenate([near, near + 1, near + 2, [-(-last // grain)]]) * grain).clip(
                first, None
            )
            marks = np.unique(np.append(marks[marks < last + grain], first))
            heights = self.log2(marks) + plus >> halved
            rises, base = np.diff(heights), np.asarray(0 if parts else heights[0])
            parts.append(Staircase(marks[1:][rises != 0], rises[rises != 0], base)(x))
            first, grain = last, grain * 32
        if len(parts) == 1:
            return parts[0]
        lo, hi = self.log2(np.array([least, most + grain // 32])) + plus >> halved
        return Assume(np.asarray(lo), np.asarray(hi))(affine(*((1, part) for part in parts)))


def normalise(x: Node, centred: bool, shift: int, epsilon: int, logs: Logarithms) -> Node:
    """Over the last axis, to the length `logs.unit_length`. Each square loses `shift` bits before the sum."""
    width = x.shape[-1]
    if centred:
        x = x - floor_divide(x.sum(keepdims=True) + width // 2, width)
    energy = table(x, lambda values: logs.square(values, shift)).sum(keepdims=True) + epsilon
    length = logs.of_sum(energy, 0, halved=True, plus=shift * logs.octave)

    # One doll holds the difference of the logarithms, in a zone for each sign.
    shortest, longest = length.bounds.hull
    zone = int(logs.log2(np.abs(x.bounds.hull)).max()) - shortest + longest + 1
    codes = table(x, lambda values: logs.log2(abs(values)) + zone * np.where(values, values > 0, 2) + longest)
    signs = np.array([-1, 1, 0])
    return table(
        codes - length,
        lambda code: (
            signs.take(code // zone, mode="clip") * logs.exp2(code % zone - longest, logs.unit_length)
        ),
    )


def softmax(scores: Node, masked: Node | None, octave: int, one: int, logs: Logarithms) -> Node:
    """Over the last axis, to weights that add up to about `one`. A rise of `octave` in a score doubles its
    weight.

    The scores are lowered by whole octaves until the best is just below 0.
    """
    nothing = weightless(scores.shape[-1], octave, one, logs)
    depth = int(np.ptp(scores.bounds.hull)) // octave + 1
    octaves, lowered = floor_divide(scores, octave), []
    if masked:
        octaves, lowered = octaves - masked * depth, [(nothing - depth * octave, masked)]
    peak = Max()(octaves).reshape(*scores.shape[:-1], 1)
    below = clip(affine((1, scores), (-octave, peak), *lowered, offset=-octave), nothing, -1)
    return shares(below, octave, one, logs)


def shares(below: Node, octave: int, one: int, logs: Logarithms) -> Node:
    """The softmax of scores whose best is within an octave below 0."""
    bits, stride = _exponential_bits(below.shape[-1], logs), logs.octave // octave
    total = table(below, lambda values: logs.exp2(values * stride, 1 << bits)).sum(keepdims=True)
    divisor = logs.of_sum(total, 1 << bits - 1, plus=-bits * logs.octave)
    return table(below * stride - divisor, lambda values: logs.exp2(values, one))


def weightless(count: int, octave: int, one: int, logs: Logarithms) -> int:
    """The score from which on both of a softmax's exponentials round to 0."""
    return -(max(_exponential_bits(count, logs), one.bit_length()) + 3) * octave


def heaviest_softmax(count: int, one: int, logs: Logarithms) -> int:
    """A bound on the sum of so many weights: `one`, and what every rounding on the way can add."""
    return int(one * 2 ** (1 / logs.octave) * (1 + count / 2 ** _exponential_bits(count, logs)) + count / 2)


def weighted_mean(weights: Node, values: Node, heaviest: int, site: str) -> Node:
    """The dot product with weights that are not negative, and add up to `heaviest` at most."""
    lo, hi = values.bounds
    return Assume(heaviest * lo.min(-1).clip(max=0), heaviest * hi.max(-1).clip(min=0), site)(
        Dot()(weights, values)
    )


def rotate(x: Node, cos: Floats | Ints, sin: Floats | Ints, position: Node) -> Node:
    """Turns adjacent pairs of each head by the position's angles. The tables are (position, pair)."""
    turn = Table(np.stack([cos, -sin, sin, cos], -1).reshape(*cos.shape, 2, 2))(position)
    turned = Dot()(x.reshape(-1, cos.shape[1], 1, 2), turn)
    if turned.integers:  # a cosine and a sine are never both at their largest
        most = (np.abs(cos) + np.abs(sin)).max(0)[:, None] * max(map(abs, x.bounds.hull))
        turned = Assume(-most, most)(turned)
    return turned.reshape(*x.shape)


def _exponential_bits(count: int, logs: Logarithms) -> int:
    """Such that the sum of so many stays within the table."""
    return int(math.log2(logs.largest // count))
