"""What a net remembers survives interrupts, dead engines, other calls, threads and forks."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from corpus import xor

import doomformer as df
from doomformer import ops
from doomformer.engine.game import Game
from doomformer.runtime import session


def adder():
    circuit = df.Circuit()
    total = circuit.register("total", (), 0, 96, initial=5)
    circuit.assign("total", circuit.name("y", ops.remainder(3 * total + circuit.input("x", (), 0, 9), 97)))
    return df.CircuitNet(circuit)


ROWS = np.random.default_rng(0).integers(0, 10, (12, 1))
TOTALS = adder().reference(ROWS)["y"].tolist()


def kill_an_engine(brain):
    running = brain.start()
    session = next(iter(running.games.sessions.values())) if hasattr(running, "games") else running
    os.kill(session.game.pid, signal.SIGKILL)


def in_python(program):
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120, start_new_session=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("options", [{}, {"mode": "tiles"}, {"world": lambda world: None}])
def test_a_fresh_game_goes_on_from_the_last_checked_pass(options):
    with df.compile(adder(), **options) as brain:
        before = brain(ROWS[:6]).tolist()
        kill_an_engine(brain)
        with pytest.raises(df.EngineError):
            brain(ROWS[6])
        assert before + brain(ROWS[6:]).tolist() == TOTALS
        brain.reset()
        assert brain(ROWS).tolist() == TOTALS


def test_tics_that_were_coasted_are_run_again():
    with df.compile(adder()) as brain:
        brain([4])
        brain.coast(300)
        kill_an_engine(brain)
        with pytest.raises(df.EngineError):
            brain([4])
        assert brain([4]) == adder().reference([[4]] * 302)["y"][-1]


def test_a_wrong_value_leaves_the_state_as_it_was():
    with df.compile(adder()) as brain:
        brain(ROWS[:6])
        brain.session.game.send(b"special 72 64 1 1 %d" % brain.level.tids[0])
        with pytest.raises(df.MismatchError):
            brain(ROWS[6])
        assert brain(ROWS[6:]).tolist() == TOTALS[6:]


def test_a_given_wad_cannot_resume_and_says_so():
    with df.compile(adder(), wad=df.compile(adder()).wad) as brain:
        brain(ROWS[:6])
        kill_an_engine(brain)
        with pytest.raises(df.EngineError):
            brain(ROWS[6])
        with pytest.raises(df.DoomformerError, match="call reset"):
            brain(ROWS[6])
        brain.reset()
        assert brain(ROWS).tolist() == TOTALS


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_in_a_pass_loses_nothing(monkeypatch, presses):
    advance = Game.advance

    def interrupted(*arguments):
        monkeypatch.setattr(Game, "advance", advance)
        log = advance(*arguments)
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        return log

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with df.compile(adder()) as brain:
        brain(ROWS[:6])
        brain.session.block = 2
        engine = brain.session.game.pid
        monkeypatch.setattr(Game, "advance", interrupted)
        with pytest.raises(KeyboardInterrupt):
            brain(ROWS[6:])
        done = brain.info.passes
        assert (done, brain.session.game.pid == engine) == ((8, True) if presses == 1 else (6, False))
        assert brain(ROWS[done:]).tolist() == TOTALS[done:]
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler


def test_ctrl_c_elsewhere_spares_an_idle_game():
    assert in_python("""
import os, signal, time, doomformer as df
signal.signal(signal.SIGINT, signal.default_int_handler)
with df.compile(df.MLP([[[3]]], [[0]], [[1]])) as brain:
    engine = brain.session.game.pid
    try:
        os.killpg(0, signal.SIGINT)
        time.sleep(20)
    except KeyboardInterrupt:
        time.sleep(0.3)
    print(*brain([1]), *brain([-1]), brain.session.game.pid == engine)
""") == ["3", "-3", "True"]


def test_a_forked_child_goes_on_in_a_game_of_its_own():
    printed = in_python("""
import os, doomformer as df
circuit = df.Circuit()
total = circuit.register("total", (), 0, 99)
circuit.assign("total", circuit.name("y", df.ops.clip(total + circuit.input("x", (), 0, 9), 0, 99)))
brain = df.compile(circuit)
brain([5])
if not os.fork():
    print(brain([1]), flush=True)
    raise SystemExit
os.wait()
print(brain([2]), brain.info.passes)
""")
    assert printed == ["6", "7", "2"]


def test_threads_take_turns():
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    with df.compile(xor()) as brain, ThreadPoolExecutor(3) as threads:
        answers = threads.map(lambda _: brain(rows).ravel().tolist(), range(60))
        assert list(answers) == [[0, 1, 1, 0]] * 60


def test_a_worn_game_is_replaced(monkeypatch):
    with df.compile(adder()) as brain:
        monkeypatch.setattr(session, "MESSAGES_A_GAME", 4 - 2 * brain.info.lines)
        engines, totals = zip(*((brain.session.game.pid, brain(row)) for row in ROWS), strict=True)
    assert list(totals) == TOTALS
    assert 2 < len(set(engines)) < 6


@pytest.fixture(scope="module")
def names():
    with df.compile(df.load("doomnames")) as brain:
        yield brain


def test_streams_do_not_disturb_each_other(names):
    def streams():
        return [names.stream(prompt, 0.7, seed=1, max_new=5) for prompt in ("THE ", "DARK ")]

    alone = [list(stream) for stream in streams()]
    assert list(zip(*streams(), strict=False)) == list(zip(*alone, strict=False))
    assert [token for token in streams()[0] if names.logits("ZOOM QUIZ").size] == alone[0]


def test_another_call_between_the_passes_of_a_sequence_is_an_error(names):
    passes = names.passes(names.net.inputs("HELL"))
    next(passes)
    names.logits("ZOOM")
    with pytest.raises(df.DoomformerError, match="another call"):
        next(passes)


def test_a_position_has_to_follow_the_cache(names):
    rows = names.net.inputs("HELL")
    names(rows[:2])
    for run in names.run, names.net.reference:
        with pytest.raises(df.InputError, match="position 3 does not follow"):
            run(rows[3])
    np.testing.assert_equal(names.run(rows[2:])["logits"], names.net.logits("HELL")[2:])


@pytest.mark.parametrize("name", ["a b'\"", "back\\slash", os.fsdecode(b"latin\xe9")])
def test_a_game_runs_in_any_temporary_folder_with_no_path(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / name))
    monkeypatch.setenv("PATH", "")
    with df.compile(xor()) as brain:
        assert brain([1, 0]).tolist() == [1]
    assert not any((tmp_path / name).iterdir())
