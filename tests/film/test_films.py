"""Films, shot in the real engine and read back."""

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

import doomformer as df
from doomformer.compiler.level import build_level
from doomformer.exhibits.hello import INPUTS, hello_net
from doomformer.film import captions, dolls, stage
from doomformer.film.reel import open_reel
from doomformer.world.art import AMBER


def wire():
    return df.MLP([[[1]]], [[0]], [range(1, 7)], signed_input=False)


def frames(path):
    """Each picture of a GIF, and its milliseconds."""
    with Image.open(path) as gif:
        return [(np.array(f.convert("RGB"), int), f.info["duration"]) for f in ImageSequence.Iterator(gif)]


def test_slow_motion_shows_a_layer_a_tic_and_gives_the_checked_values(tmp_path):
    net, seen = hello_net(), []
    values = df.compile(net).record(INPUTS[1:3], tmp_path / "a.gif", caption=lambda m: seen.append(m) or "")
    assert values["z2"].tolist() == net.reference(INPUTS[1:3])["z2"].tolist()
    assert [moment.layer for moment in seen] == ["inputs", "z1", "z2", "y"] * 2
    assert [moment.values is not None for moment in seen] == [False, False, False, True] * 2
    pictures = [picture for picture, _ in frames(tmp_path / "a.gif")[:8]]
    assert len({picture.tobytes() for picture in pictures}) == 8


@pytest.mark.parametrize("view", ["gallery", "top"])
def test_the_engine_draws_a_doll_where_his_tag_goes(tmp_path, monkeypatch, view):
    for mark in ("tag", "trail", "caption"):
        monkeypatch.setattr(captions, mark, lambda *_: None)
    net = wire()
    df.compile(net).record([[1], [5]], tmp_path / "a.gif", view=view)
    pictures = [picture for picture, _ in frames(tmp_path / "a.gif")]
    rows, columns = np.nonzero(np.abs(pictures[3] - pictures[2]).sum(2) > 60)  # y's doll goes from 1 to 5

    level = build_level(net.netlist(0), False, lambda world: None)
    shot, doll = stage.shot_of(level.netlist, level.placement, view), level.netlist.values["y"].dolls[0]
    x, y = level.placement.x(doll, np.array([1, 5])), level.placement.y[doll]
    feet, heads = shot.pixels(x, y), shot.pixels(x, y, stage.DOLL_HEIGHT)
    slack = (feet[0, 1] - heads[0, 1]) / 3
    assert [rows.min(), rows.max()] == pytest.approx([heads[0, 1], feet[0, 1]], abs=slack / 2)
    assert [columns.min(), columns.max()] == pytest.approx((feet + heads)[:, 0] / 2, abs=1.5 * slack)


def test_a_brain_on_conveyors_is_filmed_on_them(tmp_path, monkeypatch):
    levels = []
    monkeypatch.setattr(dolls, "build_level", lambda *args: levels.append(build_level(*args)) or levels[0])
    df.compile(hello_net(), weights="conveyors").record(INPUTS[1], tmp_path / "a.gif")
    assert levels[0].netlist.conveyors


def test_a_wrong_pass_leaves_the_old_film(tmp_path, monkeypatch):
    net, film = wire(), tmp_path / "a.gif"
    film.write_text("old")
    monkeypatch.setattr(net, "evaluate_batch", lambda x, state: {"y": x + (x == 2)})
    with pytest.raises(df.MismatchError):
        dolls.record(net, [[1], [2]], film)
    assert film.read_text() == "old" and list(tmp_path.iterdir()) == [film]


def test_a_film_follows_the_marine_through_a_reset_and_only_reads(tmp_path):
    brain = df.compile(wire(), actions={0: df.Shove(force=0, turn=5, at_least=1)})
    with brain, df.Film(brain, tmp_path / "a.gif", speed=0.5) as film:
        brain([[1]] * 4)
        brain.reset()
        brain([1])
        with df.ReadoutOnly(brain) as spectator:
            spectator.coast(4)
            film.caption = "the end"
        assert spectator.writes == 0
    shown = frames(tmp_path / "a.gif")
    assert len({picture.tobytes() for picture, _ in shown[4:]}) == len(shown[4:]) == 5
    assert sum(time for _, time in shown) == pytest.approx(8 * 2000 / 35 + 1500, abs=10)
    assert [not picture[-2].any() for picture, _ in shown] == [False] * 8 + [True]


def test_the_inset_shows_a_doll_move_and_a_film_takes_a_size(tmp_path):
    with df.compile(wire()) as brain, df.Film(brain, tmp_path / "a.gif", speed=0.2, size=(800, 450)):
        brain([[1], [6]])
    first, second = (picture for picture, _ in frames(tmp_path / "a.gif"))
    assert first.shape == (450, 800, 3)
    low, high = (
        np.nonzero(np.abs(picture[11:123, 589:789] - AMBER).max(2) < 30)[1] for picture in (first, second)
    )
    assert low.size == high.size > 0 and high.mean() - low.mean() > 30
    with pytest.raises(df.InputError, match="choose from 320x180"):
        df.Film(brain, None, size=(100, 100))


def test_an_mp4_lasts_as_long_as_its_tics(tmp_path):
    with df.compile(wire()) as brain, df.Film(brain, tmp_path / "a.MP4") as film:
        brain([[1]] * 10)
        film.hold(1)
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.MP4")[0] == pytest.approx(9 + 35 + 52.5, abs=1)


def test_a_gif_holds_exactly_what_it_was_given(tmp_path):
    colours = np.array([(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)], np.uint8)
    given = colours[np.random.default_rng(0).integers(0, 4, (3, 20, 30))][[0, 1, 1, 2]]
    with open_reel(tmp_path / "a.gif", (30, 20)) as reel:
        for picture in given:
            reel(Image.fromarray(picture), 0.1)
    assert np.array_equal([picture for picture, _ in frames(tmp_path / "a.gif")], given)


def test_without_a_path_nothing_is_filmed():
    with df.compile(wire()) as brain, df.Film(brain, None) as film:
        assert brain([3]) == 3 and brain.session.observer is None
        film.hold(1)


@pytest.mark.parametrize(
    ("name", "inputs", "options", "message"),
    [
        ("a.avi", [1], {}, r"\.gif or \.mp4"),
        ("missing/a.gif", [1], {}, "a folder that exists"),
        ("a.gif", [1], {"view": "side"}, "'gallery' or 'top'"),
        ("a.gif", [1], {"speed": 0}, "speed"),
        ("a.gif", np.empty((0, 1)), {}, "at least one input"),
    ],
)
def test_refusals(tmp_path, name, inputs, options, message):
    with pytest.raises(df.InputError, match=message):
        df.compile(wire()).record(inputs, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_film_needs_a_game_that_starts_within_it(tmp_path):
    with df.compile(wire()) as brain:
        with pytest.raises(df.DoomformerError, match="no tic"), df.Film(brain, tmp_path / "a.gif"):
            pass
        brain([1])
        with pytest.raises(df.DoomformerError, match="first tic"), df.Film(brain, tmp_path / "a.gif"):
            pass
    assert not list(tmp_path.iterdir())


def test_commands_film_and_refuse_a_bad_name_before_their_work(command, tmp_path):
    assert command("hello", "--film", tmp_path / "a.gif", "--json").json["exact"] == 5
    assert len(frames(tmp_path / "a.gif")) == 5 * 4 + 1
    command("mnist", "--digits", 2, "--film", tmp_path / "b.gif")
    seven, two = (frames(tmp_path / "b.gif")[at][0][20:140, 20:140] for at in (0, -1))
    assert 0.05 < (seven > 200).mean() < (two > 200).mean() < 0.3
    assert ".gif or .mp4" in command("mnist", "--all", "--film", "x.png", status=1).err
