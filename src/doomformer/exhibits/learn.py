"""Nets that learn while DOOM runs them. Python writes examples and labels, and checks every weight."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.extras import require
from doomformer.files import PathLike, atomic
from doomformer.nets.backprop import Backprop
from doomformer.nets.learner import Learner
from doomformer.nets.loading import MODELS
from doomformer.nets.net import Values
from doomformer.nets.perceptron import Perceptron
from doomformer.runtime.compiling import compile

DIGITS = MODELS / "data" / "small-digits.npz"
HELD_OUT = 500
CURVE_POINTS = 10

Progress = Callable[[Iterator[Values], int], Iterable[Values]]
Examples = tuple[Ints, Ints]
"""Features and labels."""


@dataclass(frozen=True)
class Lesson:
    accuracy: float
    """On the test examples, which DOOM answers without their labels."""
    tested: int
    steps: int
    exact: int
    """Learning steps after which every weight, and every other doll, was found right."""
    tics_per_step: int
    seconds: float
    curve: list[tuple[int, float]]
    """Steps so far, and the share of the latest examples that were guessed right before being learnt."""
    weights: dict[str, Ints]


def digits(steps: int, seed: int, opt: int, weights: Weights, progress: Progress) -> Lesson:
    """The last 500 digits are held out. The seed shuffles the others."""
    with np.load(DIGITS) as stored:
        pixels, labels = stored["pixels"].astype(np.int64), stored["labels"].astype(np.int64)
    training, test = ((pixels[part], labels[part]) for part in (slice(-HELD_OUT), slice(-HELD_OUT, None)))
    centre = np.rint(training[0].mean(0))
    net = Perceptron(64, 10, input_range=(0, 16), centre=centre, divisor=6, limit=31, margin=100)
    return _teach(net, training, test, steps, seed, opt, weights, progress)


def xor(steps: int, seed: int, opt: int, weights: Weights, progress: Progress) -> Lesson:
    """The seed draws the first weights and shuffles the four cases, which are also the test."""
    cases = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    return _teach(Backprop.random(2, 12, 2, seed=seed), cases, cases, steps, seed, opt, weights, progress)


def _teach(
    net: Learner,
    training: Examples,
    test: Examples,
    steps: int,
    seed: int,
    opt: int,
    weights: Weights,
    progress: Progress,
) -> Lesson:
    start, rng = time.perf_counter(), np.random.default_rng(seed)
    features, labels = training
    order = np.concatenate([rng.permutation(labels.size) for _ in range(0, steps, labels.size)])[:steps]
    rows = np.concatenate([net.examples(features[order], labels[order]), net.examples(test[0])])
    guesses = []
    with compile(net, opt, weights=weights, mode="map") as brain:
        for values in progress(brain.passes(rows), len(rows)):
            guesses.append(values["y"].argmax())
    right = np.equal(guesses, np.concatenate([labels[order], test[1]]))
    stretches = np.array_split(np.arange(steps), min(CURVE_POINTS, steps))
    return Lesson(
        accuracy=float(right[steps:].mean()),
        tested=test[1].size,
        steps=steps,
        exact=brain.info.passes - test[1].size,
        tics_per_step=brain.info.tics,
        seconds=time.perf_counter() - start,
        curve=[(int(stretch[-1]) + 1, float(right[stretch].mean())) for stretch in stretches],
        weights={name: value for name, value in values.items() if name.endswith("weights")},
    )


def sketch_weights(lesson: Lesson) -> Iterator[str]:
    """Each digit's weights, the darker the more a pixel speaks for it. Dots speak against."""
    weights = _templates(lesson)
    shades = np.digitize(weights / max(np.abs(weights).max(), 1), [-0.3, 0.1, 0.25, 0.45, 0.65])
    for group in range(0, 10, 5):
        yield " ".join(f"{digit:<15}" for digit in range(group, group + 5)).rstrip()
        for row in shades[group : group + 5].transpose(1, 0, 2):
            yield " ".join("".join(2 * "· ░▒▓█"[shade] for shade in line)[1:] for line in row).rstrip()


def check_plotting() -> None:
    require("matplotlib", "film")


def save_plot(lesson: Lesson, path: PathLike) -> None:
    """The learning curve above each digit's weights, as a PNG."""
    check_plotting()
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), dpi=110, layout="constrained")
    grid = figure.add_gridspec(2, 10, height_ratios=[3, 1])
    curve = figure.add_subplot(grid[0, :], xlabel="steps, one a tic", ylabel="right", ylim=(0, 1))
    curve.plot(*zip(*lesson.curve, strict=True), "o-", color="firebrick", label="guesses while learning")
    curve.axhline(
        lesson.accuracy, color="grey", ls="--", label=f"held out, at the end: {lesson.accuracy:.1%}"
    )
    curve.legend(loc="lower right", frameon=False)
    curve.spines[["top", "right"]].set_visible(False)
    reach = max(np.abs(_templates(lesson)).max(), 1)
    for digit, weights in enumerate(_templates(lesson)):
        panel = figure.add_subplot(grid[1, digit], xticks=[], yticks=[], xlabel=str(digit))
        panel.imshow(weights, cmap="RdBu_r", vmin=-reach, vmax=reach)
    figure.supxlabel("The weights, as the dolls hold them: red speaks for a digit and blue against", size=10)
    with atomic(path) as file:
        figure.savefig(file, format="png")


def _templates(lesson: Lesson) -> Ints:
    return lesson.weights["weights"][:, :-1].reshape(10, 8, 8)
