"""The parts of a transformer whose integers are given, for `decoder`."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from doomformer import ir
from doomformer.arrays import Ints, integers
from doomformer.errors import InputError
from doomformer.ir import Node, Rescale, composites
from doomformer.ir.composites import Logarithms
from doomformer.ir.nonlinear import POINT, rescale
from doomformer.nets.transformer.decoder import Attention, FeedForward, Function

NormKind = Literal["none", "rms", "layer"]
LOGARITHMS = Logarithms()


def highest(bits: int, signed: bool = True) -> int:
    """Signed values are symmetric about 0."""
    return (1 << bits - signed) - 1


def scale(
    bits: int, signed: bool = True, multiplier: ArrayLike = 2**POINT, shift: int = 0, offset: ArrayLike = 0
) -> Rescale:
    """To so many bits. By default it only clips."""
    most = highest(bits, signed)
    return rescale(
        -most * signed, most, shift, integers(multiplier, "a multiplier"), integers(offset, "an offset")
    )


def linear(weight: Ints, bias: Ints, scale: Rescale) -> Function:
    matmul = ir.MatMul(integers(weight, "a weight"), integers(bias, "a bias"))
    return lambda x: scale(matmul(x))


def norm(kind: NormKind, scale: Rescale, shift: int = 0, epsilon: int = 0) -> Function:
    """A learned gain or bias belongs in the matrices that read the result."""
    if kind not in get_args(NormKind):
        raise InputError(f"a norm is {kind!r}; choose from {', '.join(get_args(NormKind))}")
    return lambda x: scale(
        x if kind == "none" else composites.normalise(x, kind == "layer", shift, epsilon, LOGARITHMS)
    )


def attention(
    norm: Function,
    heads: int,
    query: Function,
    key: Function,
    value: Function,
    score: Rescale,
    mix: Rescale,
    out: Function,
    residual: Rescale,
    context: int,
    octave: int = 8,
    pattern_bits: int = 4,
    rotary: tuple[Ints, Ints, Rescale, Rescale] | None = None,
) -> Attention:
    """An unsigned `score` gives the weights: ReLU attention. After a signed one comes a softmax.

    `rotary` has the cosines, the sines, and the scales of the turned query and key.
    """
    score = rescale(
        score.lo, score.hi, score.shift, score.multiplier.reshape(-1, 1), score.offset.reshape(-1, 1)
    )
    softmax, one = score.lo < 0, highest(pattern_bits, False)
    if softmax and (octave < 1 or LOGARITHMS.octave % octave):
        raise InputError(f"an octave of {octave} is not a power of two; rescale the scores")

    def pattern(products: Node, ahead: Node) -> Node:
        if softmax:
            return composites.softmax(score(products), ahead, octave, one, LOGARITHMS)
        return score(products - ahead * np.maximum(products.bounds.hi + score.offset, 0))

    def turned(project: Function, which: Literal[2, 3]) -> Callable[[Node, Node], Node]:
        if not rotary:
            return lambda x, _: project(x)
        return lambda x, position: rotary[which](composites.rotate(project(x), *rotary[:2], position))

    heaviest = composites.heaviest_softmax(context, one, LOGARITHMS) if softmax else None
    parts = turned(query, 2), turned(key, 3), value, pattern, out, mix, residual
    return Attention(norm, heads, *parts, one if softmax else score.hi, heaviest)


def feed_forward(
    norm: Function,
    up: Function,
    activation: Ints,
    down: Function,
    residual: Rescale,
    gated: Function | None = None,
    product: Rescale | None = None,
) -> FeedForward:
    """`activation` has an entry for each value that `up` can give. `gated` comes with `product`."""

    def hidden(x: Node) -> Node:
        sums = up(x)
        active = ir.Table(integers(activation, "an activation"), sums.bounds.hull[0])(sums)
        return product(active * gated(x)) if gated and product else active

    return FeedForward(norm, hidden, down, residual)
