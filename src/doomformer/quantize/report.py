"""Where a converted net's accuracy went, and where its lines are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from doomformer import ir
from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.files import PathLike, atomic
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum
from doomformer.lowering.choices import Choices
from doomformer.nets.converted import Converted
from doomformer.nets.samples import by_port
from doomformer.quantize.quantizer import Quantizer

if TYPE_CHECKING:
    from doomformer.quantize.calibration import Calibration


@dataclass(frozen=True)
class LayerReport:
    name: str
    """Of its sums in the integer net."""
    source: str
    """Its name in the float model."""
    size: int
    levels: int | None
    """The most thresholds that a unit has. A linear last layer has none."""
    weight_bits: int
    weights: int
    """Those that are not 0, with a convolution's counted at every position."""
    lines: int
    """An estimate, in one map. So are the conveyors."""
    conveyors: int
    error: float
    """The root mean square difference from the float layer, as a share of that layer's spread."""
    blame: float
    """The share of the output's error that arises here."""


@dataclass(frozen=True)
class Report:
    task: str
    samples: int
    agreement: float | None
    worst_error: float
    """With `rms_error`, after any softmax: in a probability, or as a share of the output's range."""
    rms_error: float
    lines: int
    layers: list[LayerReport]
    probabilities: bool
    worst_difference: float
    """The worst error in the output's own units."""

    @property
    def conveyors(self) -> int:
        return sum(layer.conveyors for layer in self.layers)

    @property
    def summary(self) -> str:
        agrees = "" if self.agreement is None else f"{self.agreement:.2%} of decisions agree, and "
        errors = (
            f"a probability is off by {self.worst_error:.3f} at worst"
            if self.probabilities
            else f"an output is off by up to {self.worst_difference:.3g}, {self.worst_error:.2%} of its range"
        )
        return f"Task: {self.task}. On {self.samples:,} samples {agrees}{errors}."

    def failure(self, tolerance: float) -> str:
        worst = max(self.layers, key=lambda layer: layer.blame)
        return (
            f"even the finest rounding does not keep the promise. {self.summary} The cause is "
            f"{worst.source}, with {worst.blame:.0%} of the error; scale its inputs, drop outliers from the "
            f"calibration data, say task='classify' or 'regress', or raise the tolerance to {tolerance:.2g}"
        )

    def __str__(self) -> str:
        rows = [("layer", "source", "size", "levels", "weight bits", "weights", "lines", "error", "blame")]
        rows += [
            (
                n.name,
                n.source,
                f"{n.size:,}",
                f"{n.levels or '-'}",
                f"{n.weight_bits or '-'}",
                f"{n.weights:,}",
                f"{n.lines:,}",
                f"{n.error:.2%}",
                f"{n.blame:.0%}",
            )
            for n in self.layers
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        layout = "  ".join(f"{{:{'<' if at < 2 else '>'}{width}}}" for at, width in enumerate(widths))
        size = f"About {self.lines:,} lines" + f" and {self.conveyors:,} conveyors" * bool(self.conveyors)
        return "\n".join([*(layout.format(*row) for row in rows), f"{self.summary} {size} in one map."])

    def plot(self, path: PathLike) -> None:
        """A PNG of each layer's error, blame and lines."""
        require("matplotlib", "film")
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 1.6 + 0.35 * len(self.layers)), layout="constrained", dpi=120)
        panels = {
            "error in the layer (% of its spread)": [100 * layer.error for layer in self.layers],
            "share of the output's error (%)": [100 * layer.blame for layer in self.layers],
            "lines (thousands)": [layer.lines / 1000 for layer in self.layers],
        }
        every: Any = figure.subplots(1, 3, sharey=True)
        for axes, (title, lengths) in zip(every, panels.items(), strict=True):
            names = [f"{layer.name}: {layer.source[:28]}".replace("$", "") for layer in self.layers]
            axes.bar_label(axes.barh(names, lengths, color="#a33"), fmt="{:,.1f}", padding=3)
            axes.set(xlabel=title, xlim=(0, 1.25 * max(lengths) or 1))
            axes.spines[["top", "right"]].set_visible(False)
        every[0].invert_yaxis()
        figure.suptitle(self.summary, fontsize=10)
        with atomic(path) as file:
            figure.savefig(file, format="png")


class Origin(NamedTuple):
    """What a converted net remembers of its float model."""

    calibration: "Calibration"
    quantizer: Quantizer

    def report(self, net: Converted, x: Any) -> Report:
        calibration, goal = self.calibration, self.calibration.goal
        rows, _ = net.samples(x, "the input")
        if len(rows) < 2:
            raise InputError("a report needs a batch of samples; give a few hundred")
        truth, scores = calibration.outputs(rows), net.scores(rows)
        layers = self._layers(net, calibration.parts(rows[:500])[0])
        probabilities = goal.chances and (goal.link.name != "none" or not goal.regresses)
        lines, worst = sum(layer.lines for layer in layers), float(np.abs(scores - truth).max())
        return Report(
            goal.task, len(rows), *goal.closeness(scores, truth), lines, layers, probabilities, worst
        )

    def _layers(self, net: Converted, rows: Array) -> list[LayerReport]:
        """A layer runs from one matrix to the next. Its blame is what the output's error grows by with it."""
        graph, forms = self.calibration.graph, self.quantizer.forms
        inputs = by_port(graph, rows)
        exact, counts = (
            _every_value(graph, inputs),
            _every_value(self.quantizer.graph, net.by_port(net.encode(rows, clip=True))),
        )
        ours = {
            node: (plain.zero + plain.step * counts[plain.node]).reshape(-1, *node.shape)
            for node, form in forms.items()
            if (plain := form.plain) and plain.node in counts and not node.integers
        }
        stages = _stages(graph.needed())
        prices, made = Choices(self.quantizer.graph, "auto").cost, list(self.quantizer.graph.needed())
        last, errors, done = graph.named["y"], [0.0], set[Node]()
        for stage in stages if len(stages) <= 40 else ():
            done.update(stage)
            y = graph.evaluate(
                inputs,
                hook=lambda node, args: (
                    ours[node] if node in done and node in ours else node.op.evaluate(*args)
                ),
            )["y"]
            errors.append(
                float(np.mean(((y - exact[last]).reshape(len(rows), -1) / self.calibration.goal.ranges) ** 2))
            )
        reports, start = [], 0
        drifts = [_drift(stage, ours, exact) for stage in stages]
        blames = np.diff(errors if errors[1:] else [0, *np.square(drifts)]).clip(0)
        for number, (stage, drift, blame) in enumerate(
            zip(stages, drifts, blames / (blames.sum() or 1), strict=True)
        ):
            rounded = [forms[node].counts[0].node for node in stage if node in ours]
            end = max([start, *(made.index(node) + 1 for node in rounded)])
            own, start = made[start:end], end
            sums = [(node, node.op) for node in own if isinstance(node.op, WeightedSum)]
            levels = [node.span for node in own if isinstance(node.op, ir.Input | ir.Rescale | ir.Staircase)]
            names = [node.op.name for node in own if isinstance(node.op, ir.Name) and node.op.held]
            reports.append(
                LayerReport(
                    name="x" if not number else "y" if stage is stages[-1] else "".join(names[:1]) or "-",
                    source=stage[0].layer if number else "input",
                    size=stage[0].size,
                    levels=levels[-1] if levels else None,
                    weight_bits=max(
                        ((2 * int(abs(op.rows).max())).bit_length() for _, op in sums), default=0
                    ),
                    weights=sum(op.nonzero * op.positions(node) for node, op in sums),
                    lines=round(sum(prices(node).lines for node in own)),
                    conveyors=round(sum(prices(node).conveyors for node in own)),
                    error=drift,
                    blame=float(blame),
                )
            )
        return reports


def _stages(nodes: list[Node]) -> list[list[Node]]:
    starts = [at for at, node in enumerate(nodes) if not at or isinstance(node.op, WeightedSum)]
    return [nodes[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _drift(stage: list[Node], ours: dict[Node, Array], exact: dict[Node, Array]) -> float:
    for node in reversed(stage):
        if node in ours:
            return float(np.sqrt(np.mean((ours[node] - exact[node]) ** 2) / (exact[node].var(0).mean() or 1)))
    return 0.0


def _every_value(graph: ir.TensorGraph, inputs: dict[str, Array]) -> dict[Node, Array]:
    values: dict[Node, Array] = {}
    graph.evaluate(inputs, hook=lambda node, args: values.setdefault(node, node.op.evaluate(*args)))
    return values
