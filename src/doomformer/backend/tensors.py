"""A placement for looking at: each input and named value stands in its own shape, near the gallery.

A picture or a feature map is upright for someone who faces north. The dolls in between, and values that take
too much room, go to the rows behind.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.backend.placement import (
    BLOCK,
    CLEARANCE,
    DISPLAY_DOLLS,
    DISPLAY_SCALE,
    GRIDS,
    LABEL,
    Patch,
    Placement,
    earliest_starts,
    fill_rows,
    place,
    round_up,
)
from doomformer.backend.sharing import share
from doomformer.circuit import Netlist

_LEAST_WIDTH, _MOST_AREA, _LONGEST_LANE = 1280, 20_000_000, 2048
_DEPTHS, _WIDTHS = (400, 700, 1000, 1400, 2000, 2800), (1500, 2000, 2600, 3400, 4400, 5600, 7000, 9000)
"""Those that are tried, for a row of values."""
_MARGIN, _TITLE = 48, 112
_LOWEST_EYE, _HIGHEST_EYE, _MOST_DEPTH = 480, 3000, 27_000
"""The rest of a map's length is for the way to a tower that high."""
_HIDDEN = 160
"""So much of the pit lies behind its edge, as seen from a desk."""
_MAP_LANE, _LABELLED_LANE, _OTHER_LANE = 12, 256, 128
"""Short lanes are stretched to these lengths."""
_LABELLED_ROW, _ROW = 88, 48
"""All rows of a map are equally far apart, so that `lint` can tell whose each line is."""
_BACKSTAGE = "noise", "desk/hold"
"""Inputs that say nothing of the net."""
_SMALLEST_PICTURE = 7
_TIGHT_DOLLS = 20_000
"""Larger nets keep a blockmap cell for each lane, which is faster."""


class _Block(NamedTuple):
    """A value's lanes, from the south-west corner of its patch."""

    name: str
    dolls: Ints
    scale: Floats
    zero: Ints
    y: Ints
    width: int
    depth: int
    earliest: int
    """The least x at which GZDoom can have that corner."""


def eye_height(width: int, depth: int) -> int:
    """Above the floor, from which so much ground fills the view below a desk's board."""
    return min(max(depth * 5 // 9, width * 2 // 7, _LOWEST_EYE), _HIGHEST_EYE)


def place_tensors(netlist: Netlist, tuned: bool) -> Placement:
    tensors = _tensors(netlist)
    labelled = sum(dolls.size for _, dolls in tensors) <= DISPLAY_DOLLS
    labelled &= all(dolls.ndim < 3 for _, dolls in tensors)
    tensors = _affordable(netlist, tensors, labelled)
    layouts = [
        _shelve(blocks, width)
        for depth in _DEPTHS[labelled:]
        for blocks in [[_lay_out(netlist, name, dolls, depth, labelled) for name, dolls in tensors]]
        for width in _WIDTHS
    ]
    _, shelved = min(layouts, key=lambda layout: layout[0])
    zero, y, scale = np.zeros_like(netlist.lo), np.zeros_like(netlist.lo), netlist.units
    patches = []
    for block, west, south in shelved:
        zero[block.dolls], y[block.dolls], scale[block.dolls] = (
            west + block.zero,
            south + block.y,
            block.scale,
        )
        box = west, south, west + block.width, south + block.depth
        patches.append(Patch(block.name, block.dolls, box, labelled))

    # The values that a desk reads keep their own TIDs.
    named = np.zeros(netlist.size, bool)
    for value in (*netlist.inputs.values(), *netlist.values.values()):
        named[value.dolls] = True
    sharing = share(netlist, tuned & ~named)
    east, north = (max((patch.box[side] for patch in patches), default=0) for side in (2, 3))
    size = round_up(max(east + _MARGIN, _LEAST_WIDTH), BLOCK), round_up(north, BLOCK)
    front = Placement(zero, y, scale, sharing, *size, size, tuple(patches))
    heights = np.bincount(sharing.column, minlength=netlist.size)
    others = np.flatnonzero((y == 0) & (heights > 0))
    if not others.size:
        return front
    others = others[np.lexsort((netlist.layer[others], heights[others]))]
    for grid in GRIDS if tuned and netlist.size > _TIGHT_DOLLS else GRIDS[1:]:
        if (placement := fill_rows(netlist, others, grid, front)) and placement.depth <= _MOST_DEPTH:
            return placement
    return place(netlist, tuned & ~named, display=False)


def as_picture(netlist: Netlist) -> Netlist | None:
    """With its one flat input in the shape of a square picture, if that input could be one."""
    if len(netlist.inputs) != 1:
        return None
    ((name, port),) = netlist.inputs.items()
    side = math.isqrt(port.dolls[0].size)
    if port.dolls.shape[1:] != (side * side,) or side < _SMALLEST_PICTURE:
        return None
    return replace(netlist, inputs={name: replace(port, dolls=port.dolls.reshape(-1, 1, side, side))})


def _tensors(netlist: Netlist) -> list[tuple[str, Ints]]:
    """In the order of the layers. A value whose dolls also stand for others loses its shape."""
    tensors, taken = [], np.zeros(netlist.size, bool)
    for name, value in {**netlist.inputs, **netlist.values}.items():
        dolls = value.dolls[-1]
        if taken[dolls].any() or np.unique(dolls).size < dolls.size:
            dolls = dolls.ravel()[np.sort(np.unique(dolls, return_index=True)[1])]
            dolls = dolls[~taken[dolls]]
        if dolls.size and name not in _BACKSTAGE:
            tensors.append((name, dolls))
            taken[dolls] = True
    return sorted(tensors, key=lambda tensor: netlist.layer[tensor[1]].max())


def _scale(netlist: Netlist, dolls: Ints, labelled: bool) -> Floats:
    """A rider's is fixed by its belt."""
    lane = _MAP_LANE if dolls.ndim > 2 else _LABELLED_LANE if labelled else _OTHER_LANE
    dolls = dolls.ravel()
    counts = max(int(netlist.hi[dolls].max() - netlist.lo[dolls].min()), 1)
    return np.where(netlist.grain[dolls], netlist.units[dolls], np.clip(lane // counts, 1, DISPLAY_SCALE))


def _affordable(netlist: Netlist, tensors: list[tuple[str, Ints]], labelled: bool) -> list[tuple[str, Ints]]:
    """The smallest, as far as there is room, and none that would make all others small."""
    blocks = [_lay_out(netlist, name, dolls, _DEPTHS[-1], labelled) for name, dolls in tensors]
    areas = np.array([block.width * block.depth for block in blocks], np.int64)
    order = np.argsort(areas, kind="stable")
    fitting = order[np.cumsum(areas[order]) <= _MOST_AREA]
    return [
        (name, dolls)
        for at, (name, dolls) in enumerate(tensors)
        if at in fitting
        and blocks[at].width <= _WIDTHS[-1]
        and ((netlist.hi - netlist.lo) * netlist.units)[dolls].max() <= _LONGEST_LANE
    ]


def _shelve(blocks: list[_Block], most: int) -> tuple[int, list[tuple[_Block, int, int]]]:
    """In rows of up to a width, each centred. Gives how poor the view is, and each block's corner."""
    rows: list[list[_Block]] = []
    for block in blocks:
        if not rows or sum(own.width + _MARGIN for own in rows[-1]) + block.width > most:
            rows.append([])
        rows[-1].append(block)
    widths = [sum(block.width + _MARGIN for block in row) + _MARGIN for row in rows]
    shelved, south, widest = [], _HIDDEN, max([*widths, _LEAST_WIDTH])
    for row, width in zip(rows, widths, strict=True):
        west = (widest - width) // 2 + _MARGIN
        for block in row:
            shelved.append((block, west, south))
            west += block.width + _MARGIN
        south += max(block.depth for block in row)
    shift = max([0, *(block.earliest - west for block, west, _ in shelved)])
    cost = eye_height(widest, south) * (5 + len(rows))  # one row reads best
    return cost, [(block, west + shift, south) for block, west, south in shelved]


def _lay_out(netlist: Netlist, name: str, dolls: Ints, depth: int, labelled: bool) -> _Block:
    units, index = _scale(netlist, dolls, labelled), np.arange(dolls.size)
    pitch = _LABELLED_ROW if labelled else _ROW
    most = max(depth // pitch, 1)
    if dolls.ndim > 2:  # maps, with an empty row or column between two
        height, width = dolls.shape[-2:]
        stacked = min(max(round(most / (height + 1)), 1), dolls.size // (height * width))
        across, down = np.divmod(index // (height * width), stacked)
        column, row = across * (width + 1) + index % width, down * (height + 1) + index // width % height
    elif dolls.ndim == 2 and dolls.shape[1] <= most:
        column, row = np.divmod(index, dolls.shape[1])
    else:
        column, row = np.divmod(index, -(-dolls.size // -(-dolls.size // most)))
    dolls = dolls.ravel()
    starts, ends = netlist.lo[dolls] * units, netlist.hi[dolls] * units
    earliest = earliest_starts(np.ceil(ends - starts).astype(np.int64))
    # Lanes share a ruler, unless that would take far more room.
    shares = ends.max() - starts.min() < 1.25 * (ends - starts).max() + CLEARANCE
    west, label = np.floor(starts.min() if shares else starts).astype(np.int64), LABEL * labelled
    cell = math.ceil((ends - west).max()) + CLEARANCE + label
    zero, y = column * cell + label + CLEARANCE // 2 - west, _TITLE + (row.max() - row) * pitch
    size = int(column.max() + 1) * cell, int(y.max()) + _MARGIN
    return _Block(name, dolls, units, zero, y, *size, math.ceil((earliest - zero - starts).max()))
