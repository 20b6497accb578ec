"""What is wrong with a map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doomformer.arrays import Ints

_SHOWN = 5


@dataclass(frozen=True)
class Finding:
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


class Findings(list[Finding]):
    def add(self, rule: str, message: str) -> None:
        self.append(Finding(rule, message))

    def each(self, rule: str, wrong: NDArray[Any], describe: Callable[[int], str]) -> None:
        """One finding for each of the first few places where `wrong` is true, and one for all the rest."""
        (places,) = wrong.nonzero()
        for place in places[:_SHOWN].tolist():
            self.add(rule, describe(place))
        if places.size > _SHOWN:
            self.add(rule, f"and {places.size - _SHOWN:,} more like that")

    def lines(self, rule: str, lines: Ints, fault: str) -> None:
        """All these lines have the same fault."""
        self.each(rule, np.ones(lines.size), lambda at: f"line {lines[at]} {fault}")
