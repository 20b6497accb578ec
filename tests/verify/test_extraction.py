"""The circuit comes back out of the WAD, and whatever was done to it shows."""

from dataclasses import replace

import pytest
from corpus import CORPUS
from editing import edited

import doomformer as df
from doomformer import acs
from doomformer.backend.tids import FIRST_DOLL_TID
from doomformer.verify.differences import Difference
from doomformer.verify.fuzz.campaign import plan_cases
from doomformer.verify.fuzz.kinds import KINDS

NET = df.MLP([[[3, 5], [7, 11]]], [[0, 100]], [[1, 2]], signed_input=False)


@pytest.mark.parametrize("opt", range(4))
def test_a_map_is_its_net_at_every_opt(opt):
    net = CORPUS["small"]()
    brain = df.compile(net, opt)
    result = df.extract(brain.wad, net)
    assert (result.findings, result.differences, result.simulated) == ([], [], 16)
    assert (result.dolls, result.steps) == (brain.netlist.size, brain.netlist.steps.size)


@pytest.mark.parametrize("case", list(plan_cases(len(KINDS), seed=4, opt=3)), ids=lambda case: case.kind)
def test_every_kind_passes_both_the_extractor_and_lint(case):
    net = case.draw()[1]
    wad = df.compile(net).wad
    assert df.extract(wad, net).same
    assert df.lint(wad).findings == []


def test_a_changed_weight_is_reported_as_that_weight(command, tmp_path):
    brain = df.compile(NET)
    five, nine = (weight * brain.level.placement.scale[2] for weight in (5, 9))
    swap = {b"arg1=%d;" % (sign * five): b"arg1=%d;" % (sign * nine) for sign in (1, -1)}
    wad = edited(brain.wad, tmp_path, swap)
    assert df.extract(wad, NET).differences == [Difference("weight", "y[0]", 9, 5, "x[1]", (1, 2))]
    NET.save(tmp_path / "net.npz")
    printed = command("verify", "--extract", wad, "--net", tmp_path / "net.npz", status=1).out
    assert "the weight from x[1] to y[0] at threshold 1, 2 is 9 in the map and 5 in the net" in printed
    assert "Not checked:" in printed

    one_line = edited(brain.wad, tmp_path, {b"arg1=%d;" % -five: b"arg1=%d;" % -nine}, count=1)
    assert df.extract(one_line, NET).differences == [
        Difference("weight on the way back", "y[0]", 9, 5, "x[1]", (1,))
    ]


def test_another_net_is_told_apart():
    wad = df.compile(NET).wad
    assert not df.extract(wad, df.MLP(NET.weights, [[0, 100]], [[1, 3]], signed_input=False)).same
    assert "dolls with a TID" in df.extract(wad, CORPUS["xor"]()).findings[0].message


def test_a_wrong_lowering_is_found_by_the_reference():
    class Misbuilt(df.MLP):
        def netlist(self, *options, **more):
            sound = super().netlist(*options, **more)
            return replace(sound, steps=sound.steps._replace(weight=sound.steps.weight - 1))

    net = Misbuilt(**NET.fields())
    assert [finding.rule for finding in df.extract(df.compile(net).wad, net).findings] == ["values"]


def test_the_museums_switch_changes_exactly_one_weight(command, tmp_path):
    command("museum", "build", "--no-names", "-o", wad := tmp_path / "museum.wad")
    assert command("lint", wad, "--json").json["ok"]
    for value, changes in ((0, []), (1, [("pad[0]", "score[7]", -1, 1)])):
        result = command(
            "verify", "--extract", wad, "--net", "museum-no-names", "--hold", f"mutate={value}", "--json"
        )
        assert result.json["same"]
        assert [(d["source"], d["target"], d["in_map"], d["in_net"]) for d in result.json["held"]] == changes
    assert (
        "no input 'x'"
        in command("verify", "--extract", wad, "--net", "museum-no-names", "--hold", "x=1", status=1).err
    )


INPUT, OUTPUT = FIRST_DOLL_TID, FIRST_DOLL_TID + 3


def through_a_second_script(world, script):
    (callee := world.scripts.script()).special(acs.Special.THRUST_THING, 0, 1, 1, 0)
    script.do(acs.set_activator(OUTPUT))
    script.special(acs.Special.ACS_EXECUTE_WITH_RESULT, callee.number)


def through_a_written_array(world, script):
    tids = world.scripts.array([INPUT])
    script.set(tids[0], OUTPUT)
    script.special(acs.Special.THRUST_THING, 0, 1, 1, tids[0])


@pytest.mark.parametrize(
    ("cheat", "message"),
    [
        (lambda w, s: s.special(acs.Special.THRUST_THING, 0, 1, 1, INPUT), None),
        (lambda w, s: s.special(acs.Special.THRUST_THING, 0, 1, 1, OUTPUT), "which is no input"),
        (lambda w, s: s.do(acs.set_actor_position(OUTPUT, 0, 0, 0)), "with set_actor_position"),
        (lambda w, s: s.do(acs.set_actor_velocity(acs.timer(), 1, 0, 0)), "worked out in the game"),
        (lambda w, s: s.special(acs.Special.FLOOR_RAISE_BY_VALUE, 1, 8, 64), "the dolls' sector"),
        (through_a_second_script, "its activator"),
        (through_a_written_array, "worked out in the game"),
    ],
)
def test_a_script_may_move_only_inputs(cheat, message):
    brain = df.compile(NET, 1, world=lambda world: cheat(world, world.scripts.script()))
    findings = df.extract(brain.wad, NET, 1).findings
    assert [message in finding.message for finding in findings] == ([True] if message else [])
