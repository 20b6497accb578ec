"""From a traced model to the smallest integer net that is close enough to it."""

from collections.abc import Callable

import numpy as np

from doomformer.arrays import Floats
from doomformer.conversion import grids
from doomformer.conversion.export import export
from doomformer.conversion.floats import FloatGraph, Reals, Stage, Sum
from doomformer.conversion.goals import Goal, Shortfall
from doomformer.conversion.origin import Origin, Reading
from doomformer.conversion.report import report
from doomformer.conversion.rounding import Draft, draft, needs_grid
from doomformer.conversion.survey import Survey
from doomformer.errors import InputError
from doomformer.nets.converted import Converted

CHEAPEST, DEAREST = -18, -6
"""Powers of ten of the price of a step, in squared error of an output whose range is 1."""
BY_HAND = 1e-13
WORK = 1e9
"""Multiplications in one trial, which bounds how many samples it takes."""


def quantise(reading: Reading, x: Floats, task: str, levels: int | None, calibrate: str) -> Converted:
    graph, last = reading.graph, reading.graph.stages[-1]
    work = sum(s.matrix.nnz + 30 * s.size for s in graph.stages if isinstance(s, Sum))
    x = x[np.random.default_rng(0).permutation(len(x))[: int(np.clip(WORK / work, 400, 10_000))]]
    rows = x.reshape(len(x), -1)
    # Single precision is twice as quick, but loses a feature that varies little about a large mean.
    spread = np.ptp(rows, axis=0)
    fine = work * len(x) < WORK / 8 or np.any((spread > 0) & (np.abs(rows[0]) > 100 * spread))
    inputs: Reals = rows if fine else rows.astype(np.float32)
    values = graph.run(inputs)
    if reading.rounds:
        _adopt_input_levels(graph, values)
    truth = values[last].T
    _check_trace(reading, x.reshape(-1, *graph.input_shape), values)
    goal = Goal.of(graph, truth, reading.task or task if task == "auto" else task)

    held = slice(len(x) - len(x) // 4, None) if len(x) >= 8 and not levels else slice(0, None)
    survey = Survey.of(graph, {s: v[:, : held.start or None] for s, v in values.items()}, goal.ranges)
    calibrate = calibrate if levels else "wide" if goal.regresses else "mse"
    menus = {
        stage: grids.menu(
            survey, stage, values[stage], calibrate, levels and (255 if stage is last else levels)
        )
        for stage in graph.stages
        if needs_grid(survey, stage)
    }

    def attempt(price: float) -> tuple[Draft, Shortfall]:
        chosen = {stage: menu.choose(price) for stage, menu in menus.items()}
        net, counts = draft(survey, chosen, price, inputs)
        return net, goal.shortfall(net.floats(last, counts[last]).T, truth, held, net.steps, reading.rounds)

    best = attempt(BY_HAND)[0] if levels else _search(attempt)
    net = export(graph, best)
    net.origin = Origin(graph, goal, best)
    # The promise is made of the integer net itself, not of its draft.
    if not levels and goal.shortfall(net.scores(rows), truth, held, best.steps, reading.rounds).promise > 1:
        raise InputError(_failure(net, rows))
    return net


def _search(attempt: Callable[[float], tuple[Draft, Shortfall]]) -> Draft:
    """The highest price that meets the aim and the promise, or else comes about as near as any.

    It walks down from small maps, since neither falls steadily: more levels leave a lane less for weights.
    """
    tried: dict[float, tuple[Draft, Shortfall]] = {}

    def shortfall(power: float) -> Shortfall:
        if power not in tried:
            tried[power] = attempt(10**power)
        return tried[power][1]

    coarse = range(DEAREST, CHEAPEST - 1, -1)
    if (first := next((power for power in coarse if shortfall(power).aim <= 1), None)) is not None:
        for power in [first + quarter / 4 for quarter in range(3, -6, -1)] + list(coarse[DEAREST - first :]):
            if max(shortfall(power)) <= 1:
                return tried[power][0]
    kept = [pair for pair in tried.values() if pair[1].promise <= 1] or list(tried.values())
    limit = 1.2 * min(aim for _, (_, aim) in kept)
    return min((net for net, (_, aim) in kept if aim <= limit), key=lambda net: net.steps)


def _adopt_input_levels(graph: FloatGraph, values: dict[Stage, Reals]) -> None:
    """If the model begins by rounding its input, `encode` should round to the same levels and not twice."""
    start = graph.stages[0]
    first, *others = (stage for stage in graph.stages if start in stage.sources)
    if isinstance(first, Sum) and not others and first.matrix.shape == (start.size, start.size):
        middles = _middles(values[start], values[first])
        if np.allclose(first.bend(first.sums(middles)), values[first]):
            values[start] = middles


def _middles(x: Reals, levels: Reals) -> Reals:
    """`encode` takes the nearest level. For a model that rounds up or down, its own lie half a step off."""
    gaps = np.diff(np.sort(levels), append=levels.max(1, keepdims=True))
    half = np.nan_to_num(np.where(gaps > 0, gaps, np.inf).min(1, keepdims=True) / 2, posinf=0)
    off = x.clip(levels.min(1, keepdims=True), levels.max(1, keepdims=True)) - levels
    middles: Reals = levels if np.all(np.abs(off) <= 1.01 * half) else levels + np.sign(x - levels) * half
    return middles


def _check_trace(reading: Reading, x: Floats, values: dict[Stage, Reals]) -> None:
    """A misread attribute shows as a difference from the source model."""
    graph = reading.graph
    for stage in graph.stages:
        if not np.isfinite(values[stage]).all():
            raise InputError(f"{stage.name} gives NaN or infinity on the calibration data; check its weights")
    traced = graph.link(values[graph.stages[-1]].T.astype(float))[:256]
    source = np.asarray(reading.run(x[:256]), float)
    errors = np.abs(traced - source.reshape(traced.shape)) if source.size == traced.size else np.inf
    errors = errors / (np.ptp(traced, axis=0).max() + 1e-2 * np.abs(traced).max() + 1e-12)
    error = np.mean(errors) / 5 if reading.rounds else np.max(errors)
    if not error < 2e-3:
        raise InputError(
            f"the traced graph differs from the model by {np.max(errors):.2%} of its range; the model must "
            "treat every sample alike and by itself, with no randomness, state or branching on values"
        )


def _failure(net: Converted, x: Floats) -> str:
    findings = report(net, x)
    worst, agreement, error = (
        max(findings.layers, key=lambda row: row.blame),
        findings.agreement,
        findings.worst_error,
    )
    agrees = "" if agreement is None else f" and {agreement:.1%} of decisions agree"
    return (
        f"at the finest rounding the error still reaches {error:.2%} of the range{agrees}. The cause is "
        f"{worst.source}, with {worst.blame:.0%} of the error; scale its inputs, drop "
        "outliers from the calibration data, say task='classify' or 'regress', or set levels by hand"
    )
