"""The level that `build` makes, worked by key presses with every doll checked in every tic."""

import math
import re
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from corpus import xor
from vizdoom import GameVariable

import doomformer as df
from doomformer.backend.engines import vizdoom_only
from doomformer.engine.camera import frame, render_in_colour
from doomformer.engine.game import Game
from doomformer.exhibits.desk.board import DISTANCE, EYE, WIDTH, Board
from doomformer.exhibits.desk.pace import BUTTON
from doomformer.exhibits.desk.tower import build_tower
from doomformer.exhibits.desk.wall import Wall
from doomformer.exhibits.hello import hello_net
from doomformer.nets.desk import CHOICE, DeskNet
from doomformer.nets.mlp import random_mlp
from doomformer.nets.transformer.random import random_transformer
from doomformer.wad.container import read_wad
from doomformer.wad.scripts import Script
from doomformer.world import art

DEMO, SLOW, THIRD, FOURTH = (((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) for box in BUTTON[:4])


class Player(df.Pilot):
    """`history` has the inputs and the named values of each tic."""

    def __init__(self, brain):
        self.brain, self.history, self.log = brain, [], b""
        super().__init__(brain, self._keep)
        self.wait(8)

    def _keep(self, values):
        self.history.append({**values, "inputs": self.brain.inputs[: self.brain.net.input_size]})
        self.log += self.brain.session.log

    def look_along(self, east, north, up):
        self.face(
            math.degrees(math.atan2(north, east)), math.degrees(math.atan2(up, math.hypot(east, north)))
        )
        self.face(
            math.degrees(math.atan2(north, east)), math.degrees(math.atan2(up, math.hypot(east, north)))
        )

    def click(self, x, y):
        """At a pixel of the board."""
        self.look_along(x - WIDTH / 2, DISTANCE, 88 - y)
        self.use()

    @property
    def inputs(self):
        return self.history[-1]["inputs"]


@pytest.fixture
def spoken(monkeypatch):
    """What the HUD and the board's numbers show also goes to the log."""
    show = Board.print
    monkeypatch.setattr(Script, "hud", lambda script, *parts, **_: script.log("hud ", *parts))
    monkeypatch.setattr(
        Board,
        "print",
        lambda board, script, cells, text, *size: [
            script.log("number ", df.acs.Text(text)),
            show(board, script, cells, text, *size),
        ],
    )


def test_a_pad_runs_through_its_samples_until_someone_draws():
    net = random_mlp([49, 6, 3], 3, [[1], [0, 4]], signed_input=False, argmax=True)
    samples = np.random.default_rng(0).integers(0, 2, (2, 49))
    with df.build(net, samples=samples) as brain:
        player = Player(brain)
        player.wait(90)
        assert all(any((tic["inputs"] == row).all() for tic in player.history) for row in samples)
        player.click(400 - 2 * 28, 24 + 28 + 14)
        player.wait(90)
        assert np.flatnonzero(player.inputs).tolist() == [7 + 1]
        player.click(*THIRD)
        assert not player.inputs.any()
        level = brain.level
    # Its dolls stand as the pixels do, with the first row furthest away.
    dolls = level.netlist.inputs["x"].dolls.reshape(7, 7)
    assert (np.diff(level.placement.zero[dolls], axis=1) > 0).all() and np.ptp(
        level.placement.y[dolls[0]]
    ) == 0
    assert (np.diff(level.placement.y[dolls], axis=0) < 0).all()


def test_a_table_gets_a_list_a_slider_and_a_switch_and_dolls_choose_the_class(spoken):
    pd = pytest.importorskip("pandas")
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "port": rng.choice(["Cork", "Łódź", "Rome"], 300),
            "age": rng.uniform(0, 80, 300),
            "alone": [0, 1] * 150,
        }
    )
    steps = make_column_transformer((OneHotEncoder(), ["port"]), (StandardScaler(), ["age", "alone"]))
    model = make_pipeline(steps, LogisticRegression()).fit(
        x, np.where(x.age + 9 * x.alone > 40, "old", "young")
    )
    net = df.convert(model, x)
    with df.build(net, setup=lambda doom: render_in_colour(doom, (640, 360))) as brain:
        assert vizdoom_only(brain.netlist, brain.level.placement) is None
        player, lit_rows = Player(brain), []
        player.click(400, 42)  # from the middle of the list to its last
        player.click(300, 106)
        for knob, answer in (240, "young"), (392, "old"):
            player.click(knob, 74)
            player.look_along(0, 1, 0)
            player.wait(brain.netlist.tics + 1)
            age = float(re.findall(rb"number (\d+)", player.log)[-1])
            row = pd.DataFrame({"port": ["Łódź"], "age": [age], "alone": [1]})
            assert player.inputs.tolist() == net.encode(row)[0].tolist()
            assert net.class_names[player.values[CHOICE].argmax()] == model.predict(row)[0] == answer
            amber = (
                np.abs(np.asarray(frame(brain.session.game))[:260, 320:] - np.array(art.AMBER)).max(-1) < 20
            )
            lit_rows.append(np.flatnonzero(amber.any(1)).max())
    assert lit_rows[0] > lit_rows[1]  # the bar of "young" is the lower one


@pytest.mark.parametrize("scale", [1e-3, 70, 3e9])
def test_a_number_is_shown_in_the_models_units(spoken, scale):
    graph = df.Graph(2, [df.Dense([[700, -3]], [5])], (-9, 9)).graph
    net = df.Converted(graph, ((2,), [0, 0], [1, 1]), ((1,), [-0.3 * scale], [scale / 777]), ("none", 1))
    with df.build(net) as brain:
        player = Player(brain)
        for knob in 222, 310, 410:
            player.click(knob, 42)
            shown = float(re.findall(rb"number (\S+)", player.log)[-1])
            assert shown == pytest.approx(net.predict(player.inputs)[0], abs=0.002 * scale)


def test_the_lever_lets_a_change_through_a_layer_at_a_time():
    with df.build(net := hello_net()) as brain:
        player = Player(brain)
        player.click(316, 42)
        player.click(*SLOW)
        start = len(player.history)
        player.click(410, 74)
        player.wait(4 * 35)

        def first_change(name):
            return next(
                at for at, tic in enumerate(player.history[start:]) if (tic[name] != before[name]).any()
            )

        before = player.history[start]
        tics = [first_change(name) for name in ("inputs", "z1", "z2", "y")]
        assert tics[0] < tics[1] and np.diff(tics[1:]).tolist() == [35, 35]
        assert player.values["y"].tolist() == net.reference(player.inputs)["y"].tolist()


def test_the_hud_names_the_doll_whose_lane_is_aimed_at(spoken):
    with df.build(net := hello_net()) as brain:
        player, placement, doll = Player(brain), brain.level.placement, brain.netlist.values["y"].dolls[0, 1]
        player.click(*DEMO)
        (x, y), z = player.position, brain.session.game.doom.get_game_variable(GameVariable.POSITION_Z)
        player.look_along(placement.zero[doll] - x, placement.y[doll] - y, -108 - z - EYE)
        player.wait(2)
    name, weights = re.findall(rb"hud (.*)", player.log)[-2:]
    assert name.decode() == f"y[1] = {player.values['y'][1]}"
    shown = {int(source): int(weight) for weight, source in re.findall(rb"(\S+) z2 out\[(\d)\]", weights)}
    assert all(net.weights[2][1, source] == weight for source, weight in shown.items())
    assert sorted(map(abs, shown.values())) == sorted(np.abs(net.weights[2][1]))[-3:]


def test_typed_letters_begin_a_text_that_the_dolls_finish():
    net = df.load("doomnames")
    with df.build(net, temperature=0) as brain:
        player = Player(brain)
        player.click(8 + 7 * 24 + 10, 154)
        player.click(8 + 10, 154)
        player.click(8 + 24 + 10, 154)
        player.click(*FOURTH)
        player.click(*THIRD)
        player.wait(5 * net.context)
    fed = {int(tic["inputs"][1]): int(tic["inputs"][0]) for tic in player.history}
    wanted = greedy(net, "HA")
    assert len(wanted) > 4 and [fed[position] for position in range(len(wanted))] == wanted


@pytest.mark.parametrize("weights, slow", [("conveyors", False), ("lines", True)])
def test_a_ready_beginning_is_finished_at_any_pace(weights, slow):
    body = random_transformer(np.random.default_rng(0), 4, tokens=6, context=5, layers=1).body
    net = df.Transformer(body, vocabulary=df.Vocabulary(["<end>", *"ABCDE"]))
    with df.build(net, prompts=["", "CA"], temperature=0, weights=weights) as brain:
        player = Player(brain)
        if slow:
            player.click(*SLOW)
        player.click(140, 62)
        player.wait(5 * (35 * (len(brain.net.latched) + 1) if slow else 10))
    fed = {int(tic["inputs"][1]): int(tic["inputs"][0]) for tic in player.history}
    assert list(fed.values()) == greedy(net, "CA") and len(set(fed.values())) > 3


def greedy(net, prompt):
    tokens = net.encode(prompt).tolist()
    while len(tokens) < net.context and (token := net.logits(tokens)[-1].argmax()) != net.vocabulary.end:
        tokens.append(token)
    return tokens


def test_a_pk3_is_the_wad_compressed_and_a_host_can_run_and_check_it(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    xor().save("xor.npz")
    np.save("rows.npy", rows := [[0, 0]] * 150 + [[0, 1], [1, 1]])  # at first it has nothing to move
    for name in "my net.pk3", "net.wad":
        command("build", "xor.npz", "-o", name, "--title", 'A "}" B')
    assert read_wad("my net.pk3") == read_wad("net.wad")
    assert dict(read_wad("net.wad"))["MAPINFO"].startswith(b'map MAP01 "A ___ B" {')
    assert (
        'gzdoom -iwad doom2.wad -file "my net.pk3"'
        in zipfile.ZipFile("my net.pk3").read("readme.txt").decode()
    )
    ran = command("run", "xor.npz", "rows.npy", "--wad", "my net.pk3", "--json").json
    assert ran["outputs"] == xor().reference(rows)["y"].tolist()
    command("lint", "my net.pk3")
    assert command("verify", "--extract", "my net.pk3", "--net", "xor.npz", "--json").json["simulated"] == 16
    with Game(tmp_path / "my net.pk3") as game:
        assert b"rror" not in game.advance(100)

    with zipfile.ZipFile("my net.pk3", "a") as archive:
        archive.writestr("zscript.txt", "")
    assert "holds other files" in command("lint", "my net.pk3", status=1).err
    (tmp_path / "cut.pk3").write_bytes((tmp_path / "my net.pk3").read_bytes()[:999])
    assert "damaged" in command("lint", "cut.pk3", status=1).err


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["doomnames", "--samples", "rows.csv"], "give --prompt"),
        (["doomnames", "--prompt", "é"], "does not know"),
        (["doomnames", "--temperature", "-1"], "temperature"),
        (["stories260k"], "a level is one map"),
        (["hello", "--prompt", "A"], "writes no text"),
        (["hello", "--samples", "rows.csv"], "cannot read"),
    ],
)
def test_build_refuses_what_a_desk_cannot_use(command, tmp_path, arguments, cause):
    assert cause in command("build", *arguments, "-o", tmp_path / "net.pk3", status=1).err
    assert not any(tmp_path.iterdir())


def test_the_wall_wraps_a_long_text_at_its_spaces_and_scrolls():
    net, text = df.load("doomnames"), "THE HALLS OF THE DAMNED AND THE TOWER OF BABEL " * 6

    def world(w):
        wall = Wall(board := build_tower(w), net)
        script, tokens = w.scripts.script(kind=df.acs.OPEN), w.scripts.array(net.vocabulary.encode(text))
        with script.count(len(tokens)) as at:
            wall.put(script, tokens[at], given=False)
        board.finish()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Board, "add", lambda board, picture: picture.info.get("text", "FLAT23"))
        patch.setattr(
            "doomformer.exhibits.desk.wall.letter", lambda text, *_: SimpleNamespace(info={"text": text})
        )
        patch.setattr(
            Board, "show", staticmethod(lambda script, cell, name: script.log(cell, "=", df.acs.Text(name)))
        )
        wad = df.compile(DeskNet(xor()), world=world).wad
    with Game(wad) as game:
        cells = {int(cell): name.decode() for cell, name in re.findall(rb"(\d+)=(\w)", game.advance(10))}
    shown = "".join(cells.get(cell, " ") for cell in range(min(cells), max(cells) + 1))
    rows = [shown[start : start + 30] for start in range(0, len(shown), 30)]
    assert len(rows) == 6 and all(row[0] != " " for row in rows)
    assert text.rstrip().endswith(" " + " ".join(word for row in rows for word in row.split()))


def test_a_writer_is_asked_for_text_after_text():
    body = random_transformer(np.random.default_rng(0), 3, tokens=3, context=4, layers=1).body
    with df.build(df.Writer(df.Transformer(body, vocabulary=df.Vocabulary(["<end>", "A", "B"])))) as brain:
        running = [int(brain.watch()["running"]) for _ in range(150)]
    assert np.count_nonzero(np.diff(running) == 1) == 2
