"""A float decoder. Every reader gives one, with the norms' gains folded into its matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.ir import Node, State, TensorGraph
from doomformer.ir.composites import rotate
from doomformer.ir.graph import Array
from doomformer.nets.transformer import Vocabulary
from doomformer.nets.transformer.decoder import Attention, Block, FeedForward, Function, decoder
from doomformer.nets.transformer.integers import NormKind
from doomformer.progress import progress


@dataclass(frozen=True, eq=False)
class Dense:
    weight: Array
    """(out, in)"""
    bias: Array

    @classmethod
    def of(cls, weight: ArrayLike, bias: ArrayLike = 0.0) -> "Dense":
        matrix = np.asarray(weight, np.float32)
        return cls(matrix, np.zeros(len(matrix), np.float32) + np.asarray(bias, np.float32))

    def after(self, gain: ArrayLike, shift: ArrayLike = 0.0) -> "Dense":
        """The same layer on x, where it took gain · x + shift."""
        return Dense.of(
            self.weight * np.asarray(gain, np.float32),
            self.bias + self.weight @ np.broadcast_to(np.asarray(shift, np.float32), self.weight.shape[1]),
        )

    def __call__(self, x: Node) -> Node:
        return ir.MatMul(self.weight, self.bias)(x)


@dataclass(frozen=True, eq=False)
class Layer:
    query: Dense
    key: Dense
    value: Dense
    out: Dense
    up: Dense
    down: Dense
    gated: Dense | None = None
    key_centre: Floats | float = 0.0
    """Taken from the keys after any rotation, which a softmax does not see."""


@dataclass(frozen=True, eq=False)
class FloatModel:
    embedding: Floats
    positions: Floats
    layers: Sequence[Layer]
    head: Dense
    heads: int
    norm: NormKind
    epsilon: float
    activation: Callable[[Floats], Floats]
    frequencies: Floats | None = None
    """With rotary positions: the angle a position by which each adjacent pair of a head turns."""
    start: int = 0
    """The token that a text begins with."""
    vocabulary: Vocabulary | None = None

    @property
    def is_large(self) -> bool:
        return self.embedding.size > 1_000_000

    def graph(self, context: int) -> TensorGraph:
        norm, heads = ir.Norm(self.norm == "layer", self.epsilon), self.heads

        def turned(project: Function, less: Floats | float = 0.0) -> Callable[[Node, Node], Node]:
            if self.frequencies is None:
                return lambda x, _: project(x)
            angles = (np.arange(context)[:, None] * self.frequencies).astype(np.float32)
            return lambda x, position: (
                rotate(project(x), np.cos(angles), np.sin(angles), position) - np.float32(less)
            )

        def block(layer: Layer) -> Block:
            def hidden(x: Node) -> Node:
                active = ir.Pointwise(self.activation)(layer.up(x))
                return active * layer.gated(x) if layer.gated else active

            def pattern(products: Node, ahead: Node) -> Node:
                return ir.Softmax()(products * np.float32((len(layer.query.bias) // heads) ** -0.5), ahead)

            key = layer.key
            if self.frequencies is None:
                key = Dense.of(key.weight, key.bias - layer.key_centre)
            parts = layer.query, key, layer.value
            query, keys, value = _as_one(parts) if self.is_large else parts
            attention = Attention(
                norm, heads, turned(query), turned(keys, layer.key_centre), value, pattern, layer.out
            )
            return Block(attention, FeedForward(norm, hidden, layer.down))

        embedding, positions = (
            np.asarray(table, np.float32) for table in (self.embedding, self.positions[:context])
        )
        return decoder(embedding, positions, list(map(block, self.layers)), norm, self.head)

    def logits(self, tokens: Ints) -> Floats:
        """For a batch of sequences."""
        graph, state = self.graph(tokens.shape[1]), State()
        return np.stack(
            [graph.evaluate(at_position(tokens, at), state)["logits"] for at in range(tokens.shape[1])], 1
        )

    def sample(self, count: int, length: int, seed: int) -> Ints:
        """Sequences that the model writes at temperature 1, from its start token.

        Unless its vocabulary puts that token before a user's text, every other one begins anyhow.
        """
        rng, tokens = np.random.default_rng(seed), np.full((count, length), self.start)
        if self.vocabulary is None or self.vocabulary.opening(_any_piece(self.vocabulary))[0] != self.start:
            tokens[1::2, 0] = rng.spawn(1)[0].integers(len(self.embedding), size=count // 2)
        graph, state = self.graph(length), State()
        for at in progress(range(length - 1), "writing text"):
            logits = graph.evaluate(at_position(tokens, at), state)["logits"]
            tokens[:, at + 1] = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
        return tokens


def _as_one(parts: Sequence[Dense]) -> list[Function]:
    """Layers that read one value, as slices of one matrix. They then share its floors and its map."""
    whole = cache(Dense(np.vstack([own.weight for own in parts]), np.hstack([own.bias for own in parts])))
    ends = np.cumsum([0, *(len(own.bias) for own in parts)])
    return [partial(lambda rows, x: whole(x)[rows], slice(*rows)) for rows in pairwise(ends)]


def at_position(tokens: Ints, at: int) -> dict[str, Ints]:
    """A decoder's inputs for one position of each sequence."""
    return {"token": tokens[:, at], "position": np.full(len(tokens), at)}


def _any_piece(vocabulary: Vocabulary) -> str:
    return vocabulary.decode([len(vocabulary) // 2])


def silu(x: Floats) -> Floats:
    return np.asarray(x * expit(x))
