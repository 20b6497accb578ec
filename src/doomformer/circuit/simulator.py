"""The netlist's meaning, tic by tic, in NumPy. Every doll in DOOM is compared with it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Netlist, Steps


class _Fan:
    """The steps into a run of dolls, as a sparse matrix over the comparisons that they share."""

    def __init__(self, netlist: Netlist, steps: Steps, dolls: slice) -> None:
        place = steps.threshold - netlist.lo[steps.src]
        places = int(place.max(initial=0)) + 1
        shared, column = np.unique(steps.src * places + place, return_inverse=True)
        self.dolls = dolls
        self._src = shared // places
        self._threshold = shared % places + netlist.lo[self._src]
        shape = (dolls.stop - dolls.start, shared.size)
        self._weights = sparse.csr_array((steps.weight, (steps.dst - dolls.start, column)), shape=shape)

    def __call__(self, values: Ints) -> Ints:
        totals: Ints = self._weights @ (values[self._src] >= self._threshold)
        return totals


class Simulator:
    """One running circuit. `values` has an entry a doll, and is a new array after each tic."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        ahead = netlist.steps.src < netlist.steps.dst
        forward, backward = netlist.steps.pick(ahead), netlist.steps.pick(~ahead)
        self._stages = _stages(netlist, forward)
        self._feedback = _Fan(netlist, backward, slice(0, netlist.size)) if backward.size else None
        self._at_rest = netlist.rest - forward.totals(netlist.rest)
        self.reset()

    def reset(self) -> None:
        self.values = self.netlist.rest
        self._carried = self._at_rest

    def tic(self, input_digits: Ints) -> Ints:
        """Run one tic with the input dolls at these values, and give the value of every doll."""
        values = self._carried.copy()
        values[self.netlist.input_dolls] = input_digits
        for stage in self._stages:
            values[stage.dolls] += stage(values)
        self._carried = self.netlist.bias
        if self._feedback:
            self._carried = self._carried + self._feedback(values)
        if self.netlist.conveyors:
            self._carried = self._carried + self.netlist.carried(values)
        self.values = values
        return values

    def run(self, x: Ints) -> Ints:
        """One whole pass on a flat vector of inputs."""
        digits = self.netlist.input_digits(x)
        for _ in range(self.netlist.tics):
            self.tic(digits)
        return self.values


def one_pass_on(netlist: Netlist, dolls: Ints) -> Ints:
    """The dolls a pass after they had these values, if the inputs stay: the registers have moved on."""
    simulator, inputs = Simulator(replace(netlist, rest=dolls)), dolls[netlist.input_dolls]
    simulator.tic(inputs)  # in a first tic the registers stand still
    return [simulator.tic(inputs) for _ in range(netlist.tics)][-1]


def independent_runs(size: int, src: Ints, dst: Ints) -> list[int]:
    """The bounds of runs of dolls that do not read each other, after the first dolls, which read nothing."""
    latest = np.full(size, -1)
    np.maximum.at(latest, dst, src)
    starts = [0]
    for doll, source in enumerate(latest.tolist()):
        if source >= starts[-1]:
            starts.append(doll)
    return [*starts[1:], size]


def _stages(netlist: Netlist, forward: Steps) -> list[_Fan]:
    return [
        _Fan(netlist, forward.pick(slice(*np.searchsorted(forward.dst, run))), slice(*run))
        for run in pairwise(independent_runs(netlist.size, forward.src, forward.dst))
    ]
