"""How much of a map a run has put to the test."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Bools, Ints
from doomformer.backend.conveyors import planes_of
from doomformer.backend.placement import Placement
from doomformer.circuit import Conveyors, Netlist
from doomformer.nets.net import Values
from doomformer.runtime.brain import Brain

Track = Callable[[Iterator[Values], int], Iterable[Values]]
"""Wraps so many passes, to show progress."""


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @property
    def share(self) -> float:
        return self.count / self.total if self.total else 1.0

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,}"


@dataclass(frozen=True)
class Coverage:
    passes: int
    dolls: Share
    """Compared in every pass."""
    values: Share
    """Elements of named values, likewise."""
    moved: Share
    """Dolls that moved at all."""
    lines: Share
    """The lines that thrust, and that a doll crossed from the front. A shared one counts once."""
    lifts: Share
    """The lines that move a plane, and whose order it took."""
    conveyors: Share
    """Those whose floor moved."""

    def __str__(self) -> str:
        floors = f" Gave {self.lifts} orders to floors, which ran {self.conveyors} conveyors."
        return (
            f"Compared {self.dolls} dolls and {self.values} named values. "
            f"Moved {self.moved} dolls and crossed {self.lines} lines."
        ) + floors * bool(self.conveyors.total)


def untracked(passes: Iterator[Values], count: int) -> Iterable[Values]:
    return passes


def coverage(brain: Brain, x: ArrayLike, track: Track = untracked) -> Coverage:
    """Run a batch on a brain, checked as always, and count what it exercised."""
    netlist, placement, passes = brain.level.netlist, brain.level.placement, 0
    named = sum(value.lo.size for value in netlist.values.values())
    dolls, values = netlist.size, named
    rows = np.atleast_2d(brain.net.check(x))
    before = brain.session.simulator.values
    trail, floors = (
        _Trail(netlist, placement),
        [_Floors(netlist, placement, own) for own in netlist.conveyors],
    )
    for result in track(map(brain.run, rows), len(rows)):
        read = sum(value.size for value in result.values())
        dolls, values, passes = min(dolls, brain.info.checked - read), min(values, read), passes + 1
        # The pass was exact, so the simulator's dolls are DOOM's.
        after = brain.session.simulator.values
        trail.extend(before, after)
        for part in floors:
            part.extend(before, after)
        before = after
    carrying = sum(int(part.moved[part.matrix.weights.indices].sum()) for part in floors)
    return Coverage(
        passes,
        Share(dolls if passes else 0, netlist.size),
        Share(values if passes else 0, named),
        Share(int(trail.moved.sum()), netlist.size),
        trail.lines_crossed(),
        Share(sum(int(part.taken.sum()) for part in floors), sum(part.taken.size for part in floors)),
        Share(carrying, netlist.conveyor_count),
    )


class _Trail:
    """Every place with lines on it, column after column, and how often it was crossed in each direction."""

    def __init__(self, netlist: Netlist, placement: Placement) -> None:
        # The dolls of a column have one ruler, which reaches as far as any of them.
        column, length = placement.sharing.column, int(netlist.hi.max() - netlist.lo.min()) + 1
        self._origin, steps = column * length, placement.sharing.steps(netlist)
        self._places, self._lines = np.unique(self._origin[steps.src] + steps.threshold, return_counts=True)
        self._changes = np.zeros((2, self._places.size + 1), np.int64)
        self.moved = np.zeros(netlist.size, bool)

    def extend(self, before: Ints, after: Ints) -> None:
        self.moved |= before != after
        ends = np.searchsorted(self._places, self._origin + np.sort([before, after], 0), "right")
        eastward = (after > before).astype(np.int64)
        np.add.at(self._changes, (eastward, ends[0]), 1)
        np.add.at(self._changes, (eastward, ends[1]), -1)

    def lines_crossed(self) -> Share:
        crossed = (self._changes.cumsum(1)[:, :-1] > 0) @ self._lines
        return Share(int(crossed.sum()), 2 * int(self._lines.sum()))


class _Floors:
    """Which of a matrix's floors have moved, and which orders its planes took: westward, then eastward."""

    def __init__(self, netlist: Netlist, placement: Placement, matrix: Conveyors) -> None:
        self.matrix = matrix
        self.moved, self.taken = np.zeros(matrix.floors, bool), np.zeros((2, matrix.lifts.size), bool)
        self._same_plane = np.diff(planes_of(netlist, placement, matrix.lifts)) == 0

    def extend(self, before: Ints, after: Ints) -> None:
        self.moved |= self.matrix.heights(before) != self.matrix.heights(after)
        lifts = self.matrix.lifts
        was, now = (values[lifts.src] >= lifts.threshold for values in (before, after))
        # Of the lines that a doll crosses, a plane obeys only the furthest.
        west: Bools = was & ~now
        east: Bools = now & ~was
        west[1:] &= ~(west[:-1] & self._same_plane)
        east[:-1] &= ~(east[1:] & self._same_plane)
        self.taken |= [west, east]
