"""Pretrained language models to integer transformers, with no retraining."""

import math
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from doomformer.arrays import Ints, integers, whole
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.frontends.language import read_language_model
from doomformer.frontends.language.evening import evened
from doomformer.frontends.language.floats import at_position
from doomformer.ir import State, TensorGraph
from doomformer.nets.transformer import Bits, Transformer, Vocabulary
from doomformer.nets.transformer.decoder import MAX_CONTEXT
from doomformer.progress import progress
from doomformer.quantize.counts import Precision
from doomformer.quantize.quantizer import Quantizer
from doomformer.quantize.statistics import Statistics

CONTEXT, LARGE_CONTEXT = 64, 32
PRETRAINED_BITS = Bits(weights=6, activations=7, residual=7, keys=7, values=5, scores=7, pattern=6, logits=8)
LARGE_BITS = Bits(weights=5, activations=8, residual=8, keys=7, values=6, scores=8, pattern=8, logits=9)
"""Coarse weights are more often 0 or equal, and they are most of a large model's memory."""
_CALIBRATION_TOKENS = 8192
_HELD_OUT_TOKENS = 1024
_MOST_DIVERGENCE = math.log(1.05)
"""In nats a token. It leaves a margin for the promise that perplexity rises by 8 % at most."""
_NATS = 16
"""What the bits of a logit span."""
_ROUGH_TEXTS = 4


def convert_language_model(
    source: Any,
    calibration: ArrayLike | None = None,
    *,
    tokenizer: PathLike | None = None,
    context: int | None = None,
    bits: Bits | None = None,
    rough: bool = False,
) -> Transformer:
    """`calibration` has a row of token ids for each text. Without it the model writes its own.

    Without `bits`, all widths grow until the result is close to the float model on other text that it wrote.
    A `rough` conversion has about the right size, and keeps no promise.
    """
    model = read_language_model(source, tokenizer)
    if not (np.isfinite(model.embedding).all() and np.isfinite(model.logits(np.array([[0]]))).all()):
        raise InputError("the model has weights that are not finite; export it again")
    longest = min(len(model.positions), MAX_CONTEXT)
    large, is_chat = model.is_large, model.vocabulary and model.vocabulary.asking("")
    usual = LARGE_CONTEXT if large and not is_chat else CONTEXT
    context = min(usual, longest) if context is None else whole(context, "the context", 1, longest)
    if calibration is None:
        calibration = model.sample(_ROUGH_TEXTS if rough else _CALIBRATION_TOKENS // context, context, seed=0)
    tokens = _checked(calibration, context, len(model.embedding))
    model = evened(model, tokens)
    statistics = observed(model.graph(context), tokens)
    least = LARGE_BITS if large else PRETRAINED_BITS

    def quantized(widths: dict[str, Any]) -> Transformer:
        return transformer(
            statistics,
            Precision(**widths, room=0, guarded=False, least_squares=not large, snapped=large),
            model.vocabulary,
        )

    if bits or rough:
        return quantized(asdict(bits or least))
    held_out = model.sample(_HELD_OUT_TOKENS // context, context, seed=2)
    divergence = math.inf
    for more in range(5 - large):
        with suppress(RangeError):  # from calibration in which a value hardly varies
            net = quantized({name: width + more for name, width in asdict(least).items()})
            if (divergence := _divergence(statistics.graph, net, held_out)) <= _MOST_DIVERGENCE:
                return net
    raise RangeError(
        f"even at the most bits, rounding raises this model's perplexity by "
        f"{math.expm1(min(divergence, 2.4)):.0%}"
        f"{' or more' * (divergence > 2.4)}; "
        "give more calibration text, or give `bits` to accept the loss"
    )


def observed(graph: TensorGraph, tokens: Ints) -> Statistics:
    """Of a float decoder, on a row of tokens for each text."""
    statistics, state = Statistics(graph, keep_samples=1 / tokens.shape[1]), State()
    for at in progress(range(tokens.shape[1]), "calibrating"):
        statistics.see(at_position(tokens, at), state)
    statistics.check_finite()
    return statistics


def transformer(
    statistics: Statistics,
    precision: Precision,
    vocabulary: Vocabulary | None,
    sampling: bool = True,
    exact: bool = False,
) -> Transformer:
    quantizer = Quantizer(
        statistics, precision, {}, np.array(_NATS / 2**precision.logits), exact, name_sums=False
    )
    return Transformer(
        quantizer.graph.rewritten(lambda *_: None), quantizer.output.step.item(), vocabulary, sampling
    )


def _divergence(floats: TensorGraph, net: Transformer, texts: Ints) -> float:
    total, theirs, ours = 0.0, State(), State()
    for at in progress(range(texts.shape[1]), "comparing"):
        exact = log_softmax(floats.evaluate(inputs := at_position(texts, at), theirs)["logits"], -1)
        rounded = log_softmax(net.body.evaluate(inputs, ours)["logits"] * net.logit_step, -1)
        total += (np.exp(exact) * (exact - rounded)).sum()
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
