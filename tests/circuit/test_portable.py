import numpy as np
import pytest

import doomformer as df
from doomformer.backend.engines import vizdoom_only
from doomformer.circuit import Simulator
from doomformer.circuit.netlist import PORTABLE_LANE
from doomformer.circuit.portable import split_long_lanes


@pytest.mark.parametrize("seed", range(6))
def test_split_lanes_are_short_and_give_the_same_values(seed):
    rng, circuit = np.random.default_rng(seed), df.Circuit()
    weights, bias = rng.integers(-900, 900, (3, 6)), rng.integers(-500, 500, 3)
    thresholds = np.sort(rng.integers(-3000, 3000, [3, 40, 900][seed % 3]))
    sums = weights @ circuit.input("x", 6, -2, 2) + bias
    circuit.name("y", df.ops.staircase(sums, thresholds))
    before = circuit.build()
    after = split_long_lanes(before)
    assert (after.hi - after.lo).max() <= PORTABLE_LANE < (before.hi - before.lo).max()
    assert not after.drift().any()
    x = np.vstack([rng.integers(-2, 3, (300, 6)), 2 * np.sign(weights), -2 * np.sign(weights)])
    dolls = Simulator(after).tics(x)
    assert np.all((dolls >= after.lo) & (dolls <= after.hi))
    wanted = thresholds.searchsorted(x @ weights.T + bias, "right")
    assert np.ptp(wanted) > 1 and np.array_equal(after.values["y"].read(dolls), wanted)


@pytest.mark.parametrize("weights", ["lines", "conveyors"])
def test_a_built_level_with_wide_sums_suits_gzdoom_and_is_exact(weights):
    rng = np.random.default_rng(0)
    layers = [rng.integers(-1500, 1500, shape) for shape in ((4, 5), (2, 4))]
    net = df.MLP(layers, [[0] * 4, [0] * 2], [[1, 2], np.arange(-2000, 2000, 700)])
    with df.build(net, weights=weights) as brain:
        assert vizdoom_only(brain.netlist, brain.level.placement) is None
        x = rng.integers(-2, 3, (40, 5))
        assert np.array_equal(brain(x), net.reference(x)["y"])
