"""Whatever happens to the engine or to Python: a clear error, a fresh game, and nothing left behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from corpus import xor
from editing import edited

import doomformer as df
from doomformer.backend import port
from doomformer.engine import game

PLAYING = """
import sys, doomformer as df
brain = df.compile(df.MLP([[[1]]], [[0]], [[1]]))
brain([1])
print(brain.session.game.pid, flush=True)
sys.stdin.read()
"""


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return True


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, None])
def test_nothing_outlives_python(tmp_path, ending):
    with subprocess.Popen(
        [sys.executable, "-c", PLAYING],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as python:
        engine = int(python.stdout.readline())
        arguments = psutil.Process(engine).cmdline()
        if ending:
            python.send_signal(ending)
            python.wait()
    assert eventually(lambda: is_gone(engine) and not any(tmp_path.iterdir()))
    assert not any(Path("/dev/shm").glob("*" + arguments[arguments.index("+viz_instance_id") + 1]))


def test_a_dropped_brain_takes_its_game_along():
    brain = df.compile(xor())
    engine = brain.session.game.pid
    del brain
    assert eventually(lambda: is_gone(engine))


def test_a_killed_engine_is_an_error_and_the_next_call_gets_a_fresh_game():
    with df.compile(xor()) as brain:
        brain([1, 0])
        os.kill(brain.session.game.pid, signal.SIGKILL)
        with pytest.raises(df.EngineError, match="the engine stopped"):
            brain([1, 1])
        assert brain([0, 1]).tolist() == [1]


def test_a_hung_engine_is_an_error():
    with df.compile(xor()) as brain:
        engine = brain.session.game.pid
        brain.session.game._patience = 0.2
        os.kill(engine, signal.SIGSTOP)
        with pytest.raises(df.EngineError, match="hung"):
            brain([1, 1])
        assert eventually(lambda: is_gone(engine))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda earlier, log: earlier, "stale"),
        (lambda earlier, log: b"", "no dump"),
        (lambda earlier, log: log[:-12], "cut short"),
        (lambda earlier, log: log[:30] + log[46:], "cut short"),
    ],
)
def test_a_bad_dump_raises_even_for_a_repeated_input(damage, message):
    with df.compile(xor()) as brain:
        brain([1, 0])
        earlier, advance = brain.session.log, brain.session.game.advance
        brain.session.game.advance = lambda *arguments: damage(earlier, advance(*arguments))
        with pytest.raises(df.EngineError, match=message):
            brain([1, 0])


@pytest.mark.parametrize(
    ("angle", "force", "name"), [(64, 1, "y of doll 4 of y"), (0, 1, "doll 4 of y"), (0, 32, "y[0]")]
)
def test_a_pushed_doll_is_caught(angle, force, name):
    with df.compile(xor()) as brain:
        brain.session.game.send(b"special 72 %d %d 1 %d" % (angle, force, brain.level.tids[4]))
        with pytest.raises(df.MismatchError) as failure:
            brain([0, 0])
        assert [row.name for row in failure.value.mismatches] == [name]


def test_a_map_without_its_scripts_is_an_error(tmp_path):
    wad = edited(df.compile(xor()).wad, tmp_path, without="BEHAVIOR")
    with df.compile(xor(), wad=wad) as brain, pytest.raises(df.EngineError, match="no dump"):
        brain([0, 0])


def test_a_map_that_the_engine_cannot_load_is_an_error(tmp_path):
    wad = edited(df.compile(xor()).wad, tmp_path, {b"linedef{": b"linedef{{"})
    with df.compile(xor(), wad=wad) as brain, pytest.raises(df.EngineError, match="Script error"):
        brain([0, 0])


def test_a_damaged_cache_is_built_again():
    wad = df.compile(xor()).wad
    whole = wad.read_bytes()
    wad.write_bytes(whole[:-100])
    with df.compile(xor()) as brain:
        assert brain([0, 1]).tolist() == [1]
        assert brain.wad.read_bytes() == whole


def test_the_log_starts_again_without_losing_a_dump(monkeypatch):
    monkeypatch.setattr(game, "_LOG_LIMIT", 300)
    with df.compile(xor()) as brain:
        assert brain([[0, 1], [1, 1]] * 10).ravel().tolist() == [1, 0] * 10


def test_a_spectator_can_only_watch():
    with df.compile(xor()) as brain:
        brain([0, 1])
        with df.ReadoutOnly(brain) as spectator:
            assert [spectator.watch()["y"].tolist() for _ in range(3)] == [[1]] * 3
            assert (spectator.reads, spectator.writes) == (3, 0)
            for attempt in (
                lambda: spectator([1, 1]),
                lambda: spectator.session,
                lambda: brain.session.game.send(port.link_command()),
            ):
                with pytest.raises(df.DoomformerError, match="spectator"):
                    attempt()
        assert brain([1, 1]).tolist() == [0]
        with df.ReadoutOnly(brain) as spectator:
            brain.reset()
            with pytest.raises(df.DoomformerError, match="game has ended"):
                spectator.watch()
