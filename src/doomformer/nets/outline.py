"""The size of a net's circuit, reckoned without building it, for nets that would take long to build."""

from typing import *


class Block(NamedTuple):
    """A part of a circuit that reads the parts before it."""

    dolls: float
    steps: float
    counts: float
    """The length of its lanes."""
    reads: float = 0
    """The dolls before it that all of it reads."""
    crossed: float = 0.4
    """The share of its steps that a pass on random inputs crosses."""
    shared: bool = False
    """Whether its tiles are alike, within it and in every block that equals it."""


def outline(n, w="auto"):
    return []


def total_steps(b):
    return 0
