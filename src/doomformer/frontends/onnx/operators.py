"""ONNX's operators. A handler's parameters are the inputs in order, and then the attributes by name.

What this table lacks is learned by running it, or else is replaced by its definition.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from scipy.special import expit

from doomformer import ir
from doomformer.frontends import trees
from doomformer.frontends.onnx import quantizers
from doomformer.frontends.tracing import layers, recurrent
from doomformer.frontends.tracing.elementwise import (
    Refusal,
    Value,
    add,
    clip,
    compare,
    divide,
    is_live,
    joined,
    larger,
    multiply,
    pointwise,
    truth,
    where,
)
from doomformer.frontends.tracing.graph import tracing_of
from doomformer.frontends.tracing.layers import matmul, swapped
from doomformer.frontends.tracing.probing import Call, by_names, learned, pooled, refusal, resized, rowwise
from doomformer.ir import Node
from doomformer.ir.floats import softmax_in

_ACTIVATIONS: dict[bytes, recurrent.Activation] = {
    b"relu": recurrent.RELU,
    b"sigmoid": recurrent.SIGMOID,
    b"tanh": recurrent.TANH,
    b"hardsigmoid": lambda x: ir.Clip(0, 1)(x * 0.2 + 0.5),
}
_GATES = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}
"""Where ONNX has each gate."""


def with_defaults(kind: str, attributes: dict[str, Any], opset: int, result: Any) -> dict[str, Any]:
    """And with what a handler needs to know beyond its attributes."""
    if kind in ("Softmax", "LogSoftmax"):
        return {"axis": -1 if opset >= 13 else 1, "flattens": opset < 13} | attributes
    return {"to": result} if kind in ("Cast", "CastLike", "Div") else attributes


def _cast(call: Call, x: Node, *_: Any, to: Any) -> Node:
    if to.kind == "b":
        return truth(x)
    return pointwise(np.trunc, x, step=1) if to.kind in "iu" and call.types[0].kind == "f" else x


def _divide(call: Call, a: Value, b: Value, to: Any) -> Value:
    return (
        divide(a, b)
        if to.kind == "f"
        else joined(lambda x, y: np.trunc(x / y), a, b, step=1) or learned(call)
    )


def _gemm(
    _: Call, a: Value, b: Value, c: Value = None, alpha: float = 1, beta: float = 1, **more: Any
) -> Value:
    a, b = swapped(a) if more.get("transA") else a, swapped(b) if more.get("transB") else b
    return add(multiply(matmul(a, b), alpha), 0 if c is None else c, beta)


def _einsum(call: Call, *operands: Value, equation: bytes) -> Value:
    """Of two operands, as one matmul."""
    given, _, wanted = equation.decode().replace(" ", "").partition("->")
    if len(operands) != 2 or not wanted:
        return learned(call)
    *labels, wanted = (
        own.replace("...", "9876543210"[10 - len(x.shape) + len(own) - 3 :])
        for own, x in zip([*given.split(","), wanted], [*operands, call], strict=True)
    )
    (left, right), sizes = (
        map(set, labels),
        {
            label: length
            for own, x in zip(labels, operands, strict=True)
            for label, length in zip(own, x.shape, strict=True)
        },
    )
    batch, rows, columns, summed = (
        sorted(own)
        for own in (left & right & set(wanted), left - right, right - left, left & right - set(wanted))
    )
    if not set(rows + columns) <= set(wanted) or len(left) + len(right) < len(labels[0] + labels[1]):
        return learned(call)

    def arranged(x: Value, own: str, *groups: list[str]) -> Value:
        order = [own.index(label) for group in groups for label in group]
        return x.transpose(*order).reshape(*(math.prod(map(sizes.__getitem__, group)) for group in groups))

    y = matmul(
        arranged(operands[0], labels[0], batch, rows, summed),
        arranged(operands[1], labels[1], batch, summed, columns),
    )
    return arranged(
        y.reshape(*map(sizes.get, own := "".join(batch + rows + columns))), own, *map(list, wanted)
    )


def _padding(lacking: Any, pads: Any = 0, auto_pad: bytes = b"", **_: Any) -> Any:
    """(before, after) for each axis."""
    if not auto_pad.startswith(b"SAME"):
        return np.broadcast_to(pads, 2 * len(lacking)).reshape(2, -1).T
    before = (lacking + (auto_pad == b"SAME_LOWER")) // 2
    return np.column_stack([before, lacking - before])


def _conv(
    call: Call,
    x: Value,
    kernel: Value,
    bias: Value = None,
    strides: Any = 1,
    dilations: Any = 1,
    group: int = 1,
    **more: Any,
) -> Node:
    reach = np.subtract(call.shape[2:], 1) * strides + np.subtract(kernel.shape[2:], 1) * dilations + 1
    return layers.convolve(
        x, kernel, bias, strides, _padding((reach - x.shape[2:]).clip(0), **more), dilations, group
    )


def _conv_transpose(
    call: Call,
    x: Value,
    kernel: Value,
    bias: Value = None,
    strides: Any = 1,
    dilations: Any = 1,
    group: int = 1,
    **more: Any,
) -> Node:
    reach = np.subtract(x.shape[2:], 1) * strides + np.subtract(kernel.shape[2:], 1) * dilations + 1
    if "output_shape" in more and more.get("auto_pad") != b"SAME_UPPER":
        more["auto_pad"] = b"SAME_LOWER"
    cut = _padding((reach + more.get("output_padding", 0) - call.shape[2:]).clip(0), **more)[:, 0]
    return layers.convolve_transposed(x, kernel, bias, strides, cut, dilations, group, call.shape)


def _reduction(function: Callable[..., Value], _: Call, x: Node, axes: Any = None, **more: Any) -> Value:
    return (
        x if more.get("noop_with_empty_axes") and (axes is None or not np.size(axes)) else function(x, axes)
    )


def _softmax(log: bool, _: Call, x: Node, axis: int, flattens: bool) -> Node:
    return layers.softmax(x, range(axis % len(x.shape), len(x.shape)) if flattens else axis, log)


def _norm(
    centred: bool,
    _: Call,
    x: Node,
    gain: Value,
    bias: Value = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    **more: Any,
) -> Value:
    return layers.normalize(x, range(axis % len(x.shape), len(x.shape)), centred, epsilon, gain, bias)


def _batch_norm(_: Call, *inputs: Value, epsilon: float = 1e-5, training_mode: int = 0, **more: Any) -> Value:
    if training_mode:
        raise Refusal("it normalises by the statistics of its batch; export the model in evaluation mode")
    return layers.normalize_batch(epsilon, *inputs)


def _group_norm(
    _: Call, x: Node, gain: Value, bias: Value, num_groups: int = 0, epsilon: float = 1e-5, **more: Any
) -> Value:
    """An old opset has a gain for each group."""
    own = np.arange(x.shape[1]) * gain.size // x.shape[1]
    return layers.normalize_groups(x, num_groups or x.shape[1], epsilon, gain[own], bias[own])


def _recurrent(
    kind: str,
    _: Call,
    x: Value,
    w: Any,
    r: Any,
    b: Any = None,
    lengths: Value = None,
    h: Value = None,
    c: Value = None,
    peepholes: Any = None,
    *,
    layout: int = 0,
    **more: Any,
) -> list[Node]:
    layers.constant(w, r, b)
    if np.any(peepholes) or more.keys() & {"clip", "activation_alpha"} or more.get("input_forget"):
        raise Refusal("peepholes, clipping, coupled gates and activations with settings are not supported")
    names = [name.lower() for name in more.get("activations", [])]
    if unknown := set(names) - set(_ACTIVATIONS):
        raise Refusal(f"its activation {unknown.pop().decode()} is not supported; export it unrolled")
    x, h, c = (own.transpose(1, 0, 2) if layout and own is not None else own for own in (x, h, c))
    start = [
        np.zeros((len(w), x.shape[1], r.shape[-1])) if own is None else own
        for own in (h, c)[: 1 + (kind == "LSTM")]
    ]
    rows = np.arange(w.shape[1]).reshape(len(_GATES[kind]), -1)[_GATES[kind]].ravel()
    ways, count = [], len(names) // len(w)
    for way in range(len(w)):
        biases = [] if b is None else b[way].reshape(2, -1)[:, rows]
        settings: Any = dict(
            zip(("f", "g", "out"), map(_ACTIVATIONS.get, names[way * count :][:count]), strict=False)
        )
        if kind == "GRU":
            settings["resets_first"] = not more.get("linear_before_reset")
        cell, reverse = (
            partial(getattr(recurrent, kind.lower()), **settings),
            bool(way) or more.get("direction") == b"reverse",
        )
        weights = recurrent.Weights(w[way][rows], r[way][rows], *biases)
        y, last = recurrent.unrolled(
            cell, weights, x, [own[way] for own in start], ".reverse" * way, reverse, lengths
        )
        ways.append([y, *last])
    y, *last = (ir.stack(own, -3 + layout) for own in zip(*ways, strict=True))
    return [y.transpose(1, 0, 2, 3) if layout else y, *last]


def _quantize(_: Call, x: Node, scale: Any, zero: Any = None, **more: Any) -> Value:
    """A softmax's result is left as it is, so that a final one can go to `decode`."""
    layers.constant(scale, zero, what="scales")
    kind, (scale, zero) = (
        quantizers.count_type(zero, **more),
        quantizers.parameters(x.shape, scale, zero, **more),
    )
    if softmax_in(x):
        return x * (1 / scale.astype(float)) + zero
    step = 1 if "int" in kind.name else None
    return pointwise(partial(quantizers.counts, scale=scale, zero=zero, kind=kind), x, scale.shape, step)


def _dequantize(_: Call, x: Node, *inputs: Any, **more: Any) -> Value:
    layers.constant(*inputs, what="scales")
    scale, zero = (own.astype(float) for own in quantizers.parameters(x.shape, *inputs, **more))
    y = (x - zero) * scale
    undone = isinstance(y.op, ir.Affine) and np.allclose(y.op.factors[0], 1) and np.allclose(y.op.offset, 0)
    return y.args[0] if undone else y


def _qonnx(kind: str, _: Call, x: Node, *inputs: Any, **more: Any) -> Node:
    layers.constant(*inputs, what="scales")
    step = inputs[0] if kind != "Trunc" or len(inputs) < 5 else inputs[3]
    varies = np.broadcast_shapes(*map(np.shape, inputs))
    whole = len(inputs) < 2 or np.array_equal(inputs[1], np.rint(inputs[1]))
    return pointwise(
        lambda own: quantizers.QONNX[kind](own, *inputs, **more), x, varies, step if whole else None
    )


def _gather_nd(call: Call, x: Value, index: Value, batch_dims: int = 0) -> Value:
    if batch_dims or not is_live(index):
        return learned(call)
    return layers.indexed(x, [index[..., at] for at in range(index.shape[-1])])


def _one_hot(call: Call, index: Node, depth: Any, values: Any, axis: int = -1) -> Value:
    hot = layers.one_hot(index, call.shape[axis])
    return add(values[0], hot.take(np.moveaxis(hot.places, -1, axis)), values[1] - values[0])


def _linear_model(
    _: Call, x: Node, coefficients: Any, intercepts: Any = 0, post_transform: bytes = b"NONE", **more: Any
) -> Value:
    weights = np.reshape(coefficients, (-1, x.shape[-1]))
    y = layers.linear(x, weights, np.asarray(intercepts))
    if (
        post_transform == b"LOGISTIC"
        and len(weights) == 2
        and not (weights.sum(0).any() or np.sum(intercepts))
    ):
        return layers.softmax(y * 0.5, -1)
    if post_transform not in (b"NONE", b"SOFTMAX", b"LOGISTIC"):
        raise Refusal(f"its post_transform {post_transform.decode()} is not supported; export the raw scores")
    return (
        layers.softmax(y, -1)
        if post_transform == b"SOFTMAX"
        else pointwise(expit, y)
        if post_transform == b"LOGISTIC"
        else y
    )


def _trees(kind: str, _: Call, x: Node, **attributes: Any) -> list[Value]:
    if x.size != x.shape[-1]:
        raise Refusal("it reads several rows at once; export it with a free batch, or a batch of one")
    arrays = {
        key: numpy_helper.to_array(own) if isinstance(own, TensorProto) else own
        for key, own in attributes.items()
    }
    return [None] * kind.endswith("Classifier") + [trees.from_onnx(kind, arrays, x)]


def _normalizer(_: Call, x: Node, norm: bytes = b"MAX") -> Value:
    if norm == b"MAX":
        return divide(x, layers.largest(x, -1))
    return x if norm == b"L1" and softmax_in(x) else divide(x, layers.length(x, -1, int(norm[1:])))


OPERATORS = by_names(
    {
        "Add Sum": lambda _, *terms, **more: reduce(add, terms),
        "Mean": lambda _, *terms, **more: multiply(reduce(add, terms), 1 / len(terms)),
        "Sub": lambda _, a, b: add(a, b, -1),
        "Neg": lambda _, x: multiply(x, -1),
        "Mul And": lambda _, a, b: multiply(a, b),
        "Div": _divide,
        "Or": lambda _, a, b: truth(add(a, b)),
        "Not": lambda _, x: add(1, x, -1),
        "Equal": lambda _, a, b: compare(np.equal, a, b),
        "Xor": lambda _, a, b: compare(np.not_equal, a, b),
        "Less": lambda _, a, b: compare(np.less, a, b),
        "LessOrEqual": lambda _, a, b: compare(np.less_equal, a, b),
        "Greater": lambda _, a, b: compare(np.greater, a, b),
        "GreaterOrEqual": lambda _, a, b: compare(np.greater_equal, a, b),
        "Where": lambda _, condition, a, b: where(condition, a, b),
        "Relu": lambda _, x: clip(x, 0),
        "Clip": lambda _, x, min=None, max=None: clip(x, min, max),
        "Max": lambda _, *terms: reduce(larger, terms),
        "Min": lambda _, *terms: reduce(lambda a, b: clip(a, None, b), terms),
        "Log": lambda _, x: pointwise(np.log, x),
        "Cast CastLike": _cast,
        "Identity Dropout": lambda _, x, *rest, **more: x,
        "Gemm": _gemm,
        "MatMul": lambda _, a, b: matmul(a, b),
        "MatMulNBits": lambda call, *_, **more: rowwise(call),
        "Einsum": _einsum,
        "Conv": _conv,
        "ConvTranspose": _conv_transpose,
        "Gather": lambda call, x, index, axis=0: (
            layers.lookup(x, index, axis) if is_live(index) else learned(call)
        ),
        "GatherElements": lambda call, x, index, axis=0: (
            layers.picked(x, index, axis) if is_live(index) else learned(call)
        ),
        "GatherND": _gather_nd,
        "OneHot": _one_hot,
        "AveragePool": lambda call, x, **_: pooled(call, len(x.shape) - 2),
        "MaxPool": lambda call, x, **_: pooled(call, len(x.shape) - 2, largest=True),
        "GlobalAveragePool": lambda _, x: layers.mean(x, range(2, len(x.shape))),
        "GlobalMaxPool": lambda _, x: layers.largest(x, range(2, len(x.shape))),
        "Resize Upsample": lambda call, *_, **more: resized(call),
        "ReduceSum": partial(_reduction, layers.total),
        "ReduceMean": partial(_reduction, layers.mean),
        "ReduceMax": partial(_reduction, layers.largest),
        "ReduceMin": partial(_reduction, layers.smallest),
        "ReduceProd": partial(_reduction, layers.product),
        "ReduceL1": partial(_reduction, partial(layers.length, order=1)),
        "ReduceL2": partial(_reduction, layers.length),
        "ReduceSumSquare": partial(_reduction, lambda x, axes: layers.total(pointwise(np.square, x), axes)),
        "ReduceLogSumExp": partial(_reduction, layers.log_sum_exp),
        "Softmax": partial(_softmax, False),
        "LogSoftmax": partial(_softmax, True),
        "BatchNormalization": _batch_norm,
        "LayerNormalization": partial(_norm, True),
        "RMSNormalization SimplifiedLayerNormalization": partial(_norm, False),
        "GroupNormalization InstanceNormalization": _group_norm,
        "LpNormalization": lambda _, x, axis=-1, p=2: divide(x, layers.length(x, axis, p)),
        **{kind: partial(_recurrent, kind) for kind in _GATES},
        "QuantizeLinear": _quantize,
        "DequantizeLinear": _dequantize,
        "DynamicQuantizeLinear": lambda _, x: [x, *(tracing_of(x).node(own) for own in (1, 0))],
        **{kind: partial(_qonnx, kind) for kind in quantizers.QONNX},
        "Scaler": lambda _, x, offset=0, scale=1: (x - np.asarray(offset)) * np.asarray(scale),
        "LinearRegressor": _linear_model,
        "LinearClassifier": lambda *inputs, **more: [None, _linear_model(*inputs, **more)],
        **{kind: partial(_trees, kind) for kind in trees.ONNX_ENSEMBLES},
        "Normalizer": _normalizer,
        "OneHotEncoder": lambda _, x, cats_int64s, **more: compare(
            np.equal, x[..., None], np.array(cats_int64s)
        ),
        "ArgMax": lambda _, x, axis=0, **more: layers.argmax(x, axis),
        "ArgMin": lambda _, x, axis=0, **more: layers.argmax(x * -1, axis),
        "TopK": lambda _, x, *rest, **more: layers.sort(x),
        "NonZero Compress": refusal("its shape depends on the input; export the model with Where"),
    }
)
