"""When an integer net is close enough to its float model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError
from doomformer.nets.heads import Link

TASKS = "auto", "classify", "regress"
TOLERANCE = 0.01
"""The share of decisions that may differ, half a probability's error, and a share of a regression's."""
MARGIN = 0.6
_WIDEST_LOGITS = 100
"""Class scores with a wider range are hardly meant for a softmax."""
_TAIL = 6
"""The largest error on new rows is taken to be so many times the root mean square."""


class Closeness(NamedTuple):
    agreement: float | None
    """The share of decisions that agree, if the model makes any."""
    worst_error: float
    """With `rms_error`, after any softmax: in a probability, or else as a share of the output's range."""
    rms_error: float


@dataclass(frozen=True)
class Goal:
    """Outputs are (sample, output), and come before a final softmax."""

    decides: bool
    regresses: bool
    link: Link
    chances: bool
    """Whether the model gives probabilities."""
    ranges: Floats
    tolerance: float

    @classmethod
    def of(cls, y: Floats, link: Link, bent: bool, task: str, tolerance: float) -> "Goal":
        """Outputs that are not plainly class scores must both agree and be near. `bent` ones are not sums."""
        if task not in TASKS:
            raise InputError(f"task is {task!r}; choose {', '.join(map(repr, TASKS))}")
        bent = bent or np.allclose(y.sum(1), 1)  # such as the shares of a forest's votes
        classes, chances = link.classes, bool(bent and y.min() >= 0 and y.max() <= 1)
        ranges = np.maximum(np.ptp(y, axis=0), 1e-3 * np.abs(y).max(0))
        ranges = ranges + 1e-9 * ranges.max() + 1e-12
        both = cls(True, True, link, chances or link.name != "none", ranges, tolerance)
        sure = np.allclose(y.sum(1), 1) if classes > 1 else np.mean(np.abs(y - 0.5) > 0.4) > 0.7
        if task == "auto" and (link.name != "none" or (chances and sure)):
            task = "classify"
        elif task == "auto" and (y.shape[1] > classes or (bent and not (chances and classes == 1))):
            task = "regress"
        elif task == "auto" and classes > 1 and not bent and both._clear_cut(y):
            task = "classify"
        if task == "classify":
            return replace(both, regresses=False, ranges=np.full_like(ranges, ranges.max()))
        return both if task == "auto" else replace(both, decides=False, chances=link.name != "none")

    @property
    def task(self) -> str:
        return " and ".join(["classify"] * self.decides + ["regress"] * self.regresses)

    @property
    def cut(self) -> float:
        """Where a single output changes its decision."""
        return 0.5 * self.chances

    @property
    def slack(self) -> Floats:
        """How far an output may be off before the promise is at risk."""
        if self.link.name != "none":
            return np.minimum(self.ranges * self.tolerance, 4 * self.tolerance) / 2
        return self.ranges * self.tolerance / 2

    @property
    def scales(self) -> Floats:
        """What the outputs' steps are a share of. Scores that are compared have one."""
        return self.ranges.min(keepdims=True) if self.decides else self.ranges

    def decisions(self, y: Floats) -> Ints:
        if self.link.classes == 1:
            return (y.ravel() > self.cut).astype(np.int64)
        return np.asarray(y.reshape(-1, self.link.classes).argmax(1))

    def errors(self, y: Floats, truth: Floats) -> Floats:
        if self.link.name != "none":
            chances = self.link._replace(name="softmax")
            return np.abs(chances(y) - chances(truth))
        return np.asarray(np.abs(y - truth) / (1 if self.chances and not self.regresses else self.ranges))

    def closeness(self, y: Floats, truth: Floats) -> Closeness:
        errors = self.errors(y, truth)
        agreement = float(np.mean(self.decisions(y) == self.decisions(truth))) if self.decides else None
        return Closeness(agreement, float(errors.max()), float(np.sqrt(np.mean(errors**2))))

    def shortfall(self, y: Floats, truth: Floats, rounds: bool, aims: bool) -> float:
        """At most 1 if the promise should hold on new rows too. It halves with each further bit.

        `aims` are not promised: the softmax of class scores, and the decisions of what may be a regression.

        A few hundred rows say little about one in a hundred, so each row also meets the errors of others.
        """
        errors, tolerance, parts = y - truth, self.tolerance, [0.0]
        # A model that rounds has values on the very edge of a level, which any error at all tips over.
        if self.regresses:
            own = self.errors(y, truth)
            worst = (
                np.quantile(own, 1 - tolerance)
                if rounds
                else max(own.max() / MARGIN, _TAIL * np.sqrt(np.mean(own**2, 0)).max())
            )
            parts.append(worst / tolerance)
        if self.decides and (aims or not self.regresses):
            mixed = [truth + np.roll(errors, by, 0) for by in range(0, len(y), max(len(y) // 16, 1))]
            flips = np.mean([self.decisions(own) != self.decisions(truth) for own in mixed])
            # One near tie among a few samples is luck, and would ask for any precision at all.
            parts.append((flips - 0.5 / len(y)) / (tolerance / 4))
            are_logits = self.link.classes > 1 and not (self.chances or self.regresses or rounds)
            if self.chances or (aims and are_logits and self.ranges.max() < _WIDEST_LOGITS):
                chances = self if self.chances else replace(self, link=self.link._replace(name="softmax"))
                worst = np.quantile([chances.errors(own, truth).max(1) for own in mixed], 1 - tolerance / 2)
                parts.append(worst / (2 * tolerance * (MARGIN if self.chances else 0.8)))
            # Rows that a model was trained on show too few near ties.
            if not rounds:
                parts.append(
                    np.sqrt(np.mean(self._centred(errors) ** 2)) / self.ranges.max() / (0.3 * tolerance)
                )
                if self.link.name != "none":
                    parts.append(np.sqrt(np.mean(self._centred(errors) ** 2)) / (4 * tolerance))
        return float(max(parts))

    def _centred(self, errors: Floats) -> Floats:
        rows = errors.reshape(-1, self.link.classes)
        return np.asarray(rows - rows.mean(1, keepdims=True) * (self.link.classes > 1))

    def _clear_cut(self, y: Floats) -> bool:
        """A trained classifier has several winners and few near ties, which other outputs have often."""
        classes = self.link.classes
        rows = np.sort(y.reshape(-1, classes))
        shares = np.bincount(self.decisions(y)) / len(rows)
        near = np.mean(rows[:, -1] - rows[:, -2] < 0.25 * rows.std(1).mean())
        varied = np.sum(shares > 0.1 / classes) > classes / 2 and np.ptp(self.ranges) < 4 * self.ranges.min()
        enough, rare = (20, 0.12) if classes > 4 else (100, 0.025)
        return bool(classes >= 100 or (varied and len(rows) >= enough and near < rare))


@dataclass(frozen=True)
class Goals(Goal):
    """Of a model with several outputs, each of which has its own."""

    parts: Sequence[Goal]

    @classmethod
    def joined(cls, parts: Sequence[Goal]) -> Goal:
        ranges = np.concatenate([part.ranges for part in parts])
        every = cls(False, True, Link("none", ranges.size), False, ranges, parts[0].tolerance, parts)
        return every if parts[1:] else parts[0]

    @property
    def task(self) -> str:
        return ", ".join(part.task for part in self.parts)

    @property
    def slack(self) -> Floats:
        return np.concatenate([part.slack for part in self.parts])

    def errors(self, y: Floats, truth: Floats) -> Floats:
        return np.hstack([part.errors(*own) for part, *own in self._parted(y, truth)])

    def closeness(self, y: Floats, truth: Floats) -> Closeness:
        shares = (part.closeness(*own).agreement for part, *own in self._parted(y, truth) if part.decides)
        return super().closeness(y, truth)._replace(agreement=min(shares, default=None))  # type: ignore[type-var]

    def shortfall(self, y: Floats, truth: Floats, rounds: bool, aims: bool) -> float:
        return max(
            part.shortfall(ours, theirs, rounds, aims) for part, ours, theirs in self._parted(y, truth)
        )

    def _parted(self, y: Floats, truth: Floats) -> Iterator[tuple[Goal, Floats, Floats]]:
        ends = np.cumsum([part.ranges.size for part in self.parts])
        return zip(self.parts, np.split(y, ends, 1), np.split(truth, ends, 1), strict=False)
