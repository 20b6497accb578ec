"""The arena's floor. Lanes, stripes and numbers are one picture, so they cost a moving doll nothing."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from doomformer.arrays import Floats, Ints
from doomformer.backend.placement import LABEL, Placement
from doomformer.circuit import Netlist
from doomformer.circuit.weights import weights_of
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
Labels = Mapping[str, Sequence[str]]
"""By a value's name, what each of its elements is called."""
_GROUND, _SEAM, _CHALK, _RUBBER, _RIB, _FIRST_LANE = range(6)
_PALETTE = [(35, 35, 35), (47, 47, 47), art.WHITE, art.BLACK, art.SILVER]
_PALETTE += [colour for pair in LAYER_COLOURS for colour in pair]
_RIB_PITCH = 16
_MOST_WEIGHTS = 12
"""A lane with more has none written beside it."""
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

    def belt(self, lane: np.ndarray) -> None:
        """Ribs that point east, between rails of the lane's colour."""
        rails = max(len(lane) // 8, 1) * (len(lane) > 3)
        rubber = lane[rails : len(lane) - rails]
        down, across = np.indices(rubber.shape)
        along = across + np.abs(down - len(rubber) // 2) * self.across / self.down / 2
        rubber[:] = np.where(along // max(_RIB_PITCH * self.across, 1) % 2, _RUBBER, _RIB)

    def picture(self) -> Image.Image:
        picture = Image.fromarray(self.texels)
        picture.putpalette(bytes(channel for colour in _PALETTE for channel in colour))
        return picture


def floor_picture(netlist: Netlist, placement: Placement, on_display: bool, labels: Labels) -> Image.Image:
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
        if netlist.grain[doll]:
            canvas.belt(canvas.texels[top[doll] : bottom[doll] + 1, left : right + 1])

    steps = netlist.steps.pick((here & (netlist.grain == 0))[netlist.steps.src])
    stripes = np.zeros(canvas.texels.shape, np.uint8)
    x = placement.x(steps.src, steps.threshold) - placement.scale[steps.src] / 2
    stripes[top[steps.src], canvas.column(x)] = colours[steps.src] + 1
    rows, columns = stripes.nonzero()
    for down, across in np.ndindex(round(2 * half * canvas.down) + 1, max(round(2 * canvas.across), 1)):
        at = np.minimum(rows + down, stripes.shape[0] - 1), np.minimum(columns + across, stripes.shape[1] - 1)
        canvas.texels[at] = stripes[rows, columns]

    if on_display and placement.patches:
        _letter_patches(canvas, netlist, placement, colours + 1, labels)
    elif on_display:
        _letter(canvas, netlist, placement, dolls, colours + 1, labels)
        _title_layers(canvas, netlist, placement, dolls, colours + 1)
    return canvas.picture()


def _letter_patches(
    canvas: _Canvas, netlist: Netlist, placement: Placement, colours: Ints, labels: Labels
) -> None:
    for name, dolls, (west, south, east, _), _ in placement.patches:
        title = "inputs" if name == "x" else name.rpartition("/")[2]
        canvas.write(title.upper(), (west + east) / 2, south + 40, 64, east - west + 32, colours[dolls[0]])
    if placement.patches[0].labelled:
        dolls = np.concatenate([patch.dolls for patch in placement.patches])
        _letter(canvas, netlist, placement, dolls[netlist.grain[dolls] == 0], colours, labels)
        _write_weights(canvas, netlist, placement, colours)


def _write_weights(canvas: _Canvas, netlist: Netlist, placement: Placement, colours: Ints) -> None:
    """North of a lane, its row of the matrix: a weight for each doll of the value that it reads."""
    weights = weights_of(netlist, _MOST_WEIGHTS)
    for doll in np.concatenate([patch.dolls for patch in placement.patches]).tolist():
        own = weights.pick(weights.dst == doll)
        for _, sources, _, _ in placement.patches:
            if own.size and 1 < sources.size <= _MOST_WEIGHTS and np.isin(own.src, sources).all():
                row = (sources[:, None] == own.src) @ own.weight
                west, east = (float(placement.x(doll, end[doll])) for end in (netlist.lo, netlist.hi))
                text, y = " ".join(f"{weight:+}" if weight else "0" for weight in row), placement.y[doll] + 28
                canvas.write(text, (west + east) / 2, y, 28, int(east - west) + 40, colours[sources[0]])


def _letter(
    canvas: _Canvas, netlist: Netlist, placement: Placement, dolls: Ints, colours: Ints, labels: Labels
) -> None:
    names = doll_names(netlist, dolls, labels)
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


def _title_layers(
    canvas: _Canvas, netlist: Netlist, placement: Placement, dolls: Ints, colours: Ints
) -> None:
    for layer in np.unique(netlist.layer[dolls]):
        own = dolls[netlist.layer[dolls] == layer]
        west, east = placement.x(own, netlist.lo[own]).min() - LABEL, placement.x(own, netlist.hi[own]).max()
        title, y = netlist.layers[layer].upper(), placement.y[own].min() - 76
        canvas.write(title, (west + east) / 2, y, 52, east - west + 24, colours[own[0]])


def doll_names(netlist: Netlist, dolls: Ints, labels: Labels) -> dict[int, str]:
    """Of those dolls that hold an input or a named value."""
    names = {}
    for name, value in {**netlist.values, **netlist.inputs}.items():
        highest, short = value.dolls[-1].ravel(), name.rpartition("/")[2]
        for index in np.flatnonzero(np.isin(highest, dolls)).tolist():
            plain = f"{short}[{index}]" if highest.size > 1 else short
            worth = f" / {value.base ** (len(value.dolls) - 1)}" * (len(value.dolls) > 1)
            names[int(highest[index])] = (labels[name][index] if name in labels else plain) + worth
    return names


@lru_cache(4096)
def _lettering(text: str) -> Image.Image:
    text = drawable(text)
    return fonts(text, 60)[0].render(text).convert("L")


@lru_cache(4096)
def _fitted(text: str, width: int, height: int) -> np.ndarray:
    return np.asarray(_lettering(text).resize((width, height), Image.Resampling.BOX)) > 110
