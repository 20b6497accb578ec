"""The netlist's meaning, tic by tic, in NumPy. Every doll in DOOM is compared with it."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Conveyors, Netlist, Steps, run_starts
from doomformer.circuit.totals import Totals


class _Readers(NamedTuple):
    """The parts that depend on some dolls, as a bit for each."""

    now: int = 0
    next_tic: int = 0


class _Run(NamedTuple):
    """Dolls of one stage that do not read each other within a tic."""

    dolls: slice
    steps: Totals | None


class _Belts(NamedTuple):
    matrix: Conveyors
    heights: Totals


class Simulator:
    """One running circuit. `values` has an entry a doll.

    Its arrays are replaced and never changed, so a shallow copy goes on by itself. It works on a table with
    a column a tic, and two rows a doll: the first half holds their values, and the second those a tic ago.
    """

    def __init__(self, netlist: Netlist) -> None:
        self.netlist, self._drift = netlist, netlist.drift()[:, None]
        size, stage, steps = netlist.size, netlist.stage, netlist.steps.merged()
        ahead = steps.src < steps.dst
        bounds = np.union1d(independent_runs(size, steps.src[ahead], steps.dst[ahead]), run_starts(stage))

        # Each part, with its stage and the rows of the table that it reads.
        parts: list[tuple[_Run | _Belts, int, Ints]] = []
        for matrix in netlist.conveyors:
            heights = Totals(matrix.lifts._replace(src=matrix.lifts.src + size), matrix.floors)
            parts.append((_Belts(matrix, heights), stage[matrix.riders].min(initial=size), heights.sources))
        for first, end in pairwise(bounds.tolist()):
            src, threshold, dst, weight = steps.pick(slice(*steps.dst.searchsorted([first, end])))
            totals = Totals(Steps(src + size * (src > dst), threshold, dst - first, weight), end - first)
            parts.append(
                (_Run(slice(first, end), totals if src.size else None), stage[first], totals.sources)
            )

        # Unless something leads back, earlier stages go first, and a part can do many tics at once.
        self._feeds_forward = all(
            np.all(stage[sources % size] + (sources >= size) <= own) for _, own, sources in parts
        )
        if self._feeds_forward:
            parts.sort(key=lambda part: part[1])
        self._parts = [part for part, _, _ in parts]
        self._readers, self._input_readers = _dependencies(netlist, parts)
        self.reset()

    def reset(self) -> None:
        self.values = self.netlist.rest
        self._base = self.netlist.bias[:, None]
        """What the dolls get but for their steps: their biases, their conveyors and the inputs."""
        self._stale, self._is_first_tic = -1, True

    def tic(self, input_digits: Ints) -> Ints:
        """Run one tic with the input dolls at these values, and give the value of every doll."""
        self._advance(np.asarray(input_digits)[None])
        return self.values

    def tics(self, rows: Ints) -> Ints:
        """A tic for each row of input digits, and the dolls after each."""
        if self._feeds_forward or len(rows) == 1:
            return self._advance(rows)
        return np.array([self.tic(digits) for digits in rows])

    def run(self, x: Ints) -> Ints:
        """One whole pass on a flat vector of inputs."""
        digits = self.netlist.input_digits(x)
        for _ in range(self.netlist.tics):
            self.tic(digits)
        return self.values

    def _advance(self, rows: Ints) -> Ints:
        """In a single tic, a part whose sources are as they were is left as it is."""
        netlist, tics = self.netlist, len(rows)
        table = np.empty((2, netlist.size, tics), np.int64)
        table[:] = self.values[:, None]
        now, before, both = table[0], table[1], table.reshape(-1, tics)
        base = self._base.repeat(tics, 1)
        base[netlist.input_dolls] = rows.T

        skips = tics == 1 and not self._is_first_tic
        stale, stale_next = (self._stale | self._input_readers, 0) if skips else (-1, -1)
        for index, part in enumerate(self._parts):
            if not stale >> index & 1:
                continue
            if isinstance(part, _Belts):
                riders = part.matrix.riders
                base[riders] = netlist.bias[riders, None] + part.matrix.carries(part.heights(both))
                stale |= self._readers[index].now
                continue
            dolls = part.dolls
            values = base[dolls] + part.steps(both) if part.steps else base[dolls].copy()
            if self._is_first_tic:  # the registers stand still
                values[:, :1] -= self._drift[dolls]
            if not skips:
                now[dolls], before[dolls, 1:] = values, values[:, :-1]
            elif values.tobytes() != now[dolls].tobytes():
                now[dolls] = values
                stale |= self._readers[index].now
                stale_next |= self._readers[index].next_tic
        self.values, self._base = now[:, -1].copy(), base[:, -1:]
        self._stale, self._is_first_tic = stale_next, False
        return np.asarray(now.T)


def _dependencies(
    netlist: Netlist, parts: list[tuple[_Run | _Belts, int, Ints]]
) -> tuple[list[_Readers], int]:
    """The readers of each part, and the parts that hold input dolls."""
    owner = np.empty(netlist.size, np.int64)
    for index, (part, _, _) in enumerate(parts):
        if isinstance(part, _Run):
            owner[part.dolls] = index

    def bits(dolls: Ints) -> int:
        return sum(1 << index for index in np.unique(owner[dolls]).tolist())

    now, next_tic = [0] * len(parts), [0] * len(parts)
    for index, (part, _, sources) in enumerate(parts):
        late = sources >= netlist.size
        for readers, dolls in (now, sources[~late]), (next_tic, sources[late] - netlist.size):
            for source in np.unique(owner[dolls]).tolist():
                readers[source] |= 1 << index
        if isinstance(part, _Belts):
            now[index] = bits(part.matrix.riders)
    return list(map(_Readers, now, next_tic)), bits(netlist.input_dolls)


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
