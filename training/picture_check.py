"""Scores `mnist --image` on synthetic photographs, by the net's reference.

python training/picture_check.py [PICTURES OF EACH KIND]
"""

import io
import sys
from collections import Counter

import numpy as np
from PIL import Image, ImageChops, ImageDraw
from scipy import ndimage

from doomformer.errors import InputError
from doomformer.exhibits.digits import binarise, load_digits
from doomformer.exhibits.draw.strokes import parse
from doomformer.exhibits.mnist import shipped_net
from doomformer.exhibits.picture import read_digit

LIFTED = [
    (0, "30 11 04 17 38, 50 71 84 77 58"),
    (1, "22 40 47, 18 78"),
    (2, "02 20 60 82 64 08, 18 88"),
    (3, "01 30 60 82 64 34, 44 75 86 68 38 07"),
    (4, "10 05 55, 60 68"),
    (4, "10 04 84, 61 68"),
    (5, "10 04 53 85 77 48 07, 20 80"),
    (6, "70 31 04 07 38, 48 78 86 64 25"),
    (7, "00 70, 80 38, 34 74"),
    (8, "40 11 12 33 53 72 71 40, 44 15 17 48 77 75 44"),
    (9, "70 30 01 03 24 63, 80 78"),
]
"""Digits for which the pen is lifted, most of them in pieces that do not touch."""
KINDS = "one digit", "in pieces", "small", "several", "several small", "blank"
SEED = 0
"""The reader's thresholds were chosen on seed 1."""
DIGITS = load_digits()


def handwritten(height: int, random: np.random.Generator) -> tuple[int, Image.Image]:
    """A test digit, with a thinner or a thicker pen."""
    index, level = random.integers(len(DIGITS.labels)), random.uniform(70, 170)
    large = Image.fromarray(DIGITS.images[index]).resize((height * 7 // 5,) * 2, Image.Resampling.BICUBIC)
    ink = large.point(lambda grey: 255 * (grey > level))
    return int(DIGITS.labels[index]), ink.crop(ink.getbbox())


def in_pieces(height: int, random: np.random.Generator) -> tuple[int, Image.Image]:
    label, shape = LIFTED[random.integers(len(LIFTED))]
    ink = Image.new("L", (2 * height, 2 * height))
    pen, slant = max(2, round(height * random.uniform(0.025, 0.09))), random.uniform(-0.3, 0.1)
    stretch = height * np.array([[random.uniform(0.5, 0.8), 0], [slant, 1]])
    for stroke in parse(shape):
        corners = (stroke + random.normal(0, 0.015, stroke.shape)) @ stretch + height
        ImageDraw.Draw(ink).line(corners.ravel().tolist(), 255, pen, joint="curve")
    return label, ink.crop(ink.getbbox())


def number(height: int, random: np.random.Generator) -> Image.Image:
    """Two to four digits that do not touch, in a row or, one time in five, in a column."""
    write = (handwritten, in_pieces)[random.integers(2)]
    ink, corner = Image.new("L", (10 * height, 10 * height)), np.full(2, height)
    along, gap = int(random.random() < 0.2), np.exp(random.uniform(np.log(0.1), np.log(1)))
    for _ in range(random.choice([2, 2, 3, 4])):
        _, digit = write(round(height * random.uniform(0.85, 1.15)), random)
        stray = round(random.normal(0, 0.05 * height)) * np.array([along, 1 - along])
        ink.paste(digit, tuple((corner + stray).tolist()))
        corner[along] += digit.size[along] + round((gap + 0.2 * along) * height)
    return ink.crop(ink.getbbox())


def photograph(ink: Image.Image, size: tuple[int, int], random: np.random.Generator) -> io.BytesIO:
    """On paper, ruled paper or a board, perhaps on a desk, with specks, uneven light, a shadow and grain."""
    paper, pen = random.integers(200, 256, 3), random.integers(0, 120, 3)
    if random.random() < 0.15:
        paper, pen = pen // 2, paper
    page = Image.new("RGB", size, tuple(paper.tolist()))
    canvas, side = ImageDraw.Draw(page), max(size)
    if random.random() < 0.25:
        ruling, slant = tuple(((4 * paper + pen) // 5).tolist()), random.normal(0, 0.01) * side
        for y in range(0, size[1], side // random.integers(8, 30)):
            canvas.line([0, y, size[0], y + slant], ruling, side // 600 + 1)
    for x, y, radius in random.uniform(0, [*size, side / 500], (random.integers(6), 3)):
        canvas.circle((x, y), radius, tuple(pen.tolist()))
    room = np.subtract(size, ink.size)
    page.paste(tuple(pen.tolist()), tuple((room * random.uniform(0.3, 0.7, 2)).astype(int).tolist()), ink)
    if random.random() < 0.25:
        desk = Image.new("RGB", (size[0] * 6 // 5, size[1] * 6 // 5), (140, 100, 70))
        desk.paste(page, (size[0] // 10, size[1] // 10))
        page = desk.resize(size, Image.Resampling.BILINEAR)

    y, x = np.mgrid[:64, :64] / 64
    shadow = ndimage.gaussian_filter(1.0 * (x + random.normal() * (y - 0.5) > random.uniform(0, 2)), 2)
    light = (1 - random.uniform(0, 0.2) * x - random.uniform(0, 0.2) * y) * (1 - 0.3 * shadow)
    lamp = Image.fromarray((255 * light).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    grain = random.integers(0, random.integers(1, 16), size[::-1], np.uint8)
    shot = ImageChops.multiply(page, lamp.convert("RGB"))
    shot = ImageChops.subtract(shot, Image.fromarray(grain).convert("RGB"))
    shot.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(70, 95)))
    return file


def picture(kind: str, random: np.random.Generator) -> tuple[int | None, io.BytesIO]:
    """A digit is 10 to 45 % of the frame's length. A small one is 1.2 to 4 %, in 12 megapixels."""
    small = "small" in kind or (kind == "blank" and random.random() < 0.5)
    side = 4000 if small else int(random.choice([400, 800, 1600]))
    height = round(side * (random.uniform(0.012, 0.04) if small else random.uniform(0.1, 0.45)))
    label, ink = None, Image.new("L", (1, 1))
    if "several" in kind:
        ink = number(height, random)
        ink.thumbnail((side * 0.8, side * 0.6))
    elif kind != "blank":
        lifted = kind == "in pieces" or (small and random.random() < 0.5)
        label, ink = (in_pieces if lifted else handwritten)(height, random)
    return label, photograph(ink, (side, side * 3 // 4), random)


def main() -> None:
    count, net = int(sys.argv[1]) if sys.argv[1:] else 200, shipped_net("drawn")
    for kind in KINDS:
        outcomes: Counter[str] = Counter()
        for index in range(count):
            label, file = picture(kind, np.random.default_rng([SEED, KINDS.index(kind), index]))
            try:
                read = net.reference(binarise(read_digit(file)))["y"].argmax()
                outcomes["right" if read == label else "wrong"] += 1
            except InputError as error:
                outcomes["called several" if "several" in str(error) else "called blank"] += 1
        print(f"{kind}: {', '.join(f'{n} {outcome}' for outcome, n in outcomes.most_common())}", flush=True)


if __name__ == "__main__":
    main()
