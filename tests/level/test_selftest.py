"""Maps that check themselves, and nets that share a map."""

import numpy as np
import pytest
from corpus import inputs_for, random_mlp, xor

import doomformer as df
from doomformer.compiler.cache import cached_wad
from doomformer.engine.game import Game


def fake_port(folder, body):
    (port := folder / "port").write_text(f"#!/bin/sh\n{body}\n")
    port.chmod(0o700)
    return port


@pytest.mark.parametrize("opt", [0, 3])
def test_a_self_test_gives_the_references_values(opt):
    net = random_mlp([6, 8, 4], 4, [[1, 2], [-3, 1, 5]], argmax=True)
    np.testing.assert_equal(df.SelfTest(net, x := inputs_for(net), opt).run(), net.reference(x))


def test_a_ports_log_is_checked_and_the_port_is_ended(tmp_path):
    test = df.SelfTest(xor(), [[0, 1], [1, 1]])
    with Game(cached_wad(test.level)) as game:
        log = game.advance(10)
    port = fake_port(tmp_path, f"cat {tmp_path}/log >log; exec sleep 60")
    (tmp_path / "log").write_bytes(log)
    assert test.run(port)["y"].tolist() == [[1], [0]]

    (tmp_path / "log").write_bytes(log.replace(b"0000\nself-test over", b"8000\nself-test over"))
    with pytest.raises(df.MismatchError, match=r"on input 1:\n  doll 4 of y: DOOM 0\.015625"):
        test.run(port)
    with pytest.raises(df.EngineError, match="stopped without finishing the map, and last said: no GL"):
        test.run(fake_port(tmp_path, "echo no GL; exit 1"))


def test_an_ensemble_runs_its_nets_side_by_side_and_survives_saving(tmp_path):
    circuit = df.Circuit()
    total = circuit.name("y", circuit.register("total", (), 0, 9))
    circuit.assign("total", df.ops.remainder(total + circuit.input("x", (), 0, 9), 10))
    df.Ensemble(xor(), sum=df.CircuitNet(circuit), again=xor()).save(tmp_path / "all.npz")
    with df.compile(df.load(tmp_path / "all.npz")) as brain:
        values = brain.run([[0, 1, 7, 1, 1], [1, 1, 5, 0, 5], [0, 0, 0, 0, 0]])
        assert [values[name].ravel().tolist() for name in ("y", "sum/y", "again/y")] == [
            [1, 0, 0],
            [0, 7, 2],
            [0, 1, 0],
        ]
        with pytest.raises(df.InputError, match="from 0 to 9"):
            brain([0, 0, 10, 0, 0])
