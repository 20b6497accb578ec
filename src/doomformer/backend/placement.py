"""Where each doll's lane lies. Lanes run west to east, layer after layer.

The first layers of a small net stand in columns before the gallery, at display scale. All others have one
unit a count, since a move costs the engine a step for every 15 units, in rows that fill the arena. A doll on
a conveyor has a fraction of a unit. Dolls that share their lines stand in columns, north of the rest.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from doomformer.arrays import Bools, Floats, Ints
from doomformer.backend.sharing import Sharing, share
from doomformer.circuit import Netlist
from doomformer.circuit.netlist import PORTABLE_LANE, places_in_runs
from doomformer.errors import RangeError

BLOCK = 128
"""The side of a blockmap cell. A moving doll looks at every line in the cells that it touches."""
MAX_WIDTH, MAX_DEPTH = 237 * BLOCK, 232 * BLOCK
"""Of the arena. The rest of the 32,000 units of each axis is for the rooms beside it."""
GZDOOM_MOVE = PORTABLE_LANE
_GZDOOM_ROUNDS_FROM = 720
CLEARANCE = 40
"""Between the ends of two lanes in a row. Dolls are 32 wide."""
_TIGHT_ROW = 36

DISPLAY_DOLLS, DISPLAY_LAYERS = 128, 8
"""The most that are on display."""
DISPLAY_SCALE, DISPLAY_LANE = 32, 384
"""A layer on display gets up to so many units a count, and so many for its lanes."""
LABEL = 72
"""The room for a doll's name, west of its lane."""
_COLUMN_ROWS, _DISPLAY_ROW, _FIRST_ROW = 10, 64, 224


_Number = TypeVar("_Number", int, Ints)


class Grid(NamedTuple):
    row: int
    """The distance between rows."""
    cell: int
    """Lanes take up whole multiples of this."""


TUNED = Grid(BLOCK, BLOCK)
"""No two lanes share a blockmap cell."""
GRIDS = (TUNED, Grid(64, 64), Grid(_TIGHT_ROW, 1))


class Patch(NamedTuple):
    """The ground on which the dolls of one value stand in its shape."""

    name: str
    dolls: Ints
    box: tuple[int, int, int, int]
    labelled: bool
    """Whether each lane has room for a name and a ruler."""


@dataclass(frozen=True, eq=False)
class Placement:
    """A doll with value v stands at x = zero + scale · v. The arena's south-west corner is (0, 0)."""

    zero: Ints
    y: Ints
    scale: Floats
    sharing: Sharing
    width: int
    depth: int
    front: tuple[int, int] = (0, 0)
    """The width and depth of the south-west corner, where the lanes are on display."""
    patches: tuple[Patch, ...] = ()

    def x(self, dolls: Ints | slice, values: Ints) -> Floats:
        return self.zero[dolls] + self.scale[dolls] * values


def place(netlist: Netlist, tuned: Bools | bool, display: bool) -> Placement:
    """What is not on display goes on the roomiest grid that fits. Only `tuned` dolls may share lines."""
    shown = _layers_on_display(netlist) if display else []
    sharing = share(netlist, tuned & ~np.isin(np.arange(netlist.size), np.concatenate([[], *shown])))
    front = _fill_columns(netlist, shown, sharing)
    others = np.flatnonzero(front.y == 0)
    if not others.size and front.depth:
        return front
    heights = np.bincount(sharing.column, minlength=netlist.size)
    others = others[heights[others] > 0]
    others = others[np.lexsort((netlist.layer[others], heights[others]))]
    for grid in GRIDS if np.any(tuned) else GRIDS[1:]:
        if placement := fill_rows(netlist, others, grid, front):
            return placement
    if shown:
        return place(netlist, tuned, display=False)
    length = int(((netlist.hi - netlist.lo) * netlist.units + CLEARANCE).sum())
    raise RangeError(
        f"the lanes of {netlist.size:,} dolls, {length:,} units in all, do not fit one map, which has "
        f"{MAX_DEPTH // grid.row} rows of {MAX_WIDTH:,}; use fewer neurons or smaller weights"
    )


def _layers_on_display(netlist: Netlist) -> list[Ints]:
    """The dolls of each layer, up to the first that has too many of them, or lanes too long to stretch."""
    layers: list[Ints] = []
    for layer in np.unique(netlist.layer)[:DISPLAY_LAYERS]:
        dolls = np.flatnonzero(netlist.layer == layer)
        if sum(map(len, layers)) + dolls.size > DISPLAY_DOLLS or _counts(netlist, dolls) > DISPLAY_LANE:
            break
        if netlist.grain[dolls].any():
            break
        layers.append(dolls)
    return layers


def _counts(netlist: Netlist, dolls: Ints) -> int:
    return int(netlist.hi[dolls].max() - netlist.lo[dolls].min())


def _fill_columns(netlist: Netlist, layers: list[Ints], sharing: Sharing) -> Placement:
    """The lanes of a column share one ruler. Dolls of other layers are left at y = 0."""
    zero, y, scale = np.zeros_like(netlist.lo), np.zeros_like(netlist.lo), netlist.units
    east = 0
    for dolls in layers:
        scale[dolls] = units = min(DISPLAY_LANE // max(_counts(netlist, dolls), 1), DISPLAY_SCALE)
        for column in np.array_split(dolls, -(-dolls.size // _COLUMN_ROWS)):
            zero[column] = east + LABEL + CLEARANCE - units * netlist.lo[column].min()
            y[column] = _FIRST_ROW + _DISPLAY_ROW * np.arange(column.size)
            east += LABEL + CLEARANCE + units * _counts(netlist, column) + CLEARANCE // 2
    width = max(round_up(east + CLEARANCE // 2, BLOCK), 4 * BLOCK)
    depth = round_up(int(y.max()) + BLOCK // 2, BLOCK) if layers else 0
    return Placement(zero + (width - east) // 2, y, scale, sharing, width, depth, (width, depth))


def fill_rows(netlist: Netlist, heads: Ints, grid: Grid, front: Placement) -> Placement | None:
    """`heads` are the first dolls of the columns. Most columns have no other."""
    column = front.sharing.column
    start, end = netlist.lo * front.scale, netlist.hi * front.scale
    np.minimum.at(start, column, start.copy())
    np.maximum.at(end, column, end.copy())
    lowest: Ints = np.floor(start[heads]).astype(np.int64)
    length: Ints = np.ceil(end[heads]).astype(np.int64) - lowest
    span = round_up(length + CLEARANCE, grid.cell)
    height = round_up((np.bincount(column)[heads] - 1) * _TIGHT_ROW + grid.row, grid.row)
    earliest = earliest_starts(length)
    square = math.isqrt(int(span @ height))
    least = max(square, int((earliest + span).max(initial=0)), 4 * int(earliest.max(initial=0)), front.width)

    for width in (min(round_up(least, BLOCK), MAX_WIDTH), MAX_WIDTH):
        west, south = np.empty_like(span), np.empty_like(span)
        cursor = row = top = 0
        for at, (first, extent, tall) in enumerate(np.transpose([earliest, span, height]).tolist()):
            cursor = max(cursor, first)
            if cursor + extent > width:
                cursor, row = first, top
            west[at], south[at] = cursor, row
            cursor, top = cursor + extent, max(top, row + tall)
        depth = front.depth + round_up(max(top, grid.row) + BLOCK // 2, BLOCK)
        if depth <= MAX_DEPTH:
            zero, y = front.zero.copy(), front.y.copy()
            zero[heads] = west + (span - length) // 2 - lowest
            y[heads] = front.depth + south + grid.row // 2
            order = np.argsort(column, kind="stable")
            y[order] = y[column[order]] + _TIGHT_ROW * places_in_runs(column[order])
            return replace(front, zero=zero[column], y=y, width=width, depth=depth)
    return None


def earliest_starts(lengths: Ints) -> Ints:
    """GZDoom rounds a long move in its last bit. The error survives only where x is smaller than the move."""
    rounded = (lengths >= _GZDOOM_ROUNDS_FROM) & (lengths <= GZDOOM_MOVE)
    return np.where(rounded, 1 << np.frexp(lengths)[1].astype(np.int64), 0)


def round_up(value: _Number, step: int) -> _Number:
    return -(-value // step) * step
