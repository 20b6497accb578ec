"""The museum's net, which reads a seven-segment digit and can have one weight changed as it runs."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, ops
from doomformer.nets.custom import CircuitNet
from doomformer.nets.net import Values
from doomformer.world.art import SEGMENTS

LETTERS = "abcdefg"
MUTANT = 7
"""The digit whose weight from segment a can be turned."""
LABELS = {
    "pad": [f"pad {letter}" for letter in LETTERS],
    "score": [f"digit {digit}" for digit in range(10)],
    "gap": [f"{digit} trails" for digit in range(10)],
    "y": [f"{digit} wins" for digit in range(10)],
}
"""What the floor calls each doll."""


def lit(segments: str) -> Ints:
    return np.array([letter in segments for letter in LETTERS], np.int64)


PATTERNS = np.array([lit(segments) for segments in SEGMENTS])


def reader() -> CircuitNet:
    circuit = Circuit()
    pads, mutate = circuit.input("pad", 7, 0, 1), circuit.input("mutate", (), 0, 1)
    circuit.layer("gate")
    gate = circuit.name("gate", pads[0] + mutate)
    # A segment of the digit weighs +1 and any other −1. At 2, the gate takes 2 off one weight.
    circuit.layer("scores")
    matches = (2 * PATTERNS - 1) @ pads + (1 - PATTERNS).sum(1)
    change = ops.at_least(gate, 2) * -2 * (np.arange(10) == MUTANT)
    scores = circuit.name("score", (matches + change).assume(-1, 7))
    circuit.layer("best score")
    best = circuit.name("best", ops.largest(scores))
    circuit.layer("points behind")
    leads = 1 - ops.at_least(circuit.name("gap", (best - scores).assume(0, 8)), 1)
    circuit.layer("tie break")
    first = ops.at_least(leads - np.tri(10, k=-1, dtype=np.int64) @ leads, 1)
    circuit.layer("winner")
    circuit.name("y", first)
    return CircuitNet(circuit, _by_the_rules)


def _by_the_rules(inputs: Values, registers: Values) -> Values:
    """A point for each segment that matches. Mutated, a lit segment a costs the mutant a point instead."""
    gate = inputs["pad"][0] + inputs["mutate"]
    scores = (inputs["pad"] == PATTERNS).sum(1)
    scores[MUTANT] -= 2 * (gate == 2)
    winner = (np.arange(10) == scores.argmax()).astype(np.int64)
    return {"gate": gate, "score": scores, "best": scores.max(), "gap": scores.max() - scores, "y": winner}
