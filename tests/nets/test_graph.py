import numpy as np
import pytest
import torch
from torch.nn import functional

import doomformer as df

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("layer", "function", "shape", "kernel"),
    [(df.Conv1d, functional.conv1d, (4, 9), (3,)), (df.Conv2d, functional.conv2d, (4, 6, 7), (2, 3))],
)
def test_convolutions_are_pytorchs_and_doom_agrees(layer, function, shape, kernel, tmp_path):
    weights, bias = RNG.integers(-5, 6, (6, 2, *kernel)), RNG.integers(-5, 6, 6)
    options = {"stride": 2, "padding": 1, "dilation": 2, "groups": 2}
    df.Graph(shape, [layer(weights, bias, **options)], (-3, 3)).save(tmp_path / "net.npz")
    x = RNG.integers(-3, 4, (5, *shape))
    wanted = function(*(torch.tensor(a * 1.0) for a in (x, weights, bias)), **options).flatten(1).numpy()
    with df.compile(df.load(tmp_path / "net.npz")) as brain:
        np.testing.assert_array_equal(brain(x), wanted)


@pytest.mark.parametrize("mode", ["map", "tiles"])
def test_a_scan_gives_the_same_from_fewer_lines_in_more_tics(mode, tmp_path):
    convolution = df.Conv2d(RNG.integers(-3, 4, (12, 8, 5, 3)), [1, 0, -1] * 4, padding=(2, 1))
    staircase, x = df.Staircase([-2, 3]), RNG.integers(0, 2, (4, 8, 11, 4))
    unrolled = df.Graph(x.shape[1:], [convolution, staircase], (0, 1))
    df.Graph(x.shape[1:], [df.Scan(convolution, staircase, 6)], (0, 1)).save(tmp_path / "net.npz")
    with df.compile(df.load(tmp_path / "net.npz"), mode=mode) as brain:
        np.testing.assert_array_equal(brain(x), unrolled.reference(x)["y"])
        assert mode == "tiles" or brain.info.tics == 6
        assert brain.net.netlist().steps.size < unrolled.netlist().steps.size / 2


def pooled():
    layers = [df.Staircase([1, 2, 3]), df.Conv1d([[[1, -1]]]), df.MaxPool(2), df.Dense([[1, 0], [0, 1]])]
    return df.Graph((1, 5), layers)


def test_a_pool_takes_maxima_and_argmax_follows():
    values = df.with_argmax(pooled()).reference([1, 0, 9, 0, 2])
    assert {name: value.ravel().tolist() for name, value in values.items()} == {
        "z1": [1, -3, 3, -2],
        "m1": [1, 3],
        "scores": [1, 3],
        "y": [0, 1],
    }


def test_a_convolution_can_be_patched():
    with df.compile(pooled()) as brain:
        assert brain.run([1, 0, 9, 0, 2], interventions="z1:2")["y"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: df.Graph(2, [df.Dense([[1, 1]])]), "give input_range"),
        (lambda: df.Graph(3, [df.Dense([[1, 1]])], (0, 1)), r"layer 0 \(Dense\).*3 inputs"),
        (lambda: df.Graph((1, 2), [df.Conv1d([[[1, 1, 1]]])], (0, 1)), "larger than"),
        (lambda: df.Graph((2, 4), [df.Conv1d([[[1]]])], (0, 1)), "1 channels, not 2"),
        (lambda: df.Graph(1, [df.Dense([[1]], reads="z9")], (0, 1)), "reads 'z9'"),
        (lambda: df.Graph(1, [df.Dense([[2**30]])], (0, 4)), "past 32-bit"),
        (lambda: df.Graph(1, [df.Dense([[1]])], (0, 4)).check([5]), "from 0 to 4"),
        (lambda: df.Conv2d([[[1]]]), "4 axes"),
        (lambda: df.Conv1d([[[1]]], stride=0), "1 or more"),
        (lambda: df.Dense([[1]], divisor=3), "power of two"),
    ],
)
def test_bad_graphs_are_refused(make, message):
    with pytest.raises(df.InputError, match=message):
        make()
