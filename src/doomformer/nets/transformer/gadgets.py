"""A transformer's arithmetic in dolls, one function for each function of the reference."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, Signal, Sums, ops, wide
from doomformer.circuit.lanes import fits
from doomformer.circuit.matrices import weighted_sums
from doomformer.nets.transformer.parts import POINT, Attention, Linear, Norm, Rotary, Scale
from doomformer.nets.transformer.tables import LARGEST, OCTAVE, UNIT_LENGTH, exp2, log2, softmax_bits


class Factor(NamedTuple):
    """A value with its triangular number T. Since a·b = T(a + b) − T(a) − T(b), a product takes one doll."""

    value: Signal
    triangle: Signal

    @classmethod
    def of(cls, value: Signal) -> "Factor":
        return cls(value, ops.table(value, _triangle))

    def reshape(self, *shape: int) -> "Factor":
        return Factor(self.value.reshape(*shape), self.triangle.reshape(*shape))

    def times(self, other: "Factor") -> Signal:
        a, b = self.value, other.value
        corners = np.array(np.broadcast_arrays(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi))
        product = ops.table(a + b, _triangle) - self.triangle - other.triangle
        return product.assume(corners.min(0), corners.max(0))


def _triangle(values: Ints) -> Ints:
    return values * (values + 1) // 2


def lookup(rows: Ints, index: Signal) -> Signal:
    """rows[index], for one index."""
    return ops.table(index, lambda at, column: rows[at, column], np.arange(rows.shape[1]))


def rescale(scale: Scale, sums: Signal | Sums) -> Signal:
    """A staircase with a threshold at the least sum that rounds to each level."""
    levels = np.arange(scale.lo + 1, scale.hi + 1)
    thresholds = -((2 ** (POINT - 1) - levels * 2**POINT) // scale.multiplier[:, None])
    marks = (thresholds << scale.shift) - scale.offset[:, None]
    if isinstance(sums, Sums):
        return ops.staircase(sums, marks) + scale.lo
    if len(sums.shape) == 1:
        first, last = (np.broadcast_to(end, sums.shape) for end in (marks[:, 0] - 1, marks[:, -1] + 1))
        sums = wide.portable(sums, first, last)
    if fits(sums):
        return ops.staircase(sums, marks) + scale.lo
    return ops.staircase(ops.floor_divide(sums + scale.offset, 2**scale.shift), thresholds) + scale.lo


def linear(circuit: Circuit, part: Linear, x: Signal) -> Signal:
    return rescale(part.scale, weighted_sums(circuit, x, sparse.csr_array(part.weight), part.bias))


def normalise(norm: Norm, x: Signal) -> Signal:
    if norm.kind == "layer":
        total = x.sum(keepdims=True) + x.size // 2
        means = np.arange(total.lo[0] // x.size, total.hi[0] // x.size + 1)
        x = x - ops.hold(ops.staircase(total, means[1:] * x.size) + means[0])
    if norm.kind != "none":
        squares = ops.table(x, lambda values: (values**2 + 2**norm.shift // 2) // 2**norm.shift)
        energy = ops.clip(squares.sum() + norm.epsilon, 0, LARGEST)
        length = ops.table(energy, lambda values: (log2(values) + norm.shift * OCTAVE) // 2)
        x = _divide(x, length)
    return rescale(norm.scale, x)


def _divide(x: Signal, length: Signal) -> Signal:
    """UNIT_LENGTH · x / 2^length. A doll holds the difference of logarithms, in a zone for each sign."""
    least = -int(length.hi)
    zone = int(log2(np.maximum(-x.lo, x.hi)).max() - length.lo) - least + 1
    signs = np.array([-1, 1, 0])

    def encode(values: Ints) -> Ints:
        return np.asarray(log2(np.abs(values)) + zone * np.where(values == 0, 2, values > 0) - least)

    def decode(codes: Ints) -> Ints:
        return np.asarray(signs[codes // zone] * exp2(codes % zone + least, UNIT_LENGTH))

    return ops.table(ops.table(x, encode) - length, decode)


def rotate(rotary: Rotary, x: Signal, position: Signal) -> Signal:
    matrices = np.stack([rotary.cos, -rotary.sin, rotary.sin, rotary.cos], -1)
    turn = Factor.of(lookup(matrices.reshape(len(matrices), -1), position)).reshape(-1, 2, 2)
    pairs = Factor.of(x).reshape(-1, rotary.cos.shape[1], 1, 2)
    longest = (np.abs(rotary.cos) + np.abs(rotary.sin)).max(0)[:, None]
    most = longest * np.maximum(-pairs.value.lo, pairs.value.hi).max(-1)
    return pairs.times(turn).sum(-1).assume(-most, most).reshape(-1)


def remember(circuit: Circuit, name: str, new: Signal, here: Signal) -> Factor:
    """A row of registers for each position, with `new` in the row where `here` is 1."""
    lo, hi = np.minimum(new.lo, 0), np.maximum(new.hi, 0)
    old = circuit.register(name, (len(here), new.size), lo, hi)
    here = here[:, None]
    kept = ops.relu(old - lo - here * (hi - lo))
    written = ops.relu(new - lo - (1 - here) * (hi - lo))
    cells = ops.hold((kept + written + lo).assume(lo, hi))
    circuit.assign(name, cells)
    return Factor.of(cells)


def pattern(part: Attention, products: Signal, ahead: Signal) -> Signal:
    """From (context, heads) sums of products to weights, which are 0 where `ahead` is 1."""
    ahead = ahead[:, None]
    if not part.softmax:
        return rescale(part.score, products - ahead * np.maximum(products.hi + part.score.offset, 0))
    bits, stride = softmax_bits(len(products)), OCTAVE // part.octave
    nothing = -(max(bits, part.pattern_bits) + 3) * part.octave  # both exponentials round to 0 from here
    scores, depth = rescale(part.score, products), (part.score.hi - part.score.lo) // part.octave + 1
    peak = ops.hold(ops.largest((ops.floor_divide(scores, part.octave) - ahead * depth).transpose()))
    below = ops.clip(scores - (peak + 1 + ahead * depth) * part.octave + ahead * nothing, nothing, -1)
    total = ops.table(below, lambda values: exp2(values * stride, 2**bits)).sum(0)
    divisor = ops.table(ops.clip(total, 2 ** (bits - 1), LARGEST), log2) - bits * OCTAVE
    return ops.table(below * stride - divisor, lambda values: exp2(values, 2**part.pattern_bits - 1))


def heaviest_softmax(part: Attention, context: int) -> int:
    """A bound on the sum of a head's weights: 1, and what every rounding on the way can add."""
    whole = (2**part.pattern_bits - 1) * 2 ** (1 / OCTAVE) * (1 + context / 2 ** softmax_bits(context))
    return int(whole + context / 2)
