"""Each rule of lint catches the damage that it is for, and DOOM agrees with its verdicts."""

import re

import pytest
from corpus import xor
from editing import edited

import doomformer as df
from doomformer.backend import triggers
from doomformer.verify import mutation
from doomformer.wad.container import read_wad


@pytest.fixture(scope="module")
def wad():
    return df.compile(xor(), 1).wad


def test_a_sound_map_passes(command, wad):
    result = command("lint", wad, "--json").json
    assert (result["ok"], result["dolls"], result["ports"]) == (True, 5, [])
    assert "keeps its contract" in command("lint", "--net", "hello").out


def damages(wad):
    text = dict(read_wad(wad))["TEXTMAP"]
    things = re.findall(rb"thing\{.*\n", text)
    x, y = map(float, re.match(rb"thing\{x=([\d.]+);y=(\d+)", things[0]).groups())
    return [
        ("spawn order", {things[0] + things[1]: things[1] + things[0]}),
        ("spawn order", {things[-1]: b"", things[0]: things[-1] + things[0]}),
        ("line pairs", {b"arg1=32;": b"arg1=64;"}),
        ("line pairs", {b"repeatspecial=true;firstsideonly": b"firstsideonly"}),
        ("lane bounds", {b"firstsideonly=true;": b"firstsideonly=true;blockplayers=true;"}),
        ("unique TIDs", {b"arg1=32769;": b"arg1=32768;"}),
        ("clearance", {things[1]: b"thing{x=%d;y=%d;type=1;}" % (x, y + 20)}),
        ("friction", {b"arg1=-1000;": b"arg1=100;"}),
        ("boot", {b"special=235;": b""}),
        ("sealed arena", {b"blockeverything": b"blocking"}),
        ("sealed arena", {things[-1]: things[-1] + b"thing{x=%d;y=%d;type=3001;}" % (x, y - 100)}),
        ("stray specials", {b"blockeverything=true;": b"blockeverything=true;special=23;arg1=8;arg2=64;"}),
        ("stray specials", {things[-1]: things[-1] + b"thing{x=64;y=-64;type=3001;special=72;arg3=32772;}"}),
        ("stray specials", {b"blockeverything=true;": b"blockeverything=true;special=72;arg3=32772;"}),
        ("format", {b'"zdoom"': b'"doom"'}),
    ]


def test_each_rule_catches_its_damage(command, wad, tmp_path):
    for rule, replacements in damages(wad):
        damaged = edited(wad, tmp_path, replacements, count=-1 if rule == "sealed arena" else 1)
        assert rule in {finding.rule for finding in df.lint(damaged).findings}, replacements
    assert "format: the namespace" in command("lint", damaged, status=1).out
    assert "no ZNODES" in command("lint", edited(wad, tmp_path, without="ZNODES"), status=1).err


def test_the_limits_of_the_engines(monkeypatch):
    wide = df.MLP([[[6000]]], [[0]], [[1]], signed_input=False)
    assert "GZDoom" in df.lint(df.compile(wide).wad).ports[0]
    monkeypatch.setattr("doomformer.verify.survey.contract.MAX_COORDINATE", 6000)
    monkeypatch.setattr(triggers, "_LINES_A_SECTOR", 40_000)
    long = df.MLP([[[1]]], [[0]], [range(1, 17_000)], signed_input=False)
    assert [finding.rule for finding in df.lint(df.compile(long).wad).findings] == ["extent", "sector lines"]


def test_with_its_net_lint_sees_a_lane_that_runs_into_a_wall():
    net = df.MLP([[[900]]], [[0]], [[1]], signed_input=False)
    wad = df.compile(net).wad
    longer = df.MLP([[[9000]]], [[0]], [[1]], signed_input=False)
    assert not df.lint(wad, net).findings
    assert "lane bounds" in {finding.rule for finding in df.lint(wad, longer, 3).findings}


def test_doom_agrees_with_lint_and_would_show_a_false_negative(command, monkeypatch):
    result = command("lint", "--fuzz", "--maps", 12, "--json").json
    assert result["false_negatives"] == [] and result["broken"]
    monkeypatch.setattr(mutation.Bench, "lint", lambda self: False)
    assert command("lint", "--fuzz", "--maps", 12, "--json", status=1).json["false_negatives"]


def test_no_edit_survives_unless_the_judges_are_blind(command, monkeypatch):
    result = command("fuzz", "--mutate", "--edits", 50, "--seed", 0, "--json").json
    assert result["survivors"] == []
    assert sum(result["caught"].values()) + sum(result["harmless"].values()) == 50
    for judge in ("lint", "extractor", "run"):
        monkeypatch.setattr(mutation.Bench, judge, lambda self: False)
    assert command("fuzz", "--mutate", "--edits", 50, "--json", status=1).json["survivors"]


@pytest.mark.parametrize("subject", mutation.SUBJECTS)
def test_the_harness_tour_crosses_every_line(subject):
    net, tour = subject()
    with df.compile(net) as brain:
        covered = df.coverage(brain, tour)
    assert covered.lines.share == covered.lifts.share == covered.conveyors.share == 1


@pytest.mark.parametrize("change", ["id 1 made 2", "special 2251 made 2252"])
def test_a_filler_sector_that_carries_a_doll_off_fails_in_lint_and_in_doom(tmp_path, change):
    bench = mutation.Bench(mutation.counter, tmp_path)
    _, filler, *_ = (edit for edit in bench.edits if re.fullmatch(rf"sector \d+: {change}", edit.what))
    bench.apply(filler)
    assert bench.lint() and bench.run()
