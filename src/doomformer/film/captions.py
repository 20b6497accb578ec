"""All that a film adds to the engine's frames."""

import textwrap

from PIL import Image, ImageDraw

from doomformer.world.art import AMBER, BLACK, STEEL, WHITE, font

Pixel = tuple[float, float]


def caption(picture: Image.Image, text: str) -> None:
    """A band along the bottom. The first line is a heading."""
    if not text:
        return
    pen, size = ImageDraw.Draw(picture), picture.width // 36
    lines = [
        (part, WHITE if place else AMBER)
        for place, line in enumerate(text.split("\n"))
        for part in textwrap.wrap(line, 68, max_lines=2, placeholder="...")
    ]
    top = picture.height - size * (1.3 * len(lines) + 0.5)
    pen.rectangle((0, top, *picture.size), BLACK)
    for place, (line, colour) in enumerate(lines):
        pen.text((picture.width / 2, top + size * (1.3 * place + 0.9)), line, colour, font(size), "mm")


def tag(picture: Image.Image, at: Pixel, text: str, size: int, lit: bool) -> None:
    """A number on a plate that stands on a point."""
    pen, (x, y) = ImageDraw.Draw(picture), at
    half = max(font(size).getlength(text) / 2 + size / 4, size * 0.6)
    plate, ink = (AMBER, BLACK) if lit else (BLACK, WHITE)
    pen.rounded_rectangle((x - half, y - 1.15 * size, x + half, y), size / 4, plate, BLACK if lit else WHITE)
    pen.text((x, y - 0.56 * size), text, ink, font(size), "mm", stroke_width=size / 40)


def trail(picture: Image.Image, start: Pixel, end: Pixel, width: float) -> None:
    """An arrow along a lane, from where a doll stood to where he stands."""
    pen, (x0, y), (x1, _) = ImageDraw.Draw(picture), start, end
    neck = x1 - 3 * width * (1 if x1 > x0 else -1)
    side = [(x0, width / 2), (neck, width / 2), (neck, 1.6 * width)]
    outline = [*((x, y - dy) for x, dy in side), (x1, y), *((x, y + dy) for x, dy in reversed(side))]
    pen.polygon(outline, AMBER, BLACK)


def spot(picture: Image.Image, at: Pixel, radius: float) -> None:
    ImageDraw.Draw(picture).circle(at, radius, AMBER, BLACK)


def inset(picture: Image.Image, small: Image.Image) -> None:
    """A second picture in the top left corner."""
    height, margin = picture.height // 4, picture.height // 40
    small = small.resize((height * small.width // small.height, height), Image.Resampling.NEAREST)
    ImageDraw.Draw(picture).rectangle(
        (margin - 2, margin - 2, margin + small.width + 1, margin + height + 1), STEEL
    )
    picture.paste(small, (margin, margin))
