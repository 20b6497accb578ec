"""The layers that models are made of. Convolutions take (batch, channel, *plane)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from doomformer import ir
from doomformer.arrays import compact
from doomformer.frontends.tracing.elementwise import (
    HUGE,
    Refusal,
    Value,
    add,
    along,
    gathered,
    is_live,
    multiply,
    pointwise,
    spread,
    weighted,
)
from doomformer.frontends.tracing.graph import tracing_of
from doomformer.ir import Node
from doomformer.ir.floats import softmax_in
from doomformer.ir.graph import Array

Axes = int | Sequence[int] | Array | None


def constant(*values: Value, what: str = "weights") -> None:
    if any(map(is_live, values)):
        raise Refusal(f"its {what} depend on the input, and only constant ones are supported here")


def swapped(x: Value) -> Value:
    return x.take(x.places.swapaxes(-1, -2)) if is_live(x) else x.swapaxes(-1, -2)


def linear(x: Value, weights: Value, bias: Value = None) -> Value:
    """`weights` is (out, in)."""
    if not is_live(x) or is_live(weights) or is_live(bias) or weights.ndim != 2 or np.ndim(bias) > 1:
        return add(
            matmul(x, swapped(weights) if len(weights.shape) > 1 else weights), 0 if bias is None else bias
        )
    offsets = np.zeros(len(weights)) + (0 if bias is None else bias)
    return ir.MatMul(np.ascontiguousarray(weights, np.result_type(weights, np.float32)), offsets)(x)


def matmul(a: Value, b: Value) -> Value:
    """As in NumPy, but that a vector's axis of length 1 may stay."""
    a, b = a.reshape(1, -1) if len(a.shape) == 1 else a, b.reshape(-1, 1) if len(b.shape) == 1 else b
    if not is_live(a):
        return swapped(matmul(swapped(b), swapped(a))) if is_live(b) else a @ b
    if is_live(b):
        return dot(a.reshape(*a.shape[:-1], 1, -1), swapped(b).reshape(*b.shape[:-2], 1, *b.shape[:-3:-1]))
    batch, matrices = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), b.reshape(-1, *b.shape[-2:])
    a = spread(a, (*batch, *a.shape[-2:]))
    if len(compact(matrices)) == 1:
        return linear(a, matrices[0].T)
    b = spread(b, (*batch, *b.shape[-2:]))
    return ir.stack([linear(a[at], b[at].T) for at in np.ndindex(batch)]).reshape(*a.shape[:-1], -1)


def dot(a: Node, b: Node) -> Node:
    return ir.Dot()(b, a) if softmax_in(b) else ir.Dot()(a, b)


def convolve(
    x: Value, kernel: Value, bias: Value, stride: Any, padding: Any, dilation: Any, groups: int
) -> Node:
    """`padding` is a number, one an axis, or a (before, after) pair an axis."""
    constant(kernel, bias)
    window = ir.Window.of(
        kernel.shape[2:], *(np.squeeze(n) if np.size(n) == 1 else n for n in (stride, padding, dilation))
    )
    offsets = (np.zeros(len(kernel)) + (0 if bias is None else bias)).reshape(-1, *[1] * len(window.size))
    op = ir.Conv(
        kernel, offsets, stride=window.stride, padding=window.padding, dilation=window.dilation, groups=groups
    )
    if x.shape[0] == 1:
        return (y := op(x[0])).reshape(1, *y.shape)
    return ir.stack([op(x[at]) for at in tracing_of(x).steps(range(x.shape[0]))])


def convolve_transposed(
    x: Value, kernel: Value, bias: Value, stride: Any, cut: Any, dilation: Any, groups: int, shape: ir.Shape
) -> Node:
    """A convolution with a channel for each place within a stride, which are then interleaved.

    `kernel` is (in, out / groups, *size). The result has this `shape`, and starts after `cut` elements.
    """
    constant(kernel, bias)
    rank = kernel.ndim - 2
    stride, cut, dilation = (np.broadcast_to(n, rank) for n in (stride, cut, dilation))
    taps = (np.array(kernel.shape[2:]) - 1) * dilation // stride + 1
    wide: Any = np.zeros((*kernel.shape[:2], *taps * stride))
    wide[..., *map(slice, 0 * taps, np.array(kernel.shape[2:]) * dilation, dilation)] = kernel
    wide = wide.reshape(groups, -1, kernel.shape[1], *np.column_stack([taps, stride]).ravel())
    tap_axes = range(3, wide.ndim, 2)
    wide = np.flip(wide, tuple(tap_axes)).transpose(0, 2, *range(4, wide.ndim, 2), 1, *tap_axes)

    first, last = cut // stride, (cut + shape[2:] - 1) // stride
    padding = np.column_stack([taps - 1 - first, last + 1 - x.shape[2:]]).clip(0)
    offsets = None if bias is None else bias.repeat(stride.prod())
    y = convolve(x, wide.reshape(-1, x.shape[1] // groups, *taps), offsets, 1, padding, 1, groups)
    at = np.ix_(
        *(
            np.arange(length) + start
            for length, start in zip(shape[2:], cut + (padding[:, 0] + 1 - taps) * stride, strict=True)
        )
    )
    phases, positions = zip(
        *((own % step, own // step) for own, step in zip(at, stride, strict=True)), strict=True
    )
    return y.take(y.places.reshape(*shape[:2], *stride, *y.shape[2:])[:, :, *phases, *positions])


def lookup(table: Value, index: Value, axis: int = 0) -> Node:
    """`numpy.take` with a live index."""
    count, axis = table.shape[axis], axis % len(table.shape)
    if is_live(table):
        rows = table.take(np.moveaxis(table.places, axis, -1))
        found = dot(one_hot(index, count).reshape(*index.shape, *[1] * (len(table.shape) - 1), count), rows)
    else:
        rows = np.moveaxis(table, axis, 0).astype(np.result_type(table, np.int64))
        if not index.integers:
            tracing_of(index).want_whole(index, count)
            found = linear(one_hot(index, count), rows.reshape(count, -1).T).reshape(
                *index.shape, *rows.shape[1:]
            )
        else:
            wraps = int(index.bounds.lo.min() < 0)
            found = ir.Table(np.concatenate([rows] * (1 + wraps)), -count * wraps)(index)
    own = range(len(index.shape))
    return found.take(np.moveaxis(found.places, own, [axis + at for at in own]))


def indexed(x: Value, indices: Sequence[Value]) -> Node:
    """x[*indices], where None stands for a whole axis."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    lengths = [x.shape[axis] for axis in axes]
    wrapped = (own if is_live(own := indices[axis]) else own % x.shape[axis] for axis in axes)
    flat = weighted(*((math.prod(lengths[at + 1 :]), own) for at, own in enumerate(wrapped)))
    at = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    return lookup(x.take(np.moveaxis(gathered(np.arange(x.size).reshape(x.shape), axes), -1, at)), flat, at)


def one_hot(index: Node, count: int) -> Node:
    if index.integers:
        return lookup(np.eye(count, dtype=np.int64), index)
    tracing_of(index).want_whole(index, count)
    return pointwise(lambda x: np.rint(x) % count == np.arange(count), index[..., None], (count,), 1)


def picked(x: Value, index: Node, axis: int) -> Value:
    """`numpy.take_along_axis` with a live index."""
    chosen = one_hot(index, x.shape[axis])
    places = np.arange(x.size).reshape(x.shape)[..., None].swapaxes(axis % len(x.shape), -1)
    return total(multiply(chosen, x.take(places)), -1)


def total(x: Node, axes: Axes) -> Node:
    """The reductions keep their axes, at length 1. No axes means all."""
    axes, shape = _reduced(x, axes)
    if isinstance(x.op, ir.Multiply) and all(
        arg.shape[axis] == x.shape[axis] for arg in x.args for axis in axes
    ):
        return dot(*(arg.take(gathered(arg.places, axes)) for arg in x.args)).reshape(*shape)
    return x.take(gathered(x.places, axes)).sum().reshape(*shape)


def mean(x: Node, axes: Axes) -> Node:
    return (sums := total(x, axes)) * (sums.size / x.size)


def variance(x: Node, axes: Axes, correction: float) -> Node:
    sums = total(pointwise(np.square, x - mean(x, axes)), axes)
    return sums * (1 / (x.size / sums.size - correction))


def length(x: Node, axes: Axes, order: float = 2) -> Node:
    if order == np.inf:
        return largest(pointwise(np.abs, x), axes)
    sums = total(pointwise(lambda own: abs(own) ** order, x), axes)
    return sums if order == 1 else pointwise(lambda own: own ** (1 / order), sums)


def log_sum_exp(x: Node, axes: Axes) -> Node:
    peak = largest(x, axes)
    return peak + pointwise(np.log, total(pointwise(np.exp, x - peak), axes))


def largest(x: Node, axes: Axes) -> Node:
    axes, shape = _reduced(x, axes)
    rest, mask = _unmasked(x)
    if is_live(rest) and (is_live(mask) or np.any(mask)):  # just low enough never to win
        x = add(rest, mask, -2 * np.ptp(tracing_of(x).calibrated(rest)))
    return ir.Max()(x.take(gathered(x.places, axes))).reshape(*shape)


def argmax(x: Node, axes: Axes) -> Node:
    if not x.integers:
        raise Refusal(
            "only scores can be converted; return them, and use df.with_argmax on the converted net"
        )
    hot = ir.Argmax()(x.take(gathered(x.places, _reduced(x, axes)[0])))
    return (hot * np.arange(hot.shape[-1])).sum()


def sort(x: Node) -> list[Value]:
    """A batch of one is sorted by its lengths before it is packed."""
    if x.size > 1:
        raise Refusal("sorting is not supported; leave it out of the model")
    return [x, np.zeros(1, int)]


def smallest(x: Node, axes: Axes) -> Node:
    return largest(x * -1, axes) * -1


def product(x: Node, axes: Axes) -> Value:
    axes, shape = _reduced(x, axes)
    first, *others = map(x.take, np.moveaxis(gathered(x.places, axes), -1, 0))
    for factor in others:
        first = first * factor
    return first.reshape(*shape)


def _reduced(x: Node, axes: Axes) -> tuple[list[int], list[int]]:
    constant(axes, what="axes")
    rank = len(x.shape)
    chosen = (
        sorted(np.ravel(axes) % rank) if axes is not None and np.size(axes) and rank else list(range(rank))
    )
    return chosen, [1 if axis in chosen else length for axis, length in enumerate(x.shape)]


def normalize(
    x: Node, axes: Axes, centred: bool, epsilon: float, gain: Value = None, bias: Value = None
) -> Value:
    return scaled(along(ir.Norm(centred, epsilon), x, _reduced(x, axes)[0]), gain, bias)


def normalize_groups(x: Node, groups: int, epsilon: float, gain: Value, bias: Value) -> Value:
    y = normalize(x.reshape(x.shape[0], groups, -1), -1, True, epsilon).reshape(*x.shape)
    return scaled(y, by_channel(gain, x), by_channel(bias, x))


def normalize_batch(epsilon: float, x: Node, gain: Value, bias: Value, mean: Value, variance: Value) -> Value:
    """By running statistics."""
    constant(gain, bias, mean, variance)
    factor = (1 if gain is None else gain) / np.sqrt(variance.astype(float) + epsilon)
    return x * by_channel(factor, x) + by_channel((0 if bias is None else bias) - mean * factor, x)


def by_channel(values: Value, x: Node) -> Value:
    return None if values is None else values.reshape(-1, *[1] * (len(x.shape) - 2))


def scaled(x: Node, gain: Value, bias: Value) -> Value:
    return add(multiply(x, 1 if gain is None else gain), 0 if bias is None else bias)


def softmax(x: Node, axes: Axes, log: bool = False) -> Node:
    (rest, mask), axes = _unmasked(x), _reduced(x, axes)[0]
    masks = [spread(tracing_of(x).node(mask), x.shape)] if is_live(mask) or np.any(mask) else []

    def shares(*args: Node) -> Node:
        return ir.Pointwise(np.log)(ir.Softmax()(*args)) if log else ir.Softmax()(*args)

    return along(shares, spread(tracing_of(x).node(rest), x.shape), axes, *masks)


def _unmasked(x: Node) -> tuple[Value, Value]:
    """Scores without the huge amounts that a mask takes from them, and that mask."""
    op = x.op
    if isinstance(op, ir.Affine):
        low = op.offset <= -HUGE
        scores: list[tuple[Value, Value]] = [(1, np.where(low, 0, op.offset))]
        masks: list[tuple[Value, Value]] = [(1, low)]
        for factor, arg in zip(op.factors, x.args, strict=True):
            sign = -1 if arg.integers and arg.bounds.hi.max() <= 0 else 1
            rest, mask = (0, multiply(arg, sign)) if np.all(sign * factor <= -HUGE) else _unmasked(arg)
            scores.append((factor, rest))
            masks.append((1, mask))
        if any(is_live(mask) or np.any(mask) for _, mask in masks):
            return weighted(*scores), weighted(*masks)
    elif isinstance(op, ir.Take | ir.Reshape | ir.Name) and len(x.args) == 1:
        rest, mask = _unmasked(arg := x.args[0])
        if rest is not arg:
            places = op.places if isinstance(op, ir.Take) else x.places
            rest, mask = (
                tracing_of(x).node(spread(own, arg.shape)).take(places)
                if is_live(own)
                else np.append(spread(own, arg.shape), 0)[places]
                for own in (rest, mask)
            )
            return rest, mask
    return x, 0


def attend(
    queries: Value, keys: Value, values: Value, mask: Value, causal: bool, scale: float | None
) -> Value:
    """On (..., head, position, width). `mask` is added to the scores."""
    if len(queries.shape) > 2 and 1 < keys.shape[-3] < queries.shape[-3]:
        heads = np.arange(queries.shape[-3]) * keys.shape[-3] // queries.shape[-3]
        keys, values = keys[..., heads, :, :], values[..., heads, :, :]
    scores = multiply(matmul(queries, swapped(keys)), scale or queries.shape[-1] ** -0.5)
    ahead = np.triu(np.full(scores.shape[-2:], -np.inf), 1) if causal else 0
    return matmul(softmax(add(add(scores, ahead), 0 if mask is None else mask), -1), values)
