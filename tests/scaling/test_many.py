"""Many games: order, retries, records, and nothing left behind."""

import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from corpus import CORPUS, inputs_for, xor
from runtime.test_lifecycle import eventually, is_gone

import doomformer as df
from doomformer.engine.game import Game
from doomformer.parallel import many
from doomformer.parallel.ordering import by_likeness

NET = CORPUS["small"]()
X = inputs_for(NET, 300)
Y = NET.reference(X)["y"]

PASTED = """
import numpy as np, doomformer as df
class Mine(df.MLP):
    pass

def say(done, total):
    if done > 50: print(flush=True)

df.run_many(Mine([[[1]]], [[0]], [[1]]), np.ones((10**6, 1)), workers=2, progress=say, record="run.jsonl")
"""


def engines(parent=None):
    family = psutil.Process(parent).children(recursive=True)
    return [child for child in family if not is_gone(child.pid) and child.name() == "vizdoom"]


@pytest.mark.parametrize(("workers", "mode"), [(None, "auto"), (2, "tiles")])
def test_results_keep_the_order_of_the_inputs(workers, mode):
    seen = []
    outputs = df.run_many(NET, X, workers, mode=mode, progress=lambda *counts: seen.append(counts))
    np.testing.assert_equal(outputs, Y)
    assert seen == sorted(set(seen))
    assert seen[-1] == (len(X), len(X))
    assert eventually(lambda: not engines())


def test_a_graphs_own_choice_of_workers_is_threads_and_a_dead_game_costs_a_retry(monkeypatch):
    monkeypatch.setattr(many, "_worthwhile", lambda *_: 2)
    advance, victims = Game.advance, []

    def kill_one(game, *arguments):
        if game.tic > 20 and not victims:
            victims.append(threading.current_thread())
            engine = psutil.Process(game.pid)
            assert eventually(lambda: engine.status() == psutil.STATUS_SLEEPING)  # so that it holds no lock
            engine.kill()
        return advance(game, *arguments)

    monkeypatch.setattr(Game, "advance", kill_one)
    np.testing.assert_equal(df.run_many(NET, X), Y)
    assert victims[0] is not threading.main_thread() and eventually(lambda: not engines())


def test_rows_that_are_alike_follow_each_other():
    rows, wanted = np.random.default_rng(0).permutation(5000)[:, None] % 3, np.arange(10, 4050)
    order = np.concatenate(list(by_likeness(rows, wanted)))
    assert sorted(order) == wanted.tolist()
    assert np.count_nonzero(np.diff(rows[order[:4000], 0])) <= 5


def test_a_dead_game_and_a_dead_worker_cost_only_a_retry():
    victims = [lambda engine: engine.parent(), lambda engine: engine]

    def kill_one(done, total):
        if victims:
            victims.pop()(engines()[-1]).kill()
            if victims:
                assert eventually(engines)

    np.testing.assert_equal(df.run_many(NET, X, 2, progress=kill_one), Y)
    assert not victims


def test_an_input_that_kills_every_worker_is_an_error():
    class Fatal(df.MLP):
        def drive(self, x):
            return os._exit(7) if 5 in x else super().drive(x)

    with pytest.raises(df.EngineError, match=r"on input 1, workers keep dying \(exit status 7\)"):
        df.run_many(Fatal(**xor().fields()), [[0, 1], [5, 0]], workers=2)


def test_a_wrong_value_names_its_input_and_is_not_tried_again():
    class Liar(df.MLP):
        def evaluate(self, x, state):
            return {**super().evaluate(x, state), "y": super().evaluate(x, state)["y"] + (x[0] == 5)}

    with pytest.raises(df.MismatchError, match="on input 3:") as failure:
        df.run_many(Liar(**xor().fields()), [[0, 1]] * 3 + [[5, 0], [1, 1]], workers=2)
    assert failure.value.mismatches == [("y[0]", 1, 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": [[0, 1], [1]]}, r"input 1: the input has shape \(1,\)"),
        ({"inputs": [[0, 1], [0, 1], [0.5, 1]]}, "input 2: .* whole numbers"),
        ({"workers": 0}, "workers is 0"),
        ({"workers": 1000, "inputs": [[0, 1]] * 1000}, "1000 workers need"),
        ({"backend": "dask"}, "'local' or 'ray'"),
        ({"address": "127.0.0.1:1"}, "backend='ray'"),
        ({"net": df.Perceptron(1, 2), "inputs": [[0, 0]], "workers": 2}, "has state"),
    ],
)
def test_bad_requests_start_no_game(arguments, message, monkeypatch):
    monkeypatch.setattr("doomformer.runtime.session.Game", None)
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "4")
    with pytest.raises(df.InputError, match=message):
        df.run_many(**{"net": xor(), "inputs": [[0, 1]], **arguments})


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_script_closes_every_game_and_keeps_its_results(tmp_path, ending):
    with subprocess.Popen(
        [sys.executable, "-c", PASTED],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as python:
        python.stdout.readline()
        family = psutil.Process(python.pid).children(recursive=True)
        assert engines(python.pid)
        python.send_signal(ending)
        python.wait()
    assert eventually(lambda: all(is_gone(child.pid) for child in family))
    assert [path.name for path in tmp_path.iterdir()] == ["run.jsonl"]
    assert (tmp_path / "run.jsonl").read_text().count('"y": [1]') > 50


def test_a_run_resumes_from_a_record_that_was_cut_off(command, tmp_path):
    NET.save(net := tmp_path / "net.npz")
    np.save(inputs := tmp_path / "x.npy", X)
    arguments = "run", net, inputs, "--record", (record := tmp_path / "run.jsonl"), "--json"
    command(*arguments)
    lines = record.read_text().splitlines(keepends=True)
    record.write_text("".join([lines[0], *lines[11:51], lines[51][:9]]))
    for resumed, workers in (40, 1), (len(X), 0):
        result = command(*arguments, "--workers", 1).json
        assert (result["outputs"], result["resumed"], result["workers"]) == (Y.tolist(), resumed, workers)
    assert sorted(record.read_text().splitlines(keepends=True)) == sorted(lines)


def test_a_net_with_state_resumes_by_running_from_the_start(tmp_path):
    circuit, record = df.Circuit(), tmp_path / "run.jsonl"
    total = circuit.register("total", (), 0, 9)
    circuit.assign("total", circuit.name("y", df.ops.remainder(total + circuit.input("x", (), 0, 9), 10)))
    df.run_many(circuit, [[3]] * 4, record=record)
    whole = record.read_text()
    record.write_text("".join(whole.splitlines(keepends=True)[:3]))
    assert df.run_many(circuit, [[3]] * 4, record=record).tolist() == [3, 6, 9, 2]
    assert record.read_text() == whole


@pytest.mark.parametrize(
    ("edit", "inputs", "message"),
    [
        (str, [[1, 1]], "another net or other inputs"),
        (lambda text: text.replace('"version": 2', '"version": 12'), [[0, 1]], "another release"),
        (lambda text: text.replace('"y": [1]', '"y": [0]'), [[0, 1]], "line 2 is not what this net gives"),
        (lambda text: text + '{"index": 1, "y": [1]}\n', [[0, 1]], "line 3 is not a result"),
        (lambda text: "my notes", [[0, 1]], "not a run record"),
    ],
)
def test_a_file_that_is_not_this_runs_record_is_left_alone(tmp_path, edit, inputs, message):
    df.run_many(xor(), [[0, 1]], record=(record := tmp_path / "run.jsonl"))
    record.write_text(before := edit(record.read_text()))
    with pytest.raises(df.InputError, match=message):
        df.run_many(xor(), inputs, record=record)
    assert record.read_text() == before


def test_two_runs_cannot_write_one_record(tmp_path):
    def second_run(*_):
        df.run_many(xor(), [[0, 1]], record=tmp_path / "run.jsonl")

    with pytest.raises(df.InputError, match="another run is writing"):
        df.run_many(xor(), [[0, 1]], record=tmp_path / "run.jsonl", progress=second_run)


def test_mnist_in_tiles_records_each_digit(command, tmp_path):
    result = command("mnist", "--digits", 3, "--tiles", "--record", tmp_path / "run.jsonl", "--json").json
    assert (result["reads"], result["exact"]) == ([7, 2, 1], 3)
    assert result["maps"] > 1
    lines = map(json.loads, (tmp_path / "run.jsonl").read_text().splitlines()[1:])
    assert [(line["index"], line["label"], line["read"]) for line in lines] == [
        (0, 7, 7),
        (1, 2, 2),
        (2, 1, 1),
    ]
