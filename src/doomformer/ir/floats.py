"""Operators that only a float graph has. Quantising turns them into tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from doomformer.ir.graph import Array, Node, Operator, Shape, broadcast
from doomformer.ir.moves import Name, Reshape


@dataclass(frozen=True, eq=False)
class Pointwise(Operator):
    """Any function of each element. Its constants broadcast with the value, and have the shape `varies`."""

    function: Callable[[Array], Array]
    varies: Shape = ()
    step: Array | None = None
    """What all its results are whole multiples of, if it rounds or compares."""

    elementwise = True

    def shape(self, *args: Shape) -> Shape:
        return broadcast(args[0], self.varies)

    def evaluate(self, *args: Array) -> Array:
        x = args[0] if args[0].dtype.kind == "f" else args[0].astype(float)
        with np.errstate(all="ignore"):
            return np.asarray(self.function(x), x.dtype)


@dataclass(frozen=True, eq=False)
class Clip(Operator):
    """A ReLU is one. Unlike a `Pointwise`, it costs nothing beyond the rounding that it joins."""

    lo: float = -np.inf
    hi: float = np.inf

    elementwise = True

    def shape(self, *args: Shape) -> Shape:
        return args[0]

    def evaluate(self, *args: Array) -> Array:
        return args[0].clip(float(self.lo), float(self.hi))


@dataclass(frozen=True, eq=False)
class Norm(Operator):
    """Over the last axis, with no gain: an RMSNorm, or a LayerNorm if it is `centred`."""

    centred: bool
    epsilon: float

    def shape(self, *args: Shape) -> Shape:
        return args[0]

    def evaluate(self, *args: Array) -> Array:
        x = args[0] - args[0].mean(-1, keepdims=True) if self.centred else args[0]
        return np.asarray(x / np.sqrt((x * x).mean(-1, keepdims=True) + self.epsilon))


@dataclass(frozen=True, eq=False)
class Softmax(Operator):
    """Over the last axis. A second argument, of integers, is 1 where a score is masked, and broadcasts."""

    broadcasts = True

    def shape(self, *args: Shape) -> Shape:
        return broadcast(*args)

    def evaluate(self, *args: Array) -> Array:
        return np.asarray(
            special.softmax(np.where(args[1], args[0] - 1e9, args[0]) if args[1:] else args[0], -1)
        )


def rounded(x: Node, step: ArrayLike, lo: ArrayLike, hi: ArrayLike) -> Node:
    """To the nearest of the levels step · lo, ..., step · hi: a site that the model itself quantises."""
    size, shape = np.asarray(step, float), np.broadcast_shapes(*map(np.shape, (step, lo, hi)))
    return Pointwise(lambda values: np.rint(values / size).clip(lo, hi) * size, shape, size)(x)


def softmax_in(node: Node) -> Node | None:
    """The softmax whose rows this value's last axis runs over."""
    while isinstance(node.op, Reshape | Name) and node.args[0].shape[-1:] == node.shape[-1:]:
        node = node.args[0]
    return node if isinstance(node.op, Softmax) else None
