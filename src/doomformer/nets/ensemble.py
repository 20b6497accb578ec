"""Several nets as one, so that they share a map."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import Circuit
from doomformer.circuit.builder import Draft
from doomformer.errors import InputError
from doomformer.nets import loading
from doomformer.nets.net import Net, State, Values

T = TypeVar("T")


class Ensemble(Net):
    """The nets run side by side and do not touch. A pass takes their inputs end to end.

    `main` keeps its names, and so gives the output. Those of the others begin with their keyword: in
    `Ensemble(digits, names=writer)`, the writer's "y" is "names/y".
    """

    kind = "ensemble"

    def __init__(self, main: Net, /, **others: Net) -> None:
        self.main = main
        self._parts = {"": main, **{f"{name}/": net for name, net in others.items()}}
        if strays := [net for net in self._parts.values() if not isinstance(net, Net)]:
            raise InputError(f"an ensemble is made of nets, not of a {type(strays[0]).__name__}; give a net")
        self._ends = np.cumsum([net.input_size for net in self._parts.values()])

    @property
    def input_size(self) -> int:
        return int(self._ends[-1])

    def check(self, x: ArrayLike) -> Ints:
        return np.concatenate([net.check(own) for net, own in self._shares(super().check(x))], -1)

    def drive(self, x: Ints) -> Ints:
        return np.concatenate([net.drive(own) for net, own in self._shares(x)])

    def evaluate(self, x: Ints, state: State) -> Values:
        values: Values = {}
        for prefix, (net, own) in zip(self._parts, self._shares(x), strict=True):
            state[prefix] = dict(state.get(prefix, {}))
            values |= _prefixed(prefix, net.evaluate(own, state[prefix]))
        return values

    def lower(self, circuit: Circuit) -> None:
        for prefix, net in self._parts.items():
            # Conveyors would put the nets out of step.
            net.lower(own := Circuit(circuit.opt, "lines", in_world=circuit.in_world))
            if own.tics > 1:
                raise InputError(f"{net!r} takes {own.tics} tics a pass; an ensemble's nets take one")
            made, registers, claims = own.draft()
            layers = tuple(prefix + layer for layer in made.layers)
            named = {"inputs": _prefixed(prefix, made.inputs), "values": _prefixed(prefix, made.values)}
            if prefix:
                circuit.layer(layers[0])
            made = replace(made, layers=layers, inputs=named["inputs"], values=named["values"])
            circuit.include(Draft(made, _prefixed(prefix, registers), claims))

    def fields(self) -> Mapping[str, Any]:
        return {"parts": [[prefix[:-1], net.kind, net.fields()] for prefix, net in self._parts.items()]}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        nets = {name: loading.restore(kind, own) for name, kind, own in fields["parts"]}
        return cls(nets.pop(""), **nets)

    def _shares(self, x: Ints) -> list[tuple[Net, Ints]]:
        return list(zip(self._parts.values(), np.split(x, self._ends[:-1], -1), strict=True))

    def __repr__(self) -> str:
        parts = (f"{prefix.replace('/', '=')}{net!r}" for prefix, net in self._parts.items())
        return f"Ensemble({', '.join(parts)})"


def _prefixed(prefix: str, named: Mapping[str, T]) -> dict[str, T]:
    return {prefix + name: item for name, item in named.items()}
