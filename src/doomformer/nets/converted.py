"""An integer graph that stands for a float model: it knows that model's shapes and units."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError, RangeError
from doomformer.ir import Node, TensorGraph, saving
from doomformer.ir.unclipped import unclipped
from doomformer.nets.columns import Names, by_name
from doomformer.nets.encoding import Encoding, label
from doomformer.nets.graph import sizes_of
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.heads import LINKS, Heads, Link
from doomformer.nets.samples import Layout, floats, samples, several

if TYPE_CHECKING:
    from doomformer.nets.patching.interventions import Interventions
    from doomformer.quantize.report import Origin, Report

FLAG_LEVELS = 3
"""A feature that calibration showed as 0 or 1 takes the whole numbers up to this."""
_REMEDY = "convert with calibration data that covers it, or say clip=True (--clip)"


class Units(NamedTuple):
    """The float that a count stands for is zero + step · count. Both are flat; `shape` is one sample's."""

    shape: tuple[int, ...]
    zero: Floats
    step: Floats


class Converted(GraphNet):
    """What `df.convert` gives. `encode` rounds each feature and `decode` rescales; dolls do the rest.

    `slack` is how far clipping may move each output, in its units. Without it, `encode` clips unasked.
    `cut` is where a classifier with one score changes its decision. An `encoding` comes before the rounding.
    `inputs` and `heads` say how a model with several inputs or outputs has them.
    """

    kind = "converted"
    editable = ("origin",)
    origin: "Origin | None" = None
    """The float model that it came from. It is not saved."""

    def __init__(
        self,
        graph: TensorGraph,
        features: Sequence[Any],
        outputs: Sequence[Any],
        link: Sequence[Any],
        feature_names: Sequence[str] = (),
        slack: ArrayLike | None = None,
        cut: float | None = None,
        class_names: Sequence[Any] = (),
        encoding: Encoding | None = None,
        inputs: Sequence[Any] | None = None,
        heads: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(graph)
        self.argmax = "scores" in graph.named
        self._scores = "scores" if self.argmax else "y"
        self.features = _units(features, self.input_size)
        self.outputs = _units(outputs, graph.named[self._scores].size)
        self.link, self.cut = Link(*link), cut
        self.slack = None if slack is None else floats(slack, "the slack")
        self.feature_names: Names = tuple(map(str, feature_names))
        self.class_names, self.encoding = tuple(class_names), encoding
        self.inputs = Layout(*inputs) if inputs else None
        self.heads = Heads.of(self.outputs.zero.size, *heads) if heads else None
        if encoding and len(encoding.columns) != self.input_size:
            raise InputError("the encoding does not suit the inputs; convert the model again")
        if feature_names and not len(set(feature_names)) == len(feature_names) == np.prod(self.input_shape):
            raise InputError("the feature names do not suit the inputs; convert the model again")
        if self.link.name not in LINKS or self.link.classes < 1 or self.outputs.zero.size % self.link.classes:
            raise InputError(f"{self.link} does not suit the outputs; convert the model again")
        if self.argmax and np.ptp(self.outputs.zero) + np.ptp(self.outputs.step) > 0:
            raise InputError("these outputs each have units of their own; convert with task='classify'")
        classes = self.link.classes + (cut is not None)
        if class_names and not len(set(class_names)) == len(class_names) == classes > 1:
            has = f"{classes} classes" if classes > 1 else "one output, which is no classifier's score"
            raise InputError(
                f"there are {len(set(class_names))} distinct class names, but the model has {has}"
            )

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.encoding.shape) if self.encoding else self.features.shape

    def samples(self, x: Any, what: str) -> tuple[Floats, bool]:
        """Flat rows of features, and whether it was a single sample. A data frame's go by name."""
        names = self.feature_names
        if self.inputs and several(x):
            return self.samples(self.inputs.joined(x, what), what)
        if self.encoding:
            return self.encoding.rows(by_name(x, names, what, self.encoding.unused), names, what)
        x = x.toarray() if sparse.issparse(x) else by_name(x, names, what)
        return samples(x, self.features.shape, what)

    def encode(self, x: Any, clip: bool = False) -> Ints:
        """A float sample or batch as the net's input.

        A row that is too far past the calibration data for the net to follow is refused, unless `clip`.
        """
        rows, single = self.samples(x, "the input")
        exact = (rows - self.features.zero) / self.features.step
        counts = np.rint(exact).clip(self._lo, self._hi).astype(np.int64)
        if not clip and self.slack is not None:
            self._check_features(rows, exact, counts)
            for row, layer in self.overruns(self, counts):
                raise RangeError(f"row {row} drives {layer} past the room that calibration left; {_REMEDY}")
        return counts[0] if single else counts

    def _check_features(self, rows: Floats, exact: Floats, counts: Ints) -> None:
        is_flag = self._hi - self._lo <= FLAG_LEVELS
        if not (wrong := np.abs(exact - counts) > np.where(is_flag, 0.01, 0.501)).any():
            return
        row, at = np.argwhere(wrong)[0].tolist()
        lo, hi = self.features.zero[at] + self.features.step[at] * np.array([self._lo[at], self._hi[at]])
        feature = label(self.encoding.columns[at] if self.encoding else at, self.feature_names)
        raise RangeError(
            f"row {row} has {rows[row, at]:g} for feature {feature}, and the net takes "
            f"{'whole numbers from ' * bool(is_flag[at])}{lo:.4g} to {hi:.4g} there; {_REMEDY}"
        )

    def overruns(self, net: GraphNet, counts: Ints) -> Iterator[tuple[int, str]]:
        """The rows whose outputs clipping moves too far, with the layer. `net` may be this one patched."""
        if self.slack is None:
            return
        for first in range(0, len(counts), self._rows_at_once):
            some = counts[first : first + self._rows_at_once]
            free, layers = unclipped(net.graph, net.by_port(some))
            if any(layers):
                moved = np.abs(free[self._scores] - net.forward(some, {})[self._scores]) * self.outputs.step
                yield from (
                    (first + row, layers[row]) for row in np.flatnonzero((moved > self.slack).any(1)).tolist()
                )

    def decode(self, y: ArrayLike) -> Any:
        """The net's output for a sample or a batch as the model's. After `with_argmax`, the one-hot."""
        shape, zero, step = self.outputs
        rows, single = samples(y, zero.shape, "the output")
        if self.heads:
            return self.heads.decoded(zero + step * rows, single)
        floats = rows if self.argmax else self.link(zero + step * rows)
        return floats.reshape(shape if single else (len(rows), *shape))

    def decode_classes(self, y: ArrayLike) -> Any:
        """The class that the net's output stands for: its name, or its number if the net has no names."""
        (shape, zero, step), classes = self.outputs, self.link.classes
        self._check_one_output()
        if classes == 1 and self.cut is None:
            raise InputError("this net's one output is no classifier's score; convert with task='classify'")
        rows, single = samples(y, zero.shape, "the output")
        scores = rows if self.argmax else zero + step * rows
        if self.cut is not None:
            chosen = (scores[:, 0] > self.cut).astype(np.int64)
        else:
            chosen = scores.reshape(len(rows), *shape[:-1] * (zero.size > classes), classes).argmax(-1)
        names: Any = np.array(self.class_names)[chosen] if self.class_names else chosen
        return names[0] if single else names

    def _check_one_output(self) -> None:
        if self.heads:
            raise InputError("this model has several outputs; convert the one that chooses, with output=")

    def predict(self, x: Any, clip: bool = False, interventions: "Interventions" = None) -> Any:
        """What `decode(brain(encode(x)))` gives, worked out by the reference."""
        if interventions is not None:
            return self.decode(self.reference(self.encode(x, clip), interventions)["y"])
        return self.decode(self._value("y", self.encode(x, clip)))

    def classify(self, x: ArrayLike, clip: bool = False) -> Any:
        """What `decode_classes(brain(encode(x)))` gives, worked out by the reference."""
        return self.decode_classes(self._value("y", self.encode(x, clip)))

    def scores(self, x: ArrayLike) -> Floats:
        """A batch's outputs before any softmax or argmax, flat and in the model's units. It clips."""
        return self.outputs.zero + self.outputs.step * self._value(self._scores, self.encode(x, clip=True))

    def _value(self, name: str, counts: Ints) -> Ints:
        parts = [values[name] for values in self.in_parts(np.atleast_2d(counts))]
        rows = np.concatenate([np.empty((0, self.outputs.zero.size), np.int64), *parts])
        return rows if counts.ndim == 2 else rows[0]

    def quantization_report(self, x: ArrayLike) -> "Report":
        """Each layer's error and size, and the agreement with the float model, on these samples."""
        return self.float_origin().report(
            self.replaced(encoding=None, feature_names=()), self.samples(x, "the input")[0]
        )

    def float_origin(self) -> "Origin":
        if self.origin is None:
            raise InputError(
                "this needs the float model, which a file does not keep; give what df.convert returns"
            )
        return self.origin

    def replaced(self, **changes: Any) -> Self:
        """A copy with other arguments."""
        net = type(self)(**self._arguments() | changes)
        net.origin = None if "graph" in changes else self.origin
        return net

    def fields(self) -> Mapping[str, Any]:
        return self._arguments() | {
            "graph": saving.saved(self.graph),
            "encoding": self.encoding and self.encoding.fields(),
        }

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(Converted).parameters}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        encoding = fields.get("encoding") and Encoding.from_fields(fields["encoding"])
        return cls(**{**fields, "graph": saving.restored(fields["graph"]), "encoding": encoding})

    def with_argmax(self) -> Self:
        (_, zero, step), changes = self.outputs, dict[str, Any]()
        if self.argmax:
            return self
        self._check_one_output()
        if self.link.name != "none" and self.link.classes < zero.size:
            raise InputError("this model makes several choices, each with a softmax; take them from `decode`")
        if zero.size == 1:
            if self.cut is None:
                raise InputError(
                    "this net's one output is no classifier's score; convert with task='classify'"
                )
            changes = {"outputs": Units((2,), np.zeros(2), step.repeat(2)), "link": ("none", 2), "cut": None}

        def choose(node: Node, args: list[Node], graph: TensorGraph) -> Node | None:
            if not (isinstance(node.op, ir.Name) and node.op.name == "y"):
                return None
            scores, unit = args[0], node.op.unit
            if changes:
                scores, unit = self.class_scores(scores), None
            scores = ir.Name("scores", node.op.part, unit=unit)(scores)
            graph.layer = "argmax"
            return ir.Name("y")(ir.Argmax()(scores))

        return self.replaced(graph=self.graph.rewritten(choose), **changes)

    def class_scores(self, y: Node) -> Node:
        """With one output, the first class scores 0, and the second the counts by which it passes its cut."""
        _, zero, step = self.outputs
        return y if self.cut is None else (y - int(np.floor((self.cut - zero[0]) / step[0]))).take([-1, 0])

    def __repr__(self) -> str:
        return f"Converted({sizes_of(self)})"


def _units(parts: Sequence[Any], size: int) -> Units:
    shape, zero, step = parts
    units = Units(tuple(map(int, shape)), floats(zero, "a zero"), floats(step, "a step"))
    if not units.zero.shape == units.step.shape == (np.prod(shape),) == (size,) or units.step.min() <= 0:
        raise InputError("the net's units do not suit its layers; convert the model again")
    return units
