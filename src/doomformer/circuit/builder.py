"""Where a circuit begins and ends: its inputs, registers and named values."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers
from doomformer.circuit import passes, wide
from doomformer.circuit.conveyors import Sums
from doomformer.circuit.lanes import hold, read_dolls
from doomformer.circuit.netlist import BASE, LANE, Netlist, Steps, Value
from doomformer.circuit.signal import Signal, constants, stack
from doomformer.circuit.wiring import Wiring
from doomformer.errors import InputError, RangeError

Shape = int | tuple[int, ...]
Weights = Literal["auto", "lines", "conveyors"]
OPT_LEVELS = range(4)
DEFAULT_OPT = 3
_STEPS_A_DOLL = 10
"""What an input doll costs, in the memory of so many steps."""


class Draft(NamedTuple):
    """A circuit with its dolls in the order of their making. Only inputs and registers are at rest."""

    netlist: Netlist
    registers: Mapping[str, Value]
    claims: Ints
    """See `Wiring.claims`."""

    @property
    def register_dolls(self) -> Ints:
        return _dolls_of(self.registers.values())


class Circuit:
    """Declare inputs and registers, combine them with operators and `ops`, and name what is to be read."""

    def __init__(self, opt: int = DEFAULT_OPT, weights: Weights = "auto", *, in_world: bool = False) -> None:
        if opt not in OPT_LEVELS:
            raise InputError(f"opt is {opt!r}; choose 0, 1, 2 or 3")
        if weights not in get_args(Weights):
            raise InputError(f"weights is {weights!r}; choose 'auto', 'lines' or 'conveyors'")
        self.opt, self.weights = opt, weights
        self.in_world = in_world
        """Whether a level may read and write the inputs, which then need a doll each."""
        self.longest = LANE
        """A named value that spans more counts is kept as digits."""
        self.tics = 1
        """How many a pass takes, where registers gather its result."""
        self._wiring = Wiring(reencode=opt >= 2)
        self._inputs: dict[str, Value] = {}
        self._values: dict[str, Value] = {}
        self._sums: dict[str, Sums] = {}
        self._registers: dict[str, Value] = {}
        self._unassigned: set[str] = set()
        self._starts: list[tuple[Value, Ints]] = []

    @property
    def layer_name(self) -> str:
        return self._wiring.layers[-1]

    def layer(self, name: str) -> None:
        """The dolls made from here on belong to a new layer."""
        self._wiring.layers.append(name)

    def constant(self, values: ArrayLike) -> Signal:
        return Signal.constant(self._wiring, values)

    def input(self, name: str, shape: Shape, lo: ArrayLike, hi: ArrayLike, base: int | None = None) -> Signal:
        """Values from `lo` to `hi` that the host or the level writes. They start as near 0 as they can.

        With a `base` they are written as digits even if they fit a lane.
        """
        self._claim(name)
        self._inputs[name], signal = self._port(name, shape, lo, hi, base)
        self._starts.append((self._inputs[name], np.clip(0, signal.lo, signal.hi)))
        return signal

    def register(
        self, name: str, shape: Shape, lo: ArrayLike, hi: ArrayLike, initial: ArrayLike = 0
    ) -> Signal:
        """Values that are `initial` in the first tic, and later what `assign` gave them a tic before."""
        self._claim(name)
        value, signal = self._port(name, shape, lo, hi)
        start = np.broadcast_to(integers(initial, f"the initial value of {name}"), value.shape)
        if np.any((start < value.lo) | (start > value.hi)):
            raise InputError(f"the initial value of {name} lies outside its bounds; widen them")
        self._registers[name] = value
        self._unassigned.add(name)
        self._starts.append((value, start))
        return signal

    def assign(self, name: str, following: Signal | ArrayLike) -> None:
        """Say what a register holds in the next tic."""
        if name not in self._unassigned:
            raise InputError(f"{name!r} is not a register, or is assigned already; assign each one once")
        register = self._registers[name]
        following = self.constant(0).lift(following).broadcast_to(register.shape)
        if np.any((following.lo < register.lo) | (following.hi > register.hi)):
            raise RangeError(
                f"the next value of {name} can reach {following.lo.min()}..{following.hi.max()}, "
                "past the register's bounds; clip it or widen them"
            )
        self._unassigned.remove(name)
        for dolls, digit in zip(register.dolls, wide.digits(following, len(register.dolls)), strict=True):
            self._feed_back(dolls.ravel(), digit.reshape(-1))

    @overload
    def name(self, name: str, signal: Sums) -> Sums: ...
    @overload
    def name(self, name: str, signal: Signal | ArrayLike) -> Signal: ...
    def name(self, name: str, signal: Sums | Signal | ArrayLike) -> Sums | Signal:
        """Keep a signal in dolls, to be read and compared with the reference under this name."""
        if name in self._values:
            raise InputError(f"two values are called {name!r}; rename one")
        if isinstance(signal, Sums):
            self._values[name], self._sums[name] = signal.value(), signal
            return signal
        signal = self.constant(0).lift(signal)
        digits = wide.digits(signal, wide.digit_count(signal.lo, signal.hi, self.longest))
        digits = [hold(digit) for digit in digits]
        self._values[name] = Value(np.array([digit.doll for digit in digits]), signal.lo, signal.hi)
        return digits[0] if len(digits) == 1 else _from_digits(stack(digits, -1)).assume(signal.lo, signal.hi)

    def named(self, name: str) -> Signal | None:
        """The value that was given this name, if any was."""
        if name in self._sums:
            return self._sums[name].signal()
        return self._read(self._values[name]) if name in self._values else None

    def include(self, draft: Draft, wired: Mapping[str, tuple[str, Signal]] | None = None) -> None:
        """Take in another circuit, with its inputs, registers and named values.

        `wired` has a name and a signal for some of its inputs, which then become values of that name.
        """
        made, wiring, wired = draft.netlist, self._wiring, wired or {}
        feeds = {name: _digit_steps(signal, made.inputs[name]) for name, (_, signal) in wired.items()}
        dolls = wiring.add_dolls(made.bias, made.lo, made.hi)
        wiring.dolls["layer"][dolls] = made.layer + len(wiring.layers) - 1
        wiring.layers += made.layers[1:]
        wiring.feed(dolls, made.steps._replace(src=dolls[made.steps.src]))
        for matrix in made.conveyors:
            grain = np.ones(matrix.weights.shape[0], np.int64)
            grain[matrix.belts] = made.grain[matrix.riders]
            belts = wiring.add_belts(
                matrix.lifts._replace(src=dolls[matrix.lifts.src]), matrix.weights, grain
            )
            wiring.dolls["belt"][dolls[matrix.riders]] = belts[matrix.belts]
        wiring.claims = np.append(wiring.claims, dolls[draft.claims])
        for name, digits in feeds.items():
            self._values[wired[name][0]] = port = replace(
                made.inputs[name], dolls=dolls[made.inputs[name].dolls]
            )
            for targets, (steps, bias) in zip(port.dolls, digits, strict=True):
                wiring.feed(targets.ravel(), steps)
                wiring.dolls["bias"][targets.ravel()] = bias
        free = {name: port for name, port in made.inputs.items() if name not in wired}
        for ports, theirs in ((self._inputs, free), (self._registers, draft.registers)):
            for name, port in theirs.items():
                self._claim(name)
                ports[name] = replace(port, dolls=dolls[port.dolls])
                self._starts.append((ports[name], port.read(made.rest)))
        for name, value in made.values.items():
            self._values[name] = replace(value, dolls=dolls[value.dolls])

    def draft(self) -> Draft:
        if self._unassigned:
            raise InputError(f"no next value for {', '.join(sorted(self._unassigned))}; call assign")
        dolls = self._wiring.dolls
        bias, rest = dolls["bias"].copy(), dolls["bias"].copy()
        for value, start in self._starts:
            rest[value.dolls] = value.split(start)
        as_made = Netlist(
            bias=bias,
            lo=dolls["lo"],
            hi=dolls["hi"],
            rest=rest,
            layer=dolls["layer"],
            register=np.isin(np.arange(dolls.size), self._register_dolls()),
            grain=np.append(self._wiring.belts["grain"], 0)[dolls["belt"]],
            stage=np.zeros(dolls.size, np.int64),
            conveyors=tuple(self._wiring.conveyors()),
            steps=Steps.join(self._wiring.steps),
            layers=tuple(self._wiring.layers),
            inputs=dict(self._inputs),
            values=dict(self._values),
            stateful=bool(self._registers),
            tics=self.tics,
        )
        return Draft(as_made, dict(self._registers), self._wiring.claims)

    def build(self, claims: bool = False) -> Netlist:
        """With `claims` it has a doll for each bound that `within` claims, and is only fit to simulate."""
        netlist = self.draft().netlist
        for rewrite in self.passes(claims):
            netlist = rewrite(netlist)
        return netlist

    def passes(self, claims: bool = False) -> list[Callable[[Netlist], Netlist]]:
        """What `build` does to the draft."""
        ordered = partial(passes.ordered, without=self._wiring.claims[: 0 if claims else None])
        optimising = [passes.merge_duplicates, passes.drop_dead] if self.opt >= 2 else []
        watchable = self.opt == 0 and not (self._registers or self._wiring.matrices)
        return [ordered, *optimising, *[passes.one_layer_a_tic] * watchable]

    def _claim(self, name: str) -> None:
        if name in self._inputs or name in self._registers:
            raise InputError(f"two inputs or registers are called {name!r}; rename one")

    def _port(
        self, name: str, shape: Shape, lo: ArrayLike, hi: ArrayLike, base: int | None = None
    ) -> tuple[Value, Signal]:
        """Dolls that nothing feeds yet."""
        lengths = integers(shape, f"the shape of {name}")
        if lengths.ndim > 1 or lengths.min(initial=0) < 0:
            raise InputError(f"the shape of {name} is {shape}; give a length, or a tuple of lengths")
        self._wiring.check_room(
            math.prod(lengths.ravel().tolist()), f"elements in {name}", each=_STEPS_A_DOLL
        )
        # A tile may be handed any value that a circuit can hold, as digits.
        ends = [constants(end) if base else integers(end, f"the bounds of {name}") for end in (lo, hi)]
        try:
            low, high = (np.broadcast_to(end, lengths.tolist()) for end in ends)
        except ValueError:
            raise InputError(f"the bounds of {name} do not fit its shape {shape}; give two numbers") from None
        if np.any(low > high):
            raise InputError(f"the bounds of {name} are the wrong way round; give lo, then hi")
        if base:
            count = wide.digit_count(low, high, base - 1, base)
        else:
            base, count = BASE, 1 if np.all(high - low <= LANE) else wide.digit_count(low, high, BASE)
        top = base ** (count - 1)
        digit_lo = np.array([*[np.zeros_like(low)] * (count - 1), low // top])
        digit_hi = np.array([*[np.full_like(low, base - 1)] * (count - 1), high // top])
        dolls = self._wiring.add_dolls(digit_lo.ravel(), digit_lo.ravel(), digit_hi.ravel())
        value = Value(dolls.reshape(digit_lo.shape), low, high, base)
        return value, self._read(value)

    def _read(self, value: Value) -> Signal:
        digits = read_dolls(self._wiring, np.moveaxis(value.dolls, 0, -1))
        return (
            digits[..., 0]
            if len(value.dolls) == 1
            else _from_digits(digits, value.base).assume(value.lo, value.hi)
        )

    def _register_dolls(self) -> Ints:
        return _dolls_of(self._registers.values())

    def _feed_back(self, dolls: Ints, following: Signal) -> None:
        steps, bias = following.steps()
        # A step from one register to another could act a tic early, so such sums wait in a doll.
        waiting = np.zeros(dolls.size, bool)
        waiting[steps.dst[np.isin(steps.src, self._register_dolls())]] = True
        relay = following[waiting]
        relay.doll = np.full(relay.shape, -1)
        for targets, (feed, start) in (
            (dolls, (steps.pick(~waiting[steps.dst]), bias)),
            (dolls[waiting], read_dolls(self._wiring, hold(relay).doll).steps()),
        ):
            self._wiring.feed(targets, feed)
            self._wiring.dolls["bias"][targets] = start


def _dolls_of(values: Iterable[Value]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(value.dolls.ravel() for value in values)])


def _digit_steps(signal: Signal, port: Value) -> list[tuple[Steps, Ints]]:
    """The steps and biases that feed a signal to each digit of a port."""
    signal, lower = signal.reshape(-1), []
    for _ in port.dolls[1:]:
        signal, digit = wide.divide(signal, port.base)
        lower.append(digit)
    return [digit.steps() for digit in (*lower, signal)]


def _from_digits(digits: Signal, base: int = BASE) -> Signal:
    return digits @ base ** np.arange(digits.shape[-1])
