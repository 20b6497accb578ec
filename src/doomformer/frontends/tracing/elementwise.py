"""Arithmetic on values that are nodes of a float graph, or constants."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doomformer import ir
from doomformer.arrays import compact
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.moves import take

Value = Any
"""A `Node`, or else an array or a number."""
Function = Callable[[Array], Array]
HUGE = 1e4
"""A score that is lowered by this much is masked."""
_INFINITE = 1e30
_LONGEST_TABLE = 1 << 16


class Refusal(Exception):
    """An operator cannot be converted. The message is the cause and the remedy."""


def is_live(x: Value) -> bool:
    return isinstance(x, Node)


def shape_of(x: Value) -> ir.Shape:
    return tuple(getattr(x, "shape", ()))


def spread(x: Value, shape: ir.Shape) -> Value:
    return x.take(np.broadcast_to(x.places, shape)) if is_live(x) else np.broadcast_to(x, shape)


def _unspread(x: Node) -> Node:
    is_spread = isinstance(x.op, ir.Take) and (places := compact(x.op.places)).size < x.size
    return take(x.args, places) if is_spread else x


def weighted(*terms: tuple[ArrayLike, Value]) -> Value:
    """The sum of factor · value. It stays in integers if it can."""
    shape = np.broadcast_shapes(*(shape_of(own) for term in terms for own in term))
    offset = sum(np.multiply(factor, x, dtype=float) for factor, x in terms if not is_live(x))
    if not (live := [(factor, x) for factor, x in terms if is_live(x)]):
        return offset
    factors, args = zip(*live, strict=True)
    numbers = [compact(np.clip(np.asarray(own, float), -_INFINITE, _INFINITE)) for own in (offset, *factors)]
    if len(args) == 1 and not numbers[0].any() and np.all(numbers[1] == 1):
        return spread(args[0], shape)
    if all(x.integers for x in args) and all(np.all(own == own.clip(-1e6, 1e6).round()) for own in numbers):
        numbers = [own.astype(np.int64) for own in numbers]
    return spread(ir.Affine(numbers[1:], numbers[0])(*args), shape)


def add(a: Value, b: Value, factor: float = 1) -> Value:
    """a + factor · b. What cancels is left out, as x does in the straight-through x + (round(x) − x)."""
    terms, offset = defaultdict[Node, Any](int), np.zeros(())
    for own, x in (1, a), (factor, b):
        if is_live(x) and isinstance(x.op, ir.Affine) and len(x.args) > 1:
            offset = offset + own * x.op.offset
            for inner, arg in zip(x.op.factors, x.args, strict=True):
                terms[arg] = terms[arg] + own * inner
        elif is_live(x):
            terms[x] = terms[x] + own
    left = [(own, x) for x, own in terms.items() if np.any(own)]
    if is_live(a) and is_live(b) and 0 < len(left) < len(terms):
        return weighted(*left, (1, np.broadcast_to(offset, np.broadcast_shapes(a.shape, b.shape))))
    return weighted((1, a), (factor, b))


def multiply(a: Value, b: Value) -> Value:
    if not (is_live(a) and is_live(b)):
        return weighted((b, a) if is_live(a) else (a, b))
    shape, a, b = np.broadcast_shapes(a.shape, b.shape), _unspread(a), _unspread(b)
    return spread(joined(np.multiply, a, b) or _normalized(a, b) or a * b, shape)


def divide(a: Value, b: Value) -> Value:
    if not is_live(b):
        return multiply(a, 1 / np.asarray(b, float))
    inverse = spread(pointwise(np.reciprocal, _unspread(b)), b.shape)
    return (is_live(a) and joined(np.divide, a, b)) or multiply(a, inverse)


def where(condition: Value, a: Value, b: Value) -> Value:
    if not is_live(condition):
        live = list(filter(is_live, (a, b)))
        places = (x.places + live[0].size * (x is not live[0]) if is_live(x) else -1 for x in (a, b))
        fill = np.where(condition, *(0 if is_live(x) else x for x in (a, b)))
        return add(take(live, np.where(condition, *places)), fill)
    for chosen, fill, other in (condition, a, b), (add(1, condition, -1), b, a):
        if not is_live(fill) and np.all(fill <= -HUGE):
            return weighted((1, other), (fill, chosen))
    whole = (is_live(a) or is_live(b)) and joined(np.where, condition, a, b)
    return whole or add(b, multiply(condition, add(a, b, -1)))


def compare(function: Callable[[Array, int], Array], a: Value, b: Value) -> Node:
    return joined(function, a, b, step=1) or pointwise(lambda x: function(x, 0), add(a, b, -1), step=1)


def truth(x: Node) -> Node:
    return compare(np.not_equal, x, 0)


def clip(x: Value, lo: Value = None, hi: Value = None) -> Value:
    ends = [limit if end is None else end for end, limit in ((lo, -np.inf), (hi, np.inf))]
    if is_live(x) and not x.integers and all(not is_live(end) and np.size(end) == 1 for end in ends):
        least, most = (np.asarray(end, float).item() for end in ends)
        return ir.Clip(least if least > -_INFINITE else -np.inf, most if most < _INFINITE else np.inf)(x)
    if whole := joined(np.clip, x, *ends):
        return whole
    x = x if lo is None else larger(x, lo)
    return x if hi is None else multiply(larger(multiply(x, -1), multiply(hi, -1)), -1)


def larger(a: Value, b: Value) -> Value:
    if not (is_live(a) and is_live(b)):
        return clip(a, b) if is_live(a) else clip(b, a)
    shape = np.broadcast_shapes(a.shape, b.shape)
    return joined(np.maximum, a, b) or ir.Max()(ir.stack([spread(a, shape), spread(b, shape)], -1))


def pointwise(function: Function, x: Node, varies: ir.Shape = (), step: ArrayLike | None = None) -> Node:
    """Of whole numbers, it is a table."""
    op = ir.Pointwise(function, varies, None if step is None else np.asarray(step, float))
    if x.integers and math.prod(varies) == 1 and np.ptp(x.bounds.hull) < _LONGEST_TABLE:
        lo, hi = x.bounds.hull
        values = op.evaluate(every := np.arange(lo, hi + 1)).ravel()
        if np.array_equal(values, every):
            return x
        if np.all(np.abs(values) < _INFINITE):
            exact = np.array_equal(values, values.clip(-1e6, 1e6).round())
            return ir.Table(values.astype(np.int64) if exact else values, lo)(x)
    return op(x)


def joined(function: Callable[..., Array], *operands: Value, step: ArrayLike | None = None) -> Node | None:
    """One staircase, if all live operands are functions of the same elements, as in x · sigmoid(x)."""
    live = [x for x in operands if is_live(x)]
    found = _origin(live, lambda node: node.op.elementwise and node.args[0].shape == node.shape)
    if not found or any(x.shape != found[0].shape for x in live):
        return None
    origin, between = found
    varies = [node.op.shape(*[()] * len(node.args)) for node in between]
    constants = [shape_of(x) for x in operands if not is_live(x)]

    def whole(values: Array) -> Array:
        known = _evaluated(origin, between, values)
        return function(*(known[x] if is_live(x) else x for x in operands))

    return pointwise(whole, origin, np.broadcast_shapes(*varies, *constants), step)


def along(op: Callable[..., Node], x: Node, axes: Sequence[int], *others: Node) -> Node:
    """An operator that acts over the last axis and keeps the shape, over these axes."""
    order = gathered(x.places, axes)
    moved = op(x.take(order), *(own.take(gathered(own.places, axes)) for own in others))
    return moved.take(order.argsort(None).reshape(x.shape))


def gathered(places: Array, axes: Sequence[int]) -> Array:
    """With these axes as one, at the end."""
    moved = np.moveaxis(places, list(axes), range(-len(axes), 0))
    return moved.reshape(*moved.shape[: places.ndim - len(axes)], -1)


def _normalized(a: Node, b: Node) -> Value:
    """A norm or a softmax, if a · b is one that is written out. It is told by trying it."""
    if a.size < b.size:
        a, b = b, a
    plain = ir.Sum, ir.Dot, ir.Take, ir.Reshape
    found = _origin([a, b], lambda node: node.op.elementwise or isinstance(node.op, plain))
    if not found or found[0].shape != a.shape or len(a.shape) != len(b.shape) or a.size == b.size:
        return None
    (x, between), axes = found, [axis for axis, length in enumerate(b.shape) if length < a.shape[axis]]
    probes = (np.random.default_rng(0).normal(0.3, 1, (*x.shape[::-1], 4)) * [1e3, 1, 0.1, 0.01]).T
    over = tuple(axis + 1 for axis in axes)

    def product(values: Array) -> Array:
        known = _evaluated(x, between, values)
        return np.asarray(known[a] * known[b])

    with np.errstate(all="ignore"):
        if isinstance(x.op, ir.Pointwise) and np.allclose(x.op.evaluate(probes[1:]), np.exp(probes[1:])):
            shares = abs(probes) / abs(probes).sum(over, keepdims=True)
            if np.allclose(product(abs(probes)), shares, 1e-3):
                return along(ir.Softmax(), x.args[0], axes)
        wanted = product(probes)
        for centred in False, True:
            own = probes - probes.mean(over, keepdims=True) * centred
            squares = (own * own).mean(over, keepdims=True)
            gain = (wanted * np.sqrt(squares) / own)[0]
            epsilon = max(float(np.median(((gain * own / wanted) ** 2 - squares)[2])), 1e-12)
            if np.allclose(wanted, gain * own / np.sqrt(squares + epsilon), 5e-3, 1e-4):
                others = tuple(
                    axis for axis in range(gain.ndim) if np.allclose(gain, gain.take([0], axis), 1e-3)
                )
                return along(ir.Norm(centred, epsilon), x, axes) * np.median(gain, others, keepdims=True)
    return None


def _origin(nodes: Sequence[Node], passes: Callable[[Node], bool]) -> tuple[Node, list[Node]] | None:
    """The latest node from which they all follow by operators that pass, and the nodes between, in order."""
    open_ends, between = set(nodes), list[Node]()
    for node in reversed(nodes[0].graph.nodes):
        if open_ends == {node}:
            return node, between[::-1]
        if node in open_ends:
            if not (node.args and (isinstance(node.op, ir.Name) or passes(node))):
                break
            between.append(node)
            open_ends = open_ends - {node} | set(node.args)
    return None


def _evaluated(origin: Node, nodes: Sequence[Node], values: Array) -> dict[Node, Array]:
    known = {origin: values}
    for node in nodes:
        known[node] = node.op.evaluate(*(known[arg] for arg in node.args))
    return known
