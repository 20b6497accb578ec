"""QONNX's quantisers, which ONNX Runtime does not have."""

from collections.abc import Callable
from typing import Any

import numpy as np

from doomformer.errors import InputError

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


def _integer(
    x: Any,
    scale: Any,
    zero: Any,
    bits: Any,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: bytes = b"ROUND",
) -> Any:
    if (mode := rounding_mode.decode(errors="replace").upper()) not in ROUNDINGS:
        raise InputError(f"it has the rounding mode {mode!r}; use one of {', '.join(ROUNDINGS)}")
    counts, levels = x / scale + zero, np.exp2(bits)
    lo, hi = (narrow - levels / 2, levels / 2 - 1) if signed else (0, levels - 1 - narrow)
    rounded = ROUNDINGS[mode](np.clip(counts, lo, hi))
    return (np.where(bool(signed) & (bits == 1), _bipolar(counts, 1), rounded) - zero) * scale


def _bipolar(x: Any, scale: Any) -> Any:
    return np.where(x < 0, -scale, scale)


QUANTISERS: dict[str, Callable[..., Any]] = {
    "Quant": _integer,
    "IntQuant": _integer,
    "BipolarQuant": _bipolar,
}
