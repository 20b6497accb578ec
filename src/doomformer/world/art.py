"""The pictures on a world's walls and floors: signs, buttons, pads and glyphs."""

import textwrap
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from doomformer.errors import InputError

TEXELS = 4
"""To a map unit."""
PAD_TEXELS = 256, 256
Colour = tuple[int, int, int]
# All are in the game's palette, so the software renderer shows them as they are.
BLACK, PANEL, STEEL, SILVER, WHITE = (0, 0, 0), (19, 19, 19), (67, 67, 67), (147, 147, 147), (239, 239, 239)
AMBER, RED, GREEN, EMBER = (255, 215, 67), (255, 31, 31), (119, 255, 111), (35, 35, 35)

SEGMENTS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
"""Those that each digit lights."""
SEGMENT_ENDS = {
    "a": (0, 0, 1, 0),
    "b": (1, 0, 1, 1),
    "c": (1, 1, 1, 2),
    "d": (0, 2, 1, 2),
    "e": (0, 1, 0, 2),
    "f": (0, 0, 0, 1),
    "g": (0, 1, 1, 1),
}
"""From the digit's top left corner, in lengths of a segment."""


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def plate(width: int, height: int, fill: Colour = PANEL) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A framed panel of this size in map units, and a pen for it."""
    picture = Image.new("RGB", (width * TEXELS, height * TEXELS), STEEL)
    pen, (right, bottom) = ImageDraw.Draw(picture), picture.size
    pen.line([(0, bottom), (0, 0), (right, 0)], SILVER, 3)
    pen.rectangle((5, 5, right - 6, bottom - 6), fill, BLACK, 2)
    return picture, pen


def write(pen: ImageDraw.ImageDraw, text: str, box: tuple[float, ...], colour: Colour) -> None:
    """One line in the middle of a box, as large as fits."""
    left, top, right, bottom = box
    size = int(min(bottom - top, 90 * (right - left) / max(font(100).getlength(text), 1)))
    middle = (left + right) / 2, (top + bottom) / 2
    pen.text(middle, text, colour, font(max(size, 1)), "mm", stroke_width=size // 32)


@lru_cache(16)
def sign(title: str, text: str, width: int, height: int) -> Image.Image:
    picture, pen = plate(width, height)
    right, bottom = picture.size
    if not text:
        write(pen, title, (12, bottom * 0.15, right - 12, bottom * 0.85), AMBER)
        return picture
    margin, top = 28, 18 + min(bottom // 5, 64)
    write(pen, title, (margin, 16, right - margin, top - 4), AMBER)
    pen.line([(margin, top + 4), (right - margin, top + 4)], STEEL, 3)
    for size in range(44, 15, -2):
        columns = int((right - 2 * margin) / (0.5 * size))
        lines = "\n".join(textwrap.fill(paragraph, columns) for paragraph in text.split("\n"))
        *_, used_x, used_y = pen.multiline_textbbox((margin, top + 16), lines, font(size), spacing=size // 4)
        if used_x < right - margin / 2 and used_y < bottom - 16:
            pen.multiline_text((margin, top + 16), lines, WHITE, font(size), spacing=size // 4)
            return picture
    raise InputError(f"the text of the sign {title!r} does not fit; shorten it or make the sign larger")


def button(label: str, width: int, height: int, pressed: bool) -> Image.Image:
    picture, pen = plate(width, height)
    right, bottom = picture.size
    write(pen, label, (12, 16, right - 12, bottom * 0.3), AMBER)
    x, y, radius = right / 2, bottom * 0.63, min(right, bottom) * 0.25
    for inset, colour in ((0, SILVER), (4, STEEL), (12, BLACK), (15, GREEN if pressed else (179, 0, 0))):
        pen.ellipse((x - radius + inset, y - radius + inset, x + radius - inset, y + radius - inset), colour)
    pen.arc((x - radius + 22, y - radius + 22, x + radius - 22, y + radius - 22), 190, 260, WHITE, 4)
    return picture


def pad(label: str, width: int, height: int, on: bool) -> Image.Image:
    """The software renderer wants a floor's sides to be powers of two, so this is stretched to a square."""
    picture, pen = plate(width, height, RED if on else EMBER)
    x, y, half = picture.width / 2, picture.height / 2, min(picture.size) * 0.35
    write(pen, label, (12, y - half, 2 * x - 12, y + half), WHITE if on else SILVER)
    return picture.resize(PAD_TEXELS)


def seven_segments(lit: str, width: int, height: int) -> Image.Image:
    picture, pen = plate(width, height, BLACK)
    length = min(picture.width * 0.56, picture.height * 0.37)
    left, top, half = (picture.width - length) / 2, picture.height / 2 - length, length / 9
    for name, (x0, y0, x1, y1) in SEGMENT_ENDS.items():
        near, far = half / 4, length - half / 4
        outline = [(near, 0.0), (near + half, -half), (far - half, -half), (far, 0.0)]
        outline += [(far - half, half), (near + half, half)]
        corners = outline if y0 == y1 and x0 != x1 else [(across, along) for along, across in outline]
        placed = [(left + x0 * length + x, top + y0 * length + y) for x, y in corners]
        pen.polygon(placed, RED if name in lit else PANEL)
    return picture


def glyph(text: str, width: int, height: int) -> Image.Image:
    picture = Image.new("RGB", (width * TEXELS, height * TEXELS), BLACK)
    size = min(picture.height * 0.8, picture.width * 1.15)
    top = (picture.height - size) / 2
    write(ImageDraw.Draw(picture), text, (0, top, picture.width, top + size), GREEN)
    return picture
