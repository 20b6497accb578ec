"""The fuzzer passes a sound compiler, and finds, shrinks and replays a planted bug."""

import json

import numpy as np
import pytest

from doomformer.backend import triggers
from doomformer.backend.conveyors import planes_of
from doomformer.backend.placement import place
from doomformer.backend.port import BATCH
from doomformer.backend.sharing import TALLEST
from doomformer.circuit import floors
from doomformer.circuit.conveyors import Sums
from doomformer.circuit.pipeline import pipeline
from doomformer.verify.fuzz import campaign
from doomformer.verify.fuzz.cases import load_cases
from doomformer.verify.fuzz.kinds import KINDS


def test_every_kind_is_exact(command):
    result = command("fuzz", "--nets", 2 * len(KINDS), "--seed", 1, "--opt", 3, "--json").json
    assert (result["nets"], result["mismatches"], result["refused"]) == (2 * len(KINDS), 0, 0)
    assert set(result["kinds"]) == set(KINDS)
    assert result["values"] > result["passes"] > result["nets"]


def test_nets_at_the_limits_are_exact(command):
    assert command("fuzz", "--nets", 4, "--seed", 1, "--kind", "mlp", "--edge", "--json").json["nets"] == 4


def test_a_planted_bug_is_found_shrunk_and_replayed(command, tmp_path, monkeypatch):
    monkeypatch.setattr(campaign, "_SHRINK_TRIES", 10)
    saved = tmp_path / "failure.json"
    options = "--nets", 8, "--seed", 1, "--kind", "mlp", "--opt", 3
    assert command("fuzz", *options, "--plant", "--save", saved, "--json", status=1).json["mismatches"] == 1
    (case,) = load_cases(saved)
    (unshrunk, *_) = list(campaign.plan_cases(8, 1, "mlp", 3))[case.index].draw()
    assert sum(case.rolls) < sum(unshrunk.rolls)
    assert json.loads(saved.read_text())["error"] in command("fuzz", "--replay", saved, status=1).err

    saved.write_text(saved.read_text().replace('"plant": true', '"plant": false'))
    assert command("fuzz", "--replay", saved, "--json").json["nets"] == 1


@pytest.mark.parametrize(
    ("bug", "options"),
    [
        ("conveyors", ("--kind", "conveyors")),
        ("conveyor-limits", ("--kind", "conveyors", "--edge")),
        ("shared-lines", ("--kind", "sharing")),
        ("shared-tids", ("--kind", "sharing")),
    ],
)
def test_a_bug_in_conveyors_or_sharing_is_found(command, tmp_path, monkeypatch, bug, options):
    monkeypatch.setattr(campaign, "_SHRINK_TRIES", 0)
    options, saved = (*options, "--nets", 6, "--seed", 1, "--json"), tmp_path / "failure.json"
    assert command("fuzz", *options).json["nets"] == 6
    assert command("fuzz", *options, "--bug", bug, "--save", saved, status=1).json["mismatches"] == 1
    assert {case.bug for case in load_cases(saved)} == {bug}


def test_the_draws_reach_every_path(monkeypatch):
    reached = set()

    def watch(owner, name, label=None, when=lambda *arguments: True):
        sound = getattr(owner, name)
        label = label or name
        monkeypatch.setattr(owner, name, lambda *a: (when(*a) and reached.add(label), sound(*a))[1])
        return label

    wanted = {
        *(watch(floors, name) for name in ("_through_a_counter", "_through_digits", "tabulate")),
        watch(Sums, "_leave_the_excess_to_thrusts"),
        watch(Sums, "_less", "fine dolls"),
        watch(Sums, "__init__", "a second matrix", lambda *arguments: len(arguments) == 6),
    }
    for kind, edge, nets in ("conveyors", False, 24), ("conveyors", True, 16), ("sharing", True, 6):
        for case in campaign.plan_cases(nets, 1, kind, 3, edge):
            built = case.lower().netlist
            netlist = pipeline(built)
            placement, dolls = place(netlist, True, False), np.arange(netlist.size)
            listens_to, column = placement.sharing
            alike = [
                (np.diff(own.lifts.src) == 0) & (np.diff(own.lifts.dst) == 0) & (np.diff(planes) == apart)
                for own in netlist.conveyors
                for planes in [planes_of(netlist, placement, own.lifts)]
                for apart in (0, 1)
            ]
            seen = {
                "relays": netlist.size > built.size,
                "a plane for several thresholds": any(map(np.any, alike[::2])),
                "a plane for each threshold": any(map(np.any, alike[1::2])),
                "a full column": np.bincount(column).max() == TALLEST,
                "riders in a column": netlist.grain[column != dolls].any(),
                "a TID across batches": np.any(listens_to // BATCH != dolls // BATCH),
            }
            wanted |= set(seen)
            reached |= {label for label in seen if seen[label]}
    assert reached == wanted


def test_a_bug_in_the_map_writer_is_found(monkeypatch):
    sound = triggers.thrust
    monkeypatch.setattr(triggers, "thrust", lambda force, tids: sound(force + (force == 2), tids))
    (failure,) = campaign.run_cases(campaign.plan_cases(4, 1, "mlp", 3)).failures
    assert "MismatchError" in failure.error


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1, "cases": [{"kind": "mlp"}]}'])
def test_a_damaged_replay_is_refused(command, tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    assert "is not a failure" in command("fuzz", "--replay", tmp_path / "bad.json", status=1).err


def test_an_unknown_kind_is_refused(command):
    assert "choose from mlp, graph, transformer" in command("fuzz", "--kind", "cat", status=1).err
    assert "choose from thresholds, conveyors" in command("fuzz", "--bug", "moth", status=1).err
