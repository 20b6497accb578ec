import numpy as np
import pytest

import doomformer as df
from doomformer.circuit import Simulator
from doomformer.verify.fuzz import kinds
from doomformer.verify.fuzz.dice import Dice

KINDS = ["spiking", "perceptron", "backprop", "counter", "subleq"]


def draw(kind, seed):
    return kinds.KINDS[kind](Dice([seed], edge=seed == 7), 32)


@pytest.mark.parametrize("kind", KINDS)
def test_the_circuit_equals_the_twin_at_every_opt_and_keeps_to_its_lanes(kind):
    for seed in range(8):
        net, inputs = draw(kind, seed)
        netlist, reference = net.netlist(seed % 4), net.start_reference()
        simulator = Simulator(netlist)
        for x in inputs:
            dolls = simulator.run(x)
            assert np.all((netlist.lo <= dolls) & (dolls <= netlist.hi))
            np.testing.assert_equal(
                {name: value.read(dolls) for name, value in netlist.values.items()}, reference(x)
            )


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_net_runs_in_doom_as_the_original_says(kind, tmp_path):
    net, inputs = draw(kind, 100)
    net.save(tmp_path / "net.npz")
    with df.compile(df.load(tmp_path / "net.npz")) as brain:
        np.testing.assert_equal(brain.run(inputs), net.reference(inputs))
        assert brain.info.tics == 1


@pytest.mark.parametrize("opt", range(3))
def test_a_circuit_that_is_saved_and_taken_into_another_keeps_its_values(opt, tmp_path):
    net, inputs = draw("backprop", 1)
    net.lower(circuit := df.Circuit())
    df.CircuitNet(circuit).save(tmp_path / "net.npz")
    with df.compile(df.load(tmp_path / "net.npz"), opt) as brain:
        np.testing.assert_equal(brain.run(inputs), net.reference(inputs))
