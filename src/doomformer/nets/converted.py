"""An integer graph that stands for a float model: it knows that model's shapes and units."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError
from doomformer.nets.columns import Names, by_name
from doomformer.nets.graph import Graph
from doomformer.nets.layers import Dense, Layer

if TYPE_CHECKING:
    from doomformer.conversion.origin import Origin
    from doomformer.conversion.report import Report

LINKS = {"none": lambda y, axis: y, "softmax": special.softmax, "log_softmax": special.log_softmax}


class Link(NamedTuple):
    """What ends the model, and is left to `decode`. It acts on runs of `classes` outputs."""

    name: str
    classes: int

    def __call__(self, scores: Floats) -> Floats:
        runs = scores.reshape(len(scores), scores.shape[1] // self.classes, self.classes)
        return np.reshape(LINKS[self.name](runs, axis=-1), scores.shape)


class Units(NamedTuple):
    """The float that a count stands for is zero + step · count. Both are flat; `shape` is one sample's."""

    shape: tuple[int, ...]
    zero: Floats
    step: Floats


class Converted(Graph):
    """What `df.convert` gives. `encode` rounds each feature and `decode` rescales; dolls do the rest."""

    kind = "converted"
    editable = ("origin", "feature_names")
    origin: "Origin | None" = None
    """The float model that it came from. It is not saved."""

    def __init__(
        self,
        input_shape: int | Sequence[int],
        layers: Sequence[Layer],
        input_range: Sequence[ArrayLike],
        features: Sequence[Any],
        outputs: Sequence[Any],
        link: Sequence[Any],
        argmax: bool = False,
        feature_names: Sequence[str] = (),
    ) -> None:
        super().__init__(input_shape, layers, input_range, argmax)
        self.features = _units(features, self.input_size)
        self.outputs = _units(outputs, int(np.prod(self.nodes[-1].shape)))
        self.link = Link(*link)
        self.feature_names: Names = tuple(map(str, feature_names))
        if self.feature_names and not len(set(feature_names)) == len(feature_names) == self.input_size:
            raise InputError("the feature names do not suit the inputs; convert the model again")
        if self.link.name not in LINKS or self.link.classes < 1 or self.outputs.zero.size % self.link.classes:
            raise InputError(f"{self.link} does not suit the outputs; convert the model again")
        if argmax and np.ptp(self.outputs.zero) + np.ptp(self.outputs.step) > 0:
            raise InputError("these outputs each have units of their own; convert with task='classify'")

    def samples(self, x: Any, what: str) -> tuple[Floats, bool]:
        """Flat rows of features, and whether it was a single sample. A data frame's go by name."""
        return samples(by_name(x, self.feature_names, what), self.features.shape, what)

    def encode(self, x: ArrayLike) -> Ints:
        """A float sample or batch as the net's input. Features far past the calibrated range are clipped."""
        rows, single = self.samples(x, "the input")
        counts = np.rint((rows - self.features.zero) / self.features.step).clip(*self._lane).astype(np.int64)
        return counts[0] if single else counts

    def decode(self, y: ArrayLike) -> Floats:
        """The net's output for a sample or a batch as the model's. After `with_argmax`, the one-hot."""
        shape, zero, step = self.outputs
        rows, single = samples(y, zero.shape, "the output")
        floats = rows if self.argmax else self.link(zero + step * rows)
        return floats.reshape(shape if single else (len(rows), *shape))

    def predict(self, x: ArrayLike) -> Floats:
        """What `decode(brain(encode(x)))` gives, worked out by the reference."""
        counts = self.encode(x)
        parts = [values["y"] for values in self.in_parts(np.atleast_2d(counts))]
        y = np.concatenate([np.empty((0, self.outputs.zero.size)), *parts])
        return self.decode(y if counts.ndim == 2 else y[0])

    def scores(self, x: ArrayLike) -> Floats:
        """A batch's outputs before any softmax or argmax, flat and in the model's units."""
        counts = np.concatenate([values[self.nodes[-1].name] for values in self.in_parts(self.encode(x))])
        return np.asarray(self.outputs.zero + self.outputs.step * counts)

    def quantization_report(self, x: ArrayLike) -> "Report":
        """Each layer's error and size, and the agreement with the float model, on these samples."""
        from doomformer.conversion.report import report

        return report(self, x)

    def fields(self) -> Mapping[str, Any]:
        units = {"features": self.features, "outputs": self.outputs, "link": self.link}
        # A net without names keeps the saved form that its run records have a hash of.
        names = {"feature_names": self.feature_names} if self.feature_names else {}
        return {**super().fields(), **units, **names}

    def fields_with_argmax(self) -> Mapping[str, Any]:
        _, zero, step = self.outputs
        if self.link.name != "none" and self.link.classes < zero.size:
            raise InputError("this model makes several choices, each with a softmax; take them from `decode`")
        if zero.size > 1:
            return super().fields_with_argmax()
        if not (self.origin and self.origin.goal.decides):
            raise InputError(
                "this net has one output, and only a classifier fresh from df.convert knows where its "
                "classes part; convert with task='classify', and call with_argmax before saving"
            )
        # The first class scores 0, and the second the counts by which the model's score passes its cut.
        scores = Dense([[0], [1]], [0, -np.floor((self.origin.goal.cut - zero[0]) / step[0])])
        outputs = Units((2,), np.zeros(2), step.repeat(2))
        layers = [*self.layers, scores]
        net = Converted(self.input_shape, layers, self._lane, self.features, outputs, ("none", 2), True)
        return {**self.fields(), **net.fields()}


def floats(x: Any, what: str) -> Floats:
    """A user's array, tensor or data frame."""
    try:
        array = np.asarray(x.detach().cpu().double().numpy() if hasattr(x, "detach") else x, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers, one sample a row") from None
    if not (finite := np.isfinite(array)).all():
        at = np.argwhere(~finite)[0].tolist()
        raise InputError(f"{what} has {array[tuple(at)]} at {at}; fill in or drop that sample")
    return array


def samples(x: Any, shape: tuple[int, ...], what: str) -> tuple[Floats, bool]:
    """Flat rows, and whether it was a single sample. Samples may be flat, or lack axes of length 1."""
    array, size = floats(x, what), int(np.prod(shape))
    forms = [n for n in shape if n != 1], [size]
    batch = array.ndim > 0 and array.shape != shape and [n for n in array.shape[1:] if n != 1] in forms
    is_column = size > 1 and array.shape == (size, 1) != shape  # many samples of one feature
    if not batch and (is_column or [n for n in array.shape if n != 1] not in forms):
        moved = len(shape) > 1 and sorted(array.shape[-len(shape) :]) == sorted(shape)
        raise InputError(
            f"{what} has shape {array.shape}; give a sample of shape {shape}, or a batch of them"
            + ", with the axes in that order (see numpy.moveaxis)" * moved
        )
    return array.reshape(-1, size), not batch


def _units(parts: Sequence[Any], size: int) -> Units:
    shape, zero, step = parts
    units = Units(tuple(map(int, shape)), floats(zero, "a zero"), floats(step, "a step"))
    if not units.zero.shape == units.step.shape == (np.prod(shape),) == (size,) or units.step.min() <= 0:
        raise InputError("the net's units do not suit its layers; convert the model again")
    return units
