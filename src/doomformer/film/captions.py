"""All that a film adds to the engine's frames."""

from PIL import Image, ImageDraw

from doomformer.world.art import AMBER, BLACK, STEEL, WHITE, write
from doomformer.world.font import drawable, fonts

Pixel = tuple[float, float]
_MOST_LINES = 5


def caption(picture: Image.Image, text: str) -> None:
    """A band along the bottom. The first line is a heading."""
    if not (text := drawable(text)):
        return
    pen, font = ImageDraw.Draw(picture), fonts(text, picture.width / 36)[0]
    lines = [
        (part, WHITE if place else AMBER)
        for place, line in enumerate(text.split("\n"))
        for part in font.wrap(line, 0.97 * picture.width)
    ][:_MOST_LINES]
    pitch = 1.2 * font.height
    top = picture.height - pitch * (len(lines) + 0.5)
    pen.rectangle((0, top, *picture.size), BLACK)
    for place, (line, colour) in enumerate(lines):
        y = top + pitch * (place + 0.35)
        write(pen, line, (0, y, picture.width, y + font.height / 1.14), colour)


def tag(picture: Image.Image, at: Pixel, text: str, size: int, lit: bool) -> None:
    """A number on a plate that stands on a point."""
    pen, (x, y), font = ImageDraw.Draw(picture), at, fonts(text, 1.15 * size)[0]
    half = font.width(text) / 2 + 3 * font.scale
    plate, ink = (AMBER, BLACK) if lit else (BLACK, WHITE)
    pen.rectangle((x - half, y - font.height - 2, x + half, y), plate, BLACK if lit else WHITE)
    pen.bitmap((round(x - font.width(text) / 2), round(y - font.height)), font.render(text), ink)


def trail(picture: Image.Image, start: Pixel, end: Pixel, width: float) -> None:
    """An arrow along a lane, from where a doll stood to where he stands."""
    pen, (x0, y), (x1, _) = ImageDraw.Draw(picture), start, end
    neck = x1 - 3 * width * (1 if x1 > x0 else -1)
    side = [(x0, width / 2), (neck, width / 2), (neck, 1.6 * width)]
    outline = [*((x, y - dy) for x, dy in side), (x1, y), *((x, y + dy) for x, dy in reversed(side))]
    pen.polygon(outline, AMBER, BLACK)


def spot(picture: Image.Image, at: Pixel, radius: float) -> None:
    ImageDraw.Draw(picture).circle(at, radius, AMBER, BLACK)


def inset(picture: Image.Image, small: Image.Image, right: bool = False) -> None:
    """A second picture in a top corner, a quarter as high."""
    height, margin = picture.height // 4, picture.height // 40
    small = small.resize((height * small.width // small.height, height), Image.Resampling.NEAREST)
    left = picture.width - margin - small.width if right else margin
    ImageDraw.Draw(picture).rectangle(
        (left - 2, margin - 2, left + small.width + 1, margin + height + 1), STEEL
    )
    picture.paste(small, (left, margin))


def card(size: tuple[int, int], title: str, text: str) -> Image.Image:
    """A frame of words alone."""
    picture, (width, height), text = Image.new("RGB", size, BLACK), size, drawable(text)
    pen, font = ImageDraw.Draw(picture), fonts(text, height / 12)[0]
    write(pen, drawable(title), (0.05 * width, 0.24 * height, 0.95 * width, 0.42 * height), AMBER)
    for place, line in enumerate(font.wrap(text, 0.8 * width)):
        y = 0.5 * height + 1.3 * font.height * place
        write(pen, line, (0, y, width, y + font.height / 1.14), WHITE)
    return picture
