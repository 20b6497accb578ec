"""ViZDoom's stock defend_the_center as a Gymnasium environment, seen as a small grey frame."""

import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import vizdoom
from PIL import Image

KEYS = ("left", "right", "fire")
TICS = 4
"""The tics for which a key is held."""
WIDTH, BAND = 160, (0, 48, 159, 93)
"""The part of a 160×120 screen that the marine sees: from above the horizon down to his pistol."""
SHRINK = 3
FRAME = (1, (BAND[3] - BAND[1]) // SHRINK, (BAND[2] - BAND[0]) // SHRINK)
FIRST_TRAINING_SEED = 2**20
"""Training and calibration play no lower seed, and the demo plays only those."""
PRESSES = np.eye(len(KEYS), dtype=int).tolist()


def start(resolution: vizdoom.ScreenResolution, colours: vizdoom.ScreenFormat) -> vizdoom.DoomGame:
    """The scenario with its own rules. Only the picture's size and colours are ours."""
    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path) / "defend_the_center.cfg"))
    game.set_doom_config_path(os.devnull)
    game.set_window_visible(False)
    game.set_screen_resolution(resolution)
    game.set_screen_format(colours)
    with TemporaryDirectory() as folder, chdir(folder):  # the engine makes a folder where it starts
        game.init()
    return game


class DefendTheCenter(gymnasium.Env):
    """The reward is the scenario's: 1 for a kill and -1 for dying. A seed fixes an episode."""

    observation_space = gymnasium.spaces.Box(0, 255, FRAME, np.uint8)
    action_space = gymnasium.spaces.Discrete(len(KEYS))

    def __init__(self) -> None:
        self.game = start(vizdoom.ScreenResolution.RES_160X120, vizdoom.ScreenFormat.GRAY8)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.game.set_seed(int(self.np_random.integers(FIRST_TRAINING_SEED, 2**31)) if seed is None else seed)
        self.game.new_episode()
        self.kills = 0
        return self._look(), self._info()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward = self.game.make_action(PRESSES[action], TICS)
        over, dead = self.game.is_episode_finished(), self.game.is_player_dead()
        self.kills += round(reward) + dead
        return self.frame if over else self._look(), reward, dead, over and not dead, self._info()

    def close(self) -> None:
        self.game.close()

    def _look(self) -> np.ndarray:
        screen = Image.fromarray(self.game.get_state().screen_buffer)
        self.frame = np.array(screen.reduce(SHRINK, BAND))[None]
        return self.frame

    def _info(self) -> dict:
        return {"kills": self.kills, "bullets": self.game.get_game_variable(vizdoom.GameVariable.AMMO2)}
