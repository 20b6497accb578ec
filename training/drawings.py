"""Digits as people draw them on a screen, and as fonts print them. Each is a mask of its ink."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from doomformer.exhibits.draw.strokes import parse

STYLES = (
    ("40 11 04 17 48 77 84 71 40", "50 21 04 17 48 77 84 71 30", "30 11 04 17 48 77 84 71 50",
     "00 80 88 08 00", "20 60 82 86 68 28 06 02 20", "60 21 05 18 57 83 70 41", "40 04 48 84 40",
     "31 05 28 68 85 71 40 11", "40 11 04 17 48, 40 71 84 77 48", "40 11 04 17 48 77 84 71 40 21 13",
     "60 21 04 17 48 77 84 62", "40 11 04 17 48 77 84 71 40, 62 26"),
    ("40 48", "40 48", "50 38", "22 40, 40 48", "13 50, 50 58", "04 60, 60 68", "05 33 60, 60 58",
     "31 40, 40 48", "22 40, 40 48, 18 78", "12 40, 40 48, 08 88", "13 50, 50 58, 28 88",
     "20 40, 40 48, 18 78", "40 48, 28 68", "03 22 50, 50 58", "23 50, 50 47 28"),
    ("02 20 60 82 64 08, 08 88", "01 30 71 73 08, 08 88", "00 80 84 04 08 88", "02 10 50 72 55 16 08 88",
     "11 40 71 74 38 07 26 57 88", "12 30 61 64 37 18 06 35 68 87", "10 60 72 08, 08 88",
     "00 70, 70 08, 08 88", "13 01 30 60 73 08, 08 37 68 87", "01 40 72 45 07 28 88",
     "02 20 60 82 64 25 08, 08 88", "21 40 61 54 17 06 25 57 88", "20 40 52 18, 18 88"),
    ("01 30 60 82 64 34, 34 64 86 68 38 07", "00 80 84 24, 24 84 88 08", "00 80, 80 33, 33 74 87 48 08",
     "10 61 62 24, 24 75 77 18", "00 60 82 34, 34 86 68 08", "02 20 60 72 44, 44 85 87 48 06",
     "11 40 71 53 34 64 86 58 17", "10 50 62 23, 23 74 86 58 08", "00 80 88 08, 24 84",
     "11 50 72 54 76 58 17"),
    ("50 05, 05 85, 60 68", "60 05, 05 85, 60 68", "60 06, 06 86, 60 68", "00 04, 04 84, 80 88",
     "10 04, 04 84, 60 68", "10 03 14 74, 70 78", "20 05, 05 85, 62 58", "40 05, 05 85, 53 58",
     "10 03 24 63 70, 70 68", "50 23 06, 06 86, 54 58", "10 15, 15 85, 61 68", "70 04, 04 74, 70 78",
     "00 04 84, 80 88", "30 04 25 84, 62 68", "50 04, 04 64, 64 28", "30 15 26 55, 54 48",
     "40 05 16 75, 74 38"),
    ("80 10, 10 04, 04 43 74 86 58 07", "80 00, 00 04, 04 84 88 08", "80 00 03 63 85 86 68 08",
     "70 20, 20 13, 13 64 76 58 17", "70 20 02 24 64 86 68 08", "20 13, 13 53 75 67 38 06, 21 80",
     "10 14, 14 43 75 77 48 18, 10 70", "80 10, 10 13 64 76 48 08", "80 20, 20 04, 04 33 63 85 77 48 17 06",
     "80 31, 31 24 55 67 38 07"),
    ("70 31 04 07 38 68 86 64 34 05", "80 00 08 88 84 04", "00 08 88 84 04", "60 13 06 38 77 75 44 16",
     "71 50 20 03 06 28 68 86 64 34 05", "50 14 07 38 68 86 64 24", "40 12 05 28 68 86 64 45 38",
     "82 60 20 02 06 28 68 86 63 23 05", "70 05 18 58 76 54 15", "20 03 06 38 77 85 54 26 27",
     "60 22 06 28 57 55 25 06", "70 30 03 06 38 78 85 43 04", "10 04 17 48 87 75 45 17",
     "70 32 16 28 58 66 45 26", "81 60 21 04 07 38 67 55 26 28"),
    ("00 80, 80 38", "00 80, 80 88", "00 80, 80 28, 24 84", "02 00, 00 80, 80 48", "00 80, 80 53 38",
     "01 80, 80 48", "00 80, 80 48, 34 84", "00 70, 70 38, 14 84", "01 20 51 80, 80 38, 25 75",
     "00 60 81 64 48", "03 00, 00 80, 80 78", "00 80, 80 18", "10 70, 70 58, 35 84",
     "02 00, 00 80, 80 38, 34 74", "11 30 50 54 38, 04 84", "01 20 60 63 48, 15 84"),
    ("40 11 12 76 77 48 17 16 72 71 40", "00 80 88 08 00, 04 84", "44 12 20 60 72 44 06 28 68 86 44",
     "71 40 01 24 76 58 17 25 80", "40 11 12 33 53 72 71 40, 44 15 07 38 58 87 75 44",
     "40 02 44 82 40, 44 06 48 86 44", "40 21 22 43 62 61 40, 43 14 06 28 68 86 74 43",
     "70 20 02 65 67 38 16 53 81", "60 10 12 76 68 18 16 72 60",
     "20 02 24 64 82 60 20, 34 16 38 58 76 54 34", "10 50 62 26 38 68 76 33 21", "60 20 22 56 48 17 34 81"),
    ("82 60 20 02 24 64 82, 82 88", "84 04 00 80 88 08", "84 04 00 80 88", "71 40 11 03 34 72, 71 78",
     "83 54 24 02 20 60 82 86 68 28 07", "82 60 20 02 24 64 82 75 58", "80 30 02 14 53 80, 80 48",
     "71 40 11 03 34 73 71 75 57 28", "70 30 01 13 43 71, 70 68", "81 50 11 03 34 82, 81 38",
     "82 50 10 02 24 64 82 85 68 18", "60 20 02 23 62, 60 66 48 17", "71 40 01 04 45 83 71 84 88",
     "70 20 02 24 73, 70 76 88", "70 40 22 33 62 70, 70 85 77 48 07", "61 40 21 33 53 61, 61 75 67 38 08",
     "70 30 21 32 52 70, 70 76 58 17 06", "50 20 12 33 52 50 72 85 57 08", "80 50 42 53 72 80, 80 55 28 08",
     "70 40 32 53 71, 71 88, 88 08", "80 40 22 43 71, 80 28", "60 30 12 34 63 60, 60 86 68 28 06"),
)  # fmt: skip
"""Ways to write each digit, in the notation of `strokes.SHAPES`. Corners within a stroke get rounded off."""
HEIGHT = 64


def drawn(digit: int, random: np.random.Generator) -> np.ndarray:
    """With a steady or a shaky hand, a fine or a fat pen, and any slant and width."""
    shake, size = random.uniform(0.005, 0.05), random.uniform(0.3, 0.9 if digit == 1 else 1.1)
    waist = random.uniform(
        -0.14, 0.14
    )  # how far the middle moves up or down, which makes loops small or large
    misses = random.normal(0, shake, (9, 9, 2))  # strokes that share a corner still meet there
    waves, phases = random.normal(0, 3, (2, 2)), random.uniform(0, 7, 2)
    tilt, slant = random.normal(0, 0.11), random.normal(0.08, 0.18)
    stretch = HEIGHT * np.array([[size, size * tilt], [-slant, 1]])
    pen = round(HEIGHT * np.exp(random.uniform(np.log(0.03), np.log(0.24 * size**0.5))))
    curve, tremor, bend = random.choice([0, 1, 1, 1]), random.exponential(0.008), random.uniform(0, 0.06)

    ink = Image.new("L", (3 * HEIGHT, 3 * HEIGHT))
    canvas = ImageDraw.Draw(ink)
    for stroke in parse(random.choice(STYLES[digit])):
        corners = stroke + misses[tuple(np.rint(8 * stroke.T + 4).astype(int))]
        corners[[0, -1]] += random.normal(0, shake / 2, (2, 2))
        points = _rounded(corners) if curve else _resampled(corners, 40)
        points += ndimage.gaussian_filter1d(random.normal(0, 2 * tremor, points.shape), 1, axis=0)
        points[:, 1] += waist * (1 - 4 * points[:, 1] ** 2)
        points = (points + bend * np.sin(points @ waves + phases)) @ stretch + 1.5 * HEIGHT
        canvas.line(points.ravel().tolist(), 1, pen)
        for point in points.tolist() if pen > 3 else ():
            canvas.circle(point, pen / 2 - 0.5, 1)
    return np.asarray(ink.crop(ink.getbbox())) > 0


def _resampled(corners: np.ndarray, count: int) -> np.ndarray:
    at = np.linspace(0, len(corners) - 1, count)
    return np.transpose([np.interp(at, range(len(corners)), axis) for axis in corners.T])


def _rounded(corners: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter1d(_resampled(corners, 40), 16 / len(corners), axis=0, mode="nearest")


def fonts_in(folder: Path, size: int = HEIGHT) -> list[ImageFont.FreeTypeFont]:
    """Those that have digits of their own, and not one box for them all."""
    fonts = [ImageFont.truetype(path, size) for path in sorted(folder.rglob("*.[ot]tf")) if path.is_file()]
    return [font for font in fonts if len({bytes(font.getmask(digit)) for digit in "0123456789"}) == 10]


def printed(digit: int, font: ImageFont.FreeTypeFont, random: np.random.Generator) -> np.ndarray:
    ink = Image.new("L", (3 * HEIGHT, 3 * HEIGHT))
    bolder = random.choice([0, 0, 0, 1, 2])
    ImageDraw.Draw(ink).text((1.5 * HEIGHT,) * 2, str(digit), 255, font, "mm", stroke_width=bolder)
    ink = ink.rotate(random.normal(0, 5), Image.Resampling.BILINEAR)
    ink = ink.crop(ink.getbbox())
    return np.asarray(ink.resize((max(round(ink.width * random.uniform(0.8, 1.25)), 1), ink.height))) > 90
