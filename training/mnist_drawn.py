"""Trains models/mnist-drawn.npz: the CNN of mnist_cnn.py, for digits that are drawn on a screen or printed.

    python training/mnist_drawn.py FOLDER_OF_IDX_FILES FOLDER_OF_FONTS

It learns from strokes in many styles, from fonts and from MNIST, all prepared as `mnist --image` prepares a
picture. screen_check.py scores it on drawings from elsewhere.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from drawings import drawn, fonts_in, printed
from mnist import teach
from mnist_cnn import distil
from mnist_data import distort, read_split

import doomformer as df
from doomformer.exhibits.picture import prepared
from doomformer.nets.loading import MODELS

DRAWN, PRINTED = 200_000, 25_000
COPIES = 4
STEPS = 45_000


def main() -> None:
    digits, fonts = Path(sys.argv[1]), fonts_in(Path(sys.argv[2]))
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    written, labels = read_split(digits, "train")
    made = [prepared(drawn(n % 10, random)) for n in range(DRAWN)]
    made += [prepared(printed(n % 10, fonts[random.integers(len(fonts))], random)) for n in range(PRINTED)]
    images = torch.from_numpy(np.concatenate([made, written]))
    truth = torch.cat([torch.arange(len(made)) % 10, torch.from_numpy(labels)]).repeat(COPIES)
    pixels = torch.cat(
        [
            distort(part, copy / COPIES) >= 128 + 15 * copy * torch.empty(len(part), 1, 1).uniform_(-1, 1)
            for copy in range(COPIES)
            for part in images.split(1_000)
        ]
    ).flatten(1)
    df.with_argmax(distil(pixels, truth, teach(pixels, truth), STEPS).net()).save(MODELS / "mnist-drawn.npz")


if __name__ == "__main__":
    main()
