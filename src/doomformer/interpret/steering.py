"""Fit a linear probe, push the net along it, and push as hard along directions that mean nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Bools, Floats
from doomformer.errors import InputError
from doomformer.interpret.effects import Effect, Measure, changes, require_controls
from doomformer.interpret.lab import Lab, Prompt
from doomformer.interpret.patching import opened
from doomformer.nets.patching.interventions import Intervention, add
from doomformer.nets.patching.sites import Place

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Probe:
    place: Place
    direction: Floats
    """Of length 1, towards the true labels."""
    accuracy: float
    """Cross-validated, and the mean of the two classes', so that chance is a half."""
    values: Floats
    """What it was fitted to, less their mean."""
    labels: Bools

    def push(self, strength: float) -> Floats:
        """At strength 1 it is as long as the values' typical distance from their mean."""
        return self.direction * strength * float(np.linalg.norm(self.values.std(0)))


@dataclass(frozen=True, eq=False)
class Steering:
    """The probe's effect against each kind of control."""

    strength: float
    random: Effect
    """Any direction."""
    data_span: Effect
    """Random mixtures of the site's real values."""
    shuffled: Effect
    """Probes fitted to shuffled labels."""

    @property
    def effects(self) -> dict[str, Effect]:
        return {"random": self.random, "data span": self.data_span, "shuffled labels": self.shuffled}

    def __str__(self) -> str:
        return "\n".join(f"{kind}: {effect}" for kind, effect in self.effects.items())


def fit_probe(lab: Lab, prompts: Iterable[Prompt], labels: ArrayLike, where: str | Place) -> Probe:
    """Ridge regression from the values at each prompt's last position to its true or false label."""
    (site, *others), prompts, truth = opened(lab, [where]), list(prompts), np.asarray(labels)
    if others or site.positions:
        raise InputError(f"a probe reads one site at the last position, and {where} is not that; name one")
    if truth.shape != (len(prompts),) or not np.isin(truth, (0, 1)).all():
        raise InputError(f"give a true or false label for each of the {len(prompts)} prompts")
    truth = truth.astype(bool)
    if min(truth.sum(), (~truth).sum()) < 2:
        raise InputError("a probe needs at least two prompts of each label; add some")
    units = site.grid(lab.net.sites[site.site]).ravel()
    values = np.array([lab.run(prompt)[site.site][-1].ravel()[units] for prompt in prompts], float)
    if not values.std(0).any():
        raise InputError(f"{site} is the same for every prompt; probe a later site")
    values -= values.mean(0)
    return Probe(site, _unit(_ridge(values, truth)), _accuracy(values, truth), values, truth)


def steer(
    lab: Lab,
    prompts: Iterable[Prompt],
    probe: Probe,
    measure: Measure,
    strength: float = 1.0,
    controls: int = 19,
    seed: int = 0,
) -> Steering:
    """Add the probe's direction at each prompt's last position, and then each control of the same length."""
    require_controls(controls)
    rng, push = np.random.default_rng(seed), probe.push(strength)
    directions = [
        *rng.normal(size=(controls, push.size)),
        *rng.normal(size=(controls, len(probe.values))) @ probe.values,
        *(_ridge(probe.values, rng.permutation(probe.labels)) for _ in range(controls)),
    ]
    vectors = [push, *(_unit(direction) * (push @ probe.direction) for direction in directions)]

    def pushes(prompt: Prompt) -> list[Intervention]:
        last = -1 if lab.net.port("position") else None
        return [replace(add(probe.place, vector, position=last), in_counts=True) for vector in vectors]

    opened(lab, [probe.place])
    measured = changes(lab, prompts, pushes, measure)
    return Steering(strength, *(Effect(float(measured[0]), kind) for kind in np.split(measured[1:], 3)))


def _ridge(values: Floats, labels: Bools) -> Floats:
    centred = values - values.mean(0)
    scatter = centred.T @ centred
    penalty = np.eye(len(scatter)) * (scatter.trace() / len(scatter) or 1)
    weights: Floats = np.linalg.solve(scatter + penalty, centred.T @ labels)
    return weights


def _accuracy(values: Floats, labels: Bools) -> float:
    fold = np.argsort(np.argsort(labels, kind="stable")) % FOLDS  # each label is dealt out evenly
    guesses = np.zeros_like(labels)
    for held in (fold == index for index in range(FOLDS)):
        along = values @ _ridge(values[~held], labels[~held])
        guesses[held] = along[held] > (along[~held & labels].mean() + along[~held & ~labels].mean()) / 2
    return float(guesses[labels].mean() + 1 - guesses[~labels].mean()) / 2


def _unit(vector: Floats) -> Floats:
    return vector / (float(np.linalg.norm(vector)) or 1)
