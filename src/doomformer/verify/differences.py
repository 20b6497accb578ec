"""Two circuits on the same dolls, compared in the net's own terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit import Conveyors, Netlist, Steps
from doomformer.circuit.netlist import run_starts

MAX_LISTED = 1000


@dataclass(frozen=True)
class Difference:
    """The weight from `source` to `target` at some of its thresholds, or with no source a constant.

    A conveyor's weight has no thresholds.
    """

    what: str
    target: str
    in_map: float
    in_net: int
    source: str | None = None
    thresholds: tuple[int, ...] = ()

    def __str__(self) -> str:
        subject = f"the {self.what} of {self.target}"
        if self.source:
            subject = f"the {self.what} from {self.source} to {self.target}"
        if self.thresholds:
            marks = ", ".join(map(str, self.thresholds[:6])) + ", ..." * (len(self.thresholds) > 6)
            subject += f" at threshold {marks}"
        return f"{subject} is {self.in_map} in the map and {self.in_net} in the net"


class Names:
    """What a user would call each doll, and each floor. Floors are numbered on from the dolls."""

    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist

    @cached_property
    def named(self) -> dict[int, str]:
        names = {}
        for name, value in (*self._netlist.inputs.items(), *self._netlist.values.items())[::-1]:
            for (digit, *at), doll in np.ndenumerate(value.dolls):
                names[int(doll)] = f"digit {digit} of " * (len(value.dolls) > 1) + f"{name}{at or ''}"
        return names

    def __getitem__(self, doll: int) -> str:
        if doll >= self._netlist.size:
            return f"the floor of {self.floor(doll - self._netlist.size)}"
        if doll in self.named:
            return self.named[doll]
        if len(sources := self._sources(doll)) == 1 and sources[0] in self.named:
            return f"{self.named[sources[0]]} (by way of doll {doll})"
        return self._netlist.describe(doll)

    def rider(self, doll: int) -> str:
        """By the named value that its belt carries."""
        return self._carried.get(doll) or self[doll]

    def floor(self, floor: int) -> str:
        """By the nearest named value that it comes from, if there is only one."""
        pending, seen, names = [self._netlist.size + floor], set[int](), set[str]()
        while pending and len(names) < 2:
            if name := self._carried.get(doll := pending.pop()) or self.named.get(doll):
                names.add(name.rpartition(" of ")[2] if name.startswith("digit ") else name)
            elif doll not in seen:
                seen.add(doll)
                pending += self._sources(doll)
        return names.pop() if len(names) == 1 else f"control {floor}"

    @cached_property
    def _carried(self) -> dict[int, str]:
        matrix = as_one_matrix(self._netlist)
        belts = dict(zip(matrix.riders.tolist(), matrix.belts.tolist(), strict=True))
        names = {belt: self.named[rider] for rider, belt in belts.items() if rider in self.named}
        return {rider: names[belt] for rider, belt in belts.items() if belt in names}

    @cached_property
    def _steps(self) -> Steps:
        return steps_and_lifts(self._netlist)

    def _sources(self, doll: int) -> list[int]:
        sources = self._steps.src[slice(*self._steps.dst.searchsorted([doll, doll + 1]))]
        return list(dict.fromkeys(sources.tolist()))


def as_one_matrix(netlist: Netlist) -> Conveyors:
    """All its floors and belts, end to end."""
    none = np.empty(0, np.int64)
    matrices = [Conveyors(Steps.join([]), sparse.csr_array((0, 0)), none, none), *netlist.conveyors]
    lifts, belts, (first_belt, first_floor) = [], [], (0, 0)
    for matrix in matrices:
        lifts.append(matrix.lifts._replace(dst=first_floor + matrix.lifts.dst))
        belts.append(first_belt + matrix.belts)
        first_belt, first_floor = first_belt + matrix.weights.shape[0], first_floor + matrix.floors
    weights = sparse.block_diag([matrix.weights for matrix in matrices], "csr")
    riders = np.concatenate([matrix.riders for matrix in matrices])
    return Conveyors(Steps.join(lifts), weights, riders, np.concatenate(belts))


def steps_and_lifts(netlist: Netlist) -> Steps:
    """Merged, with the floors numbered on from the dolls."""
    if not netlist.conveyors:
        return netlist.steps
    lifts = as_one_matrix(netlist).lifts
    return Steps.join([netlist.steps, lifts._replace(dst=netlist.size + lifts.dst)])


def changed_conveyors(in_map: Netlist, in_net: Netlist, names: Names) -> list[Difference]:
    """Both have the same floors. Dolls that ride the same belt in each are compared only once."""
    belts, matrices = np.zeros((2, in_net.size), np.int64), []
    for own, matrix in zip(belts, map(as_one_matrix, (in_map, in_net)), strict=True):
        own[matrix.riders] = 1 + matrix.belts
        matrices.append(sparse.vstack([sparse.csr_array((1, matrix.floors)), matrix.weights], "csr"))
    pairs, riders = np.unique(belts, axis=1, return_index=True)
    mapped, wanted = (matrix[rows] for matrix, rows in zip(matrices, pairs, strict=True))
    differences = []
    for row, floor in np.transpose((mapped - wanted).nonzero())[:MAX_LISTED].tolist():
        weight, target = float(mapped[row, floor]), names.rider(int(riders[row]))
        shown = int(weight) if weight.is_integer() else weight
        differences.append(Difference("weight", target, shown, int(wanted[row, floor]), names.floor(floor)))
    return list(dict.fromkeys(differences))


def changed_steps(in_map: Steps, in_net: Steps, names: Names, what: str = "weight") -> list[Difference]:
    """Both are merged. Thresholds at which one weight has changed in the same way are listed together."""
    gap = Steps.join([in_map, in_net._replace(weight=-in_net.weight)]).merged().pick(slice(MAX_LISTED))
    bounds = np.searchsorted(in_net.dst, [gap.dst, gap.dst + 1]).T
    groups: dict[tuple[int, int, int, int], list[int]] = {}
    for (src, threshold, dst, more), run in zip(np.transpose(gap).tolist(), bounds, strict=True):
        into = in_net.pick(slice(*run))
        weight = int(into.weight[(into.src == src) & (into.threshold == threshold)].sum())
        groups.setdefault((src, dst, weight + more, weight), []).append(threshold)
    return [
        Difference(what, names[dst], mapped, weight, names[src], tuple(thresholds))
        for (src, dst, mapped, weight), thresholds in groups.items()
    ]


def changed_constants(what: str, in_map: Ints, in_net: Ints, names: Names) -> list[Difference]:
    dolls = np.flatnonzero(in_map != in_net)[:MAX_LISTED].tolist()
    return [Difference(what, names[doll], int(in_map[doll]), int(in_net[doll])) for doll in dolls]


def held(netlist: Netlist, dolls: Ints, values: Ints) -> tuple[Steps, Ints]:
    """The steps and biases, those of floors too, with these dolls standing still.

    A gate that is left with one source dissolves into plain weights.
    """
    steps, floors = steps_and_lifts(netlist), sum(matrix.floors for matrix in netlist.conveyors)
    bias = np.append(netlist.bias, np.zeros(floors, np.int64))
    named, still = Names(netlist).named, dict(zip(dolls.tolist(), values.tolist(), strict=True))
    gates, pending = steps.dst[np.isin(steps.src, dolls)], sorted(still)
    while pending:
        if (doll := pending.pop(0)) >= netlist.size or netlist.grain[doll]:
            continue
        into, out = steps.pick(steps.dst == doll), steps.pick(steps.src == doll)
        sources = np.unique(into.src)
        is_gate = doll not in named or (out.size and doll in gates)
        dissolves = is_gate and sources.size <= 1 and np.all(sources < doll) and np.all(out.dst > doll)
        if not (doll in still or dissolves):
            continue
        # The doll's value before the first of its source's thresholds and after each.
        levels = np.cumsum(np.append(still.get(doll, bias[doll]), into.weight))
        gives = (levels >= out.threshold[:, None]) * out.weight[:, None]
        np.add.at(bias, out.dst, gives[:, 0])
        through = Steps(
            np.tile(into.src, out.size),
            np.tile(into.threshold, out.size),
            np.repeat(out.dst, into.size),
            np.diff(gives).ravel(),
        )
        steps = Steps.join([steps.pick((steps.src != doll) & (steps.dst != doll)), through]).merged()
        bias[doll] = 0
        pending = sorted({*pending, *out.dst[run_starts(out.dst)].tolist()})
    return steps, bias
