"""Many runs of one net under changing interventions."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.nets.net import Net, Reference, Values, stack_passes
from doomformer.nets.patching.interventions import Interventions, listed
from doomformer.nets.patching.patched import Patched
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile

Prompt = Any
"""One run's input: text or token ids for a transformer, a vector for an MLP."""


class Lab:
    """Runs in DOOM, checked against the equally patched reference. `options` are those of `df.compile`.

    With `in_doom` false only the reference runs, for a scan whose findings DOOM is to confirm.
    """

    def __init__(self, net: Net, in_doom: bool = True, **options: Any) -> None:
        self._patched = Patched(net, {})
        self.net, self.in_doom, self._options = self._patched.net, in_doom, options
        self.output = list(self.net.sites)[-1]
        """The site that answers are read from."""
        self.brain: Brain | None = None
        self.patched_runs = self.passes = 0
        self.after_run: Callable[[], object] = lambda: None
        """For a progress bar."""
        self._step: Reference | None = None
        self._held: list[tuple[Ints, Values]] = []
        """The passes whose keys and values the game holds."""

    def open(self, interventions: Interventions) -> None:
        """Add the gates that these need. One call for a whole study saves building its map twice."""
        patched = Patched.able_to(self._patched, interventions)
        if patched is not self._patched:
            self.close()
            self._patched = patched

    def run(self, prompt: Prompt, interventions: Interventions = None) -> Values:
        """Every named value, with a row a position. A start shared with the last run is not run again."""
        acts, plain = listed(interventions), self.net.rows(prompt)
        if not np.array_equal(self.net.position_of(plain), np.arange(len(plain) or 1)):
            raise InputError(f"one run is one prompt or one input vector, not {len(plain)}; list them apart")
        self.open(acts)
        rows, step = self._patched.rows(plain, acts), self._step or self._start()
        before, self._held = self._held, []  # after an error, the game holds nothing
        held: list[tuple[Ints, Values]] = []
        for row, (old, values) in zip(rows[:-1], before, strict=False):
            if not np.array_equal(row, old):
                break
            held.append((row, values))
        self.passes += len(rows) - len(held)
        self._held = held + [(row, step(row)) for row in rows[len(held) :]]
        self.patched_runs += bool(acts)
        self.after_run()
        return stack_passes([values for _, values in self._held], {})

    def scores(self, prompt: Prompt, interventions: Interventions = None) -> Ints:
        """The logits at the last position, or an MLP's last sums."""
        scores: Ints = self.run(prompt, interventions)[self.output][-1]
        return scores

    def close(self) -> None:
        if self.brain:
            self.brain.close()
        self.brain, self._step, self._held = None, None, []

    def _start(self) -> Reference:
        self.brain = compile(self._patched, **self._options) if self.in_doom else None
        self._step = self.brain.run if self.brain else self._patched.start_reference()
        return self._step

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def margin(scores: Ints, answer: int) -> float:
    """By how much the answer beats its best rival. A lone output is its own margin."""
    return float(scores[answer] - max(np.delete(scores, answer), default=0))
