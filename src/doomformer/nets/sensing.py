"""A net behind dolls that make its inputs from raw measurements."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers
from doomformer.circuit import Circuit, Signal, Value, ops
from doomformer.circuit.builder import DEFAULT_OPT, Draft
from doomformer.errors import InputError
from doomformer.nets import loading
from doomformer.nets.net import Net, State, Values, check_range

MEASURED = "measured"
_CLOCK = "sensing.position"


class Term(NamedTuple):
    """Adds `values[k]` to one of the net's inputs, where k is how many `edges` a measurement reaches."""

    measurement: int
    input: int
    edges: Ints
    values: Ints


class Ports:
    """A net's inputs by who writes them.

    Sensors feed a transformer's token, and every input of another net. Gates, noise and the other nets of an
    ensemble are left to the host or the world.
    """

    def __init__(self, net: Net) -> None:
        made = _draft(net, DEFAULT_OPT)[0].netlist
        self.all = made.inputs
        self.has_token = {"token", "position"} <= self.all.keys()
        own = [name for name in self.all if not name.endswith(".controls") and "/" not in name]
        self.fed = ["token"] if self.has_token else own
        self.wired = {
            name: f"input {name}" if name in made.values else name
            for name in (*self.fed, *["position"] * self.has_token)
        }
        """The inputs that dolls work out, and the names of their values."""
        self.free = [name for name in self.all if name not in self.wired]

    def bounds(self, names: Sequence[str]) -> tuple[Ints, Ints]:
        """Of these inputs, flat and end to end."""
        ports = [self.all[name] for name in names]
        return _joined([port.lo for port in ports]), _joined([port.hi for port in ports])

    def split(self, names: Sequence[str], flat: Any) -> dict[str, Any]:
        """An array or a signal with these inputs end to end, as each of them."""
        parts, start = {}, 0
        for name in names:
            shape, size = self.all[name].shape, self.all[name].lo.size
            parts[name], start = flat[start + np.arange(size).reshape(shape)], start + size
        return parts


class Sensing(Net):
    """A pass takes measurements from `lo` to `hi`, and then the inputs that `Ports` leaves free.

    Each input that sensors feed is a sum of `terms`. A transformer's position goes round its context.
    """

    kind = "sensing"

    def __init__(self, net: Net, lo: ArrayLike, hi: ArrayLike, terms: Sequence[Sequence[Any]]) -> None:
        self.net, self.ports = net, Ports(net)
        self.lo, self.hi = integers(lo, "lo"), integers(hi, "hi")
        self.terms = tuple(
            Term(int(measurement), int(to), integers(edges, "edges"), integers(values, "values"))
            for measurement, to, edges, values in terms
        )
        if self.lo.ndim != 1 or self.lo.shape != self.hi.shape or np.any(self.lo > self.hi):
            raise InputError("the measurements' bounds do not pair up; give a lo and a hi for each")
        if MEASURED in self.ports.all:
            raise InputError(f"an agent's measurements are called {MEASURED!r}; rename the net's input")
        self._check_terms()
        free = self.ports.bounds(self.ports.free)
        self._bounds = np.append(self.lo, free[0]), np.append(self.hi, free[1])

    def _check_terms(self) -> None:
        lo, hi = self.ports.bounds(self.ports.fed)
        least, most = np.zeros_like(lo), np.zeros_like(hi)
        for measurement, to, edges, values in self.terms:
            known = 0 <= measurement < self.lo.size and 0 <= to < lo.size
            if not (known and values.shape == (len(edges) + 1,) and np.all(np.diff(edges) > 0)):
                raise InputError("a term needs a measurement, an input, rising edges and one more value")
            least[to] += values.min()
            most[to] += values.max()
        if np.any((least < lo) | (most > hi)):
            raise InputError("the terms can take an input past what the net accepts; clip their values")

    @property
    def input_size(self) -> int:
        return int(self._bounds[0].size)

    def check(self, x: ArrayLike) -> Ints:
        return check_range(super().check(x), *self._bounds)

    def net_input(self, x: Ints, values: Values) -> Ints:
        """What the net itself took in a pass with this input and these named values."""
        ports = self.ports
        given = ports.split(ports.free, x[self.lo.size :])
        return _joined([given[name] if name in given else values[ports.wired[name]] for name in ports.all])

    def evaluate(self, x: Ints, state: State) -> Values:
        ports = self.ports
        fed = np.zeros_like(ports.bounds(ports.fed)[0])
        for measurement, to, edges, levels in self.terms:
            fed[to] += levels[np.searchsorted(edges, x[measurement], "right")]
        made = ports.split(ports.fed, fed)
        if ports.has_token:
            made["position"] = np.full(ports.all["position"].shape, position := state.get(_CLOCK, 0))
            state[_CLOCK] = (position + 1) % _context(ports.all["position"])
        values = {ports.wired[name]: np.asarray(value) for name, value in made.items()}
        return values | self.net.evaluate(self.net_input(x, values), state)

    def lower(self, circuit: Circuit) -> None:
        ports = self.ports
        measured = circuit.input(MEASURED, self.lo.size, self.lo, self.hi)
        circuit.layer("senses")
        sums = [circuit.constant([0])] * ports.bounds(ports.fed)[0].size
        for measurement, to, edges, values in self.terms:
            sums[to] = sums[to] + ops.staircase(measured[measurement], edges, np.diff(values)) + values[0]
        wired: dict[str, Signal] = ports.split(ports.fed, ops.concatenate([measured[:0], *sums]))
        if ports.has_token:
            context = _context(ports.all["position"])
            wired["position"] = circuit.register(_CLOCK, ports.all["position"].shape, 0, context - 1)
            circuit.assign(_CLOCK, ops.remainder(wired["position"] + 1, context))
        draft, circuit.tics = _draft(self.net, circuit.opt)
        circuit.include(draft, {name: (ports.wired[name], signal) for name, signal in wired.items()})

    def fields(self) -> Mapping[str, Any]:
        terms = [list(term) for term in self.terms]
        return {"kind": self.net.kind, "net": self.net.fields(), "lo": self.lo, "hi": self.hi, "terms": terms}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        net = loading.restore(fields["kind"], fields["net"])
        return cls(net, fields["lo"], fields["hi"], fields["terms"])

    def __repr__(self) -> str:
        return f"Sensing({self.net!r})"


def _draft(net: Net, opt: int) -> tuple[Draft, int]:
    """The net's circuit and its tics a pass. On conveyors an action would come several tics late."""
    net.lower(own := Circuit(opt, "lines", in_world=True))
    return own.draft(), own.tics


def _context(position: Value) -> int:
    return int(position.hi.max()) + 1


def _joined(arrays: Sequence[Ints]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *map(np.ravel, arrays)])
