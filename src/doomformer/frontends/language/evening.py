"""Changes to a float decoder that leave its probabilities as they are, and make it easier to round."""

from dataclasses import replace

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.frontends.language.floats import Dense, FloatModel, Layer, at_position
from doomformer.ir import State

_TEXTS = 16


def evened(model: FloatModel, tokens: Ints) -> FloatModel:
    """`tokens` are some typical texts."""
    model = _turned(model)
    graph, state = model.graph(tokens.shape[1]), State()
    wanted = [f"L{number}.{name}" for number in range(len(model.layers)) for name in "qkv"]
    passes = (graph.evaluate(at_position(tokens[:_TEXTS], at), state) for at in range(tokens.shape[1]))
    seen = list(
        map(np.concatenate, zip(*([values[name] for name in wanted] for values in passes), strict=True))
    )
    rotary = model.frequencies is not None
    layers = [_balanced(layer, rotary, *seen[3 * at : 3 * at + 3]) for at, layer in enumerate(model.layers)]
    # A softmax does not see what all logits have in common.
    head = Dense(model.head.weight - model.head.weight.mean(0), model.head.bias - model.head.bias.mean())
    return replace(model, layers=layers, head=head)


def _turned(model: FloatModel) -> FloatModel:
    """The stream turned by a random rotation, which an RMSNorm does not see, so that no unit stands out.

    A LayerNorm is an RMSNorm if all that is written to the stream has a mean of 0.
    """
    width = model.embedding.shape[1]
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0].astype(np.float32)
    into = turn - turn.mean(0) * (model.norm == "layer")

    def reading(dense: Dense) -> Dense:
        return Dense(dense.weight @ turn, dense.bias)

    def writing(dense: Dense) -> Dense:
        return Dense(into.T @ dense.weight, dense.bias @ into)

    def turned(layer: Layer) -> Layer:
        query, key, value, up = map(reading, (layer.query, layer.key, layer.value, layer.up))
        gated = reading(layer.gated) if layer.gated else None
        return Layer(query, key, value, writing(layer.out), up, writing(layer.down), gated)

    tables = {"embedding": model.embedding @ into, "positions": model.positions @ into}
    return replace(
        model, **tables, layers=list(map(turned, model.layers)), head=reading(model.head), norm="rms"
    )


def _balanced(layer: Layer, rotary: bool, q: Floats, k: Floats, v: Floats) -> Layer:
    """Keys and values lose their means, and each unit is as large in the keys as in the queries.

    The arrays are (sample, head, unit). A rotation mixes a pair of units.
    """
    groups, width = k.shape[1:]
    key_mean, value_mean = k.mean(0), v.mean(0)
    queries = _size(q).reshape(groups, -1, width).max(1)
    keys = _size(k - key_mean)
    if rotary:
        queries, keys = (own.reshape(groups, -1, 2).max(-1).repeat(2, 1) for own in (queries, keys))
    ratio = np.sqrt((queries + 1e-6) / (keys + 1e-6))

    def for_heads(values: Floats) -> Floats:
        return values.repeat(q.shape[1] // groups, 0).ravel()

    def scaled(dense: Dense, factor: Floats) -> Dense:
        return Dense.of(dense.weight * factor[:, None], dense.bias * factor)

    return replace(
        layer,
        query=scaled(layer.query, 1 / for_heads(ratio)),
        key=scaled(layer.key, ratio.ravel()),
        key_centre=(key_mean * ratio).ravel(),
        value=Dense(layer.value.weight, layer.value.bias - value_mean.ravel()),
        out=layer.out.after(1, for_heads(value_mean)),
    )


def _size(values: Floats) -> Floats:
    return np.asarray(np.quantile(np.abs(values), 0.995, axis=0))
