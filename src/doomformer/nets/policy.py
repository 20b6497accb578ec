"""A net whose output picks an action."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, ops
from doomformer.errors import InputError
from doomformer.nets import loading
from doomformer.nets.net import Net, State, Values


class Policy(Net):
    """Any net, with one more value: "winner", the one-hot of the first maximum of its output."""

    kind = "policy"

    def __init__(self, net: Net) -> None:
        self.net = net

    @property
    def input_size(self) -> int:
        return self.net.input_size

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.net.input_shape

    def check(self, x: ArrayLike) -> Ints:
        return self.net.check(x)

    def drive(self, x: Ints) -> Ints:
        return self.net.drive(x)

    def evaluate(self, x: Ints, state: State) -> Values:
        values = self.net.evaluate(x, state)
        scores = values["y"].ravel()
        return {**values, "winner": (np.arange(scores.size) == scores.argmax()).astype(np.int64)}

    def lower(self, circuit: Circuit) -> None:
        self.net.lower(circuit)
        if (scores := circuit.named("y")) is None:
            raise InputError(f'{self.net!r} has no output to choose from; name its scores "y"')
        circuit.layer("winner")
        circuit.name("winner", ops.argmax(scores.reshape(-1)))

    def fields(self) -> Mapping[str, Any]:
        return {"kind": self.net.kind, "net": self.net.fields()}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        return cls(loading.restore(fields["kind"], fields["net"]))

    def __repr__(self) -> str:
        return f"Policy({self.net!r})"
