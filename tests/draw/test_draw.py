"""The drawing pad, walked in the real engine."""

import numpy as np
import pytest
from PIL import Image

import doomformer as df
from doomformer.backend.engines import vizdoom_only
from doomformer.engine import camera
from doomformer.exhibits.draw import pad, studio, visits
from doomformer.exhibits.draw.strokes import VARIANTS, strokes_of
from doomformer.exhibits.draw.walker import Walker
from training.draw_check import turtle


def wipe(brain):
    brain(np.zeros(784))


def use(brain, switch):
    Walker(brain, brain.inputs).walk(np.subtract(switch, (0, 52)), stop=True)
    brain.press("use")
    brain.watch()
    said = brain.session.log
    brain.press()
    brain.watch()
    return said


def test_all_thirty_scripted_walks_are_read_right():
    reads = {variant: [] for variant in VARIANTS}
    with studio.open_studio(3) as brain:
        brain.press(look=-50)  # the screen of dolls is slow to draw
        brain.coast(5)
        for variant, digits in reads.items():
            for digit in range(10):
                Walker(brain).draw(strokes_of(digit, variant))
                digits.append(brain.watch()["y"].argmax())
                wipe(brain)
    assert reads == {variant: list(range(10)) for variant in VARIANTS}


def test_nine_in_ten_of_the_turtles_strokes_are_read_right():
    random, pads = np.random.default_rng(1), np.zeros((300, 30, 30), int)
    for index, ink in enumerate(pads):
        corners = turtle(index % 10, random)
        for column, row in np.linspace(corners[:-1], corners[1:], 8).reshape(-1, 2).astype(int):
            ink[row : row + 3, column : column + 3] = 1
    with df.compile(df.load("draw")) as brain:
        reads = brain(pads[:, 1:-1, 1:-1].reshape(-1, 784)).argmax(1)
    assert np.mean(reads == np.arange(300) % 10) >= 0.9


def test_the_command_walks_presses_use_and_then_only_reads(command, tmp_path):
    result = command("draw", "--digit", 7, "--json").json
    assert (result["reads"], result["exact"], result["writes_after_use"]) == (7, True, 0)
    assert result["reads_after_use"] > 0
    assert result["scores"] == df.load("draw").reference(result["pixels"])["scores"].tolist()
    assert "DOOM reads 1." in command("draw", "--digit", 1, "--film", tmp_path / "one.gif").out
    assert Image.open(tmp_path / "one.gif").n_frames > 30


def test_the_pen_stays_on_the_pad_and_clear_wipes_it():
    with studio.open_studio(3) as brain:
        Walker(brain).draw([np.array([(-3, 25.5), (3.5, 25.5)]), np.array([(27.5, 2.5), (27.5, -3)])])
        ink = brain.inputs.reshape(28, 28)
        assert ink[24:27, :4].all() and ink[:3, 26:].all() and not ink[5:23].any() and not ink[23:, 6:].any()
        assert studio.ANNOUNCEMENT.encode() in use(brain, studio.READ_SWITCH)
        Walker(brain, brain.inputs).walk(np.array([pad.WEST, pad.NORTH - 64]), stop=False)
        use(brain, studio.CLEAR_SWITCH)
        assert not brain.inputs.any()
        assert studio.ANNOUNCEMENT.encode() not in use(brain, studio.READ_SWITCH)


def test_ink_that_the_marine_did_not_walk_is_a_mismatch():
    with studio.open_studio(3) as brain:
        brain(np.arange(784) == 5)
        with pytest.raises(df.MismatchError, match=r"x\[5\]"):
            Walker(brain)


def test_the_screens_show_the_drawing_and_the_answer():
    def seen(pixels):
        brain([pixels] * 3)
        for _ in range(2):  # a camera's picture is a frame behind
            brain.watch(draw=True)
        red, green, blue = np.moveaxis(np.array(camera.frame(brain.session.game), int), 2, 0)
        ink, segments = (green > 230) & (red < 140), (red > 230) & (green + blue < 80)
        dolls = (green > 150) & (green > red + 40)
        parts = dolls[100:175, 280:360], ink[225:310, 80:160], ink[200:, 200:], segments[100:175, 200:275]
        return [int(part.sum()) for part in parts]

    one = np.zeros((28, 28), int)
    one[4:24, 13:16] = 1
    with studio.open_studio(3, lambda doom: camera.render_in_colour(doom, (640, 360))) as brain:
        assert seen(np.zeros(784)) == [0, 0, 0, 0]
        assert min(seen(one.ravel())) > 50  # on the wall, the screen's corner, the floor and the display


def test_a_person_draws_a_one_with_real_keys(xdotool, monkeypatch):
    keys = {
        2: ("keydown", "Control_L", "keydown", "w"),
        60: ("keyup", "Control_L", "keyup", "w"),
        90: ("keydown", "d"),
        141: ("keyup", "d"),
        170: ("keydown", "w"),
        200: ("keyup", "w", "key", "e"),
        210: ("key", "Escape"),
    }
    play = df.Brain.play

    def at_the_keys(brain):
        for tic, values in enumerate(play(brain)):
            if tic in keys:
                xdotool(*keys[tic])
            assert tic < 250
            yield values

    monkeypatch.setattr(df.Brain, "play", at_the_keys)
    told = []
    visit = visits.play(3, None, (640, 360), told.append)
    assert visit.reads == 1 and len(told) == 1
    assert np.flatnonzero(told[0].pixels.reshape(28, 28).any(0)).tolist() == [13, 14, 15]


def test_the_map_is_written_and_suits_gzdoom(command, tmp_path):
    command("draw", "-o", tmp_path / "draw.wad")
    brain = studio.open_studio(3)
    assert (tmp_path / "draw.wad").read_bytes() == brain.wad.read_bytes()
    assert not vizdoom_only(brain.netlist, brain.level.placement)
    command("verify", "--extract", tmp_path / "draw.wad", "--net", "draw")


def test_refusals(command):
    assert "--opt 1 to 3" in command("draw", "--digit", 1, "--opt", 0, status=1).err
    assert "leave out --digit" in command("draw", "--digit", 1, "-o", "x.wad", status=1).err
