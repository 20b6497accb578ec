"""A small plan of the arena, with every doll where the engine reported him."""

import numpy as np
from PIL import Image, ImageDraw

from doomformer.arrays import Ints
from doomformer.compiler.level import Level
from doomformer.engine.camera import Size
from doomformer.text import plural
from doomformer.world import art
from doomformer.world.floors import LAYER_COLOURS

_GLOW = 6
"""Tics for which a doll stays lit after a move."""


class DollPlan:
    """The lanes are stretched to fill the picture. A doll is a dot, yellow when he has just moved."""

    def __init__(self, level: Level, size: Size) -> None:
        netlist, self._placement = level.netlist, level.placement
        self._before, self._rested = netlist.rest, np.full(netlist.size, _GLOW)
        west, east = (self._placement.x(slice(None), ends) for ends in (netlist.lo, netlist.hi))
        y, label = self._placement.y, max(size[1] // 9, 15)
        self._dot = int(np.clip(np.sqrt(size[0] * size[1] / netlist.size) / 3, 1, size[1] / 16))
        margin = self._dot + 2
        self._across = (west.min(), east.max()), (margin, size[0] - margin - self._dot)
        down = size[1] - margin - self._dot, label + margin
        self._rows = np.interp(y, (y.min() - 1, y.max() + 1), down).astype(np.int64)

        colours = np.array(LAYER_COLOURS, np.uint8)[netlist.layer % len(LAYER_COLOURS)]
        ground = Image.new("RGB", size, art.BLACK)
        pen, middle = ImageDraw.Draw(ground), self._rows + self._dot // 2
        lanes = np.transpose([self._columns(west), middle, self._columns(east) + self._dot, middle])
        for lane, colour in zip(lanes.tolist(), (colours[:, 0] // 2).tolist(), strict=True):
            pen.line(lane, tuple(colour), max(self._dot // 3, 1))
        art.write(pen, plural(netlist.size, "doll"), (0, 2, size[0], label), art.WHITE)
        self._ground = np.asarray(ground)

    def draw(self, values: Ints) -> Image.Image:
        """Call it once a tic."""
        self._rested = np.where(values == self._before, self._rested + 1, 0)
        self._before = values.copy()
        pixels, columns = self._ground.copy(), self._columns(self._placement.x(slice(None), values))
        for dolls, colour in ((self._rested >= _GLOW, art.SILVER), (self._rested < _GLOW, art.AMBER)):
            for down, across in np.ndindex(self._dot, self._dot):
                pixels[self._rows[dolls] + down, columns[dolls] + across] = colour
        return Image.fromarray(pixels)

    def _columns(self, x: np.ndarray) -> Ints:
        return np.asarray(np.interp(x, *self._across), np.int64)
