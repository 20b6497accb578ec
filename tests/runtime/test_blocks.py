"""A batch goes to the level many rows at a time, and every doll of every row is still checked."""

import os
import signal

import numpy as np
import pytest
from runtime.test_lifecycle import eventually

import doomformer as df
from doomformer import ops
from doomformer.backend import port
from doomformer.circuit import Simulator
from doomformer.nets.mlp import random_mlp
from doomformer.runtime import session

ROWS = np.random.default_rng(0).integers(0, 8, (60, 70))
NET = random_mlp(
    [70, 9, 9, 4], 9, [range(1, 8), range(-210, 211, 60), range(-60, 61, 20)], signed_input=False
)
EITHER_WAY = pytest.mark.parametrize("weights", ["lines", "conveyors"])


def adder():
    """It refuses a 9."""
    circuit = df.Circuit()
    total, x = circuit.register("total", (), 0, 96, initial=5), circuit.input("x", (), 0, 9).within(0, 8)
    circuit.assign("total", circuit.name("y", ops.remainder(3 * total + x, 97)))
    return df.CircuitNet(circuit)


TOTALS = adder().reference(ROWS[:, :1])["y"].tolist()


@pytest.fixture(autouse=True, params=["in turn", "side by side"])
def blocks_by_size_alone(request, monkeypatch):
    monkeypatch.setattr(session, "BLOCK_SECONDS", 1e6)
    monkeypatch.setattr(session, "_WORTH_A_THREAD", 1e6 if request.param == "in turn" else -1)


def push_later(brain, tics, doll, *angles):
    """The doll gets a thrust at each angle, a tic apart. The first comes after so many tics."""
    thrusts = [b"special 72 %d 1 1 %d" % (angle, brain.level.tids[doll]) for angle in angles]
    brain.session.game.send(b"wait %d;" % (tics - 1) + b";wait 1;".join(thrusts))


@pytest.mark.parametrize(("weights", "opt"), [("lines", 3), ("lines", 0), ("conveyors", 3)])
def test_blocks_of_any_size_give_each_rows_own_dolls(weights, opt):
    rows = np.vstack([ROWS, ROWS[-1:].repeat(20, 0), ROWS])
    with df.compile(NET, opt, weights=weights) as brain:
        running, netlist = brain.session, brain.level.netlist
        messages, start = running.game.messages, running.game.tic
        readings = list(running.run(netlist.input_digits(NET.drive_batch(rows))))
        assert running.game.messages - messages < 10
        tics = len(rows) + netlist.tics - 1 if weights == "conveyors" else len(rows) * netlist.tics
        assert running.game.tic - start == tics == sum(reading.all_tics for reading in readings)
    sizes = [len(reading.dolls) for reading in readings]
    assert [reading.first for reading in readings] == np.cumsum([0, *sizes[:-1]]).tolist()
    assert not any(reading.fault for reading in readings)
    dolls, simulator = np.vstack([reading.dolls for reading in readings]), Simulator(netlist)
    np.testing.assert_equal(dolls, [simulator.run(NET.drive(x)) for x in rows])
    assert len(np.unique(netlist.values["y"].read(dolls), axis=0)) > 30


@EITHER_WAY
@pytest.mark.parametrize("angles", [(0, 128), (64, 192)])
def test_a_doll_that_is_out_of_place_for_one_tic_is_caught_in_its_row(weights, angles):
    with df.compile(NET, weights=weights) as brain:
        brain.session.block = 60
        doll = brain.level.netlist.input_dolls[0]
        push_later(brain, 23, doll, *angles)
        with pytest.raises(df.MismatchError) as failure:
            brain(np.column_stack([np.ones(60), ROWS[:, 1:]]))
        assert failure.value.index == 23 >= brain.info.passes > 19
        assert f"doll {doll} of" in str(failure.value.mismatches)


def test_a_fault_in_a_late_stage_names_the_row_that_was_there():
    with df.compile(NET, weights="conveyors") as brain:
        netlist = brain.level.netlist
        push_later(brain, 23, netlist.stage.argmax(), 64)
        with pytest.raises(df.MismatchError, match="y of doll") as failure:
            brain(ROWS)
        assert failure.value.index == 23 - netlist.stage.max() == brain.info.passes < 23


def test_a_fault_in_a_block_leaves_the_state_of_the_row_before():
    with df.compile(adder()) as brain:
        brain.session.block = 40
        push_later(brain, 23, 0, 64)
        with pytest.raises(df.MismatchError, match="on input 23"):
            brain(ROWS[:, :1])
        assert brain(ROWS[23:, :1]).tolist() == TOTALS[23:]


@pytest.mark.parametrize("mode", ["map", "tiles"])
def test_a_refused_row_ends_the_batch_and_spares_the_game(mode):
    with df.compile(adder(), mode=mode) as brain:
        running = brain.start()
        with pytest.raises(df.InputError, match="is 9"):
            brain(np.insert(ROWS[:, :1], 23, 9, axis=0))
        assert brain.info.passes == 23 and brain.start() is running
        assert brain(ROWS[23:, :1]).tolist() == TOTALS[23:]


def test_passes_keeps_a_net_with_state_where_its_caller_stopped():
    with df.compile(adder()) as brain:
        brain.session.block = 40
        assert next(brain.passes(ROWS[:, :1]))["y"] == TOTALS[0]
        assert brain(ROWS[1:, :1]).tolist() == TOTALS[1:]


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_while_the_host_looks_ahead_loses_nothing(presses, monkeypatch):
    tics = Simulator.tics

    def interrupted(*arguments):
        monkeypatch.setattr(Simulator, "tics", tics)
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        return tics(*arguments)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with df.compile(adder()) as brain:
        brain(ROWS[:5, :1])
        brain.session.block = 10
        monkeypatch.setattr(Simulator, "tics", interrupted)
        with pytest.raises(KeyboardInterrupt):
            brain(ROWS[5:, :1])
        assert (done := brain.info.passes) == (15 if presses == 1 else 5)
        assert brain(ROWS[done:, :1]).tolist() == TOTALS[done:]
    signal.signal(signal.SIGINT, handler)


def test_ctrl_c_does_not_wait_for_rows_to_get_through_all_tiles():
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with df.compile(NET, mode="tiles", tile_lines=1000) as brain:
        running = brain.start()
        games = [own.game for own in running.games.sessions.values()]
        advance, start = games[0].advance, sum(game.tic for game in games)

        def interrupted(*arguments):
            games[0].advance = advance
            os.kill(os.getpid(), signal.SIGINT)
            eventually(lambda: running._abandoned)
            return advance(*arguments)

        games[0].advance = interrupted
        with pytest.raises(KeyboardInterrupt):
            brain(ROWS)
        assert sum(game.tic for game in games) - start < len(ROWS) * len(games)
        np.testing.assert_equal(brain.run(ROWS), NET.reference(ROWS))
        assert brain.start() is running and len(games) > 1
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:8] + lines[10:], "no dump"),
        (lambda lines: lines[:8] + lines[6:8] + lines[10:], "stale"),
        (lambda lines: lines[:8] + lines[10:12] + lines[8:10] + lines[12:], "no dump"),
        (lambda lines: lines[:9] + lines[10:], "cut short"),
        (lambda lines: [*lines[:8], lines[8][:-8], *lines[9:]], "cut short"),
        (lambda lines: [*lines[:8], lines[8][:-1] + b"?", *lines[9:]], "more than numbers"),
        (lambda lines: lines[:-1], "cut short"),
    ],
)
def test_a_bad_dump_in_a_block_raises_even_for_repeated_rows(damage, message):
    width = port.BATCH + 5
    with df.compile(df.MLP([np.ones((1, width))], [[0]], [[1]], signed_input=False)) as brain:
        brain(np.ones(width))
        brain.session.block, advance = 10, brain.session.game.advance
        brain.session.game.advance = lambda *arguments: b"\n".join(damage(advance(*arguments).split(b"\n")))
        with pytest.raises(df.EngineError, match=message):
            brain(np.ones((10, width)))
        assert brain.info.passes == 1
