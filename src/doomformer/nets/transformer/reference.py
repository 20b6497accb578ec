"""What a transformer computes, in NumPy. This file is the definition that the dolls are held to."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.nets.net import State, Values
from doomformer.nets.transformer.parts import POINT, Attention, FeedForward, Linear, Norm, Rotary, Scale
from doomformer.nets.transformer.tables import LARGEST, OCTAVE, UNIT_LENGTH, exp2, log2, softmax_bits
from doomformer.text import plural

if TYPE_CHECKING:
    from doomformer.nets.transformer.model import Transformer

Edit = Callable[[str, Ints], Ints]
"""Sees each named site, and gives the value that the rest of the pass goes on with."""


class Reference:
    """One pass. It writes its position's keys and values into the cache, and attends up to there."""

    def __init__(self, net: "Transformer", state: State, edit: Edit | None = None) -> None:
        self._net, self._state, self._edit = net, state, edit
        self._values: Values = {}

    def __call__(self, row: Ints) -> Values:
        net, token, position = self._net, int(row[0]), int(row[1])
        if position > (length := self._state.get("length", 0)):
            raise InputError(
                f"position {position} does not follow the {plural(length, 'token')} that the cache holds; "
                "give a sequence's tokens in order, from position 0"
            )
        self._state["length"] = position + 1
        x = self._site("x0", net.embedding[token] + net.positions[position])
        for layer, block in enumerate(net.blocks):
            x = self._attend(layer, block.attention, x, position)
            if block.mlp:
                x = self._feed_forward(layer, block.mlp, self._site(f"L{layer}.mid", x))
            x = self._site(f"x{layer + 1}", x)
        logits = self._site("logits", _linear(net.head, self._site("nf", normalise(net.norm, x))))
        choice = np.argmax(logits + row[2:] if net.sampling else logits)
        return {**self._values, "y": (np.arange(logits.size) == choice).astype(np.int64)}

    def _site(self, name: str, value: Ints) -> Ints:
        self._values[name] = self._edit(name, value) if self._edit else value
        return self._values[name]

    def _attend(self, layer: int, part: Attention, x: Ints, position: int) -> Ints:
        def per_head(name: str, value: Ints) -> Ints:
            return self._site(f"L{layer}.{name}", value.reshape(-1, part.head_width))

        n = self._site(f"L{layer}.n1", normalise(part.norm, x))
        q, k = _linear(part.query, n), _linear(part.key, n)
        if part.rotary:
            q = rescale(part.rotary.query, rotate(part.rotary, q, position))
            k = rescale(part.rotary.key, rotate(part.rotary, k, position))
        q, k, v = per_head("q", q), per_head("k", k), per_head("v", _linear(part.value, n))

        cache = self._state.get(f"L{layer}.cache", np.zeros((2, self._net.context, k.size), np.int64)).copy()
        cache[:, position] = k.ravel(), v.ravel()
        self._state[f"L{layer}.cache"] = cache
        keys, values = cache.reshape(2, -1, *k.shape).repeat(len(q) // len(k), axis=2)
        scores = rescale(part.score, (keys[: position + 1] * q).sum(-1))
        if part.softmax:
            scores = softmax(scores, part.octave, part.pattern_bits, len(keys))
        pattern = np.zeros((part.heads, len(keys)), np.int64)
        pattern[:, : position + 1] = scores.T
        pattern = self._site(f"L{layer}.p", pattern)

        z = per_head("z", rescale(part.mix, np.einsum("ht,thj->hj", pattern, values).ravel()))
        return rescale(part.residual, x + self._site(f"L{layer}.ao", _linear(part.out, z.ravel())))

    def _feed_forward(self, layer: int, part: FeedForward, x: Ints) -> Ints:
        n = self._site(f"L{layer}.n2", normalise(part.norm, x))
        h = part.activation[_linear(part.up, n) - part.up.scale.lo]
        if part.gated and part.product:
            h = rescale(part.product, h * _linear(part.gated, n))
        h = self._site(f"L{layer}.h", h)
        return rescale(part.residual, x + self._site(f"L{layer}.mo", _linear(part.down, h)))


def rescale(scale: Scale, sums: Ints) -> Ints:
    rounded: Ints = (sums + scale.offset >> scale.shift) * scale.multiplier + (1 << POINT - 1) >> POINT
    return np.minimum(np.maximum(rounded, scale.lo), scale.hi)


def _linear(linear: Linear, x: Ints) -> Ints:
    return rescale(linear.scale, linear.weight @ x + linear.bias)


def normalise(norm: Norm, x: Ints) -> Ints:
    if norm.kind == "layer":
        x = x - (x.sum(-1, keepdims=True) + x.shape[-1] // 2) // x.shape[-1]
    if norm.kind != "none":
        energy = (x * x + (1 << norm.shift) // 2 >> norm.shift).sum(-1, keepdims=True) + norm.epsilon
        length = (log2(np.minimum(energy, LARGEST)) + norm.shift * OCTAVE) // 2
        x = np.sign(x) * exp2(log2(np.abs(x)) - length, UNIT_LENGTH)
    return rescale(norm.scale, x)


def rotate(rotary: Rotary, x: Ints, position: int) -> Ints:
    cos, sin = rotary.cos[position], rotary.sin[position]
    a, b = np.moveaxis(x.reshape(-1, cos.size, 2), -1, 0)
    return np.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)


def softmax(scores: Ints, octave: int, pattern_bits: int, context: int) -> Ints:
    """Down the first axis. The scores are lowered by whole octaves until the best is just below 0."""
    bits = softmax_bits(context)
    logarithms = (scores - (scores.max(0) // octave + 1) * octave) * (OCTAVE // octave)
    total = exp2(logarithms, 1 << bits).sum(0)
    return exp2(logarithms - log2(total) + bits * OCTAVE, (1 << pattern_bits) - 1)
