"""The multiclass perceptron. Its weights are dolls, and dolls score, choose and update."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers, whole
from doomformer.circuit import BASE, Circuit, Signal, ops, wide
from doomformer.errors import InputError
from doomformer.nets.learner import NO_LABEL, Learner, weights_within
from doomformer.nets.net import State, Values


class Perceptron(Learner):
    """Scores are `weights @ v`, where v is round((x − centre) / divisor) and then a 1. "y" is their argmax.

    With a label, the rival is the argmax after `margin` is taken off the label's score. If that is another
    class, v is added to the label's weights and taken from the rival's, within ±`limit`. The named values
    are "scores", "y", and the "weights" after the step. They start at `weights`, or at zero.

    Features that are centred, one by one, on their mean learn more steadily.
    The map grows with features · classes · limit.
    """

    kind = "perceptron"

    def __init__(
        self,
        features: int,
        classes: int,
        *,
        input_range: ArrayLike = (0, 1),
        centre: ArrayLike = 0,
        divisor: int = 1,
        limit: int = 63,
        margin: int = 0,
        weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(features, classes, input_range)
        self.divisor, self.limit = whole(divisor, "divisor", 1, 4096), whole(limit, "limit", 1, 4096)
        self.margin = whole(margin, "margin", 0, 2**20)
        self.centre = integers(centre, "centre")
        if self.centre.shape not in ((), (self.features,)) or np.abs(self.centre).max() > 4096:
            raise InputError(f"centre must be one number or {self.features}, within ±4,096")
        self.centre.flags.writeable = False
        shape = self.classes, self.features + 1
        self._check_size(shape[0] * shape[1], 2 * self.limit + int(np.ptp(self.input_range)) // self.divisor)
        start = np.zeros(shape) if weights is None else weights
        self.weights = weights_within(start, "weights", shape, self.limit)

    def evaluate(self, x: Ints, state: State) -> Values:
        weights, label = state.get("weights", self.weights), x[-1]
        v = np.append((x[:-1] - self.centre + self.divisor // 2) // self.divisor, 1)
        scores, one_hot = weights @ v, np.eye(self.classes, dtype=np.int64)
        if label != NO_LABEL:
            rival = np.argmax(scores - self.margin * one_hot[label])
            weights = weights + np.outer(one_hot[label] - one_hot[rival], v)
            weights = state["weights"] = weights.clip(-self.limit, self.limit)
        return {"scores": scores, "y": one_hot[scores.argmax()], "weights": weights.copy()}

    def lower(self, circuit: Circuit) -> None:
        x, label, labelled = self._example(circuit)
        levels = ops.floor_divide(x - self.centre + self.divisor // 2, self.divisor)
        v = ops.concatenate([levels, circuit.constant([1])])
        circuit.layer("weights")
        weights = circuit.register("weights", self.weights.shape, -self.limit, self.limit, self.weights)
        circuit.layer("scores")
        scores = circuit.name("scores", ops.product(weights, v).sum(-1))
        circuit.layer("argmax")
        # Through their digits, so that the products are not summed again for every reader.
        digits = wide.digits(scores, wide.digit_count(scores.lo, scores.hi, BASE))
        scores = (ops.hold(ops.stack(digits, -1)) @ BASE ** np.arange(len(digits))).assume(
            scores.lo, scores.hi
        )
        guess = circuit.name("y", ops.argmax(scores))
        rival = ops.argmax(scores - self.margin * label) if self.margin else guess
        circuit.layer("update")
        direction = ops.hold(label - ops.gate(rival, labelled))
        moved = weights + _signed(v, direction[:, None])
        circuit.assign("weights", circuit.name("weights", ops.clip(moved, -self.limit, self.limit)))

    def fields(self) -> Mapping[str, Any]:
        names = "features", "classes", "input_range", "centre", "divisor", "limit", "margin", "weights"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"Perceptron({self.features} features, {self.classes} classes)"


def _signed(v: Signal, direction: Signal) -> Signal:
    """v · direction, for a direction of −1, 0 or 1: each gets a stretch of one doll's lane."""
    stretch = v.hi - v.lo + 1
    return ops.table(v - v.lo + direction * stretch, lambda n, lo, s: (n % s + lo) * (n // s), v.lo, stretch)
