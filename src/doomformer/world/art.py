"""The pictures on a world's walls and floors: signs, buttons, pads and glyphs."""

from functools import lru_cache

from PIL import Image, ImageDraw

from doomformer.errors import InputError
from doomformer.world.font import Font, fonts

TEXELS = 4
"""To a map unit."""
PAD_TEXELS = 256, 256
Colour = tuple[int, int, int]
# All are in the game's palette, so the software renderer shows them as they are.
BLACK, PANEL, STEEL, SILVER, WHITE = (0, 0, 0), (19, 19, 19), (67, 67, 67), (147, 147, 147), (239, 239, 239)
AMBER, RED, GREEN, EMBER = (255, 215, 67), (255, 31, 31), (119, 255, 111), (35, 35, 35)
_SHADES = {
    AMBER: (215, 155, 43),
    WHITE: (191, 191, 191),
    GREEN: (83, 175, 71),
    SILVER: (111, 111, 111),
    RED: (179, 0, 0),
}
"""Of the lower half of a letter, as in the game's own lettering."""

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


def plate(width: int, height: int, fill: Colour = PANEL) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A bevelled panel of this size in map units, and a pen for it. Like a wall, it has a pixel a unit."""
    picture = Image.new("RGB", (width, height), fill)
    pen, right, bottom = ImageDraw.Draw(picture), width - 1, height - 1
    pen.rectangle((0, 0, right, bottom), None, STEEL, 2)
    pen.line([(0, bottom), (0, 0), (right, 0)], SILVER)
    pen.line([(1, bottom), (right, bottom), (right, 1)], EMBER)
    if min(width, height) >= 48:
        rivets = [(x, y) for x in (3, right - 4) for y in (3, bottom - 4)]
        pen.point([(x + dx, y + dy) for x, y in rivets for dx in (0, 1) for dy in (0, 1)], STEEL)
        pen.point(rivets, SILVER)
    picture = _enlarged(picture)
    return picture, ImageDraw.Draw(picture)


def write(pen: ImageDraw.ImageDraw, text: str, box: tuple[float, ...], colour: Colour) -> None:
    """One line in the middle of a box, as large as fits. A line that is too long is squeezed."""
    left, top, right, bottom = box
    sizes = fonts(text, 1.15 * (bottom - top))  # a line's top and bottom rows are mostly blank
    font = next((font for font in sizes if font.width(text) <= right - left), sizes[-1])
    ink = font.render(text)
    ink = ink.resize((min(ink.width, max(int(right - left), 1)), ink.height))
    _stamp(pen, ink, font, int(left + right - ink.width) // 2, int(top + bottom - ink.height) // 2, colour)


@lru_cache(16)
def sign(title: str, text: str, width: int, height: int) -> Image.Image:
    picture, pen = plate(width, height)
    right, bottom = picture.size
    if not text:
        write(pen, title, (12, bottom * 0.15, right - 12, bottom * 0.85), AMBER)
        return picture
    margin, top = 24, 18 + min(bottom // 5, 64)
    write(pen, title, (margin, 16, right - margin, top - 4), AMBER)
    pen.rectangle((margin, top, right - margin, top + TEXELS - 1), STEEL)
    for font in fonts(text, 45):
        lines = font.wrap(text, right - 2 * margin)
        spare = bottom - top - 24 - len(lines) * font.height
        if spare >= 0 and max(map(font.width, lines)) <= right - 2 * margin:
            pitch = font.height + min(spare // len(lines), font.height // 4)
            for row, line in enumerate(lines):
                _stamp(pen, font.render(line), font, margin, top + 12 + row * pitch, WHITE)
            return picture
    raise InputError(f"the text of the sign {title!r} does not fit; shorten it or make the sign larger")


def button(label: str, width: int, height: int, pressed: bool) -> Image.Image:
    picture = _labelled(label, width, height)
    face, side = (GREEN if pressed else RED), min(width, height) // 2
    knob = Image.new("RGB", (side, side), PANEL)
    pen = ImageDraw.Draw(knob)
    for near, far, colour in (
        (0, 0, SILVER),
        (1, 0, STEEL),
        (3, 3, BLACK),
        (4, 4, _SHADES[face]),
        (5, 7, face),
    ):
        pen.ellipse((near, near, side - 1 - far, side - 1 - far), colour)
    pen.arc((7, 7, side - 8, side - 8), 195, 255, WHITE)
    picture.paste(_enlarged(knob), ((width - side) // 2 * TEXELS, (height - side - 6) * TEXELS))
    return picture


def toggle(label: str, width: int, height: int, on: bool) -> Image.Image:
    """A slide switch that says ON or OFF, so that its state does not hang on its colour."""
    picture = _labelled(label, width, height)
    slot, pen = plate(width - 12, height * 3 // 7, (47, 99, 35) if on else BLACK)
    thumb, _ = plate(14, height * 3 // 7, SILVER)
    slot.paste(thumb, (slot.width - thumb.width if on else 0, 0))
    left = 12 if on else thumb.width + 4
    box = left, 24, left + slot.width - thumb.width - 16, slot.height - 24
    write(pen, "ON" if on else "OFF", box, GREEN if on else RED)
    picture.paste(slot, (6 * TEXELS, picture.height - slot.height - 8 * TEXELS))
    return picture


def key(label: str, width: int, height: int, on: bool) -> Image.Image:
    picture, pen = plate(width, height, (47, 99, 35) if on else (139, 0, 0))
    write(pen, label, (12, 12, picture.width - 12, picture.height - 12), WHITE)
    return picture


def pad(label: str, width: int, height: int, on: bool) -> Image.Image:
    """The software renderer wants a floor's sides to be powers of two, so this is stretched to a square."""
    picture, pen = plate(width, height, RED if on else EMBER)
    x, y, half = picture.width / 2, picture.height / 2, min(picture.size) * 0.35
    write(pen, label, (12, y - half, 2 * x - 12, y + half), WHITE if on else SILVER)
    return picture.resize(PAD_TEXELS, Image.Resampling.NEAREST)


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
    size = min(picture.height * 0.87, picture.width * 1.4)
    top = (picture.height - size) / 2
    write(ImageDraw.Draw(picture), text, (0, top, picture.width, top + size), GREEN)
    return picture


def _labelled(label: str, width: int, height: int) -> Image.Image:
    picture, pen = plate(width, height)
    write(pen, label, (12, 24, picture.width - 12, picture.height * 0.33), AMBER)
    return picture


def _stamp(pen: ImageDraw.ImageDraw, ink: Image.Image, font: Font, x: int, y: int, colour: Colour) -> None:
    if colour not in _SHADES:
        return pen.bitmap((x, y), ink, colour)
    pen.bitmap((x + font.scale, y + font.scale), ink, BLACK)
    pen.bitmap((x, y), ink, _SHADES[colour])
    pen.bitmap((x, y), ink.crop((0, 0, ink.width, 8 * font.scale)), colour)


def _enlarged(picture: Image.Image) -> Image.Image:
    return picture.resize((picture.width * TEXELS, picture.height * TEXELS), Image.Resampling.NEAREST)
