"""What an intervention does to a measure, beside what comparable random ones do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError
from doomformer.interpret.lab import Lab, Prompt, margin
from doomformer.interpret.patching import opened
from doomformer.nets.patching.interventions import Interventions, zero
from doomformer.nets.patching.sites import Place

Measure = Callable[[Ints], float]
"""A number for the scores at a run's last position."""


@dataclass(frozen=True, eq=False)
class Effect:
    change: float
    """In the measure, as a mean over the prompts."""
    controls: Floats
    """The same for each control."""

    @property
    def p_value(self) -> float:
        """The share of all these changes, its own included, that are at least as large either way."""
        return float((1 + (np.abs(self.controls) >= abs(self.change)).sum()) / (1 + self.controls.size))

    def __str__(self) -> str:
        spread = f"{self.controls.min():+.3g} to {self.controls.max():+.3g}"
        return (
            f"{self.change:+.3g} against {spread} for {self.controls.size} controls, p = {self.p_value:.2g}"
        )


@dataclass(frozen=True, eq=False)
class Lesion:
    place: Place
    effect: Effect

    def __str__(self) -> str:
        return f"{self.place}: {self.effect}"


def lesion_statistics(
    lab: Lab,
    prompts: Iterable[Prompt],
    places: Iterable[str | Place],
    measure: Measure | None = None,
    controls: int = 39,
    seed: int = 0,
) -> list[Lesion]:
    """Zero each place, and as many random units of the same site at the same positions.

    The default measure is the margin of each prompt's own answer.
    """
    require_controls(controls)
    chosen, rng = opened(lab, places), np.random.default_rng(seed)
    randoms: dict[tuple[object, ...], list[Place]] = {}
    matched = []
    for where in chosen:
        site = lab.net.sites[where.site]
        grid = where.grid(site)
        width, count = (
            (site.size, grid.size) if site.layout is None else (site.layout.shape[1], grid.shape[1])
        )
        draws = (tuple(np.sort(rng.permutation(width)[:count]).tolist()) for _ in range(controls))
        fresh = [Place(where.site, units, positions=where.positions) for units in draws]
        matched.append(randoms.setdefault((where.site, count, where.positions), fresh))
    distinct = list(dict.fromkeys([*chosen, *(where for group in matched for where in group)]))
    acts = [zero(where) for where in distinct]
    change = dict(zip(distinct, changes(lab, prompts, lambda _: acts, measure).tolist(), strict=True))
    return [
        Lesion(where, Effect(change[where], np.array([change[other] for other in group])))
        for where, group in zip(chosen, matched, strict=True)
    ]


def changes(
    lab: Lab,
    prompts: Iterable[Prompt],
    interventions: Callable[[Prompt], Sequence[Interventions]],
    measure: Measure | None,
) -> Floats:
    """The mean change in the measure for each of the interventions that a prompt is given."""
    rows = []
    for prompt in prompts:
        plain = lab.scores(prompt)
        judge = measure or partial(margin, answer=int(plain.argmax()))
        rows.append([judge(lab.scores(prompt, act)) - judge(plain) for act in interventions(prompt)])
    if not rows:
        raise InputError("there are no prompts; give at least one")
    means: Floats = np.mean(rows, 0)
    return means


def require_controls(count: int) -> None:
    if count < 1:
        raise InputError(f"{count} controls show nothing; give 19 or more, for a p-value that can reach 0.05")
