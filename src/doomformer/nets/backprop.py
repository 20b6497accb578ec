"""A net with one hidden layer that trains itself by integer backpropagation, one example a tic."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers, whole
from doomformer.circuit import Circuit, Signal, ops
from doomformer.errors import InputError
from doomformer.nets.learner import NO_LABEL, Learner, weights_within
from doomformer.nets.net import State, Values


class Backprop(Learner):
    """Gradient descent on squared error, in fixed point with `scale` for 1 and a rate of 1 / `slowness`.

    Hidden units are ReLUs that level off at 2, errors are clipped to ±1, and weights stay within ±2. Both
    matrices are (out, in + 1), with the biases last. The named values are "hidden", "scores", "y", and the
    "hidden_weights" and "output_weights" after the step.
    """

    kind = "backprop"

    def __init__(
        self,
        hidden_weights: ArrayLike,
        output_weights: ArrayLike,
        *,
        input_range: ArrayLike = (0, 1),
        scale: int = 32,
        slowness: int = 4,
    ) -> None:
        first, second = integers(hidden_weights, "hidden_weights"), integers(output_weights, "output_weights")
        if first.ndim != 2 or second.ndim != 2 or not first.size:
            raise InputError("hidden_weights and output_weights must be (out, in + 1) matrices")
        super().__init__(first.shape[1] - 1, len(second), input_range)
        self.scale, self.slowness = whole(scale, "scale", 2, 64), whole(slowness, "slowness", 1, 64)
        self._limit = 2 * self.scale
        self._check_size(first.size + second.size, 4 * self._limit + int(np.ptp(self.input_range)))
        self.hidden_weights = weights_within(first, "hidden_weights", first.shape, self._limit)
        self.output_weights = weights_within(
            second, "output_weights", (self.classes, len(first) + 1), self._limit
        )

    @classmethod
    def random(
        cls, features: int, hidden: int, classes: int, *, seed: int = 0, scale: int = 32, **options: Any
    ) -> Self:
        """Untrained, with weights drawn evenly from ±1."""
        rng = np.random.default_rng(whole(seed, "seed", 0, 2**31 - 1))
        sizes = {"features": features, "hidden": hidden, "classes": classes, "scale": scale}
        features, hidden, classes, scale = (whole(size, what, 1, 4096) for what, size in sizes.items())
        first = rng.integers(-scale, scale + 1, (hidden, features + 1))
        return cls(first, rng.integers(-scale, scale + 1, (classes, hidden + 1)), scale=scale, **options)

    def evaluate(self, x: Ints, state: State) -> Values:
        first, second = state.get("weights", (self.hidden_weights, self.output_weights))
        one, limit, one_hot = self.scale, self._limit, np.eye(self.classes, dtype=np.int64)

        def rounded(values: Ints, divisor: int) -> Ints:
            return (values + divisor // 2) // divisor

        x, label = np.append(x[:-1], 1), x[-1]
        hidden = (first @ x).clip(0, limit)
        h = np.append(hidden, one)
        scores = rounded(second @ h, one)
        if label != NO_LABEL:
            error = (one * one_hot[label] - scores).clip(-one, one)
            blame = rounded(error @ second[:, :-1], one * self.slowness) * ((hidden > 0) & (hidden < limit))
            first = (first + np.outer(blame, x)).clip(-limit, limit)
            second = (second + rounded(np.outer(error, h), one * self.slowness)).clip(-limit, limit)
            state["weights"] = first, second
        weights = {"hidden_weights": first.copy(), "output_weights": second.copy()}
        return {"hidden": hidden, "scores": scores, "y": one_hot[scores.argmax()], **weights}

    def lower(self, circuit: Circuit) -> None:
        one, limit = self.scale, self._limit
        features, label, labelled = self._example(circuit)
        x = ops.concatenate([features, circuit.constant([1])])
        circuit.layer("weights")
        first, second = (
            circuit.register(name, start.shape, -limit, limit, start)
            for name, start in (("hidden", self.hidden_weights), ("output", self.output_weights))
        )
        circuit.layer("forward")
        hidden = circuit.name("hidden", ops.clip(ops.product(first, x).sum(-1), 0, limit))
        h = ops.concatenate([hidden, circuit.constant([one])])
        scores = circuit.name("scores", _rounded(ops.product(second, h).sum(-1), one))
        circuit.name("y", ops.argmax(scores))

        circuit.layer("backward")
        error = ops.hold(ops.gate(ops.clip(one * label - scores, -one, one), labelled))[:, None]
        blame = _rounded(ops.product(error, second[:, :-1]).sum(0), one * self.slowness)
        blame = ops.hold(ops.gate(blame, ops.staircase(hidden, [1, limit], [1, -1])))[:, None]
        circuit.layer("update")
        for name, moved in (
            ("hidden", first + ops.product(blame, x)),
            ("output", second + _rounded(ops.product(error, h), one * self.slowness)),
        ):
            circuit.assign(name, circuit.name(f"{name}_weights", ops.clip(moved, -limit, limit)))

    def fields(self) -> Mapping[str, Any]:
        names = "hidden_weights", "output_weights", "input_range", "scale", "slowness"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"Backprop({self.features}-{len(self.hidden_weights)}-{self.classes})"


def _rounded(x: Signal, divisor: int) -> Signal:
    return ops.floor_divide(x + divisor // 2, divisor)
