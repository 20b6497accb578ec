"""Operators that compute nothing: where values come from, what they are called, and how they are arranged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.ir.cost import Cost, holding
from doomformer.ir.graph import Array, Levels, Node, Operator, Shape, State, is_whole
from doomformer.text import plural

Role = Literal["features", "token", "position", "noise", "controls", "copies"]
Part = Literal["branch", "stream", "readout"]
WIDEST_CELL, CELL_BASE = 32, 8
"""A cached value of a larger span is kept as digits."""


@dataclass(frozen=True, eq=False)
class Input(Operator):
    """A port. Without `lo` and `hi` it takes floats."""

    name: str
    dimensions: Sequence[int]
    lo: ArrayLike | None = None
    hi: ArrayLike | None = None
    role: Role = "features"

    def shape(self, *args: Shape) -> Shape:
        return tuple(self.dimensions)

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike] | None:
        return None if self.lo is None or self.hi is None else (self.lo, self.hi)

    def evaluate(self, *args: Array) -> Array:
        return args[0]

    def cost(self, node: Node, levels: Levels) -> Cost:
        return holding(node.span) * node.size


@dataclass(frozen=True, eq=False)
class Constant(Operator):
    values: Array

    def shape(self, *args: Shape) -> Shape:
        return self.values.shape

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike] | None:
        return (self.values, self.values) if is_whole(self.values) else None

    def evaluate(self, *args: Array) -> Array:
        return self.values[None]


@dataclass(frozen=True, eq=False)
class Passing(Operator):
    """Gives its argument as it is."""

    def shape(self, *args: Shape) -> Shape:
        return args[0]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        return args[0].bounds

    def evaluate(self, *args: Array) -> Array:
        return args[0]

    def levels(self, node: Node, levels: Levels) -> int:
        return args_levels(node, levels)


@dataclass(frozen=True, eq=False)
class Name(Passing):
    """A value that dolls hold and that is checked. With a `part`, interventions can change it.

    All of a pass flows through a "stream". After a "readout", no other position is looked at either.
    """

    name: str
    part: Part | None = None
    limits: Sequence[int] | None = None
    """Where a changed value stops, if it does."""
    causal: bool = False
    """Whether its last axis runs over positions, of which those still ahead stay 0."""
    unit: Sequence[Array] | None = None
    """The float that a count stands for is unit[0] + unit[1] · count."""
    held: bool = True
    """If not, it is only a site, and takes no dolls until it has gates."""
    kept: Sequence[Array] | None = None
    """Which indices of each axis the value has, if those that no output depends on are left out."""

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        if self.limits is None:
            return args[0].bounds
        return np.minimum(args[0].bounds.lo, self.limits[0]), np.maximum(args[0].bounds.hi, self.limits[1])

    def cost(self, node: Node, levels: Levels) -> Cost:
        held = getattr(source_of(node.args[0]).op, "holds_its_result", False)
        return (
            Cost()
            if held or not self.held
            else (Cost(steps=levels[node]) + holding(node.args[0].span, levels[node])) * node.size
        )


@dataclass(frozen=True, eq=False)
class Assume(Passing):
    """Bounds whose proof is beyond interval arithmetic. It fails if the site `unless` is changed."""

    lo: Ints
    hi: Ints
    unless: str = ""

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        lo = np.clip(self.lo, *args[0].bounds)
        return lo, np.clip(self.hi, lo, args[0].bounds.hi)

    def evaluate(self, *args: Array) -> Array:
        if np.any((args[0] < self.lo) | (args[0] > self.hi)):
            raise InputError("a value is outside the bounds that its net assumes; convert the model again")
        return args[0]


@dataclass(frozen=True, eq=False)
class Reshape(Passing):
    dimensions: Sequence[int]

    def shape(self, *args: Shape) -> Shape:
        if math.prod(args[0]) != math.prod(self.dimensions):
            raise InputError(f"a value of shape {args[0]} cannot have the shape {tuple(self.dimensions)}")
        return tuple(self.dimensions)

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        lo, hi = (moved(end, args[0].shape, self.dimensions) for end in args[0].bounds)
        return lo, hi

    def evaluate(self, *args: Array) -> Array:
        return args[0].reshape(len(args[0]), *self.dimensions)


@dataclass(frozen=True, eq=False)
class Take(Operator):
    """Elements of its arguments, which count flat and end to end. The place -1 gives 0."""

    places: Ints

    def shape(self, *args: Shape) -> Shape:
        size = sum(map(math.prod, args))
        if not is_whole(self.places) or self.places.min(initial=0) < -1 or self.places.max(initial=0) >= size:
            raise InputError(f"its indices must lie in 0..{size - 1}")
        return self.places.shape

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        lo, hi = (self.gather(args, ends) for ends in zip(*(arg.bounds for arg in args), strict=True))
        return lo, hi

    def gather(self, args: Sequence[Node], arrays: Sequence[ArrayLike], padding: float = 0) -> Array:
        """The same move on arrays that broadcast to the arguments' shapes."""
        flat = [np.broadcast_to(array, arg.shape).ravel() for arg, array in zip(args, arrays, strict=True)]
        return np.asarray(np.concatenate([*flat, [padding]])[self.places])

    def evaluate(self, *args: Array) -> Array:
        rows = max(map(len, args))
        flat = [np.broadcast_to(arg.reshape(len(arg), -1), (rows, arg[0].size)) for arg in args]
        if len(flat) > 1 or self.places.min(initial=0) < 0:
            flat = [np.concatenate([*flat, np.zeros((rows, 1), flat[0].dtype)], 1)]
        return flat[0].take(self.places, 1)

    def levels(self, node: Node, levels: Levels) -> int:
        return args_levels(node, levels)


@dataclass(frozen=True, eq=False)
class Cache(Operator):
    """State: a row for each position of a sequence. It takes a value and a position, and gives all rows."""

    name: str
    length: int

    holds_its_result = True

    def shape(self, *args: Shape) -> Shape:
        if args[1]:
            raise InputError(f"a position is one number, not of shape {args[1]}")
        return self.length, *args[0]

    def bounds(self, *args: Node) -> tuple[ArrayLike, ArrayLike]:
        if args[1].bounds.lo < 0 or args[1].bounds.hi >= self.length:
            raise InputError(f"the positions of {self.name} must lie in 0..{self.length - 1}")
        return np.minimum(args[0].bounds.lo, 0)[None], np.maximum(args[0].bounds.hi, 0)[None]

    def evaluate(self, *args: Array) -> Array:
        return self.evaluate_with({}, *args)

    def evaluate_with(self, state: State, *args: Array) -> Array:
        new, position = args
        rows, filled = state.get(self.name) or (
            np.zeros((len(new), self.length, *new.shape[1:]), new.dtype),
            0,
        )
        if np.any(position > filled):
            raise InputError(
                f"position {position.max()} does not follow the {plural(int(np.min(filled)), 'token')} "
                "that the cache holds; give a sequence's tokens in order, from position 0"
            )
        rows = rows.copy()
        rows[np.arange(len(new)), position] = new
        state[self.name] = rows, position + 1
        return np.asarray(rows)

    def cost(self, node: Node, levels: Levels) -> Cost:
        """For each digit a register, a doll that keeps it, one that writes it, and the cell."""
        top, digit = node.span, Cost(dolls=4, steps=5 * CELL_BASE, counts=6 * CELL_BASE)
        lower = Cost()
        while top > WIDEST_CELL:
            top, lower = top // CELL_BASE + 1, lower + digit
        return (lower + Cost(dolls=4, steps=4 * top + top.bit_length(), counts=6 * top)) * node.size


def take(args: Sequence[Node], places: Ints) -> Node:
    """A move of a move is one move, and one that changes no order is a reshape."""
    if len(args) > 1 and places.max(initial=-1) >= 0:  # an argument that gives nothing is left out
        sizes = np.array([arg.size for arg in args])
        owners = sizes.cumsum().searchsorted(places, "right")
        unread = np.bincount(owners[places >= 0], minlength=len(args)) == 0
        places = np.where(places < 0, -1, places - (sizes * unread).cumsum()[owners])
        args = [arg for arg, gone in zip(args, unread, strict=True) if not gone]
    if len(args) == 1 and isinstance(inner := args[0].op, Take):
        return take(args[0].args, np.append(inner.places, -1)[places])
    if (
        len(args) == 1
        and places.size == args[0].size
        and np.array_equal(places.ravel(), np.arange(places.size))
    ):
        return args[0].reshape(*places.shape)
    return Take(places)(*args)


def concatenate(nodes: Sequence[Node], axis: int = 0) -> Node:
    starts = np.cumsum([0, *(node.size for node in nodes)])
    return take(
        nodes, np.concatenate([node.places + at for node, at in zip(nodes, starts, strict=False)], axis)
    )


def stack(nodes: Sequence[Node], axis: int = 0) -> Node:
    starts = np.cumsum([0, *(node.size for node in nodes)])
    return take(nodes, np.stack([node.places + at for node, at in zip(nodes, starts, strict=False)], axis))


def moved(array: Array, shape: Sequence[int], reshaped: Sequence[int]) -> Array:
    """An array that broadcasts to `shape`, for a value that is reshaped."""
    return (
        array.reshape([1] * len(reshaped))
        if array.size == 1
        else np.broadcast_to(array, shape).reshape(reshaped)
    )


def source_of(node: Node) -> Node:
    """The node that works out what this one only hands on."""
    while isinstance(node.op, Passing | Take) and len(node.args) == 1:
        node = node.args[0]
    return node


def args_levels(node: Node, levels: Levels) -> int:
    """For a function of single elements, which has no more thresholds than they have."""
    return min(node.span, max(levels[arg] for arg in node.args))
