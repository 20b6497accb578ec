"""Nets on conveyors, in the engine: the same values as on lines, a tic a layer, and a row a tic."""

import numpy as np
import pytest
from corpus import CORPUS, inputs_for, xor

import doomformer as df
from doomformer.circuit import Simulator
from doomformer.circuit.netlist import MAX_CARRY
from doomformer.circuit.pipeline import pipeline
from doomformer.nets.mlp import random_mlp
from doomformer.nets.transformer import random_inputs, random_transformer
from doomformer.verify.fuzz.cases import Case

RNG = np.random.default_rng(0)
ROWS = RNG.integers(0, 64, (40, 24))


def int8_mlp(gap=1024, **options):
    marks = (np.arange(63) - 31) * gap
    return random_mlp([24, 20, 20, 5], 127, [range(1, 64), marks, marks], signed_input=False, **options)


def varied(values):
    return len({row.tobytes() for row in values}) > len(values) // 2


@pytest.mark.parametrize("name", [name for name in CORPUS if "4,096" not in name])
def test_every_net_gives_the_same_values_either_way(name):
    net = CORPUS[name]()
    with df.compile(net, weights="conveyors") as brain:
        np.testing.assert_equal(brain.run(inputs_for(net)), net.reference(inputs_for(net)))


@pytest.mark.parametrize("mode", ["map", "tiles"])
@pytest.mark.parametrize("gap", [1024, 1001])
def test_a_batch_takes_a_tic_a_row(gap, mode):
    net = int8_mlp(gap)
    with df.compile(net, weights="conveyors", mode=mode, tile_lines=4000) as brain:
        y = brain(ROWS)
        assert varied(y) and np.array_equal(y, net.reference(ROWS)["y"])
        assert brain.info.conveyors == sum(map(np.count_nonzero, net.weights))
        assert brain.info.passes == len(ROWS)
        if mode == "map":
            assert (brain.info.tics, brain.info.all_tics) == (4, len(ROWS) + 3)
        assert np.array_equal([brain(row) for row in ROWS[:3]], y[:3])


def test_round_thresholds_take_far_fewer_lines():
    round_, odd = (int8_mlp(gap).netlist(weights="conveyors").steps.size for gap in (1024, 1001))
    assert round_ < odd / 2


@pytest.mark.parametrize("mode", ["map", "tiles"])
def test_a_wrong_row_of_a_batch_is_named(mode):
    class Liar(df.MLP):
        def evaluate(self, x, state):
            values = super().evaluate(x, state)
            return values | {"z1": values["z1"] + np.array_equal(x, ROWS[17])}

    with df.compile(Liar(**int8_mlp().fields()), weights="conveyors", mode=mode) as brain:
        with pytest.raises(df.MismatchError, match="on input 17"):
            brain(ROWS)
        assert brain(ROWS[:17]).shape == (17, 5)


@pytest.mark.parametrize("span", [MAX_CARRY, MAX_CARRY + 255 * 40, 5 * MAX_CARRY])
def test_a_sum_swings_across_the_widest_lanes_in_a_tic(span):
    weights = np.full((2, 40), span // 255 // 40) * [[1], [-1]]
    net = df.Graph(40, [df.Dense(weights, [3, 4])], (0, 255), argmax=True)
    rows = np.vstack([np.tile([[0], [255]], (3, 40)), RNG.integers(0, 256, (6, 40))])
    with df.compile(net, weights="conveyors") as brain:
        assert brain.info.conveyors >= 80
        np.testing.assert_equal(brain.run(rows), net.reference(rows))


@pytest.mark.parametrize("index", range(20))
def test_bounds_hold_in_every_tic_while_inputs_change_in_each(index):
    _, net, rows, netlist = Case("conveyors", 3, index, opt=3, weights="conveyors").lower()
    simulator = Simulator(timed := pipeline(netlist))
    for row in rows:
        dolls = simulator.tic(timed.input_digits(net.drive(row)))
        assert np.all((timed.lo <= dolls) & (dolls <= timed.hi))


def test_a_transformer_keeps_its_cache_on_conveyors():
    net = random_transformer(np.random.default_rng(1), 4, layers=2, context=4, attention="softmax")
    rows = random_inputs(net, RNG, 16)
    with df.compile(net, weights="conveyors") as brain:
        first = brain.run(rows[:8])["logits"]
        brain.session.game.close()
        with pytest.raises(df.EngineError):
            brain(rows[8])
        logits = np.vstack([first, brain.run(rows[8:])["logits"]])
        assert brain.info.tics > 8
    assert varied(logits) and np.array_equal(logits, net.reference(rows)["logits"])


def test_interventions_act_on_sums_that_conveyors_carry():
    net, acts = int8_mlp(), [df.intervene.zero("z1", unit=[1, 2, 3])]
    with df.compile(net, weights="conveyors") as brain:
        y = brain(ROWS[:8], acts)
    assert np.array_equal(y, net.reference(ROWS[:8], acts)["y"])
    assert not np.array_equal(y, net.reference(ROWS[:8])["y"])


def test_a_world_writes_inputs_in_every_tic_and_shows_a_rider():
    net = df.Graph(2, [df.Dense([[40, 3]], divisor=16)], (0, 31))

    def build(world):
        world.room((0, -600, 256, -256), "hall")
        script, tic = world.every_tic(), world.variable()
        script.set(tic, tic + 1)
        world.write(script, "x", tic, 0)

    with df.compile(net, weights="conveyors", world=build, actions={0: df.Light("hall")}) as brain:
        assert [int(brain.watch()["y"][0]) for _ in range(6)] == [40 * tic // 16 for tic in range(6)]


def test_auto_gives_conveyors_only_to_large_layers():
    small = [xor(), int8_mlp(), *map(df.load, ["mnist", "mnist-cnn", "draw", "doomnames", "nightmare"])]
    assert not any(net.netlist().conveyors for net in small)
    assert len(random_mlp([128, 128, 128], 127, [range(1, 64)] * 2).netlist().conveyors) == 2


def test_auto_takes_tiles_that_are_clearly_faster_until_one_level_is_needed(monkeypatch):
    monkeypatch.setattr("doomformer.compiler.forecast._SMALL", 0)
    monkeypatch.setattr("doomformer.compiler.forecast.WORTH_TILES", 0)
    with df.compile(int8_mlp()) as brain:
        y = brain(ROWS[0])
        assert brain.info.maps > 1
        assert brain.wad.exists() and brain.info.maps == 1
        assert np.array_equal(brain(ROWS[0]), y)


def test_an_unknown_choice_of_weights_is_refused():
    with pytest.raises(df.InputError, match="choose 'auto', 'lines' or 'conveyors'"):
        df.compile(xor(), weights="belts")


def test_a_map_with_more_sectors_than_the_engine_loads_is_refused():
    wide = df.MLP([np.ones((1, 33_000), int)], [[0]], [[1]], signed_input=False)
    with pytest.raises(df.RangeError, match=r"66,0.. sectors and a map holds 65,535"):
        df.compile(wide, weights="conveyors", mode="map")
