"""The float form of `df.Transformer`, with a quantiser at each of its sites."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from doomformer.nets.transformer import Architecture
from doomformer.nets.transformer.integers import highest
from doomformer.torch_models.rounding import Dense, Normaliser, Quantiser


class GPT(nn.Module):
    """Takes an `Architecture`, or its fields. It works in floats until `calibrate` switches rounding on."""

    def __init__(self, shape: Architecture | None = None, *, dropout: float = 0, **fields: Any) -> None:
        super().__init__()
        self.shape = shape = shape or Architecture(**fields)
        bits = shape.bits
        self.stream = Quantiser(bits.residual)
        """The embeddings, the residual stream and all that is added to it share one step."""
        self.embedding = nn.Parameter(torch.randn(shape.tokens, shape.width) * 0.5)
        learned = shape.positions == "learned"
        self.positions = nn.Parameter(torch.randn(shape.context, shape.width) * 0.3 * learned, learned)
        self.attentions = nn.ModuleList(SelfAttention(shape, self.stream) for _ in range(shape.layers))
        self.mlps = nn.ModuleList(Mlp(shape, self.stream) for _ in range(shape.layers if shape.hidden else 0))
        self.norm = Normaliser(shape.norm, bits.activations)
        self.head = Dense(shape.width, shape.tokens, bits.weights, Quantiser(bits.logits))
        self.dropout = nn.Dropout(dropout)

    @property
    def calibrated(self) -> bool:
        return self.stream.mode == "round"

    def forward(self, tokens: Tensor) -> Tensor:
        """From (batch, positions) token ids to (batch, positions, tokens) logits."""
        x = self.stream(self.embedding)[tokens] + self.stream(self.positions)[: tokens.shape[1]]
        for layer, attention in enumerate(self.attentions):
            x = self.stream(x + self.dropout(attention(x)))
            if self.mlps:
                x = self.stream(x + self.dropout(self.mlps[layer](x)))
        return self.head.forward(self.norm(x))

    @torch.no_grad()
    def calibrate(self, tokens: Tensor) -> None:
        """Choose every site's step from a batch of token ids. Further training is then quantisation-aware."""
        quantisers = [module for module in self.modules() if isinstance(module, Quantiser)]
        for quantiser in quantisers:
            quantiser.mode = "observe"
        training = self.training
        self.eval()(tokens)
        self.train(training)
        for quantiser in quantisers:
            quantiser.settle()


class SelfAttention(nn.Module):
    def __init__(self, shape: Architecture, stream: Quantiser) -> None:
        super().__init__()
        self.shape, bits = shape, shape.bits
        width, kv_width = shape.width, shape.groups * shape.head_width
        self.norm = Normaliser(shape.norm, bits.activations)
        self.query = Dense(width, width, bits.weights, Quantiser(bits.keys))
        self.key = Dense(width, kv_width, bits.weights, Quantiser(bits.keys))
        self.value = Dense(width, kv_width, bits.weights, Quantiser(bits.values))
        self.mix = Quantiser(bits.activations)
        self.out = Dense(width, width, bits.weights, stream)

        self.softmax = shape.attention == "softmax"
        self.octave = 2 ** min(max(bits.scores - 5, 0), 6)
        """With it the scores reach ±11 nats."""
        self.score_factor = shape.head_width**-0.5 * (1 if self.softmax else shape.context**-0.5)
        self.score = Quantiser(bits.scores, step=math.log(2) / self.octave)
        whole = 1 / highest(bits.pattern, False) if self.softmax else None
        self.pattern = Quantiser(bits.pattern, signed=False, step=whole)

        self.turn = Quantiser(bits.keys + 1, step=1 / highest(bits.keys + 1, True))
        self.turned_query, self.turned_key = Quantiser(bits.keys), Quantiser(bits.keys)

    @property
    def angles(self) -> Tensor:
        """From a radian a position down to a slowest pair that turns about a radian over the context."""
        pairs, device = self.shape.head_width // 2, self.turn.log_step.device
        speeds = self.shape.context ** -(torch.arange(pairs, device=device) / max(pairs - 1, 1))
        return torch.outer(torch.arange(self.shape.context, device=device), speeds)

    def forward(self, x: Tensor) -> Tensor:
        length, n = x.shape[1], self.norm(x)
        q, k, v = (
            dense(n).unflatten(-1, (-1, self.shape.head_width)).transpose(1, 2)
            for dense in (self.query, self.key, self.value)
        )
        if self.shape.positions == "rotary":
            q, k = self.turned_query(self._rotate(q)), self.turned_key(self._rotate(k))
        k, v = (part.repeat_interleave(self.shape.heads // self.shape.groups, 1) for part in (k, v))
        scores = q @ k.mT * self.score_factor
        ahead = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        if self.softmax:
            pattern = self.pattern(self.score(scores).masked_fill(ahead, -math.inf).softmax(-1))
        else:
            pattern = self.pattern(scores.masked_fill(ahead, 0))
        return self.out.forward(self.mix((pattern @ v).transpose(1, 2).flatten(2)))

    def _rotate(self, x: Tensor) -> Tensor:
        angles = self.angles[: x.shape[2]]
        cos, sin, a, b = self.turn(angles.cos()), self.turn(angles.sin()), x[..., 0::2], x[..., 1::2]
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)


class Mlp(nn.Module):
    def __init__(self, shape: Architecture, stream: Quantiser) -> None:
        super().__init__()
        bits = shape.bits
        self.function = {"gelu": nn.GELU(), "swiglu": nn.SiLU()}.get(shape.mlp)
        """None for a ReLU, which is what an unsigned quantiser does."""
        self.norm = Normaliser(shape.norm, bits.activations)
        up = Quantiser(bits.activations - (self.function is None), signed=self.function is not None)
        self.up = Dense(shape.width, shape.hidden, bits.weights, up)
        self.active = Quantiser(bits.activations) if self.function else up
        self.gated = (
            Dense(shape.width, shape.hidden, bits.weights, Quantiser(bits.activations))
            if shape.gated
            else None
        )
        self.product = Quantiser(bits.activations)
        self.down = Dense(shape.hidden, shape.width, bits.weights, stream)

    def activate(self, x: Tensor) -> Tensor:
        return self.active.forward(self.function(x)) if self.function else x

    def forward(self, x: Tensor) -> Tensor:
        n = self.norm(x)
        hidden = self.activate(self.up(n))
        return self.down.forward(self.product(hidden * self.gated(n)) if self.gated else hidden)
