"""The reference and the dolls share these definitions, so they are compared with floats here."""

import numpy as np
import pytest
from scipy import special

from doomformer import ir
from doomformer.ir import composites
from doomformer.ir.composites import Logarithms

RNG = np.random.default_rng(0)


def evaluated(build, *arrays):
    graph = ir.TensorGraph()
    ports = [graph.add(ir.Input(str(at), x.shape[1:], x.min(), x.max())) for at, x in enumerate(arrays)]
    node = ir.Name("y")(build(*ports))
    y = graph.evaluate({str(at): x for at, x in enumerate(arrays)})["y"]
    assert np.all((node.bounds.lo <= y) & (y <= node.bounds.hi))
    return y


@pytest.mark.parametrize(("logs", "error"), [(Logarithms(), 1 / 64), (Logarithms(256, 2**30), 1 / 256)])
def test_the_logarithm_of_a_sum(logs, error):
    x = np.rint(np.geomspace(1, logs.largest, 5000)).astype(np.int64)
    assert np.abs(evaluated(lambda x: logs.of_sum(x, 0), x) / logs.octave - np.log2(x)).max() < error


@pytest.mark.parametrize("centred", [False, True])
def test_a_norm(centred):
    x = RNG.integers(-100, 128, (200, 16))
    y = (
        evaluated(lambda x: composites.normalise(x, centred, 4, 0, Logarithms()), x)
        / Logarithms().unit_length
    )
    x = x - x.mean(1, keepdims=True) * centred
    assert np.abs(y - x / np.linalg.norm(x, axis=1, keepdims=True)).max() < 0.012


def test_a_masked_softmax():
    scores, masked = RNG.integers(-63, 64, (200, 3, 8)), np.arange(8) > RNG.integers(8, size=(200, 1))
    y = evaluated(lambda *x: composites.softmax(*x, 8, 255, Logarithms()), scores, masked * 1)
    exact = special.softmax(np.where(masked[:, None], -np.inf, scores * np.log(2) / 8), -1)
    assert np.abs(y / 255 - exact).max() < 0.01
    assert y.sum(-1).max() <= composites.heaviest_softmax(8, 255, Logarithms())


def test_a_rotation():
    x, position = RNG.integers(-50, 51, (50, 8)), RNG.integers(5, size=50)
    turns = np.rint(31 * np.exp(1j * RNG.uniform(0, 7, (5, 2))))
    cos, sin = turns.real.astype(int), turns.imag.astype(int)
    y = evaluated(lambda x, at: composites.rotate(x, cos, sin, at), x, position)
    assert np.array_equal(
        y.astype(float).view(complex), x.astype(float).view(complex) * np.tile(turns[position], 2)
    )
