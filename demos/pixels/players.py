"""Who can choose the marine's keys: the float policy, its dolls, or chance."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

import doomformer as df
from demos.pixels import policy
from demos.pixels.game import FIRST_TRAINING_SEED, KEYS, DefendTheCenter

Player = Callable[[np.ndarray], int]
"""From a frame to a key."""
CALIBRATION_EPISODES = 4
WHITE = 255


class Turn(NamedTuple):
    frame: np.ndarray
    key: int
    kills: int
    """So far, once the key has been held."""


def episode(game: DefendTheCenter, player: Player, seed: int) -> Iterator[Turn]:
    frame, over = game.reset(seed=seed)[0], False
    while not over:
        key = player(frame)
        following, _, dead, timed_out, info = game.step(key)
        yield Turn(frame, key, info["kills"])
        frame, over = following, dead or timed_out


def in_floats() -> Player:
    model = policy.load()
    return torch.no_grad()(lambda frame: int(model(torch.from_numpy(frame[None]).float()).argmax()))


def at_random(seed: int) -> Player:
    rng = np.random.default_rng(seed)
    return lambda _: int(rng.integers(len(KEYS)))


class Dolls:
    """A player whose key is the argmax that the dolls of `brain` take."""

    def __init__(self, brain: df.Brain) -> None:
        self.brain = brain
        self.exact = 0
        """Decisions in which every doll and value equalled the reference. Any other ends the run."""

    def __call__(self, frame: np.ndarray) -> int:
        before = self.brain.info.passes
        (key,) = np.flatnonzero(self.brain(frame.ravel()))
        self.exact += self.brain.info.passes - before
        return int(key)


@cache
def converted() -> df.Converted:
    """The policy in eight bits, calibrated on its own episodes. Its inputs are the greys themselves."""
    player, seeds = in_floats(), FIRST_TRAINING_SEED + np.arange(CALIBRATION_EPISODES)
    with DefendTheCenter() as game:
        turns = [turn for seed in seeds.tolist() for turn in episode(game, player, seed)]
    frames = np.array([turn.frame for turn in turns], np.float32)
    frames[0].flat[:2] = 0, WHITE  # so that a count is one grey, and Python has nothing to round
    net = df.convert(policy.load(), frames, task="classify", levels=WHITE, calibrate="max")
    if not np.array_equal(net.encode(frames, clip=True), frames.reshape(len(frames), -1)):
        raise df.DoomformerError("the converted policy does not take greys as they are; please report it")
    return df.with_argmax(net)
