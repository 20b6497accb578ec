"""Pretrained language models to integer transformers, with no retraining."""

import math
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from doomformer.arrays import Ints, integers, whole
from doomformer.conversion.language.floats import FloatModel
from doomformer.conversion.language.hugging_face import read_folder, read_module
from doomformer.conversion.language.llama2c import read_checkpoint
from doomformer.conversion.language.quantise import PRETRAINED_BITS, quantise
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.nets.transformer import Bits, Transformer
from doomformer.nets.transformer.parts import MAX_CONTEXT

CONTEXT = 64
_CALIBRATION_TOKENS = 8192
_HELD_OUT_TOKENS = 1024
_MOST_DIVERGENCE = math.log(1.08)
"""In nats a token, so that perplexity rises by 8 % at most."""


def is_language_model(source: Any) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() == ".bin" or Path(source).is_dir()
    return any(kind.__name__ in ("PreTrainedModel", "PeftModel") for kind in type(source).__mro__)


def read_language_model(source: Any, tokenizer: PathLike | None = None) -> FloatModel:
    """A llama2.c checkpoint with its tokenizer file, or a Hugging Face folder or module."""
    if isinstance(source, str | Path) and not Path(source).is_dir():
        return read_checkpoint(Path(source), None if tokenizer is None else Path(tokenizer))
    if tokenizer is not None:
        raise InputError("only a llama2.c checkpoint takes a tokenizer; give this model token ids instead")
    return read_folder(Path(source)) if isinstance(source, str | Path) else read_module(source)


def convert_language_model(
    source: Any,
    calibration: ArrayLike | None = None,
    *,
    tokenizer: PathLike | None = None,
    context: int | None = None,
    bits: Bits | None = None,
) -> Transformer:
    """`calibration` has a row of token ids for each text. Without it the model writes its own.

    Without `bits`, all widths grow until the result is close to the float model on other text that it wrote.
    """
    model = read_language_model(source, tokenizer)
    if not model.finite:
        raise InputError("the model has weights that are not finite; export it again")
    longest = min(len(model.positions), MAX_CONTEXT)
    context = min(CONTEXT, longest) if context is None else whole(context, "the context", 1, longest)
    if calibration is None:
        calibration = model.sample(_CALIBRATION_TOKENS // context, context, seed=0)
    tokens = _checked(calibration, context, len(model.embedding))
    if bits is not None:
        return quantise(model, tokens, bits)
    held_out = model.sample(_HELD_OUT_TOKENS // context, context, seed=2)
    for more in range(4):
        net = quantise(model, tokens, Bits(*(width + more for width in astuple(PRETRAINED_BITS))))
        if (divergence := _divergence(model, net, held_out)) <= _MOST_DIVERGENCE:
            return net
    raise RangeError(
        f"even at the most bits, rounding raises this model's perplexity by {math.expm1(divergence):.0%}; "
        "give more calibration text, or give `bits` to accept the loss"
    )


def _divergence(model: FloatModel, net: Transformer, texts: Ints) -> float:
    total = 0.0
    for text in texts:
        exact = log_softmax(model.logits(text[None])[0], -1)
        total += (np.exp(exact) * (exact - log_softmax(net.logits(text) * net.logit_step, -1))).sum()
    return float(total / texts.size)


def _checked(calibration: ArrayLike, context: int, tokens: int) -> Ints:
    rows = integers(calibration, "the calibration text")
    if rows.ndim != 2 or not len(rows) or rows.shape[1] < context:
        raise InputError(
            f"the calibration text has shape {rows.shape}; give rows of at least {context} token ids, "
            "or a shorter context"
        )
    if np.any((rows < 0) | (rows >= tokens)):
        raise InputError(f"the calibration text has ids outside 0 to {tokens - 1}; use the model's tokenizer")
    return rows[:, :context]
