"""Quantisation-aware fine-tuning: the float graph learns with its activations rounded as the dolls will."""

from dataclasses import replace
from typing import Any

import numpy as np

from doomformer.arrays import Floats, whole
from doomformer.conversion.export import export
from doomformer.conversion.floats import FloatGraph, Pool, Reals, Stage, Sum, joined
from doomformer.conversion.goals import Goal
from doomformer.conversion.origin import Origin, origin_of
from doomformer.conversion.rounding import Draft, draft
from doomformer.conversion.survey import Survey, backward
from doomformer.errors import InputError, RangeError
from doomformer.nets.converted import Converted, Link, floats

__all__ = ["fit"]
BATCH = 64
MAX_ENTRIES = 50_000_000


def fit(
    net: Converted, x: Any, y: Any = None, epochs: int = 30, rate: float = 0.02, seed: int = 0
) -> Converted:
    """A net with the same levels, and weights that are tuned to them. `net` is left as it is.

    `y` holds class numbers or target outputs; without it the targets are the float model's. `rate` is Adam's,
    as a share of a layer's typical weight. Each position of a convolution learns weights of its own.
    """
    origin = origin_of(net)
    rows, goal = net.samples(x, "the training data")[0], origin.goal
    if len(rows) < 2:
        raise InputError("fine-tuning needs a batch of samples; give a few hundred or more")
    graph, twins = _copied(origin.graph, origin.draft)
    last, grids = graph.stages[-1], {twins[stage]: grid for stage, grid in origin.draft.grids.items()}
    groups = {twins[s]: replace(own, root=twins[own.root]) for s, own in origin.draft.groups.items()}
    levels = Draft(groups, grids, {}, origin.draft.price)
    logits = not goal.regresses and goal.classes > 1 and last not in grids
    targets = _targets(graph, goal, rows, y, logits)

    learners = {stage: _Learner(stage, levels) for stage in graph.stages if isinstance(stage, Sum)}
    random, steps = np.random.default_rng(seed), whole(epochs, "epochs", 1, 10**6) * -(-len(rows) // BATCH)
    for step in range(steps):
        batch = random.integers(len(rows), size=BATCH)
        values, sums = _forward(graph, levels, rows[batch])
        outputs = _chances(values[last].T, goal) if logits else values[last].T
        slope = (outputs - targets[batch]) / (1 if logits else goal.ranges**2)
        for stage, _, inner in list(backward(graph, values, sums, slope.T)):
            if isinstance(stage, Sum):
                learners[stage].learn(inner, joined(stage, values), rate * (1 - step / steps))

    rows = rows[random.permutation(len(rows))[:1_000]]
    values, sums = _forward(graph, levels, rows)
    survey = replace(Survey.of(graph, values, goal.ranges), groups=groups)
    tuned, _ = draft(survey, grids, levels.price, rows)
    result = export(graph, tuned)
    result.origin, result.feature_names = Origin(graph, goal, tuned), net.feature_names
    return result


def _copied(graph: FloatGraph, net: Draft) -> tuple[FloatGraph, dict[Stage, Stage]]:
    twins: dict[Stage, Stage] = {}
    for stage in graph.stages:
        twin = twins[stage] = replace(stage, sources=[twins[source] for source in stage.sources])
        if isinstance(twin, Sum):
            if np.prod(twin.matrix.shape, dtype=float) > MAX_ENTRIES:
                raise RangeError(
                    f"{stage.name} is too large to fine-tune here; train the float model instead"
                )
            twin.matrix, twin.offset, twin.sliding = twin.matrix.copy(), twin.offset.copy(), None
            if stage in net.grids:
                twin.function = _clipped(twin, net, stage)
    return replace(graph, stages=list(twins.values())), twins


def _clipped(twin: Sum, net: Draft, stage: Stage) -> Any:
    """Flat past its outermost levels, so that no gradient passes there."""
    function, (zero, step, top) = twin.function, net.grid(stage)
    return lambda values, at: function(values, at).clip(zero[at, None], (zero + step * top)[at, None])


def _forward(graph: FloatGraph, net: Draft, x: Floats) -> tuple[dict[Stage, Reals], dict[Stage, Reals]]:
    values: dict[Stage, Reals] = {}
    sums: dict[Stage, Reals] = {}
    for stage in graph.stages:
        if isinstance(stage, Sum):
            sums[stage] = stage.sums(joined(stage, values))
            value = stage.bend(sums[stage])
        else:
            value = joined(stage, values)[stage.among].max(1) if isinstance(stage, Pool) else x.T
        values[stage] = net.floats(stage, net.grid(stage).counts(value)) if stage in net.grids else value
    return values, sums


def _chances(scores: Reals, goal: Goal) -> Floats:
    return Link("softmax", goal.classes)(scores.astype(float))


def _targets(graph: FloatGraph, goal: Goal, x: Floats, y: Any, logits: bool) -> Reals:
    size = graph.stages[-1].size
    if y is None:
        outputs: Reals = np.concatenate(
            [graph.run(x[at : at + 500])[graph.stages[-1]].T for at in range(0, len(x), 500)]
        )
        return _chances(outputs, goal) if logits else outputs
    given = floats(y, "y")
    if given.size == len(x) * size:
        return given.reshape(len(x), size)
    if logits and given.size == len(x) and np.isin(given, range(size)).all():
        return np.eye(size).take(given.ravel().astype(int), 0)
    raise InputError(
        f"y has shape {given.shape}; give {size} outputs for each of the {len(x)} samples, or class numbers "
        f"from 0 to {size - 1} for a net converted with task='classify'"
    )


class _Learner:
    """Adam on one stage, in units of its inputs' levels so that their scales do not matter."""

    def __init__(self, stage: Sum, net: Draft) -> None:
        self.stage, matrix = stage, stage.matrix
        self.rows = np.repeat(np.arange(stage.size), np.diff(matrix.indptr))
        zero, step, top = net.source_grid(stage)
        span = step * np.maximum(top, 1)
        typical = np.sqrt(np.mean((matrix.data * (step * top)[matrix.indices]) ** 2))
        self.centre = np.clip(0, zero, zero + span)
        self.unit = typical / np.append(span[matrix.indices], np.ones(stage.size))
        self.mean, self.square, self.steps = np.zeros_like(self.unit), np.zeros_like(self.unit), 0

    def learn(self, slope: Reals, inputs: Reals, rate: float) -> None:
        matrix = self.stage.matrix
        products = slope @ (inputs - self.centre[:, None]).T
        gradient = np.append(products[self.rows, matrix.indices], slope.sum(1)) * self.unit
        self.steps += 1
        self.mean += (gradient - self.mean) / min(self.steps, 10)
        self.square += (gradient**2 - self.square) / min(self.steps, 500)
        change = rate * self.unit * self.mean / (np.sqrt(self.square) + 1e-12)
        before = matrix @ self.centre
        matrix.data -= change[: matrix.nnz]
        self.stage.offset += before - matrix @ self.centre - change[matrix.nnz :]
