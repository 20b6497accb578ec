"""What a part of a circuit takes, and the rules that several operators' costs have in common."""

import math
from typing import NamedTuple

from doomformer.circuit.bits import GAIN
from doomformer.circuit.netlist import BASE, LANE
from doomformer.circuit.wiring import CONVEYORS_A_STEP


class Cost(NamedTuple):
    dolls: float = 0
    steps: float = 0
    """Those that need a pair of lines."""
    counts: float = 0
    """The length of the lanes."""
    conveyors: float = 0
    scrollers: float = 0
    """The lines that make the conveyors."""
    sectors: float = 0

    def __add__(self, other: "Cost") -> "Cost":  # type: ignore[override]
        return Cost(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def __mul__(self, factor: float) -> "Cost":  # type: ignore[override]
        return Cost(*(factor * part for part in self))

    @property
    def lines(self) -> float:
        return 2 * self.steps + self.dolls + self.scrollers + self.sectors

    @property
    def weight(self) -> float:
        """All of it as so many steps, by the memory that it takes."""
        return self.lines / 2 + self.conveyors / CONVEYORS_A_STEP + 2 * self.dolls + self.sectors


def reading(levels: int, readers: float) -> Cost:
    """Of one value with so many thresholds. If many read it, they read its bits."""
    bits = levels.bit_length()
    if GAIN * (2 * levels + readers * bits) <= readers * levels:
        return Cost(dolls=bits, steps=2 * levels + readers * bits, counts=bits)
    return Cost(steps=readers * levels)


def holding(span: float, steps: float = 0) -> Cost:
    """What it takes to put a sum of so many steps into dolls, beyond those steps.

    Past one lane, the low parts of the weights are summed apart for each further digit, and divided.
    """
    if span <= LANE:
        return Cost(dolls=1, counts=span)
    digits, low = math.ceil(math.log(span / LANE, BASE)), min(span, steps * BASE / 4)
    again = steps * min(span / max(steps, 1) / BASE, 1)
    return Cost(
        1 + digits * (1 + low / LANE), digits * (again + low / BASE), digits * low + span / BASE**digits
    )
