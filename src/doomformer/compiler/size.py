"""The counts that a map's memory and time follow from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.backend.placement import BLOCK
from doomformer.backend.sharing import share
from doomformer.backend.tids import CHAINS
from doomformer.circuit import Conveyors, Netlist, Steps
from doomformer.circuit.netlist import run_starts

_RADIUS = 16
"""Of a doll. The engine splits a move into strides of about this length."""


class Traffic(NamedTuple):
    """What happens in an average pass."""

    written: float = 0
    """Inputs that change."""
    thrusts: float = 0
    links: float = 0
    """Dolls that the thrusts walk past in their TID chains."""
    strides: float = 0
    touched: float = 0
    """Lines under a doll at the end of a stride."""
    searched: float = 0
    """Lines in the blockmap cells that a stride ends in."""
    orders: float = 0
    """Lines crossed that move a plane."""


@dataclass(frozen=True)
class MapSize:
    dolls: int
    lines: int
    counts: int
    """The length of all lanes."""
    traffic: Traffic = Traffic()  # noqa: RUF009
    tics: int = 1
    conveyors: int = 0
    sectors: int = 0
    """The belts, controls and planes."""
    scrollers: int = 0
    """Those of the lines that make conveyors."""


def size_of(netlist: Netlist, passes: Sequence[Ints] = ()) -> MapSize:
    """`passes` are the values of all dolls after each of some passes in a row."""
    steps, matrices = share(netlist).steps(netlist), netlist.conveyors
    traffic = _traffic(netlist, steps, passes) if len(passes) > 1 else Traffic()
    scrollers = sum(map(_scroller_lines, matrices))
    planes = sum(run_starts(matrix.lifts.dst, matrix.lifts.src).size for matrix in matrices)
    lines = 2 * steps.size + netlist.size + scrollers + planes
    return MapSize(
        dolls=netlist.size,
        lines=lines + sum(2 * (matrix.lifts.size + matrix.riders.size) for matrix in matrices),
        counts=int((netlist.hi - netlist.lo) @ netlist.units),
        traffic=traffic,
        tics=netlist.tics,
        conveyors=netlist.conveyor_count,
        sectors=planes + sum(sum(matrix.weights.shape) for matrix in matrices),
        scrollers=scrollers,
    )


def _scroller_lines(matrix: Conveyors) -> int:
    """One for each weight that a floor has. A large matrix is judged by some of its floors."""
    some = matrix.weights[:, :: max(matrix.weights.nnz // 200_000, 1)].tocoo()
    distinct = np.unique((some.col.astype(np.int64) << 32) + some.data).size
    return int(distinct * matrix.weights.nnz / max(some.nnz, 1))


def _traffic(netlist: Netlist, laid: Steps, passes: Sequence[Ints]) -> Traffic:
    # All lanes end to end, so that one running count tells how many lines lie between any two places.
    units, lifts = netlist.units, Steps.join(matrix.lifts for matrix in netlist.conveyors)
    room = (netlist.hi - netlist.lo) * units + 2 * BLOCK
    zero = np.cumsum(room) - room + BLOCK - netlist.lo * units
    thrusting, lifting = (
        np.sort(zero[own.src] + own.threshold * units[own.src]) for own in (netlist.steps, lifts)
    )

    def between(places: Floats, low: Floats, high: Floats) -> Ints:
        return places.searchsorted(high, "right") - places.searchsorted(low, "right")

    def near(low: Floats, high: Floats, margin: int) -> Ints:
        return between(thrusting, low - margin, high + margin) + between(lifting, low - margin, high + margin)

    # `allocate_tids` gives a doll a chain whose length goes inversely with the root of its steps.
    fed = np.bincount(laid.dst, minlength=netlist.size) + 1
    chain = np.sqrt(fed).sum() ** 2 / fed.sum() / CHAINS
    rows = []
    for before, after in pairwise(passes):
        moved = before != after
        low, high = ((zero + units * end(before, after))[moved] for end in (np.minimum, np.maximum))
        strides, thrusts = 1 + (high - low) // _RADIUS, between(thrusting, low, high).sum()
        touched = 2 * near(low, high, _RADIUS) @ strides.clip(max=2)
        searched = 2 * near(low, high, BLOCK // 2) @ strides.clip(max=BLOCK // _RADIUS)
        written, orders = moved[netlist.input_dolls].sum(), between(lifting, low, high).sum()
        rows.append([written, thrusts, thrusts * chain, strides.sum(), touched, searched, orders])
    return Traffic(*np.mean(rows, 0).tolist())
