"""A handler for each ONNX operator that does more than move elements."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from scipy import special

from doomformer.conversion import operators, tracing
from doomformer.conversion.tracing import Refusal, Shape, Traced, add, multiply, pointwise
from doomformer.frontends.qonnx import QUANTISERS
from doomformer.ir.windows import Window


class Call(NamedTuple):
    name: str
    inputs: list[Any]
    attributes: dict[str, Any]
    shape: Shape
    """Of the result."""
    opset: int

    def given(self, index: int, key: str, default: Any = None) -> Any:
        """What older opsets have as an attribute and newer ones as an input."""
        value = self.inputs[index] if index < len(self.inputs) else None
        return self.attributes.get(key, default) if value is None else value


def _gelu(x: Any, approximate: bytes = b"none") -> Any:
    if approximate == b"tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x * special.ndtr(x)


POINTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name.lower()) for name in "Abs Ceil Cos Equal Exp Floor Greater Less".split()},  # noqa: SIM905
    **{name: getattr(np, name.lower()) for name in "Reciprocal Round Sign Sin Sqrt Tanh Where".split()},  # noqa: SIM905
    "Atan": np.arctan,
    "Celu": lambda x, alpha=1: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
    "Elu": lambda x, alpha=1: np.where(x > 0, x, alpha * np.expm1(x)),
    "Erf": special.erf,
    "Gelu": _gelu,
    "GreaterOrEqual": np.greater_equal,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x > 0, x, alpha * x),
    "LessOrEqual": np.less_equal,
    "Max": lambda *x: reduce(np.maximum, x),
    "Min": lambda *x: reduce(np.minimum, x),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Pow": np.power,
    "PRelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "Relu": lambda x: np.maximum(x, 0),
    "Selu": lambda x, alpha=1.6732632, gamma=1.050701: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    "Sigmoid": special.expit,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Swish": lambda x, alpha=1: x * special.expit(alpha * x),
    "ThresholdedRelu": lambda x, alpha=1: np.where(x > alpha, x, 0),
}


def _activation(function: Callable[..., Any], call: Call) -> Traced:
    return pointwise(partial(function, **call.attributes), *call.inputs)


def _clip(call: Call) -> Traced:
    ends = (np.asarray(call.given(*end)) for end in ((1, "min", -np.inf), (2, "max", np.inf)))
    return pointwise(np.clip, call.inputs[0], *ends)


def _gemm(call: Call) -> Traced:
    a, b = (
        operators.swapped(x) if call.attributes.get(key) else x
        for x, key in zip(call.inputs, ("transA", "transB"), strict=False)
    )
    product = multiply(operators.matmul(a, b, call.name), np.array(call.attributes.get("alpha", 1.0)))
    bias, beta = call.given(2, "", np.zeros(())), np.array(call.attributes.get("beta", 1.0))
    return add(product, multiply(bias, beta) if isinstance(bias, Traced) else bias * beta)


def _window(call: Call, size: Shape) -> Window:
    get = call.attributes.get
    window = Window.of(size, get("strides", 1), 0, get("dilations", 1))
    pads = np.reshape(get("pads") or [0] * 2 * len(size), (2, -1)).T
    if (mode := get("auto_pad", b"")).startswith(b"SAME"):
        reach = (np.array(call.shape[2:]) - 1) * window.stride + window.extent
        lacking = np.maximum(reach - call.inputs[0].shape[2:], 0)
        before = (lacking + (mode == b"SAME_LOWER")) // 2
        pads = np.column_stack([before, lacking - before])
    return Window.of(size, window.stride, pads, window.dilation)


def _convolve(call: Call) -> Traced:
    x, kernel = call.inputs[:2]
    return operators.convolve(x, kernel, call.given(2, ""), _window(call, kernel.shape[2:]), call.name)


def _pool(kind: str, call: Call) -> Traced:
    window, counted = _window(call, call.attributes["kernel_shape"]), call.attributes.get("count_include_pad")
    return operators.pool(call.inputs[0], window, call.shape, call.name, kind, bool(counted))


def _reduce(kind: str, call: Call, everywhere: bool = False) -> Traced:
    x = call.inputs[0]
    axes = range(2, len(x.shape)) if everywhere else call.given(1, "axes", [])
    return operators.reduce(x, list(axes), call.shape, call.name, kind)


def _softmax(log: bool, call: Call) -> Traced:
    axis = call.attributes.get("axis", -1 if call.opset >= 13 else 1)
    return tracing.softmax(call.inputs[0], axis, call.name, log)


def _along(call: Call, index: int) -> np.ndarray:
    """The scale or the zero point of a quantiser, ready to broadcast."""
    values, rank = np.asarray(call.given(index, "", np.uint8(0))), len(call.shape)
    return (
        values.reshape(-1, *[1] * (rank - 1 - call.attributes.get("axis", 1) % rank))
        if values.size > 1
        else values
    )


def _quantise(call: Call) -> Traced:
    x, scale, zero = call.inputs[0], _along(call, 1), _along(call, 2)
    if x.softmax:
        return x  # type: ignore[no-any-return]
    kind = np.iinfo(zero.dtype)
    return pointwise(lambda v, s, z: np.clip(np.rint(v / s) + z, kind.min, kind.max), x, scale, zero * 1.0)


def _dequantise(call: Call) -> Traced:
    if call.inputs[0].softmax:
        return call.inputs[0]  # type: ignore[no-any-return]
    return pointwise(lambda v, s, z: (v - z) * s, call.inputs[0], _along(call, 1), _along(call, 2) * 1.0)


def _cast(call: Call) -> Traced:
    if call.attributes["to"] in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16):
        return call.inputs[0]  # type: ignore[no-any-return]
    return pointwise(np.trunc, call.inputs[0])


def _linear_model(call: Call) -> Traced:
    get, x = call.attributes.get, call.inputs[0]
    weights = np.reshape(get("coefficients", 0), (-1, x.shape[-1])).T
    y = add(operators.matmul(x, weights, call.name), np.array(get("intercepts", 0.0)))
    after = get("post_transform", b"NONE")
    if after == b"SOFTMAX":
        return tracing.softmax(y, -1, call.name)
    return pointwise(special.expit, y) if after == b"LOGISTIC" else y


def _normalizer(call: Call) -> Traced:
    x: Traced = call.inputs[0]
    if call.attributes.get("norm") != b"L1" or not (x.softmax or x.size == 2):
        raise Refusal("it divides by the norm of its input; apply it yourself, and convert what follows it")
    return x


HANDLERS: dict[str, Callable[[Call], Any]] = {
    **{name: partial(_activation, function) for name, function in (POINTWISE | QUANTISERS).items()},
    "Add": lambda call: add(*call.inputs),
    "Sum": lambda call: reduce(add, call.inputs),
    "Sub": lambda call: tracing.subtract(*call.inputs),
    "Mul": lambda call: multiply(*call.inputs),
    "Div": lambda call: tracing.divide(*call.inputs),
    "Neg": lambda call: multiply(call.inputs[0], np.array(-1.0)),
    "Log": lambda call: tracing.logarithm(call.inputs[0]),
    "Clip": _clip,
    "Gemm": _gemm,
    "MatMul": lambda call: operators.matmul(call.inputs[0], call.inputs[1], call.name),
    "Conv": _convolve,
    "BatchNormalization": lambda call: operators.normalise(
        call.inputs[0], call.inputs[1:], call.attributes.get("epsilon", 1e-5)
    ),
    "AveragePool": partial(_pool, "mean"),
    "MaxPool": partial(_pool, "max"),
    "GlobalAveragePool": partial(_reduce, "mean", everywhere=True),
    "GlobalMaxPool": partial(_reduce, "max", everywhere=True),
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "mean"),
    "ReduceSum": partial(_reduce, "sum"),
    "Softmax": partial(_softmax, False),
    "LogSoftmax": partial(_softmax, True),
    "QuantizeLinear": _quantise,
    "DequantizeLinear": _dequantise,
    "Cast": _cast,
    "Dropout": lambda call: call.inputs[0],
    "Identity": lambda call: call.inputs[0],
    "Scaler": lambda call: multiply(
        add(call.inputs[0], -np.array(call.attributes.get("offset", 0.0))),
        np.array(call.attributes.get("scale", 1.0)),
    ),
    "LinearRegressor": _linear_model,
    "LinearClassifier": lambda call: [None, _linear_model(call)],
    "Normalizer": _normalizer,
}
MOVES = """
    ArrayFeatureExtractor Concat DepthToSpace Expand Flatten Gather Pad Reshape Resize Slice SpaceToDepth
    Split Squeeze Tile Transpose Unsqueeze Upsample
""".split()  # noqa: SIM905
REMEDIES = {
    "ArgMax": "export the scores, and use df.with_argmax on the converted net",
    "ConvTranspose": "use nearest upsampling and a convolution",
    "DynamicQuantizeLinear": "its scale depends on the input; convert the float model instead",
    **dict.fromkeys(
        ("GroupNormalization", "InstanceNormalization", "LayerNormalization", "LRN"),
        "it normalises by the statistics of its input; use BatchNormalization",
    ),
}
