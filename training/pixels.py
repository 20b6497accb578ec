"""Trains demos/pixels/policy.npz by PPO, from reward alone. It needs the training extra.

    python -m training.pixels [FOLDER_FOR_CHECKPOINTS]

The reward is the scenario's, less a price for each bullet. Every episode's seed is 2**20 or more, so the
demo's seeds are never played. The last weights are kept: no checkpoint is picked.
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from demos.pixels.game import FIRST_TRAINING_SEED, DefendTheCenter
from demos.pixels.policy import FEATURES, WEIGHTS, Features

GAMES = 16
ROLLOUT = 128
STAGES, STAGE_STEPS = 10, 15 * GAMES * ROLLOUT
RATE, ENTROPY = 1e-3, 0.01
"""Both fall to 0, so that the policy ends sure of its keys."""
BULLET = 0.25


class PricedBullets(gymnasium.Wrapper):
    """There are only 26 bullets, and the cost of a miss would otherwise show half a minute later."""

    def reset(self, **options):
        frame, info = super().reset(**options)
        self.bullets = info["bullets"]
        return frame, info

    def step(self, action):
        frame, reward, dead, timed_out, info = super().step(action)
        spent, self.bullets = max(self.bullets - info["bullets"], 0), info["bullets"]
        return frame, reward - BULLET * spent, dead, timed_out, info


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.Space) -> None:
        super().__init__(space, FEATURES)
        self.features = Features()

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.features(frames)


def save(model: PPO, path: Path) -> None:
    policy = torch.nn.Sequential(model.policy.features_extractor.features, model.policy.action_net)
    np.savez(path, **{name: tensor.numpy() for name, tensor in policy.state_dict().items()})


def main(checkpoints: str | None = None) -> None:
    torch.set_num_threads(1)
    games = make_vec_env(
        lambda: PricedBullets(DefendTheCenter()), GAMES, monitor_kwargs={"info_keywords": ("kills",)}
    )
    model = PPO(
        "CnnPolicy",
        games,
        n_steps=ROLLOUT,
        batch_size=256,
        n_epochs=4,
        gamma=0.97,
        gae_lambda=0.9,
        policy_kwargs={
            "features_extractor_class": Extractor,
            "net_arch": {"pi": [], "vf": [64]},
            "normalize_images": False,
        },
        seed=FIRST_TRAINING_SEED,
        device="cpu",
    )
    for stage in range(STAGES):
        left = 1 - stage / STAGES
        model.lr_schedule, model.ent_coef = (lambda _, left=left: RATE * left), ENTROPY * left
        model.learn(STAGE_STEPS, reset_num_timesteps=False)
        kills = np.mean([episode["kills"] for episode in model.ep_info_buffer])
        print(f"{model.num_timesteps:,} decisions: {kills:.1f} kills in the last 100 episodes", flush=True)
        if checkpoints:
            save(model, Path(checkpoints) / f"{stage}.npz")
    save(model, WEIGHTS)
    games.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
