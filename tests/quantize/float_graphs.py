"""Float graphs built by hand, one for each kind of operator."""

import numpy as np
from scipy import special

from doomformer import ir
from doomformer.ir.floats import rounded


def dense(x, outputs, rng, layer=None):
    x.graph.layer = layer or x.graph.layer
    width = x.shape[-1]
    return ir.MatMul(rng.normal(size=(outputs, width)) / width**0.5, rng.normal(size=outputs) / 4)(x)


def conv(x, outputs, rng, groups=1):
    weights = rng.normal(size=(outputs, x.shape[0] // groups, 3, 3)) / (9 * x.shape[0] / groups) ** 0.5
    window = {"stride": (1, 1), "padding": ((1, 1), (1, 1)), "dilation": (1, 1), "groups": groups}
    return ir.Conv(weights, rng.normal(size=(outputs, 1, 1)) / 4, **window)(x)


def relu_mlp(x, rng):
    scaled = (x - rng.normal(size=x.shape)) * rng.uniform(-2, 2, x.shape)
    hidden = ir.Clip(0)(ir.Name("first", "branch", held=False)(dense(scaled, 16, rng, "first")))
    return ir.Softmax()(dense(hidden, 3, rng, "second") * 3.0)


def tanh_mlp(x, rng):
    hidden = ir.Pointwise(np.tanh)(dense(x, 12, rng, "first"))
    gate = dense(hidden, 12, rng, "second")
    return dense(gate * ir.Pointwise(special.expit)(gate), 2, rng, "third")


def cnn(x, rng):
    first = conv((x.reshape(2, 4, 4) - 0.3) * 2.0, 4, rng).reshape(1, 4, 4, 4)
    first = ir.Clip(0)(first * rng.normal(size=(4, 1, 1)) + 0.1).reshape(4, 4, 4)
    second = ir.Clip(0, 6)(conv(first, 4, rng, groups=4) + first)
    pooled = ir.Max()(second.take(ir.Window.of((2, 2), 2, 0, 1).places(second.shape)))
    return dense(ir.concatenate([pooled.reshape(4, 4).sum() * 0.25, pooled.reshape(-1)]), 3, rng, "head")


def encoder(x, rng):
    x = dense(x.reshape(4, 2), 8, rng, "embed") + rng.normal(size=(4, 8))
    qkv = dense(ir.Norm(True, 1e-5)(x) * rng.uniform(0.5, 2, 8), 24, rng, "qkv").reshape(4, 3, 2, 4)
    q, k, v = (qkv[:, part].transpose(1, 0, 2) for part in range(3))
    weights = ir.Softmax()(ir.Dot()(q.reshape(2, 4, 1, 4), k.reshape(2, 1, 4, 4)) * 0.5)
    mixed = ir.Dot()(weights.reshape(2, 4, 1, 4), v.transpose(0, 2, 1).reshape(2, 1, 4, 4))
    x += dense(mixed.transpose(1, 0, 2).reshape(4, 8), 8, rng, "out")
    return dense(ir.Norm(False, 1e-5)(x).transpose().sum(), 2, rng, "head")


def gru(x, rng):
    seed, state = rng.integers(1000), x.graph.add(ir.Constant(np.zeros(4)))
    for step, inputs in enumerate(x.reshape(4, 2)[at] for at in range(4)):
        rng, x.graph.layer = np.random.default_rng(seed), f"cell@{step}"
        update = ir.Pointwise(special.expit)(dense(inputs, 4, rng) + dense(state, 4, rng))
        fresh = ir.Pointwise(np.tanh)(dense(inputs, 4, rng) + dense(state, 4, rng))
        state = fresh + update * (state - fresh)
    return dense(state, 1, rng, "head")


def quantised(x, rng):
    for outputs, step in (12, 0.05), (3, 0.04):
        weights = rng.integers(-127, 128, (outputs, x.size)) * rng.uniform(0.002, 0.004, (outputs, 1))
        x = ir.MatMul(weights, rng.normal(size=outputs))(rounded(x, step, -128, 127))
        x = ir.Clip(0)(x) if outputs > 3 else x
    return x


MODELS = {relu_mlp: 6, tanh_mlp: 4, cnn: 32, encoder: 8, gru: 8, quantised: 6}
