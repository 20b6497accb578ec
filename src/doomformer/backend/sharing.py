"""Lines and TIDs that several dolls have in common.

Dolls that get the same steps share a TID, so one line thrusts them all. Dolls that give the same steps stand
in a column, so one line runs across all their lanes. Neither changes a value or costs a tic.
"""

from typing import NamedTuple

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.backend.port import BATCH
from doomformer.circuit import Netlist, Steps
from doomformer.circuit.netlist import places_in_runs

TALLEST = 64
"""The most dolls in a column."""
_LONGEST = 2500
"""Of a lane in a column, in units, so that the column too is short enough for GZDoom."""
_WORTHWHILE = 4
"""The fewest steps that are worth sharing."""


class Sharing(NamedTuple):
    """Each array gives a doll for every doll: itself, or an earlier one that stands for it."""

    listens_to: Ints
    """Whose TID it takes."""
    column: Ints
    """Whose lines it crosses."""

    def steps(self, netlist: Netlist) -> Steps:
        """Those that need lines of their own."""
        src, _, dst, _ = netlist.steps
        own = (self.listens_to[dst] == dst) & (self.column[src] == src)
        return netlist.steps if own.all() else netlist.steps.pick(own)


def share(netlist: Netlist, allowed: Bools | bool = True) -> Sharing:
    every, (src, threshold, dst, weight) = np.arange(netlist.size), netlist.steps
    if not np.any(allowed):
        return Sharing(every, every)
    # A register gets a first push of its own, and a dump finds the first doll of each batch by its TID.
    may_listen = allowed & ~netlist.register & (every % BATCH != 0)
    listens_to = _first_alike(netlist, dst, (src, threshold, weight), may_listen, netlist.size)
    src, threshold, dst, weight = netlist.steps.pick(listens_to[dst] == dst)
    short = (netlist.hi - netlist.lo) * netlist.units <= _LONGEST
    return Sharing(listens_to, _first_alike(netlist, src, (dst, threshold, weight), allowed & short, TALLEST))


def _first_alike(netlist: Netlist, owner: Ints, columns: tuple[Ints, ...], allowed: Bools, most: int) -> Ints:
    """For each doll, the first of up to `most` that own the same rows. Rows are told apart by a hash."""
    hashes = np.zeros(owner.size, np.uint64)
    for column in columns:
        hashes = _mixed(hashes + column.view(np.uint64))
    signature = _mixed(netlist.grain.view(np.uint64))
    np.add.at(signature, owner, hashes)
    (dolls,) = (allowed & (np.bincount(owner, minlength=netlist.size) >= _WORTHWHILE)).nonzero()
    dolls = dolls[np.argsort(signature[dolls], kind="stable")]
    place = places_in_runs(signature[dolls].view(np.int64))
    first = np.arange(netlist.size)
    first[dolls] = dolls[np.arange(dolls.size) - place % most]
    return first


def _mixed(numbers: np.ndarray) -> np.ndarray:
    for odd in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        numbers = (numbers + np.uint64(1)) * np.uint64(odd)
        numbers ^= numbers >> np.uint64(29)
    return numbers
