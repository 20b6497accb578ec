"""Plans, and the commands that measure what they rest on."""

import numpy as np
import pytest
from corpus import CORPUS, random_mlp

import doomformer as df
from doomformer.compiler.costs import Costs
from doomformer.compiler.forecast import estimate
from doomformer.compiler.size import size_of
from doomformer.exhibits import scaling, tune


@pytest.fixture
def no_games(monkeypatch):
    monkeypatch.setattr("doomformer.runtime.session.Game", None)
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "12")


def test_a_plan_counts_what_compiling_builds(no_games, command):
    result = command("plan", "mnist", "--json").json
    assert (result["recommendation"], result["counted"]) == ("map", True)
    for mode in "map", "tiles":
        brain = df.compile(df.load("mnist"), mode=mode)
        assert (result[mode]["games"], result[mode]["dolls"]) == (brain.info.maps, brain.info.dolls)
        assert result[mode]["lines"] == pytest.approx(brain.info.lines, rel=0.02)
    assert "Recommended: one map." in command("plan", "mnist").out


def test_traffic_counts_the_steps_that_are_crossed():
    netlist = df.MLP([[[1, 0], [2, 3]]], [[0, 0]], [[1, 2]], signed_input=False).netlist()
    traffic = size_of(netlist, [np.array([0, 0, 0, 0]), np.array([2, 1, 2, 7])]).traffic
    assert (traffic.written, traffic.thrusts) == (2, 2 * 2 + 1)


def test_inputs_that_change_less_are_planned_to_take_less_time(no_games):
    net = CORPUS["small"]()
    assert df.plan(net, np.ones((2, 12))).map.pass_seconds < df.plan(net).map.pass_seconds


def test_a_net_too_large_is_planned_and_refused_without_being_built(no_games, monkeypatch):
    monkeypatch.setattr(df.MLP, "lower", None)
    dense = df.plan(scaling.workload(dense=True, count=1)[0], weights="lines")
    assert (dense.recommendation, dense.counted) == ("tiles", False)
    assert "lines and a map holds 11,000,000" in dense.map.obstacle

    huge = random_mlp([2000, 2000, 10], 10**4, [range(1, 64), [1]])
    assert df.plan(huge).recommendation is None
    assert "of memory and 12.0 GB is free" in df.plan(huge).tiles.obstacle
    with pytest.raises(df.RangeError, match="of memory"):
        df.compile(huge)


@pytest.mark.parametrize(
    "make",
    [
        lambda: random_mlp([100, 60, 30], 3, [[1], [-20, 0, 20]]),
        lambda: random_mlp([60, 60, 30], 3, [range(1, 32), range(-300, 300, 10)]),
        lambda: random_mlp([200, 20, 10], 1000, [[1, 2, 3], [-1000, 0, 1000]]),
        lambda: random_mlp([200, 150, 10], 127, [range(1, 64), range(512, 32768, 512)], signed_input=False),
        lambda: df.load("mnist-cnn"),
        lambda: df.load("ask"),
        lambda: df.load("doomnames_modern"),
        lambda: df.load("nightmare"),
    ],
)
def test_the_operators_costs_come_near_the_circuit(make):
    net = make()
    assert estimate(net.graph, "auto").lines == pytest.approx(size_of(net.netlist()).lines, rel=0.35)


def test_tune_saves_constants_that_plans_then_use(command, monkeypatch, tmp_path):
    monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path))
    monkeypatch.setattr(tune, "FITTED", tune.FITTED[:2])
    monkeypatch.setattr(tune, "UNSEEN", tune.UNSEEN[:1])
    tuned = command("tune", "--seconds", 0, "--json").json
    assert Costs.here() == Costs(**tuned["costs"]) != Costs()
    assert command("tune", "--check", "--seconds", 0, "--json").json["rms_error"]["memory_bytes"] < 0.25
    (tmp_path / tuned["file"]).write_text('{"peak_bytes": [1]}')
    assert "is damaged" in command("plan", "mnist", status=1).err


def test_the_benchmarks_run(command, monkeypatch):
    monkeypatch.setattr(scaling, "IDLE_SIZES", [[4, 4]])
    assert command("bench", "idle", "--seconds", 0, "--json").json["results"][0]["dolls"] == 8
    one, cut = command("bench", "tiles", "--digits", 8, "--workers", 1, "--json").json["results"]
    assert one["maps"] == 1 < cut["maps"]


def test_fuzz_shares_tiles_among_workers(command):
    result = command(
        "fuzz", "--nets", 2, "--kind", "mlp", "--seed", 1, "--tiles", "--workers", 2, "--json"
    ).json
    assert (result["nets"], result["mismatches"]) == (2, 0)
    assert result["games"] > 2
