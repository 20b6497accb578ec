"""A calibrated GPT as a float graph that rounds where it does, which the quantiser then keeps exactly."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.ir import Node, TensorGraph
from doomformer.ir.composites import rotate
from doomformer.ir.floats import rounded
from doomformer.nets.transformer import Transformer, Vocabulary
from doomformer.nets.transformer.decoder import Attention, Block, FeedForward, Function, decoder
from doomformer.quantize import language
from doomformer.quantize.counts import Precision
from doomformer.torch_models.gpt import GPT, Mlp, SelfAttention
from doomformer.torch_models.rounding import Dense, Normaliser, Quantiser

_TEXTS = 64


@torch.no_grad()
def to_integers(model: GPT, vocabulary: Vocabulary | None = None, sampling: bool = True) -> Transformer:
    if not isinstance(model, GPT):
        raise InputError(
            f"this takes a doomformer.torch_models.GPT, not {type(model).__name__}; try df.convert"
        )
    if not model.calibrated:
        raise InputError("the model's steps are not chosen yet; call model.calibrate(tokens) with a batch")
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise InputError("the model has weights that are not finite; train it with a lower learning rate")
    shape = model.shape
    texts = np.random.default_rng(0).integers(shape.tokens, size=(_TEXTS, shape.context))
    precision = replace(
        Precision(**asdict(shape.bits)), scores=max(shape.bits.scores - 1, 4), room=1, guarded=False
    )
    return language.transformer(
        language.observed(_graph(model), texts), precision, vocabulary, sampling, exact=True
    )


def _graph(model: GPT) -> TensorGraph:
    attentions = [_attention(model, part) for part in model.attentions if isinstance(part, SelfAttention)]
    mlps = [_mlp(model, part) for part in model.mlps if isinstance(part, Mlp)]
    blocks = [Block(part, mlps[layer] if mlps else None) for layer, part in enumerate(attentions)]
    embedding, positions = (_array(model.stream(table)) for table in (model.embedding, model.positions))
    on_levels = partial(
        rounded, step=float(model.stream.step), lo=2 * model.stream.lo, hi=2 * model.stream.hi
    )
    return decoder(embedding, positions, blocks, _norm(model.norm), _dense(model.head), embedded=on_levels)


def _attention(model: GPT, part: SelfAttention) -> Attention:
    def turned(dense: Dense, result: Quantiser) -> Callable[[Node, Node], Node]:
        if model.shape.positions != "rotary":
            return lambda x, _: _dense(dense)(x)
        cos, sin = (_array(part.turn(wave)) for wave in (part.angles.cos(), part.angles.sin()))
        return lambda x, position: _rounded(result)(rotate(_dense(dense)(x), cos, sin, position))

    def pattern(products: Node, ahead: Node) -> Node:
        scores = products * part.score_factor
        if part.softmax:
            return ir.Softmax()(_rounded(part.score)(scores), ahead)
        return _rounded(part.pattern)(scores) * (1 - ahead)

    projections = turned(part.query, part.turned_query), turned(part.key, part.turned_key), _dense(part.value)
    return Attention(
        _norm(part.norm),
        model.shape.heads,
        *projections,
        pattern,
        _dense(part.out),
        _rounded(part.mix),
        _rounded(model.stream),
    )


def _mlp(model: GPT, part: Mlp) -> FeedForward:
    def hidden(x: Node) -> Node:
        h = _dense(part.up)(x)
        if function := part.function:
            h = _rounded(part.active)(ir.Pointwise(lambda values: _array(function(torch.tensor(values))))(h))
        return _rounded(part.product)(h * _dense(part.gated)(x)) if part.gated else h

    return FeedForward(_norm(part.norm), hidden, _dense(part.down), _rounded(model.stream))


def _norm(part: Normaliser) -> Function:
    return lambda x: _rounded(part.result)(
        x if part.kind == "none" else ir.Norm(part.kind == "layer", 1e-5)(x)
    )


def _dense(dense: Dense) -> Function:
    weights = _array(dense.weight_counts) * _array(dense.row_steps)[:, None]
    return lambda x: _rounded(dense.result)(ir.MatMul(weights, _array(dense.linear.bias))(x))


def _rounded(site: Quantiser) -> Function:
    return lambda x: rounded(x, float(site.step), site.lo, site.hi)


def _array(tensor: Tensor) -> Floats:
    return np.asarray(tensor.detach().cpu().double().numpy())
