"""Scripts only move data: with no BEHAVIOR lump, the dolls give the same values from the same raw inputs."""

import numpy as np
import pytest
from corpus import inputs_for, random_mlp
from editing import edited
from sklearn.linear_model import LogisticRegression

import doomformer as df
from demos.brainlevel.arena import Arena
from demos.brainlevel.lives import enlist
from demos.walker import dungeon, explorer, level
from doomformer.backend.boot import BOOT_TICS
from doomformer.engine.game import Game
from doomformer.nets import loading
from doomformer.nets.net import stack_passes
from doomformer.nets.transformer import random_transformer
from doomformer.verify import mutation
from doomformer.verify.fuzz.cases import Case

SCENES = np.random.default_rng(0).uniform((-180, 0), (180, 2047), (500, 2))


def without_scripts(brain, rows, folder):
    """The named values for rows of raw inputs, which console commands thrust and the object list shows."""
    netlist, placement, inputs = brain.netlist, brain.level.placement, brain.netlist.input_dolls
    order = np.lexsort((placement.x(slice(None), netlist.lo), placement.y))
    wad, passes = edited(brain.wad, folder, without="BEHAVIOR"), []
    with Game(wad, lambda doom: doom.set_objects_info_enabled(True)) as game:
        game.advance(BOOT_TICS - game.tic)
        held = netlist.rest[inputs]
        for digits in map(netlist.input_digits, rows):
            for tid, move in zip(
                brain.level.tids[inputs], (digits - held) * placement.scale[inputs], strict=True
            ):
                game.send(b"special 72 0 %d 1 %d" % (move, tid))
            held = digits
            game.advance(netlist.tics, draw=True)
            places = sorted((thing.position_y, thing.position_x) for thing in game.doom.get_state().objects)
            dolls = np.empty(netlist.size)
            dolls[order] = [x for y, x in places if 0 < y < placement.depth]
            dolls = (dolls - placement.zero) / placement.scale
            passes.append({name: value.read(dolls) for name, value in netlist.values.items()})
    return stack_passes(passes, {})


def converted():
    return df.convert(LogisticRegression().fit(SCENES, SCENES[:, 0] > 0), SCENES, levels=8)


def drawn(kind):
    """A net of this kind, and its inputs."""
    if kind == "converted":
        return (net := converted()), net.encode(SCENES[:12])
    if kind == "writer":
        net = random_transformer(np.random.default_rng(0), 3, layers=1, width=2, heads=1, tokens=4, hidden=2)
        net.vocabulary = df.Vocabulary(list("abcd"))
        return df.Writer(net, temperature=1, endless=True), np.zeros((12, 1), int)
    for index in range(50):
        _, net, rows = Case("policy" if kind == "sensing" else kind, 0, index, 3).draw()
        net = net.net if kind == "sensing" else net
        if np.ptp(net.reference(rows)["y"], axis=0).any():
            return net, rows


@pytest.mark.parametrize("kind", loading.KINDS)
def test_every_kind_of_net(kind, tmp_path):
    net, rows = drawn(kind)
    wanted = net.reference(rows)
    assert np.ptp(wanted["y"], axis=0).any()
    np.testing.assert_equal(without_scripts(df.compile(net), map(net.drive, rows), tmp_path), wanted)


@pytest.mark.parametrize("shared", [False, True])
def test_conveyors_and_shared_lines_and_tids(shared, tmp_path):
    net = random_mlp([6, 8, 4], 4, [[1, 2], [-3, 1, 5]], argmax=True)
    net, rows = mutation.conveyors() if shared else (net, inputs_for(net))
    brain = df.compile(net, weights="conveyors")
    assert brain.netlist.conveyors
    np.testing.assert_equal(without_scripts(brain, map(net.drive, rows), tmp_path), net.reference(rows))


def walker():
    ground = level.Level(dungeon.generate("THE FORKED HALLS"))
    return df.Agent(explorer.policy(), ground.sensors, ground.actuators, ground)


def turret(net, sensors):
    actuators = [df.act.Turn(-6), df.act.Turn(6), df.act.Fire()][: net.netlist().values["y"].lo.size]
    return df.Agent(net, sensors, actuators, Arena())


AGENTS = {
    "flags": lambda: turret(
        df.MLP([[[1, 0, 0], [0, 0, 1], [0, 1, 0]]], [[0, 0, 0]], [[1]]),
        df.sense.bearing().bands(-3, 4).flags(),
    ),
    "encode": lambda: turret(df.with_argmax(converted()), [df.sense.bearing(), df.sense.distance()]),
    "tokens": lambda: enlist(df.load("doomplayer"), Arena()),
    "memory": walker,
}


@pytest.mark.parametrize("thinking", AGENTS)
def test_an_agent_decides_the_same_from_raw_measurements(thinking, tmp_path):
    with AGENTS[thinking]() as agent:
        rows, passes = zip(*((agent.brain.inputs, tic.values) for tic in agent.run(120)), strict=True)
    wanted = stack_passes(list(passes), {})
    assert np.ptp(wanted["crossings" if thinking == "memory" else "winner"], axis=0).any()
    assert max(len(set(column)) for column in np.transpose(rows)) > 9  # more than any sensor has bands
    np.testing.assert_equal(without_scripts(agent.brain, rows, tmp_path), wanted)
