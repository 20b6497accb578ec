"""A transformer that feeds itself: the dolls pick each token, and read it in the next tic."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, whole
from doomformer.circuit import Circuit, Signal, ops
from doomformer.errors import InputError
from doomformer.lowering import lower
from doomformer.lowering.matrices import as_signal
from doomformer.nets.net import Net, State, Values, check_range
from doomformer.nets.transformer.model import Transformer

WHEELS = np.array([23, 29, 31, 37])
"""The random generator: counters of these lengths. Together they repeat after six hours of tics."""
QUANTILES = 128
"""For each token, a table on each wheel adds up to one of so many levels of Gumbel noise."""


class Writer(Net):
    """Writes a text after `prompt`, a token a tic, and stops at its end or at the end of the context.

    Its one input, `again`, starts a text when none is under way; `endless` does that without being asked.
    Beside the transformer's values it names "token" (what it has just written), "position" and "running".
    """

    kind = "writer"
    input_size = 1

    def __init__(
        self, net: Transformer, prompt: str = "", temperature: float = 0, seed: int = 0, endless: bool = False
    ) -> None:
        if net.vocabulary is None:
            raise InputError("a writer needs a start and an end token; give the transformer a vocabulary")
        self.net, self.prompt, self.temperature = net, prompt, temperature
        self.seed, self.endless = whole(seed, "the seed", 0, 2**31 - 1), bool(endless)
        self.vocabulary = net.vocabulary
        self._noise = net.gumbel((np.arange(QUANTILES) + 0.5) / QUANTILES, temperature)
        rng = np.random.default_rng(self.seed)
        self._spokes = [rng.integers(QUANTILES, size=(length, net.tokens)) for length in WHEELS]
        # While the prompt lasts, its next token gets a lead that no logit or noise makes up.
        self._dictation = np.zeros((net.context, net.tokens), np.int64)
        dictated = net.encode(prompt)[1:]
        self._dictation[np.arange(dictated.size), dictated] = net.loudest + self._noise.max()

    def check(self, x: ArrayLike) -> Ints:
        return check_range(super().check(x), 0, 1)

    def evaluate(self, x: Ints, state: State) -> Values:
        net, vocabulary = self.net, self.vocabulary
        token, position, running, tic = state.get("writer", (vocabulary.start, 0, True, 0))
        values = net.evaluate(np.array([token, position, *[0] * (net.input_size - 2)]), state)
        level = sum(spokes[tic % len(spokes)] for spokes in self._spokes) % QUANTILES
        choice = int(np.argmax(values["logits"] + self._noise[level] + self._dictation[position]))
        own = {"token": choice, "position": position, "running": int(running)}
        values |= {name: np.array(value) for name, value in own.items()}
        values["y"] = (np.arange(net.tokens) == choice).astype(np.int64)

        goes_on = running and choice != vocabulary.end and position + 1 < net.context
        following = (choice, position + 1) if goes_on else (vocabulary.start, 0)
        state["writer"] = *following, goes_on or self.endless or bool(x[0]), tic + 1
        return values

    def lower(self, circuit: Circuit) -> None:
        net, start = self.net, self.vocabulary.start
        circuit.weights = "lines"  # it reads its own choice in the next tic
        again = circuit.input("again", (), 0, 1)
        token = circuit.register("last", (), 0, net.tokens - 1, start)
        position = circuit.name("position", circuit.register("position", (), 0, net.context - 1))
        running = circuit.name("running", circuit.register("running", (), 0, 1, 1))
        logits = as_signal(lower(net.body, circuit, {"token": token, "position": position})["logits"])

        circuit.layer("choice")
        bids = logits + self._gumbel(circuit) + _lookup(self._dictation, position)
        chosen = circuit.name("y", ops.argmax(bids))
        choice = circuit.name("token", (chosen @ np.arange(net.tokens)).assume(0, net.tokens - 1))
        goes_on = ops.at_least(
            running - chosen[self.vocabulary.end] - ops.at_least(position, net.context - 1), 1
        )
        circuit.assign("last", ops.select(goes_on, choice, circuit.constant(start)))
        circuit.assign("position", ops.clip(ops.gate(position + 1, goes_on), 0, net.context - 1))
        circuit.assign("running", ops.at_least(goes_on + again + self.endless, 1))

    def _gumbel(self, circuit: Circuit) -> Signal:
        if not self._noise.any():
            return circuit.constant(0)
        wheels = circuit.register("wheels", WHEELS.size, 0, WHEELS - 1)
        circuit.assign("wheels", ops.table(wheels + 1, np.remainder, WHEELS))
        level = ops.stack([_lookup(spokes, wheels[at]) for at, spokes in enumerate(self._spokes)]).sum(0)
        return ops.table(level, lambda levels: self._noise[levels % QUANTILES])

    def fields(self) -> Mapping[str, Any]:
        names = "prompt", "temperature", "seed", "endless"
        return {"net": self.net.fields()} | {name: getattr(self, name) for name in names}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "net": Transformer.from_fields(fields["net"])})

    def __repr__(self) -> str:
        return f"Writer({self.net!r})"


def _lookup(rows: Ints, index: Signal) -> Signal:
    return ops.table(index, lambda at, column: rows[at, column], np.arange(rows.shape[1]))
