"""Running cases in the engine, and shrinking the first that fails."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice

from doomformer.arrays import Ints
from doomformer.circuit.builder import OPT_LEVELS, Weights
from doomformer.circuit.cuts import weigh
from doomformer.compiler.cache import passing_cache
from doomformer.compiler.stages import Mode
from doomformer.errors import InputError, RangeError
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.parallel.local import Local
from doomformer.parallel.pool import share
from doomformer.runtime.compiling import compile
from doomformer.verify.fuzz.bugs import BUGS
from doomformer.verify.fuzz.bundle import Bundle, bundles
from doomformer.verify.fuzz.cases import Case, Specimen
from doomformer.verify.fuzz.kinds import KINDS

BATCH = 500
"""Cases that are sorted into maps together. Batches share nothing, so they can run anywhere."""
_SHRINK_TRIES = 60


@dataclass(frozen=True)
class Failure:
    cases: list[Case]
    error: str
    refused: bool
    """The compiler refused a net or an input that it should have taken."""


@dataclass
class Tally:
    nets: int = 0
    passes: int = 0
    values: int = 0
    """Dolls and named values that were compared."""
    games: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        for name, amount in vars(other).items():
            setattr(self, name, getattr(self, name) + amount)


def plan_cases(
    nets: int,
    seed: int,
    kind: str | None = None,
    opt: int | None = None,
    edge: bool = False,
    plant: str | None = None,
    tiles: bool = False,
    weights: Weights | None = None,
) -> Iterator[Case]:
    """Every kind in turn at every opt in turn, on conveyors and on lines, unless one is given.

    `plant` names a bug. The kinds that are about conveyors and sharing get what those need.
    """
    if plant is not None and plant not in BUGS:
        raise InputError(f"there is no bug {plant!r} to plant; choose from {', '.join(BUGS)}")
    if kind is not None and kind not in KINDS:
        raise InputError(f"there are no nets of kind {kind!r} to fuzz; choose from {', '.join(KINDS)}")
    kinds, opts = [kind] if kind else list(KINDS), OPT_LEVELS if opt is None else [opt]
    opts = [max(level, 1) for level in opts] if tiles else opts  # tiles run opt 0 as opt 1

    def case(index: int) -> Case:
        turn, which = divmod(index, len(kinds))
        turn, level = divmod(turn, len(opts))
        name, on_lines = kinds[which], (turn + level) % 2 and kinds[which] != "conveyors"
        level = OPT_LEVELS[-1] if name == "sharing" and opt is None else opts[level]
        drawn = Case(name, seed, index, level, edge, tiles=tiles)
        drawn = replace(drawn, weights=weights or ("lines" if on_lines else "conveyors"))
        return replace(drawn, plant=True, bug=plant) if plant else drawn

    return map(case, range(nets))


def fuzz(cases: Iterable[Case], workers: int = 1, batch: int = BATCH) -> Tally:
    """Run the cases until one fails, and shrink that one."""
    tally, remaining = Tally(), iter(cases)
    batches = iter(lambda: list(islice(remaining, batch)), [])
    here = (run_cases(some) for some in batches)
    with closing(share(Local().employer(run_cases, 0), workers, batches) if workers > 1 else here) as results:
        while not tally.failures and (result := next(results, None)):
            tally.add(result)
    tally.failures = [shrink(failure) for failure in tally.failures[:1]]
    return tally


def run_cases(cases: Iterable[Case]) -> Tally:
    """Up to the first failure. Any exception is one, since every case is a valid net with valid inputs."""
    tally, specimens = Tally(), []
    try:
        for case in cases:
            suspects = [case]
            specimen = case.lower()
            if (
                case.tiles
                and isinstance(specimen.net, GraphNet)
                and not (case.plant and case.weights == "lines")
            ):
                tally.add(_play([specimen], specimen.net, specimen.inputs))
            else:
                specimens.append(specimen)
        for members in bundles(specimens):
            suspects = [member.case for member in members]
            tally.add(_play(members, bundle := Bundle(members), bundle.inputs))
    except Exception as error:
        tally.failures.append(
            Failure(suspects, f"{type(error).__name__}: {error}", isinstance(error, RangeError))
        )
    return tally


def _play(members: list[Specimen], net: Net, inputs: Ints) -> Tally:
    """`net` is the bundle of the members. A graph is cut into tiles by its operators, so it plays alone."""
    case = members[0].case
    # Tiles of about a quarter of the whole, so that small nets are sliced as large ones are.
    lines = 2 + sum(int(weigh(member.netlist.steps.size, member.netlist.size, 0)) for member in members) // 2
    can_be_cut = isinstance(net, GraphNet) or not any(member.netlist.conveyors for member in members)
    mode: Mode = "tiles" if case.tiles and can_be_cut else "map"
    with passing_cache(), compile(net, case.opt, weights=case.weights, mode=mode, tile_lines=lines) as brain:
        for level in brain.levels:
            case.planted.in_map(level.textmap)
        values = sum(brain.info.checked for _ in brain.passes(inputs))
    kinds = Counter(member.case.kind for member in members)
    return Tally(len(members), len(members) * len(inputs), values, brain.info.maps, kinds)


def shrink(failure: Failure) -> Failure:
    """Fewer nets, then smaller choices, then fewer passes, for as long as it still fails in the same way."""
    tried: set[tuple[Case, ...]] = set()
    while True:
        for cases in _smaller(failure.cases):
            if tuple(cases) in tried or len(tried) >= _SHRINK_TRIES:
                continue
            tried.add(tuple(cases))
            if (again := run_cases(cases).failures) and again[0].refused == failure.refused:
                failure = again[0]
                break
        else:
            return failure


def _smaller(cases: list[Case]) -> Iterator[list[Case]]:
    if len(cases) > 1:
        yield from (cases[: len(cases) // 2], cases[len(cases) // 2 :])
        yield from (cases[:index] + cases[index + 1 :] for index in range(len(cases)))
        return
    (case,) = cases
    rolls = case.rolls or ()
    for index, roll in enumerate(rolls):
        for lower in sorted({0, roll // 2} - {roll}):
            yield [replace(case, rolls=(*rolls[:index], lower, *rolls[index + 1 :]))]
    for passes in sorted({1, case.passes // 2, case.passes - 1} - {0, case.passes}):
        yield [replace(case, passes=passes)]
