"""The kinds of net that are fuzzed. Each draws a net, and a batch of so many inputs that it accepts."""

from collections.abc import Callable

from doomformer.arrays import Ints
from doomformer.nets.net import Net
from doomformer.verify.fuzz import (
    agents,
    circuits,
    conveyors,
    graphs,
    learners,
    machines,
    mlps,
    patched,
    sharing,
    spiking,
    transformers,
)
from doomformer.verify.fuzz.dice import Dice

Draw = Callable[[Dice, int], tuple[Net, Ints]]

KINDS: dict[str, Draw] = {
    "mlp": mlps.draw,
    "graph": graphs.draw,
    "transformer": transformers.draw,
    "patched": patched.draw,
    "circuit": circuits.draw,
    "spiking": spiking.draw,
    "perceptron": learners.draw_perceptron,
    "backprop": learners.draw_backprop,
    "counter": machines.draw_counter,
    "subleq": machines.draw_subleq,
    "conveyors": conveyors.draw,
    "sharing": sharing.draw,
    "ensemble": agents.draw_ensemble,
    "policy": agents.draw_policy,
}
