"""Several nets side by side in one map, since starting a game costs more than running a small net."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, Netlist, Steps, Value
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.circuit.netlist import COLUMNS
from doomformer.nets.net import Net, State, Values
from doomformer.verify.fuzz.cases import Specimen

_MAX_NETS, _MAX_STEPS, _MAX_DOLLS, _MAX_LENGTH = 25, 40_000, 3000, 1_000_000


class Bundle(Net):
    """Its input is those of its members end to end, and member 7's "y" is its "net 7: y"."""

    kind = "bundle"

    def __init__(self, members: list[Specimen]) -> None:
        self.members = members
        self.inputs = np.hstack([member.inputs for member in members])
        ends = pairwise(accumulate((member.net.input_size for member in members), initial=0))
        self._parts = [
            (f"net {member.case.index}: ", member, slice(*end))
            for member, end in zip(members, ends, strict=True)
        ]

    @property
    def input_size(self) -> int:
        return int(self.inputs.shape[1])

    def evaluate(self, x: Ints, state: State) -> Values:
        values: Values = {}
        for label, member, part in self._parts:
            state[label] = dict(state.get(label, {}))
            values |= {
                label + name: value for name, value in member.net.evaluate(x[part], state[label]).items()
            }
        return values

    def drive(self, x: Ints) -> Ints:
        return np.concatenate([member.net.drive(x[part]) for _, member, part in self._parts])

    def lower(self, circuit: Circuit) -> None:
        raise TypeError("a bundle's members are lowered already, each in a circuit of its own")

    def netlist(self, opt: int = DEFAULT_OPT, weights: Weights = "auto", in_world: bool = False) -> Netlist:
        parts: list[Netlist] = []
        dolls = layers = 0
        for label, member, _ in self._parts:
            parts.append(_moved(member.netlist, label, dolls, layers))
            dolls, layers = dolls + member.netlist.size, layers + len(member.netlist.layers)
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS
        }
        return replace(
            parts[0],
            **columns,
            steps=Steps.join(part.steps for part in parts),
            conveyors=tuple(matrix for part in parts for matrix in part.conveyors),
            layers=tuple(layer for part in parts for layer in part.layers),
            inputs={name: value for part in parts for name, value in part.inputs.items()},
            values={name: value for part in parts for name, value in part.values.items()},
            stateful=any(part.stateful for part in parts),
        )

    def fields(self) -> Mapping[str, Any]:
        return {"members": [member.net.fields() for member in self.members]}


def _moved(netlist: Netlist, label: str, dolls: int, layers: int) -> Netlist:
    def moved(named: Mapping[str, Value]) -> dict[str, Value]:
        return {label + name: replace(value, dolls=value.dolls + dolls) for name, value in named.items()}

    number = dolls + np.arange(netlist.size)
    return replace(
        netlist,
        layer=netlist.layer + layers,
        steps=netlist.steps._replace(src=netlist.steps.src + dolls, dst=netlist.steps.dst + dolls),
        conveyors=tuple(matrix.renumbered(number, number) for matrix in netlist.conveyors),
        layers=tuple(label + layer for layer in netlist.layers),
        inputs=moved(netlist.inputs),
        values=moved(netlist.values),
    )


def bundles(specimens: Iterable[Specimen]) -> Iterator[list[Specimen]]:
    """Nets share a map if they agree in opt, passes and timing. A large one gets a map to itself."""
    waiting: dict[tuple[int, ...], list[Specimen]] = {}
    for specimen in specimens:
        if not _fit([specimen]):
            yield [specimen]
            continue
        netlist = specimen.netlist
        timing = netlist.tics, *((True, netlist.stateful) if netlist.conveyors else ())
        members = waiting.setdefault((specimen.case.opt, len(specimen.inputs), *timing), [])
        if not _fit([*members, specimen]):
            yield members.copy()
            members.clear()
        members.append(specimen)
    yield from waiting.values()


def _fit(members: list[Specimen]) -> bool:
    netlists = [member.netlist for member in members]
    return (
        len(netlists) <= _MAX_NETS
        and sum(netlist.steps.size for netlist in netlists) <= _MAX_STEPS
        and sum(netlist.size for netlist in netlists) <= _MAX_DOLLS
        and sum(int((netlist.hi - netlist.lo) @ netlist.units) for netlist in netlists) <= _MAX_LENGTH
    )
