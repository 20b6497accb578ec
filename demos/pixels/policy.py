"""The float policy: a small CNN from a grey frame to a score for each key."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from demos.pixels.game import KEYS

WEIGHTS = Path(__file__).with_name("policy.npz")
FEATURES = 32
WALL, CONTRAST = 90, 16
"""The grey of the arena's wall, and about how far a distant monster is from it."""


class Features(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(1, 6, 3, stride=2),
            nn.ReLU(),
            nn.Conv2d(6, 8, 3, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(8 * 3 * 12, FEATURES),
            nn.ReLU(),
        )

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return super().forward((frames - WALL) / CONTRAST)


def load(path: Path = WEIGHTS) -> nn.Module:
    policy = nn.Sequential(Features(), nn.Linear(FEATURES, len(KEYS)))
    with np.load(path) as weights:
        policy.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return policy.eval()
