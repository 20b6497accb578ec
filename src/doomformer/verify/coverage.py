"""How much of a map a run has put to the test."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import Netlist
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
    """The circuit's lines that a doll crossed from the front."""

    def __str__(self) -> str:
        return (
            f"Compared {self.dolls} dolls and {self.values} named values. "
            f"Moved {self.moved} dolls and crossed {self.lines} lines."
        )


def untracked(passes: Iterator[Values], count: int) -> Iterable[Values]:
    return passes


def coverage(brain: Brain, x: ArrayLike, track: Track = untracked) -> Coverage:
    """Run a batch on a brain, checked as always, and count what it exercised."""
    netlist, passes = brain.netlist, 0
    named = sum(value.lo.size for value in netlist.values.values())
    dolls, values = netlist.size, named
    rows = np.atleast_2d(brain.net.check(x))
    before = brain.session.simulator.values
    trail = _Trail(netlist)
    for result in track(map(brain.run, rows), len(rows)):
        read = sum(value.size for value in result.values())
        dolls, values, passes = min(dolls, brain.info.checked - read), min(values, read), passes + 1
        # The pass was exact, so the simulator's dolls are DOOM's.
        trail.extend(before, before := brain.session.simulator.values)
    return Coverage(
        passes,
        Share(dolls if passes else 0, netlist.size),
        Share(values if passes else 0, named),
        Share(int(trail.moved.sum()), netlist.size),
        Share(trail.lines_crossed(), 2 * netlist.steps.size),
    )


class _Trail:
    """Every place with lines on it, lane after lane, and how often it was crossed in each direction."""

    def __init__(self, netlist: Netlist) -> None:
        length = netlist.hi - netlist.lo + 1
        self._origin = np.cumsum(length) - length - netlist.lo
        steps = netlist.steps
        self._places, self._lines = np.unique(self._origin[steps.src] + steps.threshold, return_counts=True)
        self._changes = np.zeros((2, self._places.size + 1), np.int64)
        self.moved = np.zeros(netlist.size, bool)

    def extend(self, before: Ints, after: Ints) -> None:
        self.moved |= before != after
        ends = np.searchsorted(self._places, self._origin + np.sort([before, after], 0), "right")
        eastward = (after > before).astype(np.int64)
        np.add.at(self._changes, (eastward, ends[0]), 1)
        np.add.at(self._changes, (eastward, ends[1]), -1)

    def lines_crossed(self) -> int:
        return int(((self._changes.cumsum(1)[:, :-1] > 0) @ self._lines).sum())
