"""The dolls and taps of a circuit under construction.

A *tap* is a staircase on one doll: some thresholds, and a rise at each. It costs nothing until a doll is
fed from it; then each threshold becomes one step. Sums of taps stay factored until that moment, which is
what keeps building cheap and lets a much-used tap be re-encoded.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints, ranges
from doomformer.circuit.netlist import Conveyors, Steps, run_starts
from doomformer.errors import RangeError
from doomformer.machine import own_memory

MAX_STEPS = 30_000_000
CONVEYORS_A_STEP = 6
"""So many take the memory of one step, in the compiler and in the engine."""
_BYTES_A_STEP = 220
"""What the compiler takes at its peak."""


class _Table:
    """Named integer columns that grow in place."""

    def __init__(self, *names: str) -> None:
        self._columns = {name: np.empty(0, np.int64) for name in names}
        self.size = 0

    def __getitem__(self, name: str) -> Ints:
        return self._columns[name][: self.size]

    def extend(self, rows: int, **columns: Ints | int) -> Ints:
        """Append rows, with 0 in the columns that are not given, and return their indices."""
        start, self.size = self.size, self.size + rows
        for name, column in self._columns.items():
            if self.size > column.size:
                self._columns[name] = np.concatenate([column, np.empty(self.size, np.int64)])
            self[name][start:] = columns.get(name, 0)
        return np.arange(start, self.size)


class Wiring:
    def __init__(self, reencode: bool) -> None:
        self.reencode = reencode
        self.layers = ["inputs"]
        self.dolls = _Table("bias", "lo", "hi", "layer", "belt")
        self.belts = _Table("grain")
        """Of all matrices, end to end. A doll's "belt" is an index into this, or -1."""
        self.matrices: list[tuple[Steps, sparse.csr_array]] = []
        """The lifts and the weights of each matrix of conveyors."""
        self.steps: list[Steps] = []
        self.taps = _Table("doll", "start", "count", "first_bit", "bits", "unit", "floor")
        """The last four say how bits.py has re-encoded a tap; `bits` is 0 until it has."""
        self._rises = _Table("threshold", "rise")
        self.claims: Ints = np.empty(0, np.int64)
        """Dolls that no map gets. Each holds a value whose bounds the user has only claimed."""
        self._step_count = 0
        self._room = min(MAX_STEPS, int(own_memory() // _BYTES_A_STEP))

    def check_room(self, count: int, what: str = "steps", each: int = 1) -> None:
        """Before so many steps, or other things that cost `each` steps apiece, take their memory."""
        if count * each > self._room:
            limit = "the compiler takes" if self._room == MAX_STEPS else "the free memory holds"
            raise RangeError(
                f"at {self.layers[-1]!r} the circuit needs {count:,} {what}, and {limit} "
                f"{self._room // each:,}; use fewer or narrower values"
            )

    def add_dolls(self, bias: Ints, lo: Ints, hi: Ints, belt: Ints | int = -1) -> Ints:
        return self.dolls.extend(bias.size, bias=bias, lo=lo, hi=hi, layer=len(self.layers) - 1, belt=belt)

    def add_belts(self, lifts: Steps, weights: sparse.csr_array, grain: Ints | int = 1) -> Ints:
        self._step_count += weights.nnz // CONVEYORS_A_STEP
        self.check_room(self._step_count)
        self.matrices.append((lifts, weights))
        return self.belts.extend(weights.shape[0], grain=grain)

    def conveyors(self) -> Iterator[Conveyors]:
        first, belt = 0, self.dolls["belt"]
        for lifts, weights in self.matrices:
            (riders,) = ((belt >= first) & (belt < first + weights.shape[0])).nonzero()
            yield Conveyors(lifts, weights, riders, belt[riders] - first)
            first += weights.shape[0]

    def feed(self, dolls: Ints, steps: Steps) -> None:
        """Lay steps whose targets count from 0 into these dolls."""
        self._step_count += steps.size
        self.steps.append(steps._replace(dst=dolls[steps.dst]))

    def add_claims(self, steps: Steps, bias: Ints, lo: Ints, hi: Ints) -> None:
        self.feed(dolls := self.add_dolls(bias, lo, hi), steps)
        self.claims = np.append(self.claims, dolls)

    def add_taps(self, steps: Steps, rows: int) -> sparse.csr_array:
        """Merged steps as a matrix of taps: one tap for each target and source."""
        starts = run_starts(steps.dst, steps.src)
        base = self._rises.size
        self._rises.extend(steps.size, threshold=steps.threshold, rise=steps.weight)
        counts = np.diff(starts, append=steps.size)
        taps = self.taps.extend(starts.size, doll=steps.src[starts], start=base + starts, count=counts)
        return sparse.csr_array((np.ones_like(taps), (steps.dst[starts], taps)), shape=(rows, self.taps.size))

    def expand(self, rows: Ints, taps: Ints, factors: Ints) -> Steps:
        """The merged steps that feed `factors` times `taps` into `rows`."""
        counts = self.taps["count"][taps]
        self.check_room(self._step_count + int(counts.sum()))
        rises = ranges(self.taps["start"][taps], counts)
        return Steps(
            src=np.repeat(self.taps["doll"][taps], counts),
            threshold=self._rises["threshold"][rises],
            dst=np.repeat(rows.astype(np.int64), counts),
            weight=np.repeat(factors, counts) * self._rises["rise"][rises],
        ).merged()
