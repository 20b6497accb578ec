"""The museum, by keys and by its self-test."""

import numpy as np
import pytest

import doomformer as df
from doomformer.backend.engines import vizdoom_only
from doomformer.exhibits.museum import names, visit

SEVEN, MUTANT = [4, 6, 3, 5, 4, 3, 2, 7, 3, 4], [4, 6, 3, 5, 4, 3, 2, 5, 3, 4]


def test_the_tour_reads_mutates_and_restores(command):
    verdict = command("museum", "verify", "--no-names", "--json").json
    readings = [(row["pads"], row["scores"], row["reads"]) for row in verdict["readings"]]
    assert readings[:3] == [("abc", SEVEN, 7), ("abc", MUTANT, 1), ("abc", SEVEN, 7)]
    assert readings[3][::2] == ("abcdefg", 8)


def test_the_self_test_reads_every_digit_with_no_player():
    verdict = visit.in_port(None)
    readings = verdict.readings
    writer = names.writer()
    alone = writer.reference(np.zeros((writer.net.context, 1)))
    assert verdict.names == [writer.vocabulary.decode(alone["token"][alone["running"] == 1])] != [""]
    assert [row.reads for row in readings] == [*range(10), 1, 7]
    assert readings[10].scores.tolist() == MUTANT


def test_each_press_in_the_hall_of_names_writes_one_name():
    with visit.museum() as brain:
        assert vizdoom_only(brain.netlist, brain.level.placement) is None
        brain.session.game.send(b"warp %d %d" % (names.SWITCH[0] + 40, names.SWITCH[1]))
        tics, marine = [], df.Pilot(brain)
        marine.face(180)
        marine.wait(20)
        brain.press("use")
        for _ in range(30):
            values = brain.watch()
            tics.append((int(values["names/running"]), int(values["names/token"]), brain.session.log))
    name = names.writer().vocabulary.decode(token for running, token, _ in tics if running)
    assert name
    assert b"".join(log for *_, log in tics).count(f"NAME {name}\n".encode()) == 1


@pytest.mark.parametrize("model", ["mnist", "draw", "doomnames"])
def test_a_shipped_map_suits_gzdoom(model):
    level = df.compile(df.load(model), mode="map").level
    assert vizdoom_only(level.netlist, level.placement) is None
