"""Tiles in the real engine, and the choice between them and one map."""

import os
import signal

import numpy as np
import psutil
import pytest
from corpus import CORPUS, inputs_for, random_mlp, xor

import doomformer as df
from doomformer.circuit import ops
from doomformer.compiler import level as build


@pytest.mark.parametrize(("case", "opt"), [("small", 0), ("argmax of wide sums", 3), ("argmax with ties", 2)])
def test_tiles_are_exact(case, opt):
    net = CORPUS[case]()
    x = inputs_for(net, 4)
    with df.compile(net, opt, mode="tiles") as brain:
        np.testing.assert_equal(brain.run(x), net.reference(x))
        assert brain.info.maps > 1


def test_like_tiles_with_registers_take_turns_in_one_game(monkeypatch):
    monkeypatch.setattr("doomformer.machine.cores", lambda: 1)
    circuit = df.Circuit()
    total = circuit.register("total", 4, 0, 99, initial=[0, 10, 20, 99])
    following = ops.remainder(total + circuit.input("x", 4, 0, 9) + 1, 100)
    circuit.assign("total", circuit.name("y", following))
    x = np.random.default_rng(0).integers(0, 10, (30, 4))
    with df.compile(circuit, mode="tiles", tile_lines=1000) as brain:
        for _ in range(2):
            np.testing.assert_equal(brain(x), ((x + 1).cumsum(0) + np.array([0, 10, 20, 99])) % 100)
            assert len(brain.start().games.sessions) == brain.info.maps < brain.info.tics
            brain.reset()


def test_a_fault_in_a_tile_names_it_and_the_next_call_gets_fresh_games():
    with df.compile(xor(), mode="tiles") as brain:
        last = brain.start().games.sessions[brain.info.maps - 1, 0]
        last.game.send(b"special 72 0 %d 1 %d" % (last.level.placement.scale[-1], last.level.tids[-1]))
        with pytest.raises(df.MismatchError, match=r"on input 0:\n  doll \d of y in tile \d: DOOM 1, ref"):
            brain([[0, 0]])

        engines = [session.game.pid for session in brain.start().games.sessions.values()]
        os.kill(engines[0], signal.SIGKILL)
        with pytest.raises(df.EngineError, match="on input 0, the engine stopped"):
            brain([[0, 1]])
        assert not any(psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie" for pid in engines)
        assert brain([0, 1]).tolist() == [1]


def test_auto_takes_tiles_for_lanes_that_no_arena_holds():
    weights = [np.full((900, 1), 29_000) + np.arange(900)[:, None], np.ones((1, 900))]
    net = df.MLP(weights, [np.zeros(900), [0]], [[1], [29_500]], signed_input=False)
    with pytest.raises(df.DoomformerError, match=r"runs in \d+ tiles; compile it with mode='map'"):
        _ = df.compile(net).wad


def test_auto_takes_tiles_for_lines_that_no_map_holds(monkeypatch):
    assert df.compile(CORPUS["small"]()).info.maps == 1
    monkeypatch.setattr(build, "MAX_LINES", 2500)
    assert df.compile(CORPUS["small"]()).info.maps > 1


def test_memory_decides_between_a_map_tiles_and_a_refusal(monkeypatch):
    monkeypatch.setattr("doomformer.machine.cores", lambda: 1)
    monkeypatch.setattr("doomformer.runtime.session.Game", None)
    net = random_mlp([500, 600], 9, [[1]], signed_input=False)
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "0.53")
    assert df.compile(net).info.maps > 1
    with pytest.raises(df.RangeError, match=r"needs \d+ MB of memory and 200 MB is free"):
        monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "0.2")
        df.compile(net)
    with pytest.raises(df.RangeError, match="of memory"):
        df.compile(net, mode="map")(np.zeros(500))


@pytest.mark.parametrize("options", [{"mode": "tile"}, {"tile_lines": 0}, {"tile_lines": 1.5}])
def test_bad_options_are_named(options):
    with pytest.raises(df.InputError, match=next(iter(options))):
        df.compile(xor(), **options)


def test_demo_writes_the_same_name_in_tiles(command):
    one, cut = (
        command("demo", "--seed", 1, "--letters", 4, how, "--json").json for how in ("--one-map", "--tiles")
    )
    assert (cut["text"], cut["exact"]) == (one["text"], one["exact"])
    assert cut["maps"] > one["maps"] == 1
