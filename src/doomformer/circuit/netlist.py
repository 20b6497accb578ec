"""A finished circuit, as flat arrays.

Dolls are numbered in the order of their turns. In each tic, doll after doll becomes

    value[j] = bias[j] + sum of weight over the steps into j with value[src] >= threshold
                       + sum of weight · height over the conveyors under j

so a step to a later doll acts in the same tic, and a step to an earlier doll in the next. A conveyor goes by
the height that the dolls gave its floor a tic ago. An input doll has no steps into it and stands where it was
last written. No doll has a step to itself.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from doomformer.arrays import Bools, Floats, Ints

LANE = 30_000
"""The most counts between the two ends of one doll's lane."""
PORTABLE_LANE = 5000
"""GZDoom cuts any longer move, so a map with a longer lane is for ViZDoom only."""
BASE = 32
"""A value too wide for a lane is kept as digits in this base, one doll each."""
GRAINS = 1 << 16
"""A count of a doll on a conveyor is 3 · grain / GRAINS map units. A thrust is a whole number of units, so
a step into that doll must weigh a multiple of GRAINS / grain."""
MAX_CARRY = 2**25 - 2**12
"""The most that the conveyors under a doll can move it in one tic, in counts times grain."""
MAX_HEIGHT = 16_000
"""Of a conveyor's floor, either way."""
COLUMNS = "bias", "lo", "hi", "rest", "layer", "register", "grain", "stage"
"""The fields of a netlist that have an entry a doll."""


class Steps(NamedTuple):
    """Each row adds `weight` to `dst` while the doll `src` is at `threshold` or beyond."""

    src: Ints
    threshold: Ints
    dst: Ints
    weight: Ints

    @classmethod
    def join(cls, parts: Iterable["Steps"]) -> Self:
        nothing = [np.empty(0, np.int64)] * 4
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    @property
    def size(self) -> int:
        return self.src.size

    def pick(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def merged(self) -> Self:
        """Sorted by target, source and threshold, with equal places added up and zeros left out."""
        if not self.size:
            return self
        places = self._places()
        if np.all(places[1:] > places[:-1]) and self.weight.all():
            return self
        order = np.argsort(places, kind="stable")
        firsts = run_starts(places[order])
        weight = np.add.reduceat(self.weight[order], firsts)
        rows = order[firsts[weight != 0]]
        return type(self)(self.src[rows], self.threshold[rows], self.dst[rows], weight[weight != 0])

    def _places(self) -> Ints:
        """One number for each step's target, source and threshold, which sorts as they do."""
        places = self.dst * (self.src.max() + 1) + self.src
        marks = self.threshold - self.threshold.min()
        if (int(places.max()) + 1) * (int(marks.max()) + 1) >> 63:
            places, marks = (np.unique(column, return_inverse=True)[1] for column in (places, marks))
        places *= marks.max() + 1
        places += marks
        return np.asarray(places)

    def totals(self, values: Ints, size: int | None = None) -> Ints:
        """What the steps add to each doll, or to each of `size` floors, when the dolls have these values."""
        fired = values[self.src] >= self.threshold
        sums = np.zeros(values.size if size is None else size, np.int64)
        np.add.at(sums, self.dst[fired], self.weight[fired])
        return sums


class Conveyors(NamedTuple):
    """A matrix of conveyors. Dolls set the heights of floors, and a tic later those carry other dolls."""

    lifts: Steps
    """Their targets are floors: each adds its weight to a floor's height. They are merged."""
    weights: sparse.csr_array
    """A row a belt and a column a floor, in 32 bits. Each entry is one conveyor."""
    riders: Ints
    """The dolls that are carried."""
    belts: Ints
    """Each rider's belt. Several may ride one."""

    @property
    def floors(self) -> int:
        return int(self.weights.shape[1])

    def heights(self, values: Ints) -> Ints:
        return self.lifts.totals(values, self.floors)

    def carries(self, heights: Ints) -> Ints:
        """What each rider gets. A belt's sum fits 32 bits, though its terms may wrap on the way."""
        return np.asarray(self.weights @ heights.astype(np.int32), np.int64)[self.belts]

    def renumbered(self, source: Ints, number: Ints) -> Self:
        """Floors read doll `source[j]` in place of j. Rider j is now `number[j]`, or gone if that is -1."""
        stays = number[self.riders] >= 0
        rows, belts = np.unique(self.belts[stays], return_inverse=True)
        weights, lifts = self.weights, self.lifts
        if rows.size < weights.shape[0]:
            weights = weights[rows]
        if not (used := np.bincount(weights.indices, minlength=self.floors) > 0).all():
            weights, lifts = weights[:, used], lifts.pick(used[lifts.dst])
            lifts = lifts._replace(dst=(np.cumsum(used) - 1)[lifts.dst])
        lifts = lifts._replace(src=source[lifts.src]).merged()
        return type(self)(lifts, weights, number[self.riders[stays]], belts)


def run_starts(*columns: Ints) -> Ints:
    """Where each run of equal rows begins."""
    begins = np.zeros(columns[0].size, bool)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(begins)


def places_in_runs(column: Ints) -> Ints:
    """For each row, how many equal ones stand right before it."""
    return running_sums(np.ones_like(column), run_starts(column)) - 1


def running_sums(terms: Ints, starts: Ints) -> Ints:
    """Cumulative sums that begin again at each of `starts`."""
    sums = np.cumsum(terms)
    restarted: Ints = sums - np.repeat((sums - terms)[starts], np.diff(starts, append=terms.size))
    return restarted


@dataclass(frozen=True, eq=False)
class Value:
    """An array of integers that dolls hold. `dolls[k]` are its k-th digits, lowest first."""

    dolls: Ints
    lo: Ints
    hi: Ints
    base: int = BASE
    divisor: int = 1
    """A doll on a conveyor stands at a finer sum, and its value is the last whole mark that it has passed."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dolls.shape[1:]

    def read(self, values: Ints) -> Ints:
        """The array, given the values of all dolls. Leading axes, as of a batch, are kept."""
        whole = values.take(self.dolls[-1], -1)
        for digit in range(len(self.dolls) - 2, -1, -1):
            whole = whole * self.base + values.take(self.dolls[digit], -1)
        return np.asarray(whole if self.divisor == 1 else whole // self.divisor)

    def split(self, whole: Ints) -> Ints:
        """The digits of an array, laid out as `dolls` is. The top digit keeps the sign."""
        lower = []
        for _ in self.dolls[1:]:
            whole, digit = np.divmod(whole, self.base)
            lower.append(digit)
        return np.array([*lower, whole])


@dataclass(frozen=True, eq=False)
class Netlist:
    """See the module's docstring. The `COLUMNS` have one entry a doll."""

    bias: Ints
    lo: Ints
    """With `hi`, proved bounds: no accepted input takes a doll past them."""
    hi: Ints
    rest: Ints
    """Where the dolls stand before the first tic. Registers stay there during it."""
    layer: Ints
    """An index into `layers`, for colours, cuts and messages."""
    register: Bools
    grain: Ints
    """0 for a doll whose counts are whole map units. See `GRAINS`."""
    stage: Ints
    """How many tics after its inputs a doll has its value. It is 0 until `pipeline` has worked it out."""
    steps: Steps
    """Merged, and with lo[src] < threshold <= hi[src]."""
    layers: tuple[str, ...]
    inputs: Mapping[str, Value]
    values: Mapping[str, Value]
    conveyors: tuple[Conveyors, ...] = ()
    stateful: bool = False
    tics: int = 1
    """From writing the inputs to reading the values."""

    @property
    def size(self) -> int:
        return self.bias.size

    @property
    def units(self) -> Floats:
        """The fewest map units that a count of each doll takes."""
        return np.where(self.grain, 3 * self.grain / GRAINS, 1)

    @property
    def conveyor_count(self) -> int:
        return sum(matrix.weights.nnz for matrix in self.conveyors)

    @property
    def pipelined(self) -> bool:
        """Whether it can take new inputs in every tic."""
        return self.tics == int(self.stage.max(initial=0)) + 1

    @cached_property
    def input_dolls(self) -> Ints:
        return np.concatenate([np.empty(0, np.int64), *(port.dolls.ravel() for port in self.inputs.values())])

    def input_digits(self, x: Ints) -> Ints:
        """What `input_dolls` hold for a flat vector of all inputs in their declared order, or for a batch."""
        parts, start = [x[..., :0]], 0
        for port in self.inputs.values():
            own = x[..., start : start + port.lo.size]
            parts.extend(port.split(own) if len(port.dolls) > 1 else [own])
            start += port.lo.size
        return np.concatenate(parts, -1)

    def read_inputs(self, values: Ints) -> Ints:
        """The reverse of `input_digits`, from the values of all dolls."""
        return np.concatenate([values[:0], *(port.read(values).ravel() for port in self.inputs.values())])

    def drift(self) -> Ints:
        """How far each doll is, at rest, from what its steps say. Only a register can be off."""
        drift = self.bias + self.steps.totals(self.rest) + self.carried(self.rest) - self.rest
        drift[self.input_dolls] = 0
        return drift

    def carried(self, values: Ints) -> Ints:
        """What the conveyors add to each doll in the tic after the dolls had these values."""
        carried = np.zeros(self.size, np.int64)
        for matrix in self.conveyors:
            carried[matrix.riders] = matrix.carries(matrix.heights(values))
        return carried

    def columns(self, dolls: Ints) -> dict[str, Any]:
        return {column: getattr(self, column)[dolls] for column in COLUMNS}

    def with_dolls(self, like: Ints, **columns: Ints | int) -> Self:
        """With more dolls at the end, which are like these but for the columns given."""
        new = self.columns(like) | {name: np.broadcast_to(own, like.shape) for name, own in columns.items()}
        longer: dict[str, Any] = {
            name: np.append(getattr(self, name), new[name].astype(getattr(self, name).dtype)) for name in new
        }
        return replace(self, **longer)

    def describe(self, doll: int) -> str:
        return f"doll {doll} of {self.layers[self.layer[doll]]}"

    def keep(self, dolls: Ints, stand_ins: Ints | None = None) -> Self:
        """Only these dolls, in this order. Doll j's readers read `stand_ins[j]` instead."""
        number = np.full(self.size, -1)
        number[dolls] = np.arange(dolls.size)
        source = number if stand_ins is None else number[stand_ins]
        steps = self.steps.pick(number[self.steps.dst] >= 0)

        conveyors = [matrix.renumbered(source, number) for matrix in self.conveyors]

        def moved(named: Mapping[str, Value]) -> dict[str, Value]:
            return {name: replace(value, dolls=source[value.dolls]) for name, value in named.items()}

        return replace(
            self,
            **self.columns(dolls),
            conveyors=tuple(matrix for matrix in conveyors if matrix.riders.size),
            steps=steps._replace(src=source[steps.src], dst=number[steps.dst]).merged(),
            inputs=moved(self.inputs),
            values=moved(self.values),
        )

    def __str__(self) -> str:
        bounds = np.searchsorted(self.steps.dst, np.arange(self.size + 1))
        rows = []
        for doll in range(self.size):
            steps = zip(*self.steps.pick(slice(bounds[doll], bounds[doll + 1])), strict=True)
            terms = "".join(f" {weight:+}[d{src}>={threshold}]" for src, threshold, _, weight in steps)
            formula = "input" if doll in self.input_dolls else f"{self.bias[doll]}{terms}"
            rows.append(f"d{doll} in {self.lo[doll]}..{self.hi[doll]} = {formula}")
        for matrix in self.conveyors:
            rows += [
                f"floor {at} {rise:+}[d{src}>={mark}]"
                for src, mark, at, rise in zip(*matrix.lifts, strict=True)
            ]
            belts = matrix.weights[matrix.belts].toarray().tolist()
            rows += [f"d{rider} rides {belt}" for rider, belt in zip(matrix.riders, belts, strict=True)]
        rows += [f"{name} = {value.dolls.tolist()}" for name, value in self.values.items()]
        return "\n".join(rows)
