"""Worlds and actions, played in the real engine."""

import numpy as np
import pytest
from corpus import xor
from editing import edited
from vizdoom import GameVariable

import doomformer as df
from doomformer import acs
from doomformer.engine.camera import render_in_colour
from doomformer.world import art

HALL = (0, -768, 512, -256)


def wire(size=1, top=1):
    """y = x."""
    return df.MLP([np.eye(size)], [np.zeros(size)], [range(1, top + 1)], signed_input=False)


def play(brain, tics, *keys, **mouse):
    brain.press(*keys, **mouse)
    return [brain.watch()["y"].tolist() for _ in range(tics)]


def marine(brain):
    brain.watch(draw=True)
    variables = GameVariable.POSITION_X, GameVariable.POSITION_Y, GameVariable.POSITION_Z
    return tuple(map(brain.session.game.doom.get_game_variable, variables))


def logged(brain, prefix):
    lines = brain.session.log.decode().splitlines()
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


def test_a_door_follows_its_output_even_when_told_in_mid_move():
    def world(w):
        w.room(HALL)
        w.room((0, -1024, 512, -800))
        leaf = w.door("vault", (192, -800, 320, -768))
        w.every_tic().log("gap ", acs.get_sector_ceiling_z(leaf.tag) >> 16)

    with df.compile(wire(), world=world, actions={0: df.Door("vault")}) as brain:
        for inputs, gap in (
            ([0] * 5, 0),
            ([1] * 20, 124),
            ([0] * 3 + [1] * 40, 124),
            ([0] * 20 + [1] * 3, 24),
        ):
            brain(np.array(inputs)[:, None])
            assert logged(brain, "gap ") == [str(gap)]
        brain(np.zeros((40, 1)))
        assert logged(brain, "gap ") == ["0"]


def test_a_door_by_hand_opens_to_use_and_text_stays_text():
    def world(w):
        w.room(HALL)
        w.room((544, -768, 800, -400), ceiling=96)
        w.door("side", (512, -576, 544, -480), by_hand=True)
        w.sign((256, -768), '"};\\ é Ωя', "%d {0}")
        w.start(480, -528, 0)

    with df.compile(wire(), world=world) as brain:
        marine = df.Pilot(brain)
        with pytest.raises(df.DoomformerError, match="in his way"):
            marine.walk_to(700, -528)
        marine.use()
        marine.walk_to(700, -528)
        assert marine.position == pytest.approx((700, -528), abs=10)


def test_a_teleporter_leads_to_the_key_of_the_door_before_the_exit():
    def world(w):
        w.room(HALL)
        w.room((544, -768, 800, -400))
        w.room((0, -1200, 256, -900))
        w.door("locked", (512, -576, 544, -480), key="red")
        w.teleporter((320, -560, 384, -496), to=(128, -1000), angle=270)
        w.teleporter((96, -1032, 160, -968), to=(440, -528), angle=0)
        w.thing("blue key", 440, -528)
        w.thing("red key", 128, -1100)
        w.exit((800, -528))
        w.start(440, -528, 0)

    with df.compile(wire(), world=world) as brain:
        marine = df.Pilot(brain)

        def walk(key, tics):
            play(brain, tics, key)
            marine.wait(40)

        walk("forward", 20)
        marine.use()
        walk("forward", 30)
        assert marine.position[0] < 528
        walk("back", 25)
        assert marine.position == (128, -1000)
        marine.walk_to(128, -1120)
        marine.face(90)
        walk("forward", 15)
        assert marine.position == (440, -528)
        walk("forward", 20)
        marine.use()
        marine.walk_to(760, -528)
        with pytest.raises(df.GameOver):
            marine.use()


def test_a_toggle_shows_its_input_whoever_sets_it():
    def world(w):
        w.room(HALL)
        w.start(256, -710, 270)
        w.switch((256, -768), "GO", 0)

    def green(brain):
        play(brain, 20)
        brain.watch(draw=True)
        return (brain.session.game.doom.get_state().screen_buffer == art.GREEN).all(-1).any()

    with df.compile(wire(), world=world, setup=lambda doom: render_in_colour(doom, (320, 240))) as brain:
        assert not green(brain)
        play(brain, 1, "use")
        assert green(brain)
        brain([0])
        assert not green(brain)


def test_a_sign_tells_accents_and_alphabets_apart():
    texts = ["e", "é", "è", "ő", "ệ", "λ", "ώ", "ж", "ї", "µg/m²"]
    assert len({art.sign(text, "", 64, 32).tobytes() for text in texts}) == len(texts)
    assert art.sign("e\u0301", "", 64, 32) == art.sign("é", "", 64, 32)


def test_a_pad_holds_its_input_and_another_toggles():
    def world(w):
        w.room(HALL)
        w.start(256, -300, 270)
        w.pad((224, -420, 288, -356), 0)
        w.pad((224, -600, 288, -536), 1, toggle=True)

    with df.compile(wire(2), world=world) as brain:
        seen = play(brain, 80, "forward") + play(brain, 80, "back")
    changes = [now for now, before in zip(seen, [None, *seen], strict=False) if now != before]
    assert changes == [[0, 0], [1, 0], [0, 0], [0, 1], [0, 0], [1, 0], [0, 0]]


@pytest.mark.parametrize(("to", "after"), [(None, [3, 0, 3]), (2, [2, 2, 2])])
def test_a_switch_sets_or_toggles_and_keys_count_as_writes(to, after):
    def world(w):
        w.room(HALL)
        w.start(256, -730, 270)
        w.switch((256, -768), "GO", 0, to)

    with df.compile(wire(top=3), world=world) as brain:
        assert [(play(brain, 2, "use") + play(brain, 2))[-1][0] for _ in after] == after
        with df.ReadoutOnly(brain), pytest.raises(df.DoomformerError, match="spectator"):
            brain.press("use")


def test_a_script_writes_inputs_clipped_and_reads_the_answer_a_tic_later():
    def world(w):
        script, tic = w.every_tic(), w.variable()
        script.log("saw ", w.value(1))
        w.write(script, "x", 4)
        w.write(script, "x", tic * 2 - 1, index=tic % 3)
        script.set(tic, tic + 1)

    with df.compile(wire(2, top=5), world=world) as brain, df.ReadoutOnly(brain) as spectator:
        for wanted in [0, 0], [4, 1], [4, 1], [5, 1], [4, 5]:
            assert spectator.watch()["y"].tolist() == wanted
            assert logged(brain, "saw ") == [str(wanted[1])]
        assert spectator.writes == 0


def test_a_shove_pushes_only_while_it_is_on():
    def world(w):
        w.room(HALL)
        w.start(64, -512, 90)

    actions = {0: df.Shove(0), 1: df.Shove(relative=True), 2: df.Shove(force=0, up=8)}
    with df.compile(wire(3), world=world, actions=actions) as brain:
        brain(np.zeros((5, 3)))
        assert marine(brain) == (64, -512, 0)
        brain([[1, 0, 0]] * 10 + [[0, 0, 0]] * 70)
        east = marine(brain)
        assert east[0] == pytest.approx(64 + 106, abs=3) and east[1] == pytest.approx(-512, abs=1)
        brain([[0, 1, 0]] * 10 + [[0, 0, 0]] * 70)
        assert marine(brain)[1] == pytest.approx(-512 + 106, abs=3)
        brain([[0, 0, 1]] * 6)
        assert marine(brain)[2] > 20


def test_a_script_runs_on_off_and_during():
    run = df.Run(**{when: lambda s, when=when: s.log("ran ", when) for when in ("on", "off", "during")})
    with df.compile(wire(), actions={0: run}) as brain:
        seen = [logged(brain, "ran ") for _ in brain.passes([[0], [1], [1], [0], [0]])]
    assert seen == [[], ["on", "during"], ["during"], ["off"], []]


def mirrored(w):
    w.room(HALL, "hall")
    w.room((64, -700, 128, -636), "lift")
    w.bars("bars", (256, -768), "ab")
    w.on(0, df.Light("hall", 100, 250), df.Lift("lift", 50))
    w.on("y", df.Bars("bars"))


def test_lights_and_floors_are_read_back():
    with df.compile(wire(2, top=5), world=mirrored) as brain:
        brain(np.random.default_rng(0).integers(0, 6, (60, 2)))
        brain([[5, 0], [1, 2], [3, 3]])
        assert logged(brain, "mirrors ")[0].split()[1:] == ["190", "10", "51", "70"]


@pytest.mark.parametrize(("weight", "kind"), [(30, "light"), (10, "floor")])
def test_a_wrong_mirror_fails_the_pass(tmp_path, weight, kind):
    net = wire(2, top=5)
    change = {b"arg1=%d;" % weight: b"arg1=7;"}
    wad = edited(df.compile(net, world=mirrored).wad, tmp_path, change, count=1)
    with df.compile(net, world=mirrored, wad=wad) as brain, pytest.raises(df.MismatchError, match=kind):
        brain([[5, 0], [5, 0]])


def test_the_marines_death_is_game_over():
    kill = df.Run(on=lambda script: script.special(acs.Special.THING_DAMAGE, 0, 1000))
    with df.compile(wire(), actions={0: kill}) as brain, pytest.raises(df.GameOver):
        brain(np.ones((3, 1)))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda w: w.room((0, -300, 64, 64)), "reaches into the arena"),
        (lambda w: w.room([(0, -900), (90, -900), (10, -890), (0, -800)]), "not a convex"),
        (lambda w: w.room((0.5, -900, 64, -800)), "whole|integer"),
        (lambda w: w.room("hall"), "no shape"),
        (lambda w: w.room(HALL, floor=200), "floor <= ceiling"),
        (lambda w: w.room(HALL, wall="STARTAN9"), "no texture 'STARTAN9'; try STARTAN"),
        (lambda w: w.room(HALL, "hall"), "two parts of the world are called 'hall'"),
        (lambda w: w.door("d", (900, -900, 964, -868)), "between two rooms"),
        (lambda w: w.thing("dragon", 64, -400), "choose from zombie"),
        (lambda w: w.thing(1, 64, -400), "cannot place"),
        (lambda w: w.thing("imp", 64, 300), "in no room"),
        (lambda w: w.start(2000, -2000), "in no room"),
        (lambda w: w.switch((256, -500), "GO"), "free wall"),
        (lambda w: [w.sign((256, -768), "A"), w.sign((300, -768), "B")], "free wall"),
        (lambda w: w.sign((256, -768), "A", "word " * 400), "does not fit"),
        (lambda w: w.sign((256, -768), "A", "cat 猫"), r"no '猫' \(U\+732B\)"),
        (lambda w: w.door("d", (0, -800, 64, -768), key="green"), "choose from red"),
        (lambda w: w.teleporter((64, -400, 128, -336), (64, 300)), "destination at .* no room"),
        (lambda w: w.digit("d", (256, -768), height=400), "raise the ceiling"),
        (lambda w: w.switch((256, -768), "GO", 0, to=9), r"x\[0\] cannot be 9"),
        (lambda w: w.pad((64, -400, 128, -336), ("y", 0)), "can set only x"),
        (lambda w: w.pad((64, -400, 128, -336), 2), "x has no element 2"),
        (lambda w: w.on("z", df.Shove()), "no value 'z'; choose from x, y"),
        (lambda w: w.on("y", df.Shove()), "pick one"),
        (lambda w: w.on(0, "hall"), "is no action"),
        (lambda w: w.on(0, df.Door("hall")), "no door called 'hall'"),
        (lambda w: w.on(0, df.Shove(at_least=2)), "never reaches 2"),
        (lambda w: w.on(0, df.Light("hall"), df.Light("hall")), "two values drive the light"),
        (lambda w: w.on(0, df.Lift("hall", 160)), "crush"),
    ],
)
def test_the_builder_names_what_is_wrong(build, words):
    with pytest.raises(df.InputError, match=words):
        df.compile(wire(2), world=lambda w: [w.room(HALL, "hall"), build(w)])


def test_a_level_cannot_write_inputs_at_a_layer_a_tic():
    with pytest.raises(df.InputError, match="opt 1"):
        df.compile(xor(), 0, world=lambda w: w.pad((64, -200, 128, -136), 0))


def test_a_digit_shows_a_value_or_a_one_hot_on_screen():
    def world(w):
        w.room(HALL)
        w.start(256, -600, 270)
        w.digit("digit", (256, -768))

    def red(brain, x):
        brain([x] * 2)
        brain.watch(draw=True)
        return int((brain.session.game.doom.get_state().screen_buffer == art.RED).all(-1).sum())

    def colour(doom):
        render_in_colour(doom, (320, 240))

    with df.compile(wire(top=10), world=world, actions={0: df.Show("digit")}, setup=colour) as brain:
        one, seven, eight, blank = (red(brain, [x]) for x in (1, 7, 8, 10))
        assert blank == 0 < one < seven < eight
    with df.compile(wire(10), world=world, actions={"y": df.Show("digit")}, setup=colour) as brain:
        assert [red(brain, x) for x in (np.eye(10)[7], np.zeros(10))] == [seven, 0]
