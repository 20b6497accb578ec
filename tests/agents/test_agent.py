from dataclasses import replace

import numpy as np
import pytest
import vizdoom
from sklearn.linear_model import LogisticRegression

import doomformer as df
from doomformer import acs
from doomformer.engine.game import Game
from doomformer.nets.mlp import random_mlp

ROOM = 0, -1100, 768, -332
TURNS = [df.act.Turn(-6), df.act.Fire("shotgun"), df.act.Turn(6)]
SIDES = df.sense.bearing().bands(-3, 4).flags()
TURRET = df.MLP([np.eye(3, dtype=int)], [[0, 0, 0]], [[1]])


def yard(world, **fields):
    world.room(ROOM)
    world.start(384, -716)
    for x, y in (84, -716), (700, -400):
        world.thing("imp", x, y, **fields)


def follower(actions):
    """Takes the action that its input names."""
    circuit = df.Circuit()
    circuit.name("y", df.ops.equals(circuit.input("x", (), 0, actions - 1), np.arange(actions)))
    return circuit


def script(*actions):
    """A sensor that reads these values, one a tic, and then the last."""

    def read(around):
        tic, values = around.world.variable(), around.world.scripts.array(actions)
        value = around.script.local(values[tic])
        around.script.set(tic, tic + (tic < len(actions) - 1))
        return value

    return df.sense.Sensor("script", read, 0, max(actions))


def test_sensors_measure_the_world_and_fill_the_inputs():
    def world(w):
        yard(w, dormant=True)
        w.room((0, -1300, 768, -1150))
        w.thing("demon", 384, -1200)
        w.thing("barrel", 384, -600)

    s = df.sense
    sensors = [s.bearing(), s.distance(), s.sight(), s.monsters(), s.health(), s.ammo(), s.x(), s.y()]
    sensors += [s.facing(), s.inside(ROOM), s.inside((0, -400, 9, -390)), s.distance().bands(100, 300, 301)]
    net = random_mlp([len(sensors), 2], 3, [np.arange(0, 800, 4)])
    with df.Agent(net, sensors, [df.act.Wait()] * 2, world) as agent:
        (first,) = agent.run(1)
    wanted = [90, 300, 1, 3, 100, 50, 384, -716, 90, 1, 0, 2]
    assert list(first.sensed.values()) == first.inputs.tolist() == wanted
    assert first.action == net.reference(wanted)["y"].argmax()


def test_dolls_make_bands_and_flags_from_one_raw_measurement():
    raw = script(*range(9))
    bands = raw.bands(2, 3, 7)
    sensors = [bands, bands.bands(2), *bands.flags(), raw.flags()[0], raw.flags()[8], replace(bands, hi=1)]
    net = random_mlp([len(sensors), 2], 3, [[1, 2, 3]])
    with df.Agent(net, sensors, [df.act.Wait()] * 2) as agent:
        for value, tic in enumerate(agent.run(9)):
            band = sum(value >= edge for edge in (2, 3, 7))
            wanted = [band, band >= 2, *(np.arange(4) == band), value == 0, value == 8, band > 0]
            assert agent.brain.inputs.tolist() == [value]
            assert tic.values["x"].tolist() == tic.inputs.tolist() == list(tic.sensed.values()) == wanted
        assert value == 8


def test_a_world_can_read_bands_too():
    with df.Agent(
        follower(1), [script(0)], [df.act.Turn(1)], awake=script(0, 0, 5, 9, 5).bands(3, 7).flags()[1]
    ) as agent:
        assert [tic.previous for tic in agent.run(6)] == [None, None, 0, None, 0, 0]


def test_an_input_that_is_kept_as_digits_can_be_sensed():
    circuit = df.Circuit()
    circuit.name("y", df.ops.at_least(circuit.input("x", 1, -(10**6), 10**6) * [1, -1], 0))
    with df.Agent(circuit, [df.sense.bearing()], TURNS[::-2], yard) as agent:
        tics = list(agent.run(20))
    assert [tic.inputs[0] for tic in tics] == [tic.sensed["bearing"] for tic in tics]
    assert {tic.action for tic in tics} == {0, 1}


def test_a_policy_with_its_senses_is_saved_and_loaded(tmp_path):
    with df.Agent(TURRET, SIDES, TURNS) as agent:
        agent.brain.net.save(tmp_path / "turret.npz")
    winners = df.load(tmp_path / "turret.npz").reference([[-4], [-3], [3], [4]])["winner"]
    assert winners.argmax(1).tolist() == [0, 1, 1, 2]


def test_a_wall_hides_the_nearest_monster():
    def world(w):
        w.room(ROOM)
        w.room((0, -1300, 768, -1110))
        w.start(384, -1050)
        w.thing("demon", 384, -1150)
        w.thing("demon", 384, -450, dormant=True)

    notes = [df.sense.sight(), df.sense.distance(), df.sense.distance(seen=True)]
    with df.Agent(follower(1), [script(0)], [df.act.Wait()], world, notes=notes) as agent:
        assert next(agent.run()).sensed == {"script": 0, "sight": 0, "distance": 100, "distance 2": 600}


@pytest.mark.parametrize("delay", [0, 3])
def test_he_acts_in_the_tic_of_the_decision_or_so_many_later(delay):
    actuators, notes = [df.act.Wait(), df.act.Turn(45)], [df.sense.facing()]
    with df.Agent(follower(2), [script(0, 1, 0)], actuators, notes=notes, delay=delay) as agent:
        tics = list(agent.run(8))
    assert [tic.action for tic in tics] == [0, 1, *[0] * 6]
    assert [tic.previous for tic in tics].index(1) == 2 + delay
    assert [tic.sensed["facing"] for tic in tics] == [90] * (2 + delay) + [135] * (6 - delay)


def test_he_opens_a_door_walks_through_and_runs_a_script():
    def world(w):
        w.room((0, -700, 256, -400))
        w.room((0, -1000, 256, -732))
        w.door("gate", (64, -732, 192, -700))
        w.start(128, -800)

    hurt = df.act.Script(lambda s: s.do(acs.set_actor_property(0, acs.APROP_HEALTH, 42)))
    actuators = [df.act.Wait(), df.act.Move(10), df.act.Open("gate"), (hurt, df.act.Turn(90))]
    plan, notes = script(*[1] * 20, 2, *[0] * 20, *[1] * 20, 3, 0), [df.sense.y(), df.sense.health()]
    with df.Agent(follower(4), [plan], actuators, world, notes=notes) as agent:
        tics = [tic.sensed for tic in agent.run(80)]
    stopped = tics[40]["y"]
    assert -760 < stopped < -730
    assert (tics[-1]["y"], tics[-1]["health"]) == (stopped + 200, 42)


@pytest.mark.parametrize("weapon", ["pistol", "shotgun", "chaingun"])
def test_a_turret_kills_with_real_ammunition_and_python_never_writes(weapon):
    actuators = [TURNS[0], df.act.Fire(weapon, rounds=40), TURNS[2]]
    notes = [df.sense.kills(), df.sense.ammo("shells" if weapon == "shotgun" else "bullets")]
    with df.Agent(TURRET, SIDES, actuators, yard, notes=notes) as agent:
        commands = agent.brain.session.game.commands
        writes, tics = commands["write"], [tic.sensed for tic in agent.run(300)]
        assert commands["write"] == writes
    assert tics[-1]["kills"] == 2
    assert tics[-1]["ammo"] < tics[0]["ammo"]


def test_the_saved_wad_plays_by_itself_and_keeps_its_contract(tmp_path):
    with df.Agent(TURRET, SIDES, TURNS, yard) as agent:
        agent.save(tmp_path / "turret.wad")
    assert df.lint(tmp_path / "turret.wad").findings == []
    with Game(tmp_path / "turret.wad") as game:
        game.advance(300, draw=True)
        assert not game.commands
        assert game.doom.get_game_variable(vizdoom.GameVariable.KILLCOUNT) == 2


def test_the_run_ends_when_he_dies():
    with df.Agent(follower(1), [script(0)], [df.act.Wait()], yard, notes=[df.sense.health()]) as agent:
        assert 0 <= list(agent.run(5000))[-1].sensed["health"] < 30


def test_a_spiking_net_acts_on_its_first_spike():
    net = df.SpikingNet([[0], [2]], np.zeros((2, 2), int), threshold=6, decay=1.0)
    with df.Agent(net, [df.sense.sight()], [df.act.Wait(), df.act.Turn(1)], yard) as agent:
        tics = list(agent.run(12))
    assert [tic.action for tic in tics] == net.reference(np.ones((12, 1), int))["y"][:, 1].tolist()
    assert {tic.action for tic in tics} == {0, 1}


def test_a_converted_policy_gets_the_numbers_that_its_float_model_took():
    scenes = np.random.default_rng(0).uniform((-180, 0), (180, 2047), (500, 2))
    model = LogisticRegression().fit(scenes, scenes[:, 0] > 0)
    net = df.convert(model, scenes)
    with df.Agent(net, [df.sense.bearing(), df.sense.distance()], TURNS[::2], yard) as agent:
        tics = list(agent.run(30))
    sensed = np.array([list(tic.sensed.values()) for tic in tics])
    assert np.array_equal([tic.inputs for tic in tics], net.encode(sensed))
    assert [tic.action for tic in tics] == net.predict(sensed).argmax(1).tolist()
    assert abs(sensed[0, 0]) > 60 and abs(sensed[-1, 0]) < 20


def test_the_run_ends_when_he_leaves():
    leave = df.act.Script(lambda s: s.special(acs.Special.EXIT_NORMAL))
    with df.Agent(follower(2), [script(0, 0, 1)], [df.act.Wait(), leave]) as agent:
        assert [tic.action for tic in agent.run(50)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: df.Agent(TURRET, SIDES[:2], TURNS), "3 inputs and there are 2 sensors"),
        (lambda: df.Agent(TURRET, SIDES, TURNS[:2]), "3 outputs and there are 2 actuators"),
        (lambda: df.Agent(TURRET, [df.sense.bearing] * 3, TURNS), "give a list such as"),
        (lambda: df.Agent(TURRET, SIDES, ["left", "fire", "right"]), "give a list such as"),
        (lambda: df.Agent(TURRET, SIDES, TURNS, opt=0), "a pass in every tic"),
        (lambda: df.Agent(TURRET, SIDES, [df.act.Open("gate")] * 3), "no door called 'gate'"),
        (lambda: df.Agent(df.load("doomplayer"), [df.sense.bearing()], TURNS * 2), "361 combinations"),
        (lambda: df.sense.bearing().bands(5, 5), "rising edges"),
        (lambda: df.Agent(follower(3), [df.sense.x().bands(-20_000, 20_000)], TURNS), "narrower range"),
        (lambda: df.act.Fire("bfg"), "choose pistol, shotgun, chaingun"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(df.InputError, match=message):
        make()
