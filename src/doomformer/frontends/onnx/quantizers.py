"""Quantisers in NumPy. ONNX Runtime lacks QONNX's, and cannot hand over the 4-bit results of ONNX's own."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from onnx import helper

from doomformer.errors import InputError
from doomformer.ir import Shape

ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "UP": lambda x: np.copysign(np.ceil(abs(x)), x),
    "DOWN": np.trunc,
    "HALF_UP": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "HALF_DOWN": lambda x: np.copysign(np.ceil(abs(x) - 0.5), x),
}
"""Up is away from zero."""


def _rounding(name: bytes) -> Callable[[Any], Any]:
    if (mode := name.decode(errors="replace").upper()) not in ROUNDINGS:
        raise InputError(f"it has the rounding mode {mode!r}; use one of {', '.join(ROUNDINGS)}")
    return ROUNDINGS[mode]


def _integer(
    x: Any,
    scale: Any,
    zero: Any,
    bits: Any,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: bytes = b"ROUND",
) -> Any:
    counts, levels = x / scale + zero, np.exp2(bits)
    lo, hi = (narrow - levels / 2, levels / 2 - 1) if signed else (0, levels - 1 - narrow)
    rounded = _rounding(rounding_mode)(np.clip(counts, lo, hi))
    return (np.where(bool(signed) & (bits == 1), _bipolar(counts, 1), rounded) - zero) * scale


def _bipolar(x: Any, scale: Any) -> Any:
    return np.where(x < 0, -scale, scale)


def _truncated(
    x: Any, scale: Any, zero: Any, bits: Any, *rest: Any, rounding_mode: bytes = b"FLOOR", **more: Any
) -> Any:
    """Its first version drops bits. Its second has a scale for the result, and clips."""
    counts, rounding = np.rint(x / scale + zero), _rounding(rounding_mode)
    if len(rest) == 1:
        return (rounding(counts / np.exp2(bits - rest[0])) - zero) * scale
    ratio = np.exp2(np.rint(np.log2(rest[0] / scale)))
    return (_integer(counts, ratio, 0, rest[1], rounding_mode=rounding_mode, **more) - zero) / ratio * rest[0]


QONNX: dict[str, Callable[..., Any]] = {
    "Quant": _integer,
    "IntQuant": _integer,
    "BipolarQuant": _bipolar,
    "Trunc": _truncated,
}


def parameters(
    shape: Shape, scale: Any, zero: Any = None, axis: int = 1, block_size: int = 0, **_: Any
) -> list[Any]:
    """The scale and the zero point of QuantizeLinear or DequantizeLinear, ready to broadcast."""
    own = [scale, np.zeros_like(scale) if zero is None else zero.astype(scale.dtype).reshape(scale.shape)]
    if block_size:
        return [part.take(np.arange(shape[axis]) // block_size, axis) for part in own]
    return [part.reshape((-1, *[1] * (~axis % len(shape))) if scale.size > 1 else ()) for part in own]


def counts(x: Any, scale: Any, zero: Any, kind: Any) -> Any:
    """`kind` may be a float of 8 bits or less."""
    whole = "int" in np.dtype(kind).name
    limits: Any = ml_dtypes.iinfo if whole else ml_dtypes.finfo
    own = np.clip(
        np.rint(x / scale) + zero if whole else x / scale, float(limits(kind).min), float(limits(kind).max)
    )
    return own if whole else own.astype(kind).astype(float)


def count_type(zero: Any = None, output_dtype: int = 0, **_: Any) -> Any:
    return helper.tensor_dtype_to_np_dtype(output_dtype or 2) if zero is None else zero.dtype


def _quantize(x: Any, scale: Any, zero: Any = None, **attributes: Any) -> Any:
    kind, (scale, zero) = count_type(zero, **attributes), parameters(x.shape, scale, zero, **attributes)
    return np.asarray(counts(x, scale, zero, kind)).astype(kind)


def _dequantize(x: Any, *inputs: Any, **attributes: Any) -> Any:
    scale, zero = parameters(x.shape, *inputs, **attributes)
    return (x.astype(scale.dtype) - zero) * scale


QUANTIZERS = QONNX | {"QuantizeLinear": _quantize, "DequantizeLinear": _dequantize}
