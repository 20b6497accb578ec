"""The invisible lines that dolls cross. They have no segs, so nothing draws them."""

import numpy as np

from doomformer.arrays import Bools, Floats, Ints
from doomformer.backend.placement import Placement
from doomformer.backend.port import UNIT
from doomformer.circuit import Netlist
from doomformer.circuit.netlist import Steps, run_starts
from doomformer.wad.plan import Sector
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Field, TextMap

_LINES_A_SECTOR = 30_000
"""The engine counts a sector's lines in 16 bits."""
_REACH = 8
"""How far a line runs north from its lane's centre line."""


class Triggers:
    """Lays lines whose sides belong to filler sectors like `floor`, which have no area of their own."""

    def __init__(self, textmap: TextMap, floor: Sector) -> None:
        self.textmap, self._floor = textmap, floor

    def lay(self, v1: Ints, v2: Ints, **fields: Field) -> None:
        filler = np.arange(v1.size) // _LINES_A_SECTOR
        first_side = self.textmap.count("sidedef")
        for _ in range(-(-v1.size // _LINES_A_SECTOR)):
            self.textmap.add("sidedef", sector=self.textmap.add("sector", **self._floor.fields()))
        side = first_side + filler
        self.textmap.add(
            "linedef", v1=v1, v2=v2, sidefront=side, sideback=side, twosided=True, playercross=True, **fields
        )

    def northward(self, x: Floats, y: Floats, **fields: Field) -> None:
        """Lines that fire once, when a doll at x is carried north past y."""
        first = self.textmap.add("vertex", x=np.add.outer(x, [-12, 12]).ravel(), y=np.repeat(y, 2))
        west = first + 2 * np.arange(x.size)
        self.lay(west, west + 1, **fields)

    def thresholds(
        self,
        placement: Placement,
        dolls: Ints,
        thresholds: Ints,
        rising: Bools,
        north: Ints | None = None,
        /,
        **fields: Field,
    ) -> None:
        """Lines that fire whenever a doll reaches a threshold or, where not `rising`, falls back below it.

        `north` has, for each doll, the y of the last lane that its lines run across.
        """
        starts = run_starts(dolls, thresholds)
        doll = dolls[starts]
        # Half a count short, on the engine's grid of 1 / 65,536.
        x = placement.x(doll, thresholds[starts]) - placement.scale[doll] * UNIT // 2 / UNIT
        ends = np.transpose([placement.y[doll], (placement.y if north is None else north)[doll] + _REACH])
        first = self.textmap.add("vertex", x=np.repeat(x, 2), y=ends.ravel())
        south = first + 2 * np.repeat(np.arange(starts.size), np.diff(starts, append=dolls.size))
        # A line fires from its front, which is on the right of the way from v1 to v2.
        self.lay(south + rising, south + ~rising, repeatspecial=True, firstsideonly=True, **fields)


def lay_steps(triggers: Triggers, netlist: Netlist, placement: Placement, tids: Ints) -> None:
    """Each step is two lines: one thrusts its target on the way up, the other takes that back."""
    pairs, rising = both_ways(placement.sharing.steps(netlist))
    north = placement.y.copy()
    np.maximum.at(north, placement.sharing.column, placement.y)
    fields = thrust(pairs.weight * placement.scale[pairs.dst], tids[pairs.dst])
    triggers.thresholds(placement, pairs.src, pairs.threshold, rising, north, **fields)


def both_ways(steps: Steps) -> tuple[Steps, Bools]:
    """Each step and its reverse, in the order of their places, and which of them are for the way up."""
    pairs = steps.pick(np.lexsort((steps.threshold, steps.src)).repeat(2))
    rising = np.arange(pairs.size) % 2 == 0
    return pairs._replace(weight=np.where(rising, pairs.weight, -pairs.weight)), rising


def thrust(force: Floats, tids: Ints) -> dict[str, Field]:
    """Eastward, and without the engine's speed limit."""
    return {"special": Special.THRUST_THING, "arg1": force.astype(np.int64), "arg2": 1, "arg3": tids}
