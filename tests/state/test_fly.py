import json
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from typer.testing import CliRunner

import doomformer as df
from demos.flyloop import fly, level
from demos.flyloop.__main__ import app
from demos.flyloop.flight import observe
from doomformer.circuit import Simulator
from doomformer.circuit.netlist import PORTABLE_LANE


def flown(circuit):
    with df.compile(circuit.net(), world=partial(level.build, circuit)) as brain:
        return observe(circuit, brain, islice(iter(brain.watch, None), 630))


def test_the_fly_drives_the_marine_while_python_only_reads():
    flight = flown(fly.load(seed=0))
    assert (flight.neurons, flight.exact, flight.writes) == (668, 630, 0)
    silence, walk, left, right, back, groom, demon = flight.scenes
    assert (silence.spikes, silence.forward, silence.turned, silence.rose) == (0, 0, 0, 0)
    assert walk.forward > 100 and back.forward < -100
    assert left.turned > 45 and right.turned < -45
    assert groom.commands["groom"] == sum(groom.commands.values()) > 0
    assert demon.commands["take off"] and demon.rose > 32
    assert not any(scene.rose for scene in flight.scenes[:-1])
    assert flight.rates.correlation > 0.95


def test_with_the_eyes_synapses_cut_they_fire_and_he_stays_on_the_ground():
    circuit = fly.load(seed=0)
    demon = flown(replace(circuit, synapses=circuit.synapses * ~circuit.gains[:, :2].any(1))).scenes[-1]
    assert demon.spikes > 0 and demon.rose == 0


def test_the_command_takes_any_number_of_steps():
    flight = json.loads(CliRunner().invoke(app, ["--steps", "91", "--json"]).stdout)
    assert (flight["exact"], [scene["name"] for scene in flight["scenes"]]) == (91, ["silence", "walk"])


def test_the_saved_fly_suits_gzdoom_and_fires_as_the_other():
    circuit = fly.load(seed=0)
    netlist, x = circuit.net(for_gzdoom=True).netlist(), np.full((30, len(fly.INPUTS)), fly.STRONGEST)
    assert (netlist.hi - netlist.lo).max() <= PORTABLE_LANE
    simulator, wanted = Simulator(netlist), circuit.net().reference(x)["spikes"]
    assert wanted.any() and np.array_equal(
        [netlist.values["spikes"].read(simulator.run(row)) for row in x], wanted
    )


def test_the_signs_are_the_senders():
    circuit = fly.load(seed=0)
    assert not np.any((circuit.synapses > 0).any(0) & (circuit.synapses < 0).any(0))
    eyes = circuit.gains[:, :2].any(1)
    assert circuit.synapses[circuit.commands["take off"]][:, eyes].sum() == 570 + 957
