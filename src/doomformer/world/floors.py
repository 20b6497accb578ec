"""The arena's floor. Lanes, stripes and numbers are one picture, so they cost a moving doll nothing."""

from functools import lru_cache

import numpy as np
from PIL import Image

from doomformer.arrays import Floats, Ints
from doomformer.backend.placement import LABEL, Placement
from doomformer.circuit import Netlist
from doomformer.world import art
from doomformer.world.font import drawable, fonts

LAYER_COLOURS = (
    ((0, 0, 179), (143, 143, 255)),
    ((47, 99, 35), (119, 255, 111)),
    ((155, 91, 19), (255, 215, 67)),
    ((139, 0, 0), (255, 123, 123)),
    ((111, 0, 107), (255, 0, 255)),
    ((175, 67, 0), (255, 179, 131)),
)
"""A lane's own, and that of its stripes. All are in the game's palette."""
_GROUND, _SEAM, _CHALK, _FIRST_LANE = range(4)
_PALETTE = [(35, 35, 35), (47, 47, 47), art.WHITE, *(colour for pair in LAYER_COLOURS for colour in pair)]
_MOST_TEXELS = 2048
_HALF_WIDTH = 16


class _Canvas:
    """The arena from its south-west corner on. Its sides are powers of two, as floors need."""

    def __init__(self, width: int, north: int, detail: float) -> None:
        columns, rows = (
            min(1 << int(side * detail - 1).bit_length(), _MOST_TEXELS) for side in (width, north)
        )
        self.across, self.down, self._north = columns / width, rows / north, north
        self.texels = np.full((rows, columns), _GROUND, np.uint8)
        self.texels[:, self.column(np.arange(0, width, 128))] = _SEAM
        self.texels[self.row(np.arange(north, 0, -128))] = _SEAM

    def column(self, x: Ints | Floats | float) -> Ints:
        return np.multiply(x, self.across).astype(np.int64).clip(0, self.texels.shape[1] - 1)

    def row(self, y: Ints | float) -> Ints:
        return np.multiply(self._north - y, self.down).astype(np.int64).clip(0, self.texels.shape[0] - 1)

    def write(self, text: str, x: float, y: float, size: int, room: int, colour: int) -> None:
        """Centred, at most `room` wide, and tall like the writing on a road."""
        width = min(_lettering(text).width * size * 0.7 / _lettering(text).height, room)
        ink = _fitted(text, max(round(width * self.across), 1), max(round(size * self.down), 1))
        top, left = int(self.row(y + size / 2)), int(self.column(x - width / 2))
        patch = self.texels[top : top + ink.shape[0], left : left + ink.shape[1]]
        patch[ink[: patch.shape[0], : patch.shape[1]]] = colour

    def picture(self) -> Image.Image:
        picture = Image.fromarray(self.texels)
        picture.putpalette(bytes(channel for colour in _PALETTE for channel in colour))
        return picture


def floor_picture(netlist: Netlist, placement: Placement, on_display: bool) -> Image.Image:
    """The front, with names and rulers, or else the whole arena with the other lanes."""
    canvas = _Canvas(*placement.front, 1.5) if on_display else _Canvas(placement.width, placement.depth, 0.2)
    here = (placement.y < placement.front[1]) == on_display
    dolls = np.flatnonzero(here)
    colours = _FIRST_LANE + 2 * (np.unique(netlist.layer, return_inverse=True)[1] % len(LAYER_COLOURS))
    west = canvas.column(placement.x(dolls, netlist.lo[dolls]) - _HALF_WIDTH)
    east = canvas.column(placement.x(dolls, netlist.hi[dolls]) + _HALF_WIDTH)
    half = _HALF_WIDTH * 3 // 4 if on_display else _HALF_WIDTH
    top, bottom = canvas.row(placement.y + half), canvas.row(placement.y - half)
    for doll, left, right in zip(dolls.tolist(), west.tolist(), east.tolist(), strict=True):
        canvas.texels[top[doll] : bottom[doll] + 1, left : right + 1] = colours[doll]

    steps = netlist.steps.pick(here[netlist.steps.src])
    stripes = np.zeros(canvas.texels.shape, np.uint8)
    x = placement.x(steps.src, steps.threshold) - placement.scale[steps.src] / 2
    stripes[top[steps.src], canvas.column(x)] = colours[steps.src] + 1
    rows, columns = stripes.nonzero()
    for down, across in np.ndindex(round(2 * half * canvas.down) + 1, max(round(2 * canvas.across), 1)):
        at = np.minimum(rows + down, stripes.shape[0] - 1), np.minimum(columns + across, stripes.shape[1] - 1)
        canvas.texels[at] = stripes[rows, columns]

    if on_display:
        _letter(canvas, netlist, placement, dolls, colours + 1)
    return canvas.picture()


def _letter(canvas: _Canvas, netlist: Netlist, placement: Placement, dolls: Ints, colours: Ints) -> None:
    names = _names(netlist, dolls)
    for doll in dolls.tolist():
        lo, hi, scale, zero, y = (
            int(column[doll])
            for column in (netlist.lo, netlist.hi, placement.scale, placement.zero, placement.y)
        )
        if doll in names:
            west = zero + scale * lo - _HALF_WIDTH
            canvas.write(names[doll], west - LABEL / 2, y, 28, LABEL - 8, colours[doll])
        digits = max(len(str(lo)), len(str(hi)))
        every = next(step for step in (1, 2, 5, 10, 20, 50, 100) if step * scale >= 12 + 9 * digits)
        for value in range(lo + -lo % every, hi + 1, every):
            canvas.write(str(value), zero + scale * value, y - 28, 26, every * scale - 4, _CHALK)
    for layer in np.unique(netlist.layer[dolls]):
        own = dolls[netlist.layer[dolls] == layer]
        west, east = placement.x(own, netlist.lo[own]).min() - LABEL, placement.x(own, netlist.hi[own]).max()
        title, y = netlist.layers[layer].upper(), placement.y[own].min() - 76
        canvas.write(title, (west + east) / 2, y, 52, east - west + 24, colours[own[0]])


def _names(netlist: Netlist, dolls: Ints) -> dict[int, str]:
    """Of those dolls that hold an input or a named value."""
    names = {}
    for name, value in {**netlist.values, **netlist.inputs}.items():
        lowest, short = value.dolls[0].ravel(), name.rpartition("/")[2]
        for index in np.flatnonzero(np.isin(lowest, dolls)).tolist():
            names[int(lowest[index])] = f"{short}[{index}]" if lowest.size > 1 else short
    return names


@lru_cache(4096)
def _lettering(text: str) -> Image.Image:
    text = drawable(text)
    return fonts(text, 60)[0].render(text).convert("L")


@lru_cache(4096)
def _fitted(text: str, width: int, height: int) -> np.ndarray:
    return np.asarray(_lettering(text).resize((width, height), Image.Resampling.BOX)) > 110
