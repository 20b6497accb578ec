"""Exhaustive runs, coverage, the soak and the engine's facts."""

import mmap
import re
from pathlib import Path

import numpy as np
import pytest
from corpus import xor

import doomformer as df
from doomformer.backend import triggers
from doomformer.verify import exhaustive, soak
from doomformer.verify.facts import of_maps, rig, run


def test_hello_is_exact_for_every_input(command):
    result = command("verify", "--json").json
    assert result["classes"] == 5**4
    assert result["coverage"]["dolls"] == {"count": 18, "total": 18}


def test_the_classes_are_all_that_the_reference_tells_apart():
    net = df.MLP([[[1, 10]]], [[0]], [[-1, 2, 2, 5]])
    classes = exhaustive.input_classes(net, net.netlist())
    everything = np.array(list(np.ndindex(21, 21))) - 10
    assert set(net.reference(classes)["y"].flat) == set(net.reference(everything)["y"].flat)


def test_one_wrong_line_fails_both_exhaustive_runs(command, monkeypatch):
    sound = triggers.thrust
    monkeypatch.setattr(
        triggers, "thrust", lambda force, tids: sound(force + (np.arange(force.size) == 77), tids)
    )
    assert command("verify", "--json", status=1).json["mismatches"]
    with pytest.raises(df.MismatchError):
        exhaustive.sweep_lane(length=500)


def test_a_net_with_too_many_classes_is_refused(command):
    assert "10^236 classes" in command("verify", "mnist", status=1).err


def test_the_sweep_crosses_every_line():
    result = exhaustive.sweep_lane(length=500)
    assert (result.classes, result.coverage.lines.count, result.coverage.lines.share) == (501, 1000, 1)


def test_coverage_counts_each_direction_on_its_own():
    with df.compile(xor()) as brain:
        there, back = df.coverage(brain, [[1, 0]]), df.coverage(brain, [[0, 0], [1, 0]])
    assert (there.lines.count, back.lines.count, there.lines.total) == (3, 6, 12)
    assert (there.dolls.share, there.values.share, there.moved.count) == (1, 1, 4)


def test_a_soak_is_flat_and_would_show_a_leak(command):
    assert command("verify", "--soak", 500, "--json").json["flat"]
    hoard = mmap.mmap(-1, 40_000_000)  # fresh pages: the heap could reuse some that are resident already

    def leak_at_the_end(parts):
        yield from parts[:-1]
        for page in range(0, len(hoard), mmap.PAGESIZE):
            hoard[page] = 1
        yield parts[-1]

    leaking = soak.soak(10, track=leak_at_the_end)
    assert not leaking.flat


def test_a_soak_goes_on_through_fresh_games(monkeypatch):
    monkeypatch.setattr(
        "doomformer.runtime.session.MESSAGES_A_GAME", -soak._checksum().netlist().steps.size * 4
    )
    result = soak.soak(1000)
    assert result.passes == 1000
    assert result.games > 2


def test_every_fact_holds_and_is_in_the_manual(command):
    rows = command("facts", "--json").json["facts"]
    assert {row["verdict"] for row in rows} == {"PASS"}
    page = (Path(__file__).parents[2] / "docs/engine.md").read_text()
    assert {row["name"] for row in rows} == set(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE))


def test_a_fact_that_does_not_hold_fails(command, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "all_probes", lambda: [of_maps.dead_stop])
    monkeypatch.setattr(rig, "FRICTION_BIT", 0)
    assert "FAIL  dead-stop" in command("facts", "--export", tmp_path / "maps", status=1).out
    assert (tmp_path / "maps/dead-stop.wad").exists()
    assert "is not a program" in command("facts", "--port", tmp_path / "nothing", status=1).err
