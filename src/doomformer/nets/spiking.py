"""Integer leaky integrate-and-fire neurons, one step a tic."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import INT32_MAX, Floats, Ints, integers
from doomformer.circuit import Circuit, Netlist, Signal, ops, wide
from doomformer.circuit.lanes import fits
from doomformer.circuit.portable import split_long_lanes
from doomformer.circuit.wiring import MAX_STEPS
from doomformer.errors import InputError, RangeError
from doomformer.nets.net import Net, State, Values, check_range
from doomformer.nets.words import Words

ONE = 4096
"""Decays are rounded to multiples of 1 / ONE."""
MAX_SPAN = 2**24
"""The most counts that a neuron carries from step to step."""
MAX_NEURONS = 8192
MAX_INPUT_WEIGHTS = MAX_NEURONS**2
_ONE_DOLL = 1500
"""Past this many counts, digits take fewer lines than a single doll does."""


class SpikingNet(Net):
    """In each step, every neuron works out

        current   = carried current + input_weights @ x + recurrent_weights @ last spikes + bias
        potential = carried potential + current
        spike     = potential >= threshold

    and carries round(decay · v) to the next, where v is `reset` after a spike and otherwise the potential,
    but at least `floor` (by default −threshold). It also carries round(current_decay · current), the
    current being clipped to ±`current_limit` (by default the threshold). Each of these parameters is one
    number or one a neuron, and weights are (to, from).

    `forward_weights` add this step's spikes to the current, as the layers of a feed-forward net do; they
    lead only to later neurons. The named values are "potentials", "spikes", and "y", which is the one that
    `readout` names, for the neurons in `outputs` (by default all).

    A `strict` net stands for a model that has no floor and no current limit. It raises where one would act,
    and where a neuron that is read as a potential would fire and lose it.
    """

    kind = "spiking"

    def __init__(
        self,
        input_weights: ArrayLike,
        recurrent_weights: ArrayLike | None = None,
        *,
        threshold: ArrayLike,
        decay: ArrayLike = 1.0,
        bias: ArrayLike = 0,
        reset: ArrayLike = 0,
        floor: ArrayLike | None = None,
        current_decay: ArrayLike = 0.0,
        current_limit: ArrayLike | None = None,
        forward_weights: ArrayLike | None = None,
        input_range: ArrayLike = (0, 1),
        outputs: ArrayLike | None = None,
        readout: Literal["spikes", "potentials"] = "spikes",
        strict: bool = False,
    ) -> None:
        if len(shape := _shape(input_weights, "input_weights")) != 2 or not shape[0]:
            raise InputError(f"input_weights has shape {shape}; give (neurons, inputs)")
        check_size(*shape)
        self.input_weights = integers(input_weights, "input_weights")
        self.neurons = len(self.input_weights)
        self.recurrent_weights = self._square(recurrent_weights, "recurrent_weights")
        self.forward_weights = self._square(forward_weights, "forward_weights")
        self.threshold = self._each(threshold, "threshold")
        self.bias, self.reset = self._each(bias, "bias"), self._each(reset, "reset")
        lowest = np.minimum(-self.threshold, self.reset)
        self.floor = self._each(lowest if floor is None else floor, "floor")
        self.current_limit = self._each(
            self.threshold if current_limit is None else current_limit, "current_limit"
        )
        self.decay = self._fraction(decay, "decay")
        self.current_decay = self._fraction(current_decay, "current_decay")
        self.input_range = integers(input_range, "input_range")
        self.outputs = integers(range(self.neurons) if outputs is None else outputs, "outputs")
        self.readout, self.strict = readout, bool(strict)
        self._layers = _layers(self.forward_weights)
        self._validate()
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False  # a compiled map would not follow an edit

    @staticmethod
    def from_nir(
        source: Any, *, dt: float, calibration: ArrayLike | None = None, resolution: int | None = None
    ) -> "SpikingNet":
        """A .nir file or a `nir.NIRGraph`, stepped by `dt`, which NIR does not store (snnTorch uses 1e-4).

        `calibration` is typical input, (steps, inputs) or (runs, steps, inputs), and sizes the lanes.
        `resolution` is the counts from rest to threshold, by default 4,096, or 256 past 256 neurons.
        """
        from doomformer.frontends.nir_import import from_nir

        return from_nir(source, dt=dt, calibration=calibration, resolution=resolution)

    @property
    def input_size(self) -> int:
        return int(self.input_weights.shape[1])

    def check(self, x: ArrayLike) -> Ints:
        return check_range(super().check(x), *self.input_range)

    def evaluate(self, x: Ints, state: State) -> Values:
        spikes, carried_potential, carried_current = state.get(
            "neurons", np.zeros((3, self.neurons), np.int64)
        )
        current = carried_current + self.input_weights @ x + self.bias
        current += self.recurrent_weights[:, spikes == 1].sum(1)
        for layer in self._layers[:-1]:
            fired = carried_potential[layer] + current[layer] >= self.threshold[layer]
            current += self.forward_weights[:, layer] @ fired
        potentials = carried_potential + current
        if self.strict:
            self._check_unclipped(potentials, current)
        spikes = (potentials >= self.threshold).astype(np.int64)

        kept = np.where(spikes, self.reset, np.maximum(potentials, self.floor))
        current = current.clip(-self.current_limit, self.current_limit)
        leaked = np.floor([kept * self.decay + 0.5, current * self.current_decay + 0.5]).astype(np.int64)
        state["neurons"] = np.vstack([spikes, leaked])
        values = {"potentials": potentials, "spikes": spikes}
        return values | {"y": values[self.readout][self.outputs]}

    def lower(self, circuit: Circuit) -> None:
        x = circuit.input("x", self.input_size, *self.input_range)
        last = circuit.register("spikes", self.neurons, 0, 1)
        membrane = _Leaky(circuit, "potential", self.floor, self.threshold, self.decay)
        current = x @ self.input_weights.T + last @ self.recurrent_weights.T + self.bias
        synapse = None
        if self.current_decay.any():
            synapse = _Leaky(circuit, "current", -self.current_limit, self.current_limit, self.current_decay)
            current += synapse.carried

        currents: list[Signal] = []
        potentials: list[Signal] = []
        spikes: list[Signal] = []
        for number, layer in enumerate(self._layers, 1):
            circuit.layer(f"neurons {number}")
            flow = current[layer]
            if spikes:
                flow += ops.concatenate(spikes) @ self.forward_weights[layer, : layer.start].T
            currents.append(_held(flow) if synapse else flow)
            potentials.append(_held(membrane.carried[layer] + currents[-1]))
            spikes.append(ops.hold(ops.at_least(potentials[-1], self.threshold[layer])))

        potential, fired = ops.concatenate(potentials), ops.concatenate(spikes)
        named = {"potentials": circuit.name("potentials", potential), "spikes": circuit.name("spikes", fired)}
        circuit.name("y", named[self.readout][self.outputs])

        circuit.layer("leak")
        circuit.assign("spikes", fired)
        membrane.carry(potential, self.reset)
        if synapse:
            synapse.carry(ops.concatenate(currents), self.current_limit)

    def fields(self) -> Mapping[str, Any]:
        # A net that is not strict keeps the saved form that its run records have a hash of.
        unsaved = {"neurons", "_layers", *["strict"] * (not self.strict)}
        return {name: value for name, value in vars(self).items() if name not in unsaved}

    def for_gzdoom(self) -> "SpikingNet":
        """The same net, with long lanes split for GZDoom. Its map then has no value "potentials"."""
        return _ForGzdoom.from_fields(self.fields())

    def _check_unclipped(self, potentials: Ints, currents: Ints) -> None:
        read = np.isin(np.arange(self.neurons), self.outputs) & (self.readout == "potentials")
        for what, values, end, past in (
            ("potential", potentials, "floor", (potentials < self.floor) & (self.decay > 0)),
            ("potential", potentials, "threshold", (potentials >= self.threshold) & (self.decay > 0) & read),
            (
                "current",
                currents,
                "current_limit",
                (abs(currents) > self.current_limit) & (self.current_decay > 0),
            ),
        ):
            if past[at := past.argmax()]:
                raise RangeError(
                    f"neuron {at}'s {what} has reached {values[at]:,}, past its {end} of "
                    f"{getattr(self, end)[at]:,}, and would no longer follow the model; reset the net "
                    "between sequences, or import it with longer runs as calibration"
                )

    def _square(self, weights: ArrayLike | None, what: str) -> Ints:
        shape = self.neurons, self.neurons
        if weights is None:
            return np.zeros(shape, np.int64)
        if (found := _shape(weights, what)) != shape:
            raise InputError(f"{what} has shape {found}; give {shape}, as there are {shape[0]} neurons")
        return integers(weights, what)

    def _each(self, values: ArrayLike, what: str) -> Ints:
        array = integers(values, what)
        if array.shape not in ((), (self.neurons,)):
            raise InputError(f"{what} has shape {array.shape}; give one number or {self.neurons}")
        return np.full(self.neurons, array)

    def _fraction(self, values: ArrayLike, what: str) -> Floats:
        array = np.asarray(values)
        if array.dtype.kind not in "iuf" or not np.all((array >= 0) & (array <= 1)):
            raise InputError(f"{what} is the share that is kept in each step; give numbers from 0 to 1")
        return self._each(np.rint(array.astype(np.float64) * ONE), what) / ONE

    def _validate(self) -> None:
        if self.input_range.shape != (2,) or self.input_range[0] > self.input_range[1]:
            raise InputError("input_range must be (lowest, highest)")
        if self.readout not in ("spikes", "potentials"):
            raise InputError(f'readout is {self.readout!r}; choose "spikes" or "potentials"')
        if self.outputs.ndim != 1 or not np.isin(self.outputs, range(self.neurons)).all():
            raise InputError(f"outputs must be a list of neurons, numbered from 0 to {self.neurons - 1}")
        if any(row[neuron:].any() for neuron, row in enumerate(self.forward_weights)):
            raise InputError(
                "forward_weights must lead to later neurons; put the others in recurrent_weights"
            )
        if np.any(self.threshold < 1) or np.any(self.current_limit < 0):
            raise InputError("a neuron rests at 0: give a threshold of at least 1, and no negative limit")
        if np.any((self.floor > np.minimum(self.reset, 0)) | (self.reset > self.threshold)):
            raise InputError("give floor <= reset <= threshold and floor <= 0 for every neuron")
        span = np.maximum(self.threshold - self.floor, 2 * self.current_limit * (self.current_decay > 0))
        if span.max() > MAX_SPAN:
            raise RangeError(
                f"neuron {span.argmax()} carries {span.max():,} counts and the most is {MAX_SPAN:,}; "
                "scale its weights, threshold, floor and current limit down"
            )
        matrices = self.input_weights, self.recurrent_weights, self.forward_weights
        if (synapses := sum(map(np.count_nonzero, matrices))) > MAX_STEPS:
            raise RangeError(f"the net has {synapses:,} synapses and the most is {MAX_STEPS:,}; prune it")
        drive = np.abs(self.input_weights).sum(1, dtype=float) * np.abs(self.input_range).max()
        drive += np.abs(self.recurrent_weights).sum(1) + np.abs(self.forward_weights).sum(1)
        if np.any(drive + np.abs(self.bias) + 2 * span > INT32_MAX):
            raise RangeError("a potential can pass 32-bit integers; scale the weights down")

    def __repr__(self) -> str:
        return f"SpikingNet({self.input_size} inputs, {self.neurons} neurons)"


def check_size(neurons: int, inputs: int) -> None:
    """Weights are dense matrices, so this comes before any is made."""
    if neurons > MAX_NEURONS:
        raise RangeError(f"the net has {neurons:,} neurons and the most is {MAX_NEURONS:,}; use fewer")
    if neurons * inputs > MAX_INPUT_WEIGHTS:
        raise RangeError(
            f"the net has {inputs:,} inputs, and {neurons:,} neurons can have "
            f"{MAX_INPUT_WEIGHTS // neurons:,}; use fewer"
        )


def _shape(weights: ArrayLike, what: str) -> tuple[int, ...]:
    """An array is not copied for this."""
    return tuple(weights.shape) if hasattr(weights, "shape") else integers(weights, what).shape


def _layers(forward_weights: Ints) -> list[slice]:
    """Runs of neurons that do not hear each other within a step."""
    starts = [0]
    for neuron, row in enumerate(forward_weights):
        if row[starts[-1] :].any():
            starts.append(neuron)
    return list(map(slice, starts, [*starts[1:], len(forward_weights)]))


def _held(signal: Signal) -> Signal:
    """In dolls of its own if it fits them, so that its many readers share one sum."""
    return ops.hold(signal) if fits(signal) else signal


class _ForGzdoom(SpikingNet):
    def netlist(self, *arguments: Any, **options: Any) -> Netlist:
        whole = super().netlist(*arguments, **options)
        values = {name: value for name, value in whole.values.items() if name != "potentials"}
        return split_long_lanes(replace(whole, values=values))


class _Leaky:
    """A register that keeps a share of a value from `lo` to `hi`."""

    def __init__(self, circuit: Circuit, name: str, lo: Ints, hi: Ints, decay: Floats) -> None:
        self._circuit, self._name, self._lo, self._hi = circuit, name, lo, hi
        self._decay = np.rint(decay * ONE).astype(np.int64)
        ends = _leak(lo, self._decay), _leak(hi, self._decay)
        self._words = None
        if (hi - lo).max() <= _ONE_DOLL:
            self.carried = circuit.register(name, lo.shape, *ends)
        else:
            self._words = Words(int(np.maximum(hi, -lo).max()).bit_length() + 1, signed=True)
            self.carried = (self._words.register(circuit, name, 0 * lo) @ self._words.places).assume(*ends)

    def carry(self, value: Signal, at_top: Ints) -> None:
        """Below `lo` the value counts as `lo`, and from `hi` on as `at_top`."""
        lo, hi, decay, words = self._lo, self._hi, self._decay, self._words
        if words is None:
            self._circuit.assign(self._name, ops.table(ops.clip(value, lo, hi), _kept, hi, at_top, decay))
            return
        low, high = ops.hold(1 - ops.at_least(value, lo)), ops.hold(ops.at_least(value, hi))
        inside = (1 - low - high).assume(0, 1)
        *lower, top = wide.digits(value, words.places.size)
        digits = ops.stack([*lower, ops.clip(top, words.digit_lo[-1], words.digit_hi[-1])], -1)
        kept = ops.gate(ops.hold(digits), inside[:, None]) @ words.places + low * lo + high * at_top
        leaked = ops.floor_divide(kept.assume(lo, hi) * decay + ONE // 2, ONE)
        self._circuit.assign(self._name, words.proved(ops.stack(wide.digits(leaked, words.places.size), -1)))


def _leak(values: Ints, decay: Ints) -> Ints:
    return (values * decay + ONE // 2) // ONE


def _kept(values: Ints, hi: Ints, at_top: Ints, decay: Ints) -> Ints:
    return _leak(np.where(values >= hi, at_top, values), decay)
