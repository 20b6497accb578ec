"""The simulator's short cuts change nothing: it is compared with the netlist's formula, doll after doll."""

from copy import copy

import numpy as np
import pytest

from doomformer.circuit import Simulator, Steps
from doomformer.circuit.pipeline import pipeline
from doomformer.circuit.totals import Totals
from doomformer.nets.mlp import random_mlp
from doomformer.verify.fuzz.cases import Case
from doomformer.verify.fuzz.kinds import KINDS


def by_the_formula(netlist, rows):
    values, drift = netlist.rest.copy(), netlist.drift()
    bounds = netlist.steps.dst.searchsorted(np.arange(netlist.size + 1))
    for digits in rows:
        base = netlist.bias + netlist.carried(values) - drift
        base[netlist.input_dolls], drift = digits, 0
        for doll in range(netlist.size):
            src, threshold, _, weight = netlist.steps.pick(slice(*bounds[doll : doll + 2]))
            values[doll] = base[doll] + weight @ (values[src] >= threshold)
        yield values.copy()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("opt", "weights"), [(0, "lines"), (3, "lines"), (3, "conveyors")])
def test_single_tics_and_blocks_follow_the_formula(kind, opt, weights):
    _, net, inputs, netlist = Case(kind, 2, 1, opt, passes=8, weights=weights).lower()
    netlist = pipeline(netlist)
    rows = netlist.input_digits(net.drive_batch(inputs)).repeat([1, 1, 6, 1, 2, 1, 1, 5], 0)
    expected = list(by_the_formula(netlist, rows))
    for cuts in range(1, len(rows)), [4, 5, 6, 7, 12, 13]:
        simulator = Simulator(netlist)
        np.testing.assert_equal(
            np.vstack([simulator.tics(block) for block in np.split(rows, cuts)]), expected
        )


def test_long_staircases_add_up_as_their_steps_do():
    rng = np.random.default_rng(0)
    shapes = [(np.cumsum(rng.integers(1, 9, n)), rng.choice([-2, 1, 3], n)) for n in (3, 16, 40, 40)]
    parts = []
    for src, dst in np.ndindex(9, 7):
        marks, rises = shapes[rng.integers(4)]
        shift, factor = rng.choice([-90, 0, 2**25]), rng.choice([-6, 1, 2**30])
        parts.append(Steps(np.full_like(marks, src), marks + shift, np.full_like(marks, dst), rises * factor))
    steps, values = (
        Steps.join(parts).merged(),
        rng.integers(-100, 220, (9, 300)) + rng.choice([0, 2**25], 300),
    )
    np.testing.assert_equal(Totals(steps, 7)(values).T, [steps.totals(column, 7) for column in values.T])


def test_held_inputs_cost_each_part_one_turn_and_a_copy_goes_its_own_way(monkeypatch):
    net = random_mlp([8] * 7, 9, [range(1, 8), *[range(-60, 61, 20)] * 5], signed_input=False)
    simulator = Simulator(pipeline(net.netlist(weights="conveyors")))
    first, second = np.random.default_rng(0).integers(0, 8, (2, 8))
    settled, twin = simulator.run(first).copy(), copy(simulator)
    turns, add_up = [], Totals.__call__
    monkeypatch.setattr(Totals, "__call__", lambda self, values: turns.append(self) or add_up(self, values))
    assert not np.array_equal(simulator.run(second), settled)
    assert len(turns) == len(set(turns)) > 6
    np.testing.assert_equal(twin.tic(first), settled)
