"""The integer multilayer perceptron, with staircases for activations."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, frozen
from doomformer.errors import InputError
from doomformer.nets.converted import Converted
from doomformer.nets.graph import Graph
from doomformer.nets.layers import Dense, Layer, Staircase


class MLP(Graph):
    """The graph in which layer l works out `weights[l] @ count(z) + biases[l]`, where z is the layer's input.

    `weights[l]` is (out, in), and `count(z)` is the number of `thresholds[l]` that z reaches. With
    `signed_input`, layer 0 sees count(x) − count(−x). The named values are the sums "z1", "z2", ... of the
    hidden layers and "y" of the last. With `argmax` the last sums are "scores", and "y" is the one-hot of
    their first maximum.
    """

    kind = "mlp"

    def __init__(
        self,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        thresholds: Sequence[ArrayLike],
        signed_input: bool = True,
        argmax: bool = False,
    ) -> None:
        self.weights = _per_layer(weights, "weights", 2)
        self.biases = _per_layer(biases, "biases", 1)
        self.thresholds = _per_layer(thresholds, "thresholds", 1)
        self.signed_input = bool(signed_input)
        self._validate()
        layers: list[Layer] = []
        for matrix, bias, marks in zip(self.weights, self.biases, self.thresholds, strict=True):
            layers += [Staircase(marks, signed=self.signed_input and not layers), Dense(matrix, bias)]
        super().__init__(self.weights[0].shape[1], layers, argmax=argmax)

    @staticmethod
    def from_torch(model: Any, calib_x: Any, levels: int = 4, calibrate: str = "mse") -> Converted:
        """`df.convert` with the levels set by hand."""
        from doomformer.conversion import convert

        return cast(Converted, convert(model, calib_x, levels=levels, calibrate=calibrate))

    @property
    def sizes(self) -> list[int]:
        return [self.input_size, *(len(bias) for bias in self.biases)]

    def fields(self) -> Mapping[str, Any]:
        names = "weights", "biases", "thresholds", "signed_input", "argmax"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)

    def _validate(self) -> None:
        counts = len(self.weights), len(self.biases), len(self.thresholds)
        if len(set(counts)) > 1 or not self.weights:
            raise InputError(
                "got {} weight matrices, {} bias vectors and {} threshold lists; ".format(*counts)
                + "give one of each for every layer, and at least one layer"
            )
        width = self.weights[0].shape[1]
        for layer, weights in enumerate(self.weights):
            bias, thresholds = self.biases[layer], self.thresholds[layer]
            if weights.shape != (bias.size, width) or not weights.size:
                raise InputError(
                    f"weights[{layer}] has shape {weights.shape}, for {width} inputs and {bias.size} biases; "
                    "it must be (out, in) and not empty"
                )
            if np.any(np.diff(thresholds) < 0):
                raise InputError(f"thresholds[{layer}] must be nondecreasing; sort them")
            width = bias.size


def random_mlp(
    sizes: Sequence[int], weight: int, thresholds: Sequence[ArrayLike], seed: int = 0, **options: bool
) -> MLP:
    """Weights and biases drawn evenly from ±weight."""
    draw = partial(np.random.default_rng(seed).integers, -weight, weight + 1)
    weights = [draw((out, width)) for width, out in pairwise(sizes)]
    return MLP(weights, [draw(out) for out in sizes[1:]], thresholds, **options)


def _per_layer(arrays: Sequence[ArrayLike], what: str, dimensions: int) -> tuple[Ints, ...]:
    if not np.iterable(arrays):
        raise InputError(f"{what} must be a list with one entry a layer")
    layers = [frozen(array, f"{what}[{layer}]") for layer, array in enumerate(arrays)]
    for layer, array in enumerate(layers):
        if array.ndim != dimensions:
            wanted = "an (out, in) matrix" if dimensions == 2 else "a vector"
            raise InputError(f"{what}[{layer}] has shape {array.shape}; give {wanted} for every layer")
    return tuple(layers)
