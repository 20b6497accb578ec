"""Who checks the checkers: small maps are damaged in every way, and lint, the extractor and DOOM judge it."""

import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, ops
from doomformer.circuit.conveyors import Sums
from doomformer.compiler.level import build_level
from doomformer.errors import DoomformerError, InputError
from doomformer.nets.custom import CircuitNet
from doomformer.nets.net import Values
from doomformer.runtime.brain import Brain
from doomformer.verify.edits import Edit, single_edits
from doomformer.verify.extraction import compare
from doomformer.verify.harmless import Excuses
from doomformer.verify.lint import lint
from doomformer.verify.survey.chart import Chart
from doomformer.verify.survey.contract import survey
from doomformer.verify.survey.rulers import Ruler
from doomformer.wad.container import read_wad, write_wad

Trial = tuple["Bench", Edit]
Track = Callable[[list[Trial]], Iterable[Trial]]


def counter() -> tuple[CircuitNet, Ints]:
    """It counts modulo 3, and has a little of everything: an input, a register, a first push, an output.

    Its tour takes it from every state, with every input, more than once.
    """
    circuit = Circuit()
    count, x = circuit.register("count", (), 0, 2), circuit.input("x", (), 0, 2)
    circuit.layer("sum")
    following = ops.remainder(count + x + 1, 3)
    circuit.assign("count", following)
    circuit.name("y", 2 * following - x)

    def twin(inputs: Values, registers: Values) -> Values:
        registers["count"] = (registers["count"] + inputs["x"] + 1) % 3
        return {"y": 2 * registers["count"] - inputs["x"]}

    return CircuitNet(circuit, twin), np.random.default_rng(0).integers(3, size=(200, 1))


def conveyors() -> tuple[CircuitNet, Ints]:
    """Two floors carry two sums, and one of those thrusts two dolls that share their TID and their lines.

    One plane has two thresholds, and one rate takes both a line's length and its argument. The tour goes from
    every input to every other.
    """
    weights, marks = np.array([[2, -1], [2, 8200]]), np.arange(5)
    circuit = Circuit()
    x = circuit.input("x", 2, 0, [2, 1])
    sums = circuit.name("sums", Sums(x, sparse.csr_array(weights), np.array([0, 5])))
    reached = ops.staircase(sums, marks)[0]
    circuit.name(
        "y", ops.table(ops.hold(reached + np.array([0, 1])), lambda pair: pair.clip(1, 5) ** 2).sum()
    )

    def twin(inputs: Values, registers: Values) -> Values:
        sums = weights @ inputs["x"] + [0, 5]
        return {"sums": sums, "y": (((sums[0] >= marks).sum() + np.array([0, 1])).clip(1, 5) ** 2).sum()}

    return CircuitNet(circuit, twin), np.array([*permutations(np.ndindex(3, 2), 2)]).reshape(-1, 2)


SUBJECTS = counter, conveyors


class Bench:
    """A subject's map with one edit at a time, and the three judges. Each says whether it objects."""

    def __init__(self, subject: Callable[[], tuple[CircuitNet, Ints]], folder: Path) -> None:
        self.name, (self._net, self._tour) = subject.__name__, subject()
        self._level, self._wad = build_level(self._net.netlist(), tuned=True), folder / f"{self.name}.wad"
        self._level.save(self._wad)
        self._lumps = dict(read_wad(self._wad))
        self._ruler = Ruler(self._level.netlist, self._level.placement, 3, "auto")
        self.edits = list(single_edits(self._lumps, self._level.tids))
        self.excuses = Excuses(survey(Chart(self._wad), self._ruler))
        if self.lint() or self.extractor() or self.run():
            raise DoomformerError("the map fails before any edit; run `doomformer doctor`")

    def apply(self, edit: Edit) -> None:
        with self._wad.open("wb") as file:
            write_wad(file, {**self._lumps, **edit.lumps}.items())

    def lint(self) -> bool:
        try:
            return bool(lint(self._wad).findings)
        except InputError:
            return True

    def extractor(self) -> bool:
        try:
            return not compare(Chart(self._wad), self._ruler, self._net, {}).same
        except InputError:
            return True

    def run(self) -> bool:
        try:
            with Brain(self._net, self._level, self._wad) as brain:
                brain(self._tour)
        except DoomformerError:
            return True
        return False


@contextmanager
def _trials(count: int | None, seed: int, rewiring: bool) -> Iterator[list[Trial]]:
    """All edits of all subjects, or a sample of `count`."""
    with tempfile.TemporaryDirectory() as folder:
        benches = [Bench(subject, Path(folder)) for subject in SUBJECTS]
        trials = [(bench, edit) for bench in benches for edit in bench.edits if rewiring or not edit.rewires]
        yield trials if count is None or count >= len(trials) else random.Random(seed).sample(trials, count)


@dataclass(frozen=True)
class Mutation:
    edits: int
    caught: Counter[str]
    """By the first to object of lint, the extractor and a run."""
    harmless: Counter[str]
    """By the reason why. Each of these also ran exactly in DOOM."""
    survivors: list[str]


def mutate(count: int | None = None, seed: int = 0, track: Track = iter) -> Mutation:
    """All edits, or a sample of `count`."""
    with _trials(count, seed, rewiring=True) as trials:
        result = Mutation(len(trials), Counter(), Counter(), [])
        for bench, edit in track(trials):
            bench.apply(edit)
            if judge := next((judge for judge in (bench.lint, bench.extractor, bench.run) if judge()), None):
                result.caught[judge.__name__] += 1
            elif reason := bench.excuses.reason(edit):
                result.harmless[reason] += 1
            else:
                result.survivors.append(f"{bench.name}, {edit.what}")
        return result


@dataclass(frozen=True)
class LintFuzz:
    maps: int
    broken: int
    """Both lint and DOOM object."""
    sound: int
    """Neither does."""
    stricter: int
    """Lint objects to a map that DOOM ran exactly."""
    false_negatives: list[str]


def fuzz_lint(count: int | None = None, seed: int = 0, track: Track = iter) -> LintFuzz:
    """Lint gets the file alone, so edits that make a sound map of another net are left to `mutate`."""
    with _trials(count, seed, rewiring=False) as trials:
        verdicts = []
        for bench, edit in track(trials):
            bench.apply(edit)
            verdicts.append((bench.lint(), bench.run(), f"{bench.name}, {edit.what}"))
    counts = Counter((linted, failed) for linted, failed, _ in verdicts)
    missed = [what for linted, failed, what in verdicts if failed and not linted]
    return LintFuzz(len(verdicts), counts[True, True], counts[False, False], counts[True, False], missed)
