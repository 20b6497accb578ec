"""Conveyors, floors, shared lines and shared TIDs, as the extractor, lint and coverage see them."""

import re

import numpy as np
import pytest
from editing import edited
from scipy import sparse

import doomformer as df
from doomformer import acs
from doomformer.backend import conveyors
from doomformer.backend.engines import top_speeds
from doomformer.circuit.conveyors import Sums
from doomformer.engine.game import Game
from doomformer.nets.mlp import random_mlp
from doomformer.verify import exhaustive, mutation
from doomformer.verify.differences import Difference
from doomformer.verify.fuzz.campaign import plan_cases
from doomformer.wad.container import read_wad, write_wad

MARKS = (np.arange(63) - 31) * 1024
NET = df.MLP(
    [[[3, 50], [7, 110]], [[13, 17], [19, 9000]]],
    [[0, -100], [0, 0]],
    [range(1, 64), range(64, 4096, 64)],
    False,
)
SMALL, TOUR = mutation.conveyors()


def text_of(wad):
    return dict(read_wad(wad))["TEXTMAP"]


@pytest.fixture(scope="module")
def wad():
    return df.compile(NET, weights="conveyors").wad


@pytest.fixture(scope="module")
def small():
    return df.compile(SMALL).wad


@pytest.mark.parametrize("case", list(plan_cases(8, 2, "conveyors")), ids=lambda case: case.index)
def test_the_way_of_compiling_is_found(case):
    net, world = case.draw()[1], {"actions": {}} if case.index % 3 == 0 else {}
    brain = df.compile(net, case.opt, weights="conveyors", **world)
    result = df.extract(brain.wad, net)
    assert (result.same, result.simulated, result.conveyors) == (True, 16, brain.info.conveyors)
    assert df.lint(brain.wad).findings == df.lint(brain.wad, net).findings == []


def test_conveyors_that_were_asked_for_and_not_given_are_found_too():
    net = df.Graph(1, [df.Dense([[70_000]])], (0, 40))
    brain = df.compile(net, weights="conveyors")
    assert not brain.info.conveyors and df.extract(brain.wad, net).same


def test_from_the_file_alone_a_rider_does_not_get_its_neighbours_lines():
    *_, case = plan_cases(182, 7, "conveyors")
    assert df.lint(df.compile(case.draw()[1], 1, weights="conveyors").wad).findings == []


def test_a_large_net_is_built_on_lines_only_for_a_map_that_has_enough(monkeypatch, wad):
    net, built = random_mlp([128, 128, 8], 127, [range(1, 64), MARKS]), []
    maps = [df.compile(net, mode="map").wad, wad, df.compile(NET).wad]
    sound = df.MLP.netlist
    monkeypatch.setattr(df.MLP, "netlist", lambda *a, **k: built.append(sound(*a, **k)) or built[-1])
    assert [df.extract(path, net).same for path in maps] == [True, False, False]
    assert all(netlist.conveyors for netlist in built)

    monkeypatch.setattr("doomformer.lowering.choices.SMALL", 0)
    net = random_mlp([16, 16], 127, [range(1, 64)])
    assert net.netlist().conveyors
    assert df.extract(df.compile(net, weights="lines").wad, net).same


def test_a_changed_scroller_is_reported_as_that_weight(command, wad, tmp_path):
    grain = df.compile(NET, weights="conveyors").netlist.grain.max()
    longer = edited(
        wad, tmp_path, {b"x=%r;" % float(512 + 50 * grain / 64): b"x=%r;" % float(512 + 51 * grain / 64)}
    )
    assert df.extract(longer, NET).differences == [Difference("weight", "z1[0]", 51, 50, "x[1]")]
    NET.save(tmp_path / "net.npz")
    printed = command("verify", "--extract", longer, "--net", tmp_path / "net.npz", status=1).out
    assert "the weight from x[1] to z1[0] is 51 in the map and 50 in the net" in printed
    faster = edited(wad, tmp_path, {b"arg3=268;": b"arg3=269;"})
    assert df.extract(faster, NET).differences == [Difference("weight", "y[1]", 9064, 9000, "z1[1]")]


def test_a_tag_moved_between_belts_is_reported_as_two_weights(wad, tmp_path):
    first, second = re.findall(rb'moreids="(\d+) (\d+) "', text_of(wad))[2:]
    moved = {
        b'"%b %b "' % first: b'"%b"' % first[1],
        b'"%b %b "' % second: b'"%b %b %b"' % (*second, first[0]),
    }
    assert df.extract(edited(wad, tmp_path, moved), NET).differences == [
        Difference("weight", "y[0]", 0, 13, "z1[0]"),
        Difference("weight", "y[1]", 32, 19, "z1[0]"),
    ]


def test_changed_floors_columns_and_tids_are_reported_as_steps(small, tmp_path):
    def differences(replacements):
        return list(map(str, df.extract(edited(small, tmp_path, replacements, 1), SMALL).differences))

    assert differences({b"arg0=32768;arg2=2;": b"arg0=32768;arg2=3;"}) == [
        "the weight from x[0] to the floor of x[0] at threshold 2 is 2 in the map and 1 in the net"
    ]
    shared = differences({b"arg1=5;arg3": b"arg1=6;arg3", b"arg1=-5;arg3": b"arg1=-6;arg3"})
    assert len(shared) == 2 and all("to y at threshold 3 is 6 in the map and 5" in row for row in shared)
    (line,) = re.findall(rb"linedef\{[^}]*arg0=\d+;arg1=\d+;[^}]*special=176;\}", text_of(small))
    (deaf,) = differences({line: b""})
    assert deaf.startswith("the weight from sums[0] to") and "is 0 in the map and 1" in deaf


def test_a_held_input_shows_in_its_floor(small):
    (change,) = df.extract(small, SMALL, hold={"x[0]": 2}).held
    assert str(change) == "the bias of the floor of x[0] is 2 in the map and 0 in the net"


def damages(text):
    up, next_up = re.findall(rb"linedef\{[^}]*arg0=32768;arg2=[12];.*\n", text)[:2]
    (control, *_), (shelf,) = (
        re.findall(rb"heightfloor=-16000;id=(\d+);", text),
        set(re.findall(rb"x=513.0;y=\d+;", text)),
    )
    return [
        (
            "belts",
            "out of their rows",
            {b"arg3=256;": b"arg3=256;arg4=129;", b"arg1=1;arg4=128;": b"arg1=1;"},
        ),
        ("belts", "without a control", {b"arg1=5;special=223": b"arg1=4;special=223"}),
        ("belts", "several belts", {b"id=5;": b"id=5;id=4;"}),
        ("belts", "not just a rail", {b"id=1;": b'id=1;moreids="4";'}),
        ("tread", "a rider needs 1536", {b"arg1=-32768;": b"arg1=-32640;"}),
        ("tread", "do not start together", {b"id=5;": b"id=5;special=4096;"}),
        ("planes", "wrong order", {up + next_up: next_up + up}),
        ("planes", "back to where it was", {b"arg0=32768;arg2=1;": b"arg0=32768;arg2=5;"}),
        ("planes", "its doll says 0", {b"heightfloor=0;id=32768;": b"heightfloor=1;id=32768;"}),
        (
            "planes",
            "more than a tic",
            {b"firstsideonly=true;special=37;arg1=128000": b"firstsideonly=true;special=37;arg1=8"},
        ),
        ("planes", "past its ceiling", {b"heightfloor=-16000;": b"heightfloor=16000;"}),
        ("planes", "is no link", {b"special=51;arg3=1;": b"special=51;arg3=5;"}),
        ("planes", "out of reach", {shelf: b"x=100;y=-100;"}),
        ("planes", "out of reach", {b"thing{": b"thing{%btype=2035;}thing{" % shelf}),
        (
            "stray specials",
            "a control",
            {b"blockeverything=true;": b"special=23;arg0=%b;blockeverything=true;" % control},
        ),
    ]


def test_each_rule_catches_its_damage(small, tmp_path):
    for rule, message, replacements in damages(text_of(small)):
        findings = df.lint(edited(small, tmp_path, replacements, count=1)).findings
        assert any(finding.rule == rule and message in finding.message for finding in findings), message
    with pytest.raises(df.InputError, match="not a list of plain positive numbers"):
        df.lint(edited(small, tmp_path, {b'moreids="': b'moreids="0'}))
    lumps = dict(read_wad(small))
    with (tmp_path / "coarse.wad").open("wb") as file:
        write_wad(file, {**lumps, "MAPINFO": lumps["MAPINFO"].replace(b"line = 1", b"line = 0")}.items())
    assert "does not say compat_pointonline" in str(df.lint(tmp_path / "coarse.wad").findings)


def test_a_dump_must_find_the_first_doll_of_each_batch(small, monkeypatch):
    monkeypatch.setattr("doomformer.backend.port.BATCH", 2)
    assert "a dump looks for doll 2" in str(df.lint(small).findings)


PLANE, CONTROL, CONVEYOR = 32_768, 32_832, 33_088
S = acs.Special


@pytest.mark.parametrize(
    ("cheat", "message"),
    [
        ((S.FLOOR_MOVE_TO_VALUE, 500, 800, 1), None),
        ((S.FLOOR_MOVE_TO_VALUE, PLANE, 800, 1), "a plane or a control"),
        ((S.CEILING_RAISE_BY_VALUE, CONTROL, 800, 1), "a plane or a control"),
        ((S.FLOOR_RAISE_BY_VALUE, conveyors.STARTER_TAG, 800, 1), "a plane or a control"),
        ((S.SECTOR_SET_LINK, 500, CONTROL, 0, 1), "a plane or a control"),
        ((S.SCROLL_FLOOR, CONVEYOR, 0, 0, 0), "the dolls' sector"),
        ((S.SECTOR_SET_CURRENT, conveyors.CURRENT_TAG, 1), "the dolls' sector"),
        ((S.FLOOR_MOVE_TO_VALUE, acs.timer(), 800, 1), "the dolls' sector"),
    ],
)
def test_a_script_may_move_no_plane_control_or_belt(cheat, message):
    brain = df.compile(SMALL, world=lambda world: world.scripts.script().special(*cheat))
    findings = df.extract(brain.wad, SMALL).findings
    assert [message in finding.message for finding in findings] == ([True] if message else [])


def test_coverage_counts_shared_lines_once_and_only_the_orders_that_were_taken(small):
    with df.compile(SMALL) as brain:
        leap, rest = df.coverage(brain, [[2, 0]]), df.coverage(brain, TOUR)
    assert (str(leap.lines), str(leap.lifts), str(leap.conveyors)) == ("8 of 18", "1 of 6", "2 of 4")
    assert rest.lines.total == text_of(small).count(b"special=72;")
    assert "Gave 6 of 6 orders to floors, which ran 4 of 4 conveyors." in str(rest)


def test_verify_takes_conveyors(command):
    assert command("verify", "--weights", "conveyors", "--json").json["coverage"]["conveyors"]["count"]
    assert command("verify", "--soak", 200, "--weights", "conveyors", "--json").json["passes"] == 200
    assert "Zandronum" in command("lint", "--net", "hello", "--weights", "conveyors").out
    assert (
        "not auto, lines or conveyors"
        in command("lint", "--net", "hello", "--weights", "belts", status=2).err
    )
    assert exhaustive.sweep_lane(length=40, weights="conveyors").coverage.conveyors.count == 1


def test_a_setting_that_upsets_the_boot_is_announced(small):
    def top_of_screen(value):
        with Game(small, lambda doom: doom.add_game_args(f"+compat_ravenscroll {value}")) as game:
            game.advance(40, draw=True)
            return game.doom.get_state().screen_buffer[30:50]

    assert np.array_equal(top_of_screen(0), top_of_screen(0))
    assert (top_of_screen(1) != top_of_screen(0)).mean() > 0.02


def test_a_floor_goes_by_its_signals_bounds_and_not_by_a_longer_lane():
    circuit = df.Circuit()
    x = circuit.input("x", 1, -15_000, 15_000).within(-5000, 5000)
    circuit.name("y", Sums(x, sparse.csr_array([[3]]), np.array([0])))
    with df.compile(df.CircuitNet(circuit, lambda inputs, _: {"y": 3 * inputs["x"]})) as brain:
        assert brain([[5000], [-5000]]).tolist() == [[15_000], [-15_000]]


def test_a_control_has_room_for_its_digits_to_overshoot():
    net = df.Graph(1, [df.Staircase(np.arange(1, 16_000)), df.Dense([[1], [2]])], (0, 15_999))
    rows = np.random.default_rng(0).integers(12_000, 16_000, (500, 1))
    with df.compile(net, weights="conveyors") as brain:
        assert np.array_equal(brain(rows), rows * [1, 2])


def test_a_thrust_that_undoes_a_carry_counts_towards_gzdooms_limit():
    lengths, thrusts = np.array([2000.0, 2000, 4000]), np.array([100.0, 9000, 9000])
    assert top_speeds(lengths, thrusts, np.array([True, True, False])).tolist() == [1636, 5072, 4000]
