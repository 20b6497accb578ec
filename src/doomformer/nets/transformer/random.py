"""Random transformers, for tests and the fuzzer."""

import math
from typing import Any

import numpy as np

from doomformer.arrays import Ints
from doomformer.ir import Rescale
from doomformer.ir.nonlinear import POINT
from doomformer.nets.transformer import integers
from doomformer.nets.transformer.architecture import OPTIONS, Architecture, Bits
from doomformer.nets.transformer.decoder import Attention, Block, FeedForward, Function, decoder
from doomformer.nets.transformer.integers import LOGARITHMS, highest
from doomformer.nets.transformer.model import Transformer


def random_architecture(rng: np.random.Generator, most_bits: int = 6, **chosen: Any) -> Architecture:
    """A small one. Whatever is not `chosen` is drawn."""
    groups, sharing, head_width = (int(size) for size in rng.integers(1, 3, 3))
    heads = chosen.get("heads", groups * sharing)
    drawn: dict[str, Any] = {
        "tokens": int(rng.integers(2, 12)),
        "context": int(rng.integers(1, 7)),
        "width": 2 * head_width * heads,
        "layers": int(rng.integers(1, 3)),
        "heads": heads,
        "kv_heads": None if "heads" in chosen else groups,
        "hidden": int(rng.integers("mlp" in chosen, 9)),
        "bits": Bits(*rng.integers(3, most_bits + 1, 8).tolist()),
    }
    options = {name: str(rng.choice(choices)) for name, choices in OPTIONS.items()}
    drawn |= options | chosen
    return Architecture(**drawn)


def random_transformer(rng: np.random.Generator, most_bits: int = 6, **chosen: Any) -> Transformer:
    """Takes any fields of `Architecture`. Its scales keep each site lively, and clip it now and then."""
    return _Maker(rng, random_architecture(rng, most_bits, **chosen)).transformer()


def random_inputs(net: Transformer, rng: np.random.Generator, count: int) -> Ints:
    """Sequences of any length end to end, half of their rows with noise."""
    rows = rng.integers(0, net.loudest + 1, (count, net.input_size)) * rng.integers(0, 2, (count, 1))
    lengths = np.minimum(rng.integers(1, 2 * net.context + 1, count + 1), net.context)
    rows[:, 0] = rng.integers(0, net.tokens, count)
    rows[:, 1] = np.concatenate([np.arange(length) for length in lengths])[:count]
    return rows


class _Maker:
    """Reckons that a value of b bits is typically half of the most that b bits hold."""

    def __init__(self, rng: np.random.Generator, shape: Architecture) -> None:
        self.rng, self.shape, self.bits = rng, shape, shape.bits

    def transformer(self) -> Transformer:
        shape = self.shape
        positions = self._values(self.bits.residual - 1, shape.context, shape.width)
        body = decoder(
            embedding=self._values(self.bits.residual, shape.tokens, shape.width),
            positions=positions * (shape.positions == "learned"),
            blocks=[
                Block(self._attention(), self._mlp() if shape.hidden else None) for _ in range(shape.layers)
            ],
            norm=self._norm(),
            head=self._linear(shape.tokens, shape.width, self.bits.logits),
            stream=highest(self.bits.residual),
        )
        return Transformer(body, 2 / _typical(self.bits.logits), sampling=bool(self.rng.integers(4)))

    def _attention(self) -> Attention:
        shape, bits = self.shape, self.bits
        kv_width, softmax = shape.groups * shape.head_width, shape.attention == "softmax"
        products = _typical(bits.keys) ** 2 * math.sqrt(shape.head_width)
        return integers.attention(
            norm=self._norm(),
            heads=shape.heads,
            query=self._linear(shape.width, shape.width, bits.keys),
            key=self._linear(kv_width, shape.width, bits.keys),
            value=self._linear(kv_width, shape.width, bits.values),
            score=self._scale(shape.heads, products, bits.scores if softmax else bits.pattern, softmax),
            mix=self._scale(
                shape.width, 3 * _typical(bits.pattern) * _typical(bits.values), bits.activations
            ),
            out=self._linear(shape.width, shape.width, bits.residual),
            residual=self._residual(),
            octave=2 ** int(self.rng.integers(min(bits.scores - 1, 7))),
            pattern_bits=bits.pattern,
            context=shape.context,
            rotary=self._rotary(kv_width) if shape.positions == "rotary" else None,
        )

    def _rotary(self, kv_width: int) -> tuple[Ints, Ints, Rescale, Rescale]:
        shape, bits = self.shape, self.bits.keys
        cos, sin = self._values(bits, 2, shape.context, shape.head_width // 2)
        query, key = (self._scale(rows, 1.4 * _typical(bits) ** 2, bits) for rows in (shape.width, kv_width))
        return cos, sin, query, key

    def _mlp(self) -> FeedForward:
        shape, bits = self.shape, self.bits.activations
        up = self._linear(shape.hidden, shape.width, bits)
        levels = np.arange(-highest(bits), highest(bits) + 1)
        smooth = np.rint(levels / (1 + np.exp(-4 * levels / highest(bits)))).astype(np.int64)
        return integers.feed_forward(
            norm=self._norm(),
            up=up,
            activation=levels.clip(0) if shape.mlp in ("relu", "reglu") else smooth,
            down=self._linear(shape.width, shape.hidden, self.bits.residual),
            residual=self._residual(),
            gated=self._linear(shape.hidden, shape.width, bits) if shape.gated else None,
            product=self._scale(shape.hidden, _typical(bits) ** 2, bits) if shape.gated else None,
        )

    def _norm(self) -> Function:
        kind, width, stream = self.shape.norm, self.shape.width, _typical(self.bits.residual)
        scale = self._scale(
            width, stream if kind == "none" else LOGARITHMS.unit_length / width**0.5, self.bits.activations
        )
        shift = int(width * stream**2 // LOGARITHMS.largest).bit_length() + int(self.rng.integers(3))
        return integers.norm(kind, scale, shift, epsilon=int(self.rng.integers(3)))

    def _residual(self) -> Rescale:
        return self._scale(self.shape.width, 1.4 * _typical(self.bits.residual), self.bits.residual)

    def _linear(self, rows: int, columns: int, bits: int) -> Function:
        sums = _typical(self.bits.weights) * _typical(self.bits.activations) * math.sqrt(columns)
        bias = np.rint(self.rng.normal(0, sums / 3, rows)).astype(np.int64)
        return integers.linear(
            self._values(self.bits.weights, rows, columns), bias, self._scale(rows, sums, bits)
        )

    def _scale(self, rows: int, sums: float, bits: int, signed: bool = True) -> Rescale:
        shift = int(sums // 2000).bit_length() + int(self.rng.integers(2) if sums > 2**bits else 0)
        ratios = self.rng.uniform(0.7, 1.4, rows) * highest(bits, signed) / 2 / sums
        offset = np.rint(self.rng.normal(0, sums / 4, rows) * self.rng.integers(2)).astype(np.int64)
        return integers.scale(bits, signed, np.ceil(ratios * 2 ** (POINT + shift)), shift, offset)

    def _values(self, bits: int, *shape: int) -> Ints:
        return self.rng.integers(-highest(bits, True), highest(bits, True) + 1, shape)


def _typical(bits: int) -> float:
    return highest(bits, True) / 2
