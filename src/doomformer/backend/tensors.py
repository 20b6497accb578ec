"""A placement for looking at: each input and named value stands in its own shape, near the gallery.

A picture or a feature map is upright for someone who faces north. The dolls in between, and values that take
too much room, go to the rows behind.
"""

import math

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

_LEAST_WIDTH, _MOST_WIDTH, _MOST_AREA = 1280, 9000, 40_000_000
_ASPECT = 3.0
"""The width over the depth of what fills the view from a desk."""
_MARGIN, _TITLE = 48, 112
_HIDDEN = 160
"""So much of the pit lies behind its edge, as seen from a desk."""
_MAP_LANE, _LABELLED_LANE, _OTHER_LANE = 12, 256, 128
"""Short lanes are stretched to these lengths."""
_MAP_ROW, _LABELLED_ROW, _OTHER_ROW = 48, 88, 44
_TIGHT_DOLLS = 20_000
"""Larger nets keep a blockmap cell for each lane, which is faster."""


def place_tensors(netlist: Netlist, tuned: bool) -> Placement:
    tensors = _tensors(netlist)
    labelled = sum(dolls.size for _, dolls in tensors) <= DISPLAY_DOLLS
    zero, y, scale = np.zeros_like(netlist.lo), np.zeros_like(netlist.lo), netlist.units
    area = sum(min(_area(netlist, dolls, labelled), _MOST_AREA // 8) for _, dolls in tensors)
    depth = max(math.isqrt(int(min(area, _MOST_AREA) / _ASPECT)), 10 * _LABELLED_ROW * labelled)
    depth = max([depth, *(dolls.shape[-2] * _MAP_ROW for _, dolls in tensors[:1] if dolls.ndim > 2)])

    patches: list[Patch] = []
    west, south, north, east = _MARGIN, _HIDDEN, _HIDDEN, 0
    for name, dolls in tensors:
        units = _scale(netlist, dolls, labelled)
        x, rise, width = _lay_out(netlist, dolls, units, depth, labelled)
        dolls, tall = dolls.ravel(), _TITLE + int(rise.max()) + _MARGIN
        lengths = np.ceil((netlist.hi - netlist.lo)[dolls] * units).astype(np.int64)
        first = int(max((earliest_starts(lengths) - x - netlist.lo[dolls] * units).max(), _MARGIN))
        wraps = max(west, first) + width > min(max(4.5 * depth, 3 * _LEAST_WIDTH), _MOST_WIDTH) and patches
        left, bottom = (first, north) if wraps else (max(west, first), south)
        if left + width > _MOST_WIDTH or max(east, left + width) * (bottom + tall) > _MOST_AREA:
            continue
        zero[dolls], y[dolls], scale[dolls] = left + x, bottom + _TITLE + rise, units
        patches.append(Patch(name, dolls, (left, bottom, left + width, bottom + tall), labelled))
        west, south = left + width + _MARGIN, bottom
        north, east = max(north, bottom + tall), max(east, west)

    # The values that a desk reads keep their own TIDs.
    named = np.zeros(netlist.size, bool)
    for value in (*netlist.inputs.values(), *netlist.values.values()):
        named[value.dolls] = True
    sharing = share(netlist, tuned & ~named)
    width = round_up(max(east, _LEAST_WIDTH), BLOCK)
    if shift := (width - east) // 2:
        zero += shift
        patches = [p._replace(box=(p.box[0] + shift, p.box[1], p.box[2] + shift, p.box[3])) for p in patches]
    size = width, round_up(north, BLOCK)
    front = Placement(zero, y, scale, sharing, *size, size, tuple(patches))
    heights = np.bincount(sharing.column, minlength=netlist.size)
    others = np.flatnonzero((y == 0) & (heights > 0))
    if not others.size:
        return front
    others = others[np.lexsort((netlist.layer[others], heights[others]))]
    for grid in GRIDS if tuned and netlist.size > _TIGHT_DOLLS else GRIDS[1:]:
        if placement := fill_rows(netlist, others, grid, front):
            return placement
    return place(netlist, tuned & ~named, display=False)


def _tensors(netlist: Netlist) -> list[tuple[str, Ints]]:
    """In the order of the layers. A value whose dolls also stand for others loses its shape."""
    tensors, taken = [], np.zeros(netlist.size, bool)
    for name, value in {**netlist.inputs, **netlist.values}.items():
        dolls = value.dolls[-1]
        if taken[dolls].any() or np.unique(dolls).size < dolls.size:
            dolls = dolls.ravel()[np.sort(np.unique(dolls, return_index=True)[1])]
            dolls = dolls[~taken[dolls]]
        if dolls.size and not (name.startswith("desk/") and name in netlist.inputs):
            tensors.append((name, dolls))
            taken[dolls] = True
    return sorted(tensors, key=lambda tensor: netlist.layer[tensor[1]].max())


def _scale(netlist: Netlist, dolls: Ints, labelled: bool) -> Floats:
    """A rider's is fixed by its belt."""
    lane = _MAP_LANE if dolls.ndim > 2 else _LABELLED_LANE if labelled else _OTHER_LANE
    dolls = dolls.ravel()
    counts = max(int(netlist.hi[dolls].max() - netlist.lo[dolls].min()), 1)
    return np.where(netlist.grain[dolls], netlist.units[dolls], np.clip(lane // counts, 1, DISPLAY_SCALE))


def _area(netlist: Netlist, dolls: Ints, labelled: bool) -> int:
    lanes = (netlist.hi - netlist.lo)[dolls.ravel()] * _scale(netlist, dolls, labelled)
    return int(dolls.size * (lanes.max() + CLEARANCE + LABEL * labelled) * _row(dolls, labelled))


def _row(dolls: Ints, labelled: bool) -> int:
    return _LABELLED_ROW if labelled else _MAP_ROW if dolls.ndim > 2 else _OTHER_ROW


def _lay_out(
    netlist: Netlist, dolls: Ints, units: Floats, depth: int, labelled: bool
) -> tuple[Ints, Ints, int]:
    """Each doll's zero and y from the south-west corner, and the width of them all."""
    pitch, index = _row(dolls, labelled), np.arange(dolls.size)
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
    starts, ends = (end[dolls.ravel()] * units for end in (netlist.lo, netlist.hi))
    # Lanes share a ruler, unless that would take far more room.
    if ends.max() - starts.min() < 1.5 * (ends - starts).max() + CLEARANCE:
        starts = np.full_like(starts, starts.min())
    starts = np.floor(starts)
    label = LABEL * labelled
    cell = math.ceil((ends - starts).max()) + CLEARANCE + label
    x = column * cell + label + CLEARANCE // 2 - starts.astype(np.int64)
    return x, (row.max() - row) * pitch, int(column.max() + 1) * cell
