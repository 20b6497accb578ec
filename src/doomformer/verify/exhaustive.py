"""Runs that leave nothing out: every input of a small net, and every position of the longest lane."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from doomformer.arrays import INT32_MAX, INT32_MIN, Ints
from doomformer.circuit import LANE, Circuit, Netlist
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.circuit.conveyors import MAX_WEIGHT, Sums
from doomformer.circuit.netlist import MAX_CARRY, MAX_HEIGHT
from doomformer.errors import InputError, RangeError
from doomformer.nets.custom import CircuitNet
from doomformer.nets.mlp import MLP
from doomformer.nets.net import Net
from doomformer.runtime.compiling import compile
from doomformer.verify.coverage import Coverage, Track, coverage, untracked

MAX_CLASSES = 1_000_000


@dataclass(frozen=True)
class Exhaustive:
    classes: int
    """Of inputs, or the positions of the lane."""
    coverage: Coverage


def verify_every_input(
    net: Net, opt: int = DEFAULT_OPT, track: Track = untracked, weights: Weights = "auto"
) -> Exhaustive:
    """Any difference raises MismatchError."""
    with compile(net, opt, weights=weights, mode="map") as brain:
        rows = input_classes(net, brain.netlist)
        # There and back again, since the way down has lines of its own.
        return Exhaustive(len(rows), coverage(brain, np.concatenate([rows, rows[-2::-1]]), track))


def input_classes(net: Net, netlist: Netlist) -> Ints:
    """One input from each class that the net cannot tell apart."""
    if netlist.stateful:
        raise InputError(
            "this net has state, so no list of inputs covers it; use `verify --extract` or `fuzz`"
        )
    if isinstance(net, MLP):
        rises = net.thresholds[0]
        rises = np.append(rises, 1 - rises) if net.signed_input else rises
        choices = [np.unique(np.append(rises, INT32_MIN).clip(INT32_MIN, INT32_MAX))] * net.input_size
        counts = [choices[0].size] * net.input_size
    else:
        ends = [
            end for port in netlist.inputs.values() for end in zip(port.lo.flat, port.hi.flat, strict=True)
        ]
        counts = [int(hi - lo + 1) for lo, hi in ends]
        choices = [np.arange(lo, hi + 1) for lo, hi in ends if math.prod(counts) <= MAX_CLASSES]
    if (classes := math.prod(counts)) > MAX_CLASSES:
        raise RangeError(
            f"the net has about 10^{math.log10(classes):.0f} classes of input and `verify` runs up to "
            f"{MAX_CLASSES:,}; check its map with `verify --extract`"
        )
    rows = np.empty((classes, len(choices)), np.int64)
    for place, values in enumerate(choices):
        rows[:, place] = values[np.arange(classes) // math.prod(counts[:place]) % values.size]
    return rows


def sweep_lane(
    opt: int = DEFAULT_OPT, track: Track = untracked, length: int = LANE, weights: Weights = "auto"
) -> Exhaustive:
    """A doll takes the longest lane count by count and back, then in one leap, and a second mirrors it.

    With conveyors it takes a floor to every height, which carries the second nearly as far as any can.
    """
    circuit = Circuit()
    if weights == "conveyors":
        length = min(length, MAX_HEIGHT)
        x, gain = circuit.input("x", 1, 0, length), min(MAX_CARRY // length, MAX_WEIGHT)
        circuit.name("y", Sums(x, sparse.csr_array([[-gain]]), np.array([length])))
    else:
        gain = 1
        circuit.name("y", length - circuit.input("x", 1, 0, length))
    net = CircuitNet(circuit, lambda inputs, _: {"y": length - gain * inputs["x"]})
    there = np.arange(length + 1)
    with compile(net, opt) as brain:
        return Exhaustive(
            there.size, coverage(brain, np.concatenate([there, there[-2::-1], [length, 0]])[:, None], track)
        )
