"""A fuzzed net as the few numbers that draw it, and the file that keeps a failing one."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.circuit.builder import Weights
from doomformer.errors import InputError
from doomformer.files import PathLike, atomic
from doomformer.nets.net import Net
from doomformer.verify.fuzz.bugs import BUGS, Bug
from doomformer.verify.fuzz.dice import Dice
from doomformer.verify.fuzz.kinds import KINDS

VERSION = 1
PASSES = 32
_MAX_BYTES = 1 << 20


class Specimen(NamedTuple):
    case: "Case"
    net: Net
    inputs: Ints
    netlist: Netlist


@dataclass(frozen=True)
class Case:
    kind: str
    seed: int
    index: int
    opt: int
    edge: bool = False
    plant: bool = False
    tiles: bool = False
    passes: int = PASSES
    rolls: tuple[int, ...] | None = None
    """The choices of structure, where they are not those of the seed."""
    weights: Weights = "lines"
    bug: str = "thresholds"
    """Which one `plant` plants."""

    def draw(self) -> tuple["Case", Net, Ints]:
        """The same case with its rolls written out, its net, and its inputs."""
        dice = Dice([self.seed, self.index], self.edge, self.rolls)
        net, inputs = KINDS[self.kind](dice, PASSES)
        return replace(self, rolls=tuple(dice.rolls)), net, net.check(inputs)[: self.passes]

    def lower(self) -> Specimen:
        case, net, inputs = self.draw()
        netlist = net.netlist(self.opt, self.weights)
        return Specimen(case, net, inputs, self.planted.in_netlist(netlist))

    @property
    def planted(self) -> Bug:
        return BUGS[self.bug] if self.plant else Bug()


def save_cases(path: PathLike, cases: list[Case], error: str) -> None:
    record = {"version": VERSION, "error": error, "cases": [asdict(case) for case in cases]}
    with atomic(path) as file:
        file.write(json.dumps(record).encode() + b"\n")


def load_cases(path: PathLike) -> list[Case]:
    try:
        with Path(path).open("rb") as file:
            record = json.loads(file.read(_MAX_BYTES))
        cases = [Case(**fields) for fields in record["cases"]]
        if record["version"] != VERSION or not cases or not all(map(_is_valid, cases)):
            raise ValueError
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a failure that this release's fuzz saved; give such a file"
        ) from error
    return cases


def _is_valid(case: Case) -> bool:
    numbers = case.seed, case.index, case.opt, case.passes - 1, *(case.rolls or ())
    return (
        case.kind in KINDS
        and case.bug in BUGS
        and case.weights in get_args(Weights)
        and all(isinstance(number, int) and number >= 0 for number in numbers)
    )
