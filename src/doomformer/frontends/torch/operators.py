"""PyTorch's operators, by their ATen names and with their own parameters.

`torch.export` breaks others up into these. What it leaves, and this table lacks, is learned by running it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from doomformer import ir
from doomformer.frontends.tracing import layers, recurrent
from doomformer.frontends.tracing.elementwise import (
    Refusal,
    Value,
    add,
    clip,
    compare,
    divide,
    is_live,
    larger,
    multiply,
    pointwise,
    truth,
    where,
)
from doomformer.frontends.tracing.layers import matmul
from doomformer.frontends.tracing.probing import Call, by_names, learned, pooled, refusal, resized
from doomformer.ir import Node
from doomformer.ir.floats import rounded
from doomformer.ir.moves import Passing


class _WithLengths(Passing):
    """Its second argument is for the recurrent layer that reads it."""

    def bounds(self, *args: Node) -> Any:
        return None


def _convolution(call: Call, x: Value, kernel: Value, bias: Value, *settings: Any) -> Node:
    stride, padding, dilation, transposed, _, groups = settings
    if transposed:
        return layers.convolve_transposed(x, kernel, bias, stride, padding, dilation, groups, call.shape)
    return layers.convolve(x, kernel, bias, stride, padding, dilation, groups)


def _batch_norm(_: Call, x: Node, gain: Value, bias: Value, *rest: Any) -> Value:
    """An InstanceNorm is one in training mode."""
    if any(flag is True for flag in rest):
        y = layers.normalize(x, [0, *range(2, len(x.shape))], True, rest[-1])
        return layers.scaled(y, layers.by_channel(gain, x), layers.by_channel(bias, x))
    return layers.normalize_batch(rest[-1], x, gain, bias, rest[0], rest[1])


def _attention(
    call: Call,
    q: Value,
    k: Value,
    v: Value,
    attn_mask: Value = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    **more: Any,
) -> Value:
    if attn_mask is not None and call.is_boolean(attn_mask):
        attn_mask = multiply(add(1, attn_mask, -1), -1e30)
    return layers.attend(q, k, v, attn_mask, is_causal, more.get("scale"))


def _cell(kind: str, _: Call, x: Value, state: Any, *weights: Any) -> list[Node]:
    return recurrent.stepped(
        recurrent.CELLS[kind], recurrent.Weights(*weights), x, state if kind == "lstm" else [state]
    )


def _recurrent(kind: str, _: Call, x: Value, state: Any, parameters: list[Any], *settings: Any) -> list[Node]:
    x, lengths = x.args if isinstance(getattr(x, "op", None), _WithLengths) else (x, None)
    has_biases, depth, _dropout, _training, both_ways, batch_first = settings
    states, ways = state if kind == "lstm" else [state], 1 + both_ways
    each, lasts = len(parameters) // (depth * ways), []
    x = x.transpose(1, 0, 2) if batch_first else x
    for layer in range(depth):
        outputs = []
        for way in range(ways):
            at = layer * ways + way
            own = parameters[at * each : (at + 1) * each]
            weights = recurrent.Weights(*own[:2], *[None] * 2 * (not has_biases), *own[2:])
            part = f".l{layer}" * (depth > 1) + ".reverse" * way
            y, last = recurrent.unrolled(
                recurrent.CELLS[kind], weights, x, [own[at] for own in states], part, bool(way), lengths
            )
            outputs.append(y)
            lasts.append(last)
        x = ir.concatenate(outputs, -1)
    return [x.transpose(1, 0, 2) if batch_first else x, *map(ir.stack, zip(*lasts, strict=True))]


def _cast(call: Call, x: Node, dtype: torch.dtype | None = None, **_: Any) -> Value:
    if dtype == torch.bool:
        return truth(x)
    return (
        x
        if dtype is None or dtype.is_floating_point or call.types[0] is not float
        else pointwise(np.trunc, x, step=1)
    )


def _divide(call: Call, a: Value, b: Value, rounding_mode: str | None = None) -> Value:
    return learned(call) if rounding_mode else divide(a, b)


def _index(call: Call, x: Value, indices: list[Any]) -> Value:
    if not any(map(is_live, indices)):
        return learned(call)
    if any(is_live(own) and call.is_boolean(own) for own in indices):
        raise Refusal("its shape depends on the input; use torch.where")
    return layers.indexed(x, indices)


def _index_put(call: Call, x: Value, indices: list[Any], values: Value, accumulate: bool = False) -> Value:
    """x[mask] = a number."""
    if not any(map(is_live, indices)):
        return learned(call)
    if (
        len(indices) > 1
        or accumulate
        or values.size > 1
        or indices[0].shape != x.shape[: len(indices[0].shape)]
    ):
        raise Refusal("it writes at indices that depend on the input; use torch.where")
    return where(
        indices[0].reshape(*indices[0].shape, *[1] * (len(x.shape) - len(indices[0].shape))), values, x
    )


def _bilinear(_: Call, a: Value, b: Value, weights: Any, bias: Value = None) -> Value:
    halves = layers.linear(b, weights.reshape(-1, b.shape[-1])).reshape(*b.shape[:-1], *weights.shape[:2])
    return layers.scaled(matmul(halves, a[..., None])[..., 0], None, bias)


def _embedding_bag(
    call: Call, table: Any, ids: Node, starts: Value, _: bool = False, mode: int = 0, *rest: Any
) -> Value:
    if (
        is_live(starts)
        or np.ptp(np.diff([*starts[: call.shape[0]], ids.size]))
        or any(own not in (None, False, -1) for own in rest if not hasattr(own, "shape"))
        or len(call.live) > 1
    ):
        raise Refusal(
            "only bags of one length are supported, with no weights or padding; use nn.Embedding and a mask"
        )
    return (layers.total, layers.mean, layers.largest)[mode](
        layers.lookup(table, ids.reshape(call.shape[0], -1)), 1
    )


def _fake_quantize(x: Node, scale: Any, zero: Any, lo: int, hi: int) -> Node:
    return rounded(x, scale, lo - zero, hi - zero)


def _extreme(sign: int, _: Call, x: Value, other: Any = None, *rest: Any) -> Value:
    """Over an axis, or of two tensors."""
    if hasattr(other, "shape"):
        return multiply(larger(multiply(x, sign), multiply(other, sign)), sign)
    return multiply(layers.largest(multiply(x, sign), other), sign)


def _variance(_: Call, x: Node, dim: Any = None, unbiased: bool = True, *rest: Any, **more: Any) -> Node:
    return layers.variance(x, dim, unbiased if more.get("correction") is None else more["correction"])


def _reduction(
    reduce: Callable[..., Value], _: Call, x: Node, dim: Any = None, *rest: Any, **more: Any
) -> Value:
    return reduce(x, dim)


OPERATORS = by_names(
    {
        "add": lambda _, a, b, alpha=1: add(a, b, alpha),
        "sub": lambda _, a, b, alpha=1: add(a, b, -alpha),
        "neg": lambda _, x: multiply(x, -1),
        "mul logical_and bitwise_and": lambda _, a, b: multiply(a, b),
        "div": _divide,
        "logical_or bitwise_or": lambda _, a, b: truth(add(a, b)),
        "logical_not bitwise_not": lambda _, x: add(1, x, -1),
        **{
            name: lambda _, a, b, function=function: compare(function, a, b)
            for name, function in {
                "eq": np.equal,
                "ne logical_xor bitwise_xor": np.not_equal,
                "lt": np.less,
                "le": np.less_equal,
                "gt": np.greater,
                "ge": np.greater_equal,
            }.items()
        },
        "where": lambda _, condition, a, b: where(condition, a, b),
        "relu": lambda _, x: clip(x, 0),
        "clamp": lambda _, x, min=None, max=None: clip(x, min, max),
        "hardtanh": lambda _, x, lo=-1, hi=1: clip(x, lo, hi),
        "maximum": lambda _, a, b: larger(a, b),
        "minimum": lambda _, a, b: clip(a, None, b),
        "log": lambda _, x: pointwise(np.log, x),
        "_to_copy": _cast,
        "copy": lambda call, _, source, *rest: add(np.zeros(call.shape), source),
        "fake_quantize_per_tensor_affine": lambda _, *args: _fake_quantize(*args),
        "fake_quantize_per_channel_affine": lambda _, x, scale, zero, axis, *ends: _fake_quantize(
            x, *(own.reshape(-1, *[1] * (len(x.shape) - axis - 1)) for own in (scale, zero)), *ends
        ),
        "linear": lambda _, x, weights, bias=None: layers.linear(x, weights, bias),
        "matmul mm bmm mv dot": lambda _, a, b: matmul(a, b),
        "addmm": lambda _, bias, a, b, beta=1, alpha=1: add(multiply(bias, beta), matmul(a, b), alpha),
        "convolution": _convolution,
        "embedding": lambda call, table, index, *_: (
            layers.lookup(table, index) if is_live(index) else learned(call)
        ),
        "one_hot": lambda call, index, *_: layers.one_hot(index, call.shape[-1]),
        "index_select": lambda call, x, axis, index: (
            layers.lookup(x, index, axis) if is_live(index) else learned(call)
        ),
        "gather": lambda call, x, axis, index, **_: (
            layers.picked(x, index, axis) if is_live(index) else learned(call)
        ),
        "index": _index,
        "index_put": _index_put,
        "sum": partial(_reduction, layers.total),
        "mean": partial(_reduction, layers.mean),
        "prod": partial(_reduction, layers.product),
        "amax any": partial(_reduction, layers.largest),
        "amin": partial(_reduction, layers.smallest),
        "max": partial(_extreme, 1),
        "min": partial(_extreme, -1),
        "var": _variance,
        "linalg_vector_norm": lambda _, x, order=2, axes=None, *rest, **more: layers.length(x, axes, order),
        "logsumexp": partial(_reduction, layers.log_sum_exp),
        "_softmax": lambda _, x, axis, *rest: layers.softmax(x, axis),
        "_log_softmax": lambda _, x, axis, *rest: layers.softmax(x, axis, log=True),
        "scaled_dot_product_attention": _attention,
        "_native_batch_norm_legit _native_batch_norm_legit_no_training": _batch_norm,
        "_native_batch_norm_legit_functional": _batch_norm,
        "native_layer_norm": lambda _, x, shape, gain, bias, eps: layers.normalize(
            x, range(-len(shape), 0), True, eps, gain, bias
        ),
        "rms_norm": lambda _, x, shape, gain=None, eps=None: layers.normalize(
            x, range(-len(shape), 0), False, eps or 1.2e-7, gain
        ),
        "native_group_norm": lambda _, x, gain, bias, *n: layers.normalize_groups(x, n[3], n[4], gain, bias),
        **{f"{kind}_cell": partial(_cell, kind) for kind in recurrent.CELLS},
        **{kind: partial(_recurrent, kind) for kind in recurrent.CELLS},
        "avg_pool2d _adaptive_avg_pool2d": lambda call, *_, **more: pooled(call, 2),
        "avg_pool3d _adaptive_avg_pool3d": lambda call, *_, **more: pooled(call, 3),
        "max_pool2d_with_indices adaptive_max_pool2d": lambda call, *_: pooled(call, 2, largest=True),
        "max_pool3d_with_indices adaptive_max_pool3d": lambda call, *_: pooled(call, 3, largest=True),
        "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": lambda call, *_: resized(call),
        "upsample_bicubic2d _upsample_bilinear2d_aa": lambda call, *_: resized(call),
        "argmax": partial(_reduction, layers.argmax),
        "argmin": lambda _, x, dim=None, *rest: layers.argmax(x * -1, dim),
        "bilinear": _bilinear,
        "_cdist_forward": lambda _, a, b, order, *rest: layers.length(
            add(a[..., None, :], b[..., None, :, :], -1), -1, order
        ),
        "_embedding_bag _embedding_bag_forward_only": _embedding_bag,
        "sort topk": lambda _, x, *rest, **more: layers.sort(x),
        "with_lengths": lambda _, x, lengths: _WithLengths()(x, lengths) if is_live(lengths) else x,
        "nonzero masked_select": refusal("its shape depends on the input; use torch.where"),
        "_local_scalar_dense": lambda _, x: x,
    }
)
