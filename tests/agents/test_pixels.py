import ast
import json
from pathlib import Path

import numpy as np
from PIL import Image
from typer.testing import CliRunner

import doomformer as df
from demos.pixels import __main__ as pixels
from demos.pixels import players
from demos.pixels.game import DefendTheCenter

DEMOS = Path(pixels.__file__).parents[1]


def test_the_converted_policy_fights_far_better_than_chance():
    net = players.converted()
    with DefendTheCenter() as game:
        turns = list(players.episode(game, lambda frame: net.reference(frame.ravel())["y"].argmax(), 0))
        *_, chance = players.episode(game, players.at_random(0), 0)
    assert turns[-1].kills >= max(10, 3 * chance.kills)
    floats = players.in_floats()
    assert np.mean([floats(turn.frame) == turn.key for turn in turns]) > 0.95


def test_dolls_kill_and_their_lamps_show_the_frame(tmp_path):
    arguments = f"--decisions 20 --film {tmp_path / 'fight.gif'} --json"
    result = json.loads(CliRunner().invoke(pixels.app, arguments, catch_exceptions=False).stdout)
    assert result["kills"] == result["float_kills"] > [0]
    assert result["exact"] == result["decisions"] == 20
    with DefendTheCenter() as game, Image.open(tmp_path / "fight.gif") as film:
        frame = game.reset(seed=0)[0][0]
        lamps = film.convert("L").resize(frame.shape[::-1], Image.Resampling.BOX, (664, 210, 1256, 376))
    assert np.corrcoef(np.ravel(lamps), frame.ravel())[0, 1] > 0.8


def test_the_demos_import_only_public_names():
    public = {"doomformer": df.__all__, "doomformer.cli": df.cli.__all__}
    for path in {*DEMOS.rglob("*.py")} - {DEMOS / "__init__.py"}:  # which refuses Windows before they load
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("doomformer"):
                assert {alias.name for alias in node.names} <= set(public.get(node.module, ())), path
