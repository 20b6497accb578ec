"""The pad on which the player draws a picture. It shows where the input dolls stand."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw
from scipy import ndimage

from doomformer.arrays import Floats, Ints
from doomformer.exhibits.desk.board import HEIGHT, Board
from doomformer.exhibits.desk.dolls import Dolls
from doomformer.exhibits.desk.pace import BODY, BUTTON, Pace
from doomformer.exhibits.draw.strokes import strokes_of
from doomformer.wad import acs
from doomformer.world import art

_MIDDLE, _SIDE, _MOST_CELLS = 400, 196, 32
_SHADES = 8
_FINE = 8
"""The pen's place is kept to so many parts of a pixel."""
_DIGITS = 3, 7, 2, 0, 5, 4, 8, 1, 6, 9
_HELP = ("Aim at the pad and hold", "FIRE to draw. Each pixel", "is a doll in the pit.")


class Pad:
    def __init__(
        self,
        board: Board,
        dolls: Dolls,
        pace: Pace,
        shape: tuple[int, int, int],
        usual: tuple[Floats, Floats],
        rows: Ints | None,
    ) -> None:
        """`usual` has each input's paper and ink."""
        self._board, self._dolls, scripts = board, dolls, board.world.scripts
        self._channels, self._height, self._width = shape
        self._port = next(iter(dolls.netlist.inputs.values()))
        paper, ink = (np.rint(end).astype(np.int64) for end in usual)
        paper = np.where(np.abs(paper) <= (ink - paper) / 20, 0, paper)
        self.examples = _made_up(shape, paper, ink) if rows is None else rows
        self._paper, self._ink = scripts.array(paper.tolist()), scripts.array(ink.tolist())

        # A large picture is shown at every second or third pixel.
        self._stride = -(-max(shape[1:]) // _MOST_CELLS)
        self._rows, self._columns = (-(-side // self._stride) for side in shape[1:])
        self._cell = _SIDE // max(self._rows, self._columns)
        left, top = _MIDDLE - self._columns * self._cell // 2, HEIGHT - 4 - _SIDE
        self._box = left, top, left + self._columns * self._cell, top + self._rows * self._cell
        for row, text in enumerate(_HELP):
            board.label(text, (BODY[0] + 16, 90 + 20 * row, left, 110 + 20 * row))
        self._show()
        wipe = scripts.script()
        with wipe.count(paper.size) as element:
            dolls.write_element(wipe, self._port, element, self._paper[element])
        self._draw(wipe)
        with board.button("CLEAR", BUTTON[2]) as script:
            script.set(board.touched, 1)
            script.do(acs.execute_with_result(wipe))
        self._run_by_itself(pace)

    def _show(self) -> None:
        board, scripts = self._board, self._board.world.scripts
        tiles = [board.add(_tile(self._cell, shade / (_SHADES - 1))) for shade in range(_SHADES)]
        cells, textures = board.cells(self._box, self._columns, self._rows, tiles[0]), scripts.array(tiles)
        places = np.arange(self._height * self._width).reshape(self._height, -1)[
            :: self._stride, :: self._stride
        ]
        pixels, shown = scripts.array(places.ravel().tolist()), scripts.array(places.size)
        script = board.world.every_tic()
        with script.count(places.size) as cell:
            pixel = script.local(pixels[cell])
            span = self._ink[pixel] - self._paper[pixel]
            above = self._dolls.element(self._port, pixel) - self._paper[pixel]
            shade = script.local(above * (_SHADES - 1) // (span + (span == 0)))
            with script.if_(shade != shown[cell]):
                script.set(shown[cell], shade)
                inside = (shade > 0) * shade - (shade >= _SHADES) * (shade - _SHADES + 1)
                board.show(script, cell + cells.start, textures[inside])

    def _draw(self, wipe: acs.Script) -> None:
        board, scripts = self._board, self._board.world.scripts
        radius = max(round(_FINE * max(self._height, self._width) / 19), _FINE * 3 // 4)
        dab = scripts.script(args=2)
        (x, y), reach = dab.args, radius // _FINE + 1
        with (
            dab.count(y // _FINE + reach + 1, start=y // _FINE - reach) as row,
            dab.count(x // _FINE + reach + 1, start=x // _FINE - reach) as column,
        ):
            across, down = dab.local(column * _FINE + _FINE // 2 - x), dab.local(row * _FINE + _FINE // 2 - y)
            inside = (row >= 0) & (row < self._height) & (column >= 0) & (column < self._width)
            with (
                dab.if_(inside & (across * across + down * down <= radius**2)),
                dab.count(self._channels) as at,
            ):
                element = dab.local((at * self._height + row) * self._width + column)
                self._dolls.write_element(dab, self._port, element, self._ink[element])

        script, (was_x, was_y, was_down) = board.world.every_tic(), (scripts.variable() for _ in range(3))
        down = script.local(board.held & board.over(self._box))
        with script.if_(down):
            with script.if_(board.touched == 0):
                script.do(acs.execute_with_result(wipe))
            script.set(board.touched, 1)
            x, y = (
                script.local((place - start) * _FINE * self._stride // self._cell)
                for place, start in ((board.x, self._box[0]), (board.y, self._box[1]))
            )
            dx, dy = script.local((was_x - x) * was_down), script.local((was_y - y) * was_down)
            dabs = script.local((acs.vector_length(dx << 16, dy << 16) >> 16) // (radius // 2) + 1)
            with script.count(dabs) as along:
                script.do(acs.execute_with_result(dab, x + dx * along // dabs, y + dy * along // dabs))
            script.set(was_x, x)
            script.set(was_y, y)
        script.set(was_down, down)

    def _run_by_itself(self, pace: Pace) -> None:
        """Each example replaces the last from the top down."""
        count, size = self.examples.shape
        values = self._board.world.scripts.array(self.examples.ravel().tolist())
        with pace.examples(count) as (script, example, share), script.count(self._channels) as channel:
            start = script.local(channel * self._height * self._width)
            rows = self._height - (share - 1) * self._height // pace.CHANGE
            with script.count(start + rows * self._width, start=start) as element:
                self._dolls.write_element(script, self._port, element, values[example * size + element])


def _made_up(shape: tuple[int, int, int], paper: Ints, ink: Ints) -> Ints:
    """The ten digits, as a pen would draw them, and centred as MNIST's are."""
    side, pictures = 28 * 8, []
    for digit in _DIGITS:
        pen = ImageDraw.Draw(picture := Image.new("L", (side, side)))
        for stroke in strokes_of(digit, "plain"):
            pen.line((8 * stroke).ravel().tolist(), 255, 24, "curve")
        middle = ndimage.center_of_mass(np.asarray(picture))
        picture = ImageChops.offset(picture, *(round(side / 2 + 4 - own) for own in reversed(middle)))
        small = np.asarray(picture.resize((shape[2], shape[1]), Image.Resampling.BOX)) / 255
        pictures.append(np.broadcast_to(small, shape).ravel())
    return np.asarray(paper + np.rint((ink - paper) * np.array(pictures)).astype(np.int64))


def _tile(side: int, shade: float) -> Image.Image:
    red, green, blue = (
        round(dark + (lit - dark) * shade) for dark, lit in zip((0, 0, 71), art.WHITE, strict=True)
    )
    return Image.new("RGB", (side, side), (red, green, blue))
