"""The sizes and options of a transformer, before it has weights."""

from dataclasses import asdict, dataclass
from typing import Literal, get_args

from doomformer.errors import InputError, RangeError
from doomformer.nets.transformer.decoder import MAX_CONTEXT
from doomformer.nets.transformer.integers import NormKind

MAX_BITS = 12
AttentionKind = Literal["relu", "softmax"]
MlpKind = Literal["relu", "gelu", "reglu", "swiglu"]
PositionKind = Literal["learned", "rotary"]
OPTIONS = {
    "attention": get_args(AttentionKind),
    "norm": get_args(NormKind),
    "mlp": get_args(MlpKind),
    "positions": get_args(PositionKind),
}


@dataclass(frozen=True)
class Bits:
    """The width of each group of sites. One more bit doubles the lines of all but weights and activations."""

    weights: int = 5
    activations: int = 5
    """What a matrix reads: n1, z, n2, h and nf."""
    residual: int = 7
    keys: int = 4
    """Queries too."""
    values: int = 4
    scores: int = 7
    """Before a softmax."""
    pattern: int = 4
    logits: int = 8

    def __post_init__(self) -> None:
        for name, bits in asdict(self).items():
            if bits not in range(2, MAX_BITS):
                raise RangeError(f"{name} has {bits} bits; choose from 2 to {MAX_BITS - 1}")


@dataclass(frozen=True)
class Architecture:
    tokens: int
    """The size of the vocabulary."""
    context: int = 16
    width: int = 16
    layers: int = 1
    heads: int = 2
    kv_heads: int | None = None
    """Fewer than `heads` for grouped keys and values."""
    hidden: int = 64
    """The MLP's width, or 0 for layers of attention alone."""
    attention: AttentionKind = "relu"
    norm: NormKind = "none"
    mlp: MlpKind = "relu"
    positions: PositionKind = "learned"
    bits: Bits = Bits()

    def __post_init__(self) -> None:
        for name, choices in OPTIONS.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is {getattr(self, name)!r}; choose from {', '.join(choices)}")
        if min(self.tokens, self.context, self.width, self.layers, self.heads, self.hidden + 1) < 1:
            raise InputError("a transformer needs at least one token, position, unit, layer and head")
        if self.context > MAX_CONTEXT:
            raise RangeError(f"a context of {self.context} is too long; keep to {MAX_CONTEXT} positions")
        if self.width % self.heads or self.groups < 1 or self.heads % self.groups:
            raise InputError(
                f"width {self.width}, {self.heads} heads and {self.groups} key/value heads do not fit; "
                "make each a multiple of the next"
            )
        if self.positions == "rotary" and self.head_width % 2:
            raise InputError(f"rotary positions turn pairs; make a head's width of {self.head_width} even")

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def groups(self) -> int:
        return self.heads if self.kv_heads is None else self.kv_heads

    @property
    def gated(self) -> bool:
        return self.mlp in ("reglu", "swiglu")
