"""A circuit that would be wrong, or far too large, is refused."""

import copy
import pickle
import resource
import subprocess
import sys

import numpy as np
import pytest
from corpus import xor

import doomformer as df
from doomformer import ops


def net_of(function, lo=-200, hi=200):
    circuit = df.Circuit()
    circuit.name("y", function(circuit.input("x", 1, lo, hi)))
    return df.CircuitNet(circuit)


@pytest.mark.parametrize(
    ("function", "at_one"),
    [
        (lambda x: ops.relu(x.within(0, 5)), 1),
        (lambda x: ops.table(x.within(0, 5), lambda v: v * v + 1), 2),
        (lambda x: ops.at_least((x * 10**6).within(0, 10**6), 7), 1),
        (lambda x: ops.gate(x * 0 + 7, x), 7),
    ],
)
def test_a_pass_fails_where_a_claimed_bound_does(function, at_one, tmp_path):
    net_of(function).save(tmp_path / "net.npz")
    with df.compile(df.Ensemble(df.load(tmp_path / "net.npz"))) as brain:
        with pytest.raises(df.InputError, match="widen those bounds"):
            brain([200])
        assert brain([1]).tolist() == [at_one]


@pytest.mark.parametrize("opt", range(4))
def test_a_claim_takes_no_doll(opt):
    claimed, proved = net_of(lambda x: x.within(0, 5) * 2), net_of(lambda x: x.assume(0, 5) * 2)
    assert str(claimed.netlist(opt)) == str(proved.netlist(opt))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 65536 * 65536 * 65536 * 65536,
        lambda x: x + 2**63,
        lambda x: x + 2**70,
        lambda x: x @ np.array([[2**55]]),
        lambda x: ops.product(x + 2**40, x + 2**40),
        lambda x: ops.staircase(x, range(200), 2**56),
    ],
)
def test_nothing_wraps_round(function):
    with pytest.raises(df.RangeError, match="scale it down"):
        net_of(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.at_least(x, 0.5),
        lambda x: ops.equals(x, 0.5),
        lambda x: ops.staircase(x, [1], 0.5),
        lambda x: ops.table(x, lambda v: v / 2),
        lambda x: ops.clip(x, 0.5, 3),
        lambda x: ops.floor_divide(x, 2.5),
        lambda x: ops.remainder(x, 2.5),
    ],
)
def test_floats_are_refused(function):
    with pytest.raises(df.InputError, match="round them"):
        net_of(function)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_of_a_net_cannot_be_edited_either(copied):
    net = copied(xor())
    with pytest.raises(ValueError, match="read-only"):
        net.weights[0][0, 0] = 5
    with pytest.raises(TypeError):
        net.weights[0] = net.weights[0] * 5
    with pytest.raises(df.DoomformerError, match="make a new MLP"):
        net.biases = [[9, 9], [9]]
    assert net.reference([1, 0])["y"].tolist() == [1]


HUGE = """
import numpy as np, doomformer as df
from doomformer import ops
convolution = lambda side: df.Graph((3, side, side), [df.Staircase([1]), df.Conv2d(np.ones((64, 3, 3, 3)))])
x = lambda *arguments: df.Circuit().input("x", *arguments)
for attempt in (
    lambda: convolution(1024),
    lambda: df.compile(convolution(400), mode="map"),
    lambda: x(10**10, 0, 1),
    lambda: x(10**5, 0, 30_000),
    lambda: ops.table(x(1, 0, 30_000), np.add, np.arange(10**5)),
    lambda: ops.table(x((10**4, 1), 0, 1), np.add, np.arange(10**6)),
    lambda: ops.largest(x(10**6, 0, 2000)),
):
    try:
        attempt()
    except df.RangeError:
        print("refused")
"""


def test_huge_circuits_are_refused_in_little_memory():
    done = subprocess.run(
        [sys.executable, "-c", HUGE],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9)),
    )
    assert done.stdout.split() == ["refused"] * 7, done.stderr
