"""A circuit that a user built by hand, as a net."""

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers
from doomformer.circuit import Circuit, Netlist, Simulator, Steps, Value
from doomformer.circuit.builder import Draft
from doomformer.circuit.validation import validate
from doomformer.errors import InputError
from doomformer.nets.net import Net, State, Values, check_range

OwnTwin = Callable[[Values, Values], Mapping[str, ArrayLike]]
"""Takes the inputs and the registers by name, updates the registers in place, and gives named values."""

_COLUMNS = "bias", "lo", "hi", "rest", "layer"


class CircuitNet(Net):
    """A `Circuit` as it stands now. A pass takes all its inputs, flattened, in the order of declaration.

    `twin(inputs, registers)` is your own account of one pass, and DOOM must equal every value that it gives.
    The other values are compared with a simulation of the circuit before any pass has rewritten it.
    A saved file holds the circuit but not your twin, which is code: give it again with `with_twin`.
    """

    kind = "circuit"

    def __init__(self, circuit: Circuit, twin: OwnTwin | None = None) -> None:
        if not isinstance(circuit, Circuit):
            raise InputError(f"CircuitNet takes a df.Circuit, not {type(circuit).__name__}")
        if twin is not None and not callable(twin):
            raise InputError(f"the twin is a {type(twin).__name__}; give a function of (inputs, registers)")
        self._draft, self._own_twin = circuit.draft(), twin
        if "y" not in self._draft.netlist.values:
            raise InputError('the circuit has no output; call circuit.name("y", signal)')
        ports = self._draft.netlist.inputs.values()
        self.input_lo, self.input_hi = (
            np.concatenate([np.empty(0, np.int64), *(getattr(port, end).ravel() for port in ports)])
            for end in ("lo", "hi")
        )

    def with_twin(self, twin: OwnTwin) -> Self:
        return type(self)(_circuit_of(self._draft), twin)

    @property
    def input_size(self) -> int:
        return self.input_lo.size

    def check(self, x: ArrayLike) -> Ints:
        return check_range(super().check(x), self.input_lo, self.input_hi)

    def evaluate(self, x: Ints, state: State) -> Values:
        simulator = state["simulator"] = copy(state.get("simulator") or self._simulator)
        literal, dolls = simulator.netlist, simulator.run(x)
        if (outside := (dolls < literal.lo) | (dolls > literal.hi)).any():
            doll = int(outside.argmax())
            raise InputError(
                f"a value in {literal.layers[literal.layer[doll]]} is {dolls[doll]}, but `within` or a gate "
                f"takes it to be {literal.lo[doll]} to {literal.hi[doll]}; widen those bounds, or clip it"
            )
        values = {name: value.read(dolls) for name, value in literal.values.items()}
        if self._own_twin is None:
            return values
        made, registers, _ = self._draft
        initial = {name: register.read(made.rest) for name, register in registers.items()}
        state["registers"] = deepcopy(state.get("registers", initial))
        inputs = {name: port.read(dolls) for name, port in literal.inputs.items()}
        return values | _checked(self._own_twin(inputs, state["registers"]), values)

    @cached_property
    def _simulator(self) -> Simulator:
        """Of the circuit as it was built, before its first tic."""
        self.lower(literal := Circuit(1))
        return Simulator(literal.build(claims=True))

    def lower(self, circuit: Circuit) -> None:
        circuit.include(self._draft)

    def fields(self) -> Mapping[str, Any]:
        made, registers, claims = self._draft
        named = {"inputs": made.inputs, "values": made.values, "registers": registers}
        return {
            **{column: getattr(made, column) for column in _COLUMNS},
            "steps": list(made.steps),
            "layers": made.layers,
            **{
                role: [[name, value.dolls, value.lo, value.hi] for name, value in values.items()]
                for role, values in named.items()
            },
            **({"claims": claims} if claims.size else {}),
        }

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        inputs, values, registers = (
            {str(name): Value(_whole(dolls), _whole(lo), _whole(hi)) for name, dolls, lo, hi in fields[role]}
            for role in ("inputs", "values", "registers")
        )
        columns: dict[str, Any] = {column: _whole(fields[column]) for column in _COLUMNS}
        size = columns["bias"].size
        made = Netlist(
            **columns,
            register=np.zeros(size, bool),
            grain=np.zeros(size, np.int64),
            stage=np.zeros(size, np.int64),
            steps=Steps(*map(_whole, fields["steps"])),
            layers=tuple(map(str, fields["layers"])),
            inputs=inputs,
            values=values,
        )
        draft = Draft(made, registers, _whole(fields.get("claims", np.arange(0))))
        _validate(draft)
        return cls(_circuit_of(draft))

    def __repr__(self) -> str:
        made = self._draft.netlist
        return f"CircuitNet({', '.join(made.inputs)} -> {', '.join(made.values)})"


def _circuit_of(draft: Draft) -> Circuit:
    circuit = Circuit()
    circuit.include(draft)
    return circuit


def _checked(own: Mapping[str, ArrayLike], simulated: Values) -> Values:
    if not isinstance(own, Mapping) or not own:
        raise InputError('the twin gave no named values; return a dict such as {"y": ...}')
    values = {name: integers(value, f"the twin's {name!r}") for name, value in own.items()}
    for name, value in values.items():
        if name not in simulated:
            raise InputError(f"the twin gives {name!r}, but the circuit names only {', '.join(simulated)}")
        if value.shape != simulated[name].shape:
            raise InputError(
                f"the twin's {name!r} has shape {value.shape}; the circuit's has {simulated[name].shape}"
            )
    return values


def _whole(array: ArrayLike) -> Ints:
    return np.asarray(array).astype(np.int64, casting="safe")


def _validate(draft: Draft) -> None:
    """What the builder holds to, and a file may not."""
    made, registers, claims = draft
    ports = {**made.values, **{f"register {name}": value for name, value in registers.items()}}
    validate(
        replace(made, values=ports, register=np.isin(np.arange(made.size), draft.register_dolls)), claims
    )
    if np.any((made.steps.src > made.steps.dst) & ~np.isin(made.steps.dst, draft.register_dolls)):
        raise InputError("it has a loop that no register breaks")


def as_net(net: Net | Circuit) -> Net:
    if isinstance(net, Circuit):
        net = CircuitNet(net)
    if not isinstance(net, Net):
        raise InputError(
            f"cannot compile a {type(net).__name__}; give a net, such as df.MLP or df.load(path)"
        )
    return net
