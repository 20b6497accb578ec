"""Scores `mnist --image` on digits that no model here was trained on, by the nets' references.

    python training/screen_check.py pendigits-orig.tes FOLDER_OF_FONTS

The first has the strokes of digits that people wrote on a tablet: UCI's "Pen-Based Recognition of Handwritten
Digits". They are drawn as a paint program would, and the fonts' digits as a screen shows them.
"""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from drawings import fonts_in
from PIL import Image, ImageDraw

from doomformer.errors import InputError
from doomformer.exhibits.digits import binarise
from doomformer.exhibits.mnist import FILES, shipped_net
from doomformer.exhibits.picture import read_digit

COLOURS = ("black", "white"), ("black", "white"), ("white", "black"), ("navy", "ivory"), ("red", "#0000")
PENS = 0.01, 0.2
"""As shares of the digit's size."""

random = np.random.default_rng(0)
Pictures = Iterator[tuple[int, Image.Image]]


def written(path: Path) -> Pictures:
    for segment in path.read_text().split(".SEGMENT")[1:]:
        strokes = [
            np.array(own.split(), float).reshape(-1, 2) * (1, -1)
            for own in re.findall(r"DOWN([-\d\s]+)", segment)
        ]
        points, side = np.vstack(strokes), int(random.choice([200, 280, 400, 600]))
        size = side * random.uniform(0.35, 0.8)
        scale, pen = size / np.ptp(points, axis=0).max(), size * np.exp(random.uniform(*np.log(PENS)))
        corner = pen / 2 + (side - pen - scale * np.ptp(points, axis=0)) * random.uniform(0.1, 0.9, 2)
        ink, paper = random.choice(COLOURS)
        canvas = ImageDraw.Draw(picture := Image.new("RGBA", (side, side), paper))
        for stroke in strokes:
            moved = (stroke - points.min(0)) * scale + corner
            canvas.line(moved.ravel().tolist() * (1 + (len(moved) == 1)), ink, max(round(pen), 1))
            for point in moved.tolist():
                canvas.circle(point, pen / 2, ink)
        yield int(segment.split('"')[1]), picture


def printed(folder: Path) -> Pictures:
    for font in fonts_in(folder):
        for digit in range(10):
            (ink, paper), size = random.choice(COLOURS), int(random.integers(30, 300))
            picture = Image.new("RGBA", (2 * size, 2 * size), paper)
            ImageDraw.Draw(picture).text((size, size), str(digit), ink, font.font_variant(size=size), "mm")
            yield digit, picture


def score(kind: str, pictures: Pictures) -> None:
    """A picture that is refused counts as wrong."""
    labels, images = [], []
    for label, picture in pictures:
        picture.save(file := io.BytesIO(), "PNG", compress_level=1)
        try:
            images.append(read_digit(file))
        except InputError:
            images.append(np.zeros((28, 28), np.uint8))
        labels.append(label)
    pixels, truth = binarise(np.array(images)), np.array(labels)
    print(f"{kind}: {len(truth):,} pictures, {np.sum(~pixels.any(1))} refused")
    for model in FILES:
        right = (shipped_net(model).reference(pixels)["y"].argmax(1) == truth) & pixels.any(1)
        each = " ".join(f"{digit}: {right[truth == digit].mean():.1%}" for digit in range(10))
        loops = right[np.isin(truth, (6, 9))].mean()
        print(f"  {model}: {right.mean():.1%} right, {loops:.1%} of 6s and 9s. {each}")


if __name__ == "__main__":
    score("written", written(Path(sys.argv[1])))
    score("printed", printed(Path(sys.argv[2])))
