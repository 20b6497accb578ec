"""Where a converted net's accuracy went, and where its lines are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from doomformer.conversion.floats import Pool, Sum, joined
from doomformer.conversion.origin import origin_of
from doomformer.conversion.survey import Survey
from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.files import PathLike, atomic
from doomformer.nets.converted import Converted

SURVEYED = 500


@dataclass(frozen=True)
class LayerReport:
    name: str
    source: str
    """Its name in the float model."""
    size: int
    levels: int | None
    """The most thresholds that a unit has. A linear last layer has none."""
    weight_bits: int
    weights: int
    """Those that are not 0, with a convolution's counted at every position."""
    lines: int
    """An estimate; `df.plan` counts them."""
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
    """With `rms_error`, as a share of the output's range, before any softmax."""
    rms_error: float
    lines: int
    layers: list[LayerReport]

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
        agrees = "" if self.agreement is None else f"{self.agreement:.2%} of decisions agree, "
        errors = f"the error is {self.rms_error:.2%} of the range ({self.worst_error:.2%} at worst)"
        summary = f"On {self.samples:,} samples {agrees}{errors}; about {self.lines:,} lines."
        return "\n".join([*(layout.format(*row) for row in rows), summary])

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
        figure.suptitle(str(self).splitlines()[-1], fontsize=10)
        with atomic(path) as file:
            figure.savefig(file, format="png")


def report(net: Converted, x: Any) -> Report:
    origin = origin_of(net)
    graph, goal, draft = origin.graph, origin.goal, origin.draft
    rows, _ = net.samples(x, "the input")
    if len(rows) < 2:
        raise InputError("a report needs a batch of samples; give a few hundred")
    parts = np.array_split(rows, -(-len(rows) // SURVEYED))
    truth = np.concatenate([graph.run(part)[graph.stages[-1]].T for part in parts])

    values, counts = graph.run(parts[0]), draft.run(parts[0])
    gains = Survey.of(graph, values, goal.ranges).gains
    ours = {stage: draft.floats(stage, counts[stage]) for stage in graph.stages}
    stages = [stage for stage in graph.stages if not isinstance(stage, Pool)]
    blames = []
    for stage in stages:
        wanted = stage.bend(stage.sums(joined(stage, ours))) if isinstance(stage, Sum) else values[stage]
        blames.append(float(np.sum(np.nan_to_num(ours[stage] - wanted) ** 2 * gains[stage])))
    layers = []
    for number, (stage, blame) in enumerate(zip(stages, blames, strict=True)):
        rounded, read = draft.sums.get(stage), gains[stage].any(1)
        weights = rounded.weights.data if rounded else np.zeros(0, np.int64)
        squares = np.mean((ours[stage] - values[stage])[read] ** 2, 1).sum()
        layers.append(
            LayerReport(
                name="x" if not number else "y" if stage is stages[-1] else f"z{number}",
                source=stage.name,
                size=stage.size,
                levels=int(draft.grids[stage].top.max()) if stage in draft.grids else None,
                weight_bits=int(2 * np.abs(weights).max(initial=0)).bit_length(),
                weights=weights.size,
                lines=2 * rounded.steps if rounded else 0,
                error=float(np.sqrt(squares / (values[stage][read].var(1).sum() or 1))),
                blame=blame / (sum(blames) or 1),
            )
        )
    return Report(goal.task, len(rows), *goal.closeness(net.scores(rows), truth), 2 * draft.steps, layers)
