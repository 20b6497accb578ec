"""Where the lanes lie, and what cannot disturb them."""

import re

import numpy as np
import pytest
from corpus import inputs_for, random_mlp, xor
from editing import edited
from vizdoom import GameVariable

import doomformer as df
from doomformer.backend.engines import SETTINGS, vizdoom_only
from doomformer.circuit import wide
from doomformer.engine.camera import render_in_colour
from doomformer.engine.game import Game
from doomformer.world.floors import LAYER_COLOURS
from doomformer.world.things import PLAYER_TID

MIDDLING = random_mlp([12, 16, 6], 5, [[1, 2, 3], [1, 6, 11, 16]], signed_input=False)


def test_display_scale_is_for_tiny_nets_worlds_and_untuned_maps():
    def scales(*arguments, **options):
        return df.compile(*arguments, **options).level.placement.scale

    assert set(scales(xor())) == {32}
    assert set(scales(MIDDLING)) == {1}
    assert scales(MIDDLING, 2)[0] == scales(MIDDLING, actions={})[0] == 32


def test_a_net_that_is_only_partly_on_display_is_exact():
    net = random_mlp([6, 140, 4], 5, [[1, 2], [0, 4]])
    with df.compile(net, 2) as brain:
        assert 0 < brain.level.placement.front[1] < brain.level.placement.depth
        np.testing.assert_equal(brain.run(x := inputs_for(net)), net.reference(x))
        brain.press("forward")
        brain.coast(30)
        brain.watch(draw=True)
        assert -17 < brain.session.game.doom.get_game_variable(GameVariable.POSITION_Y) < 0


def test_the_blockmap_stays_on_the_lanes_grid():
    level = df.compile(xor(), world=lambda w: w.room((-333, -777, 100, -256))).level
    corners = np.array(re.findall(rb"vertex{x=(.*?);y=(.*?);", b"".join(level.textmap.chunks())), float)
    assert corners.min(0).tolist() == [-384, -896]


def test_the_gallery_shows_a_colour_for_each_layer_and_the_floor_stands_still():
    def lanes(brain):
        brain.watch(draw=True)
        screen = brain.session.game.doom.get_state().screen_buffer
        return [(screen == colour).all(-1) for colour, _ in LAYER_COLOURS[:3]]

    with df.compile(xor(), setup=lambda doom: render_in_colour(doom, (320, 180))) as brain:
        before = lanes(brain)
        brain.coast(20)
        assert all(lane.sum() > 20 for lane in before)
        np.testing.assert_equal(lanes(brain)[0], before[0])


@pytest.mark.parametrize("weapon", ["SuperShotgun", "RocketLauncher", "BFG9000"])
def test_weapons_monsters_and_crouching_leave_the_dolls_alone(weapon):
    _fight(weapon)


def test_the_same_fight_breaks_the_dolls_behind_an_ordinary_barrier(tmp_path):
    with pytest.raises(df.MismatchError):
        _fight("RocketLauncher", lambda wad: edited(wad, tmp_path, {b"blockeverything": b"blocking"}))


def _fight(weapon, edit=lambda wad: wad):
    def world(w):
        w.start(448, -32)
        w.thing("cyberdemon", 64, -180)
        w.thing("cacodemon", 600, -180)
        w.thing(71, 448, -100)  # a pain elemental, which spawns lost souls ahead of itself
        w.every_tic().do(df.acs.set_actor_property(PLAYER_TID, df.acs.APROP_HEALTH, 10_000))

    # Without display scale, the first row of dolls is within a blast's reach of the window.
    net = random_mlp([140, 4], 50, [[1]])
    with df.compile(net, world=world, wad=edit(df.compile(net, world=world).wad)) as brain:
        game = brain.session.game
        game.send(b"give %b;give ammo;use %b" % (weapon.encode(), weapon.encode()))
        brain.press(look=-50)
        brain.watch(draw=True)
        rounds = []
        for tic, x in enumerate(np.random.default_rng(0).integers(-1, 2, (160, 140))):
            brain.press("crouch", "forward", "jump", *["fire"] * (tic % 2))
            brain(x)
            if tic in (25, 159):
                brain.watch(draw=True)
                rounds.append(game.doom.get_game_variable(GameVariable.SELECTED_WEAPON_AMMO))
        assert rounds[1] < rounds[0]
        assert game.doom.get_game_variable(GameVariable.SELECTED_WEAPON) > 2
        assert game.doom.get_game_variable(GameVariable.POSITION_Y) < 0
        assert game.doom.get_game_variable(GameVariable.PITCH) > 40


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_hostile_setting_is_announced_and_is_hostile(setting):
    change = b"%b %d" % (setting.encode(), 1 - SETTINGS[setting])
    with df.compile(xor(), weights="conveyors" if setting == "var_pushers" else "lines") as brain:
        with Game(brain.wad) as game:
            assert b"hostile" not in game.advance(40)
            game.send(change)
            game.advance(40, draw=True)
            assert (game.doom.get_state().screen_buffer[30:50] != _calm(brain.wad)[30:50]).any()
        brain.session.game.send(change)
        brain.press("crouch")
        with pytest.raises(df.MismatchError):
            brain(np.tile([[0, 0], [1, 1]], (20, 1)))


def _calm(wad):
    with Game(wad) as game:
        game.advance(80, draw=True)
        return game.doom.get_state().screen_buffer


def test_a_stray_long_sum_is_split_for_gzdoom_and_stays_exact():
    weights = np.array([[1, 2, 3], [4001, -3999, 777], [5, 0, 1], [2, 2, 2]])
    circuit = df.Circuit()
    sums = wide.portable(weights @ circuit.input("x", 3, 0, 2), np.full(4, -90), np.full(4, 800))
    circuit.name("y", df.ops.clip(sums, -90, 800))
    x = np.array(list(np.ndindex(3, 3, 3)))
    with df.compile(circuit) as brain:
        assert vizdoom_only(brain.netlist, brain.level.placement) is None
        np.testing.assert_equal(brain(x), (x @ weights.T).clip(-90, 800))


def test_build_says_when_a_map_is_for_vizdoom_only(command, tmp_path):
    for weight, portable in ((5000, True), (5001, False)):
        circuit = df.Circuit()  # a circuit's own named values are not split
        circuit.name("y", weight * circuit.input("x", 1, 0, 1))
        df.CircuitNet(circuit).save(tmp_path / "net.npz")
        said = command("build", tmp_path / "net.npz", "-o", tmp_path / "map.wad").out
        assert ("ViZDoom only" not in said) == portable
