"""Random circuits with feedback: every operation of `ops`, each beside the NumPy that it must equal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, Signal, ops
from doomformer.nets.net import Net, State, Values
from doomformer.verify.fuzz.dice import Dice

_SMALL = 6
"""Operations that cost a step a count get operands clipped to this."""


class Operation(NamedTuple):
    """Both forms take two vectors and a vector of constants."""

    lowered: Callable[[Signal, Signal, Ints], Signal]
    reference: Callable[[Ints, Ints, Ints], Any]


def _on_small(operation: Operation) -> Operation:
    return Operation(
        lambda a, b, k: operation.lowered(ops.clip(a, -_SMALL, _SMALL), ops.clip(b, -_SMALL, _SMALL), k),
        lambda a, b, k: operation.reference(a.clip(-_SMALL, _SMALL), b.clip(-_SMALL, _SMALL), k),
    )


def _mixer(k: Ints) -> Ints:
    return np.array([np.roll(k, shift) for shift in range(k.size)])


def _divisor(k: Ints) -> int:
    return [2, 3, 7, 32, 100][int(k[0]) % 5]


ANY_WIDTH = {
    "at_least": Operation(lambda a, b, k: ops.at_least(a - b, k), lambda a, b, k: a - b >= k),
    "equals": Operation(lambda a, b, k: ops.equals(a, k), lambda a, b, k: a == k),
    "clip": Operation(lambda a, b, k: ops.clip(a + b, k, k + 9), lambda a, b, k: np.clip(a + b, k, k + 9)),
    "staircase": Operation(
        lambda a, b, k: ops.staircase(a, k, k[::-1] % 7 - 3),
        lambda a, b, k: (a[:, None] >= k) @ (k[::-1] % 7 - 3),
    ),
    "floor_divide": Operation(
        lambda a, b, k: ops.floor_divide(a + b, _divisor(k)), lambda a, b, k: (a + b) // _divisor(k)
    ),
    "remainder": Operation(
        lambda a, b, k: ops.remainder(a - b, _divisor(k)), lambda a, b, k: (a - b) % _divisor(k)
    ),
    "argmax": Operation(lambda a, b, k: ops.argmax(a), lambda a, b, k: np.arange(a.size) == a.argmax()),
}
NARROW = {
    "matrix": Operation(lambda a, b, k: _mixer(k) @ a + b[::-1], lambda a, b, k: _mixer(k) @ a + b[::-1]),
    "relu": Operation(lambda a, b, k: ops.relu(a - b), lambda a, b, k: np.maximum(a - b, 0)),
    "table": Operation(
        lambda a, b, k: ops.table(a + b, np.bitwise_xor, k % 8), lambda a, b, k: a + b ^ k % 8
    ),
    "product": Operation(lambda a, b, k: ops.product(a, b), lambda a, b, k: a * b),
    "maximum": Operation(lambda a, b, k: ops.maximum(a, b), lambda a, b, k: np.maximum(a, b)),
    "largest": Operation(lambda a, b, k: ops.largest(a) - b, lambda a, b, k: a.max() - b),
    "gate": Operation(lambda a, b, k: ops.gate(a, ops.at_least(b, 1)), lambda a, b, k: a * (b >= 1)),
    "select": Operation(
        lambda a, b, k: ops.select(ops.at_least(a + b, 0), a, b), lambda a, b, k: np.where(a + b >= 0, a, b)
    ),
}
OPERATIONS = ANY_WIDTH | {name: _on_small(operation) for name, operation in NARROW.items()}


class Node(NamedTuple):
    operation: str
    a: int
    """With `b`, an index into the input, the registers and the nodes so far."""
    b: int
    constants: Ints
    named: bool


class Register(NamedTuple):
    initial: Ints
    source: int
    keeps_half: bool
    """It adds its clipped source to half of itself, and so never forgets a fault."""


@dataclass(frozen=True, eq=False, repr=False)
class RandomCircuit(Net):
    """Vectors of `width`. The input lies within ±`reach`, and the registers within twice that."""

    width: int
    reach: int
    registers: list[Register]
    nodes: list[Node]

    kind = "circuit"

    @property
    def input_size(self) -> int:
        return self.width

    @property
    def _gain(self) -> int:
        return max(1, self.reach // _SMALL)

    def evaluate(self, x: Ints, state: State) -> Values:
        held = state.get("registers", [register.initial for register in self.registers])
        vectors, values = [x, *held], {}
        for node in self.nodes:
            result = OPERATIONS[node.operation].reference(vectors[node.a], vectors[node.b], node.constants)
            vectors.append(result.astype(np.int64))
            if node.named:
                values[f"v{len(vectors)}"] = vectors[-1]
        state["registers"] = [
            vectors[register.source].clip(-_SMALL, _SMALL) * self._gain + old // 2 * register.keeps_half
            for register, old in zip(self.registers, held, strict=True)
        ]
        return values | {"y": sum(held, vectors[-1])}

    def lower(self, circuit: Circuit) -> None:
        bound = 2 * max(self.reach, _SMALL)
        x = circuit.input("x", self.width, -self.reach, self.reach)
        state = [
            circuit.register(f"r{index}", self.width, -bound, bound, register.initial)
            for index, register in enumerate(self.registers)
        ]
        vectors = [x, *state]
        for node in self.nodes:
            circuit.layer(node.operation)
            vectors.append(
                OPERATIONS[node.operation].lowered(vectors[node.a], vectors[node.b], node.constants)
            )
            if node.named:
                vectors[-1] = circuit.name(f"v{len(vectors)}", vectors[-1])
        circuit.name("y", sum(state, vectors[-1]))
        for index, register in enumerate(self.registers):
            fresh = ops.clip(vectors[register.source], -_SMALL, _SMALL) * self._gain
            kept = ops.floor_divide(state[index], 2) if register.keeps_half else 0
            circuit.assign(f"r{index}", fresh + kept)

    def fields(self) -> Mapping[str, Any]:
        return vars(self)

    def __repr__(self) -> str:
        steps = ", ".join(node.operation for node in self.nodes)
        return f"RandomCircuit(width {self.width}, ±{self.reach}, {len(self.registers)} registers: {steps})"


def draw(dice: Dice, passes: int) -> tuple[RandomCircuit, Ints]:
    width = dice.number(1, 2 if dice.edge else 4)
    reach = dice.pick([20_000, 2**20, 2**27] if dice.edge else [1, 6, 20])
    first = 1 + dice.number(0, 2)
    nodes = [
        Node(
            operation=dice.pick(list(OPERATIONS)),
            a=made - 1 - dice.number(0, min(made - 1, 1)),
            b=dice.number(0, made - 1),
            constants=dice.array(-1, 1, width) * dice.rng.integers(reach if dice.edge else 5, size=width),
            named=dice.flip(),
        )
        for made in range(first, first + dice.number(1, 3 if dice.edge else 4))
    ]
    registers = [
        Register(dice.array(-reach, reach, width), dice.number(0, first + len(nodes) - 1), dice.flip())
        for _ in range(first - 1)
    ]
    return RandomCircuit(width, reach, registers, nodes), dice.array(-reach, reach, passes, width)
