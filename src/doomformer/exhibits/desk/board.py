"""The board that hangs over the pit, and the pointer with which the player works it.

A wall cannot have one picture over another, so the board is a stack of pictures that hang in the air, each a
unit before the last. Places on it are in its own pixels, from the top left corner.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from PIL import Image, ImageDraw

from doomformer.backend.site import Box
from doomformer.wad import acs
from doomformer.wad.plan import SOUTH, Edge, Sector
from doomformer.wad.udmf import Scalar
from doomformer.world import art
from doomformer.world.fixtures import Screen
from doomformer.world.font import Font, drawable
from doomformer.world.things import PLAYER_TID
from doomformer.world.world import World

WIDTH, HEIGHT, DISTANCE = 960, 224, 420
"""From that far, the board is as wide as a 16:9 screen allows."""
EYE = 41
NOTHING = "-"
"""The texture that hides a cell."""
LETTER = 9, 15
"""The size of a cell for one character."""
_ABOVE_THE_EYE = 88
_FACE = "9x15B"
_NUMERALS = range(ord(" "), ord("~") + 1)


def write(
    picture: Image.Image, text: str, box: Box, colour: art.Colour, size: int = 1, align: float = 0
) -> None:
    """One line, squeezed if it must be. `align` is 0 for the left and 1 for the right."""
    (left, top, right, bottom), text = box, drawable(text[:80])
    while size > 1 and Font(_FACE, size).width(text) > right - left:
        size -= 1
    font = Font(_FACE, size)
    while len(text) > 2 and 0.75 * font.width(text) > right - left:
        text = f"{text[:-2]}…"
    ink = font.render(text).convert("L")
    ink = ink.resize((max(min(ink.width, right - left), 1), ink.height), Image.Resampling.BOX)
    corner = left + int((right - left - ink.width) * align), (top + bottom - ink.height) // 2
    picture.paste(colour, corner, ink.point(lambda level: 255 * (level > 100)))


def caption(
    text: str, width: int, height: int, colour: art.Colour, size: int = 1, align: float = 0
) -> Image.Image:
    write(
        picture := Image.new("RGB", (width, height), art.PANEL),
        text,
        (0, 0, width, height),
        colour,
        size,
        align,
    )
    return picture


def key(text: str, width: int, height: int, lit: bool = False) -> Image.Image:
    picture = Image.new("RGB", (width, height), (47, 99, 35) if lit else art.STEEL)
    pen = ImageDraw.Draw(picture)
    pen.line([(0, height - 1), (0, 0), (width - 1, 0)], art.SILVER)
    pen.line([(1, height - 1), (width - 1, height - 1), (width - 1, 1)], art.BLACK)
    write(picture, text, (3, 0, width - 3, height), art.WHITE, align=0.5)
    return picture


def letter(character: str, colour: art.Colour, size: int, ground: art.Colour = art.PANEL) -> Image.Image:
    picture = Image.new("RGB", (LETTER[0] * size, LETTER[1] * size), ground)
    write(picture, character, (0, 0, *picture.size), colour, size, 0.5)
    return picture


class Board:
    """It hangs in the sector `air`, north of an eye at `eye`. A pixel of it is `zoom` units wide."""

    def __init__(self, world: World, air: Sector, eye: tuple[int, int, int], zoom: int) -> None:
        self.world, self._air, self._zoom = world, air, zoom
        self._middle, self._y, self._eye = eye[0], eye[1] + DISTANCE * zoom, eye[2]
        self.plate = Image.new("RGB", (WIDTH, HEIGHT), art.PANEL)
        """What never changes is drawn on this."""
        self._taken: list[list[tuple[int, int]]] = []
        """For each depth, the stretches that have a picture."""
        self.x, self.y, self.held, self.clicked, self.touched = (world.scripts.variable() for _ in range(5))
        """Where the player aims, whether FIRE or USE is down or just went down, and if he took over."""
        self._numerals = cache(self._make_numerals)
        self._point()

    def add(self, picture: Image.Image) -> str:
        return self.world.site.pictures.add(picture)

    def label(self, text: str, box: Box, colour: art.Colour = art.SILVER, align: float = 0) -> None:
        write(self.plate, text, box, colour, align=align)

    def cells(self, box: Box, columns: int = 1, rows: int = 1, texture: str = NOTHING) -> range:
        """A grid that fills a box. Gives the numbers of its cells, row by row, for `show`."""
        left, top, right, bottom = box
        lines = [self.world.site.tag() for _ in range(columns * rows)]
        for row in range(rows):
            low = top + (bottom - top) * (row + 1) // rows
            self._hang(left, right, low, lines[row * columns : (row + 1) * columns], texture)
        return range(lines[0], lines[-1] + 1)

    def screen(self, box: Box, pictures: Sequence[Image.Image]) -> Screen:
        """One cell, which shows the first picture until it is told otherwise."""
        names = [*map(self.add, pictures), NOTHING]
        return Screen(self.cells(box, texture=names[0]), self.world.scripts.array(names))

    @staticmethod
    def show(script: acs.Script, cell: acs.Value, texture: acs.Value) -> None:
        script.do(acs.set_line_texture(cell, 0, 1, texture))

    def print(self, script: acs.Script, cells: range, text: acs.Value, size: int = 1) -> None:
        """A string of ASCII at the right end of a row of `LETTER` cells."""
        script.do(acs.execute_with_result(self._numerals(size), cells.start, len(cells), text))

    def over(self, box: Box) -> acs.Expr:
        return (self.x >= box[0]) & (self.x < box[2]) & (self.y >= box[1]) & (self.y < box[3])

    @contextmanager
    def button(self, text: str, box: Box, lit: acs.Expr | None = None) -> Iterator[acs.Script]:
        """Gives the script of a press. The button lights up while it is pressed, or else while `lit`."""
        size = box[2] - box[0], box[3] - box[1]
        off, on = (self.add(key(text, *size, state)) for state in (False, True))
        (cell,), script = self.cells(box, texture=off), self.world.every_tic()
        with script.if_(self.clicked & self.over(box)):
            script.do(acs.ambient_sound("switches/normbutn"))
            yield script
        with script.if_(self.held & self.over(box) if lit is None else lit):
            self.show(script, cell, on)
        with script.else_():
            self.show(script, cell, off)

    def finish(self) -> None:
        pen = ImageDraw.Draw(self.plate)
        pen.rectangle((0, 0, WIDTH - 1, HEIGHT - 1), None, art.STEEL, 2)
        pen.line([(0, HEIGHT - 1), (0, 0), (WIDTH - 1, 0)], art.SILVER)
        back = Image.new("RGB", self.plate.size, art.STEEL)
        for depth, picture in enumerate((self.plate, back)):
            self._paint(0, WIDTH, HEIGHT, -depth, [0], self.add(picture))

    def _hang(self, left: int, right: int, bottom: int, lines: Sequence[int], texture: str) -> None:
        free = (all(right + 8 < a or b + 8 < left for a, b in taken) for taken in self._taken)
        if (depth := next((at for at, fits in enumerate(free) if fits), len(self._taken))) == len(
            self._taken
        ):
            self._taken.append([])
        self._taken[depth].append((left, right))
        self._paint(left, right, bottom, depth + 1, lines, texture)

    def _paint(
        self, left: int, right: int, bottom: int, depth: int, lines: Sequence[int], texture: str
    ) -> None:
        """What hangs nearer is moved towards the middle, so that from the desk it is in its place."""
        zoom, nearer = self._zoom, depth / (DISTANCE * self._zoom)
        west = self._middle + zoom * (left - WIDTH // 2) - round(zoom * (left + right - WIDTH) / 2 * nearer)
        height = self._eye - self._air.floor + zoom * (_ABOVE_THE_EYE - bottom) * (1 - nearer)
        width, y = zoom * (right - left) // len(lines), self._y - depth
        side: dict[str, Scalar] = {"offsety_mid": round(height / zoom, 2)}
        for place, line in enumerate(lines):
            fields: dict[str, Scalar] = {"dontpegbottom": True, "dontdraw": True, "id": line}
            edge = Edge(middle=texture, scale=(1 / zoom, 1 / zoom), line=fields, side=side)
            self.world.paint(
                (west + place * width, y, west + (place + 1) * width, y + 1), self._air, {SOUTH: edge}
            )

    def _point(self) -> None:
        script, zoom = self.world.every_tic(), self._zoom
        buttons = acs.BT_ATTACK | acs.BT_USE
        down = script.local(acs.get_player_input(0, acs.INPUT_BUTTONS) & buttons != 0)
        script.set(self.clicked, down & (self.held == 0))
        script.set(self.held, down)
        script.set(self.x, -1)
        sight = Sight(script)
        ahead = script.local(self._y - sight.y)
        with script.if_((sight.north > acs.fixed(0.3)) & (ahead > 0)):
            away = script.local(acs.fixed_div(ahead, sight.north))
            east = sight.x - self._middle + acs.fixed_mul(away, sight.east)
            down_by = self._eye - sight.z + acs.fixed_mul(away, sight.fall)
            script.set(self.x, (east + zoom * WIDTH // 2) // zoom)
            script.set(self.y, (down_by + zoom * _ABOVE_THE_EYE) // zoom)

    def _make_numerals(self, size: int) -> acs.Script:
        pictures = [self.add(letter(chr(code), art.GREEN, size)) for code in _NUMERALS]
        textures, script = self.world.scripts.array(pictures), self.world.scripts.script(args=3)
        first, count, text = script.args
        blanks = script.local(count - acs.str_len(text))
        with script.count(count) as cell:
            with script.if_(cell < blanks):
                self.show(script, first + cell, NOTHING)
            with script.else_():
                self.show(script, first + cell, textures[acs.get_char(text, cell - blanks) - _NUMERALS.start])
        return script


class Sight:
    """The player's eye in whole units. For each unit that his line of sight goes over the ground, it goes so
    far `east` and `north`, and has this `fall`, all in fixed point."""

    def __init__(self, script: acs.Script) -> None:
        places = acs.get_actor_x, acs.get_actor_y, acs.get_actor_z
        self.x, self.y, feet = (script.local(place(PLAYER_TID) >> 16) for place in places)
        self.z = feet + EYE
        angle, pitch = acs.get_actor_angle(PLAYER_TID), script.local(acs.get_actor_pitch(PLAYER_TID))
        self.east, self.north = script.local(acs.cos(angle)), script.local(acs.sin(angle))
        self.fall = script.local(acs.fixed_div(acs.sin(pitch), acs.cos(pitch) | 64))
