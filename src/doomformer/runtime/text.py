"""A transformer's Brain, which takes text."""

from collections.abc import Iterator

import numpy as np

from doomformer.arrays import Ints, whole
from doomformer.errors import DoomformerError, InputError
from doomformer.nets.net import Values
from doomformer.nets.patching.interventions import Interventions
from doomformer.nets.transformer.model import Text, Transformer
from doomformer.runtime.brain import Brain


class TextBrain(Brain):
    """A text is a string for the model's vocabulary, or token ids. Each call begins a new sequence."""

    net: Transformer

    def logits(self, tokens: Text, interventions: Interventions = None) -> Ints:
        """The logits after each token, in units of `net.logit_step`."""
        return self.run(self.net.inputs(tokens), interventions)["logits"]

    def generate(
        self,
        prompt: Text = "",
        temperature: float = 0,
        seed: int | None = None,
        max_new: int | None = None,
        interventions: Interventions = None,
    ) -> str | list[int]:
        """The prompt and what follows it: text for text, and ids for ids."""
        new = self.stream(prompt, temperature, seed, max_new, interventions)
        tokens = [*self.net.encode(prompt).tolist(), *new]
        return (
            self.net.vocabulary.decode(tokens) if self.net.vocabulary and isinstance(prompt, str) else tokens
        )

    def stream(
        self,
        prompt: Text = "",
        temperature: float = 0,
        seed: int | None = None,
        max_new: int | None = None,
        interventions: Interventions = None,
    ) -> Iterator[int]:
        """Each new token as the dolls choose it, until the end of the text or of the context.

        To sample, Python draws a noise for each token and writes it; the dolls add it and take the argmax.
        """
        net, rows = self.net, self.net.inputs(prompt)
        if net.outputs != net.tokens:
            raise InputError("this transformer's outputs are not its tokens; use logits instead")
        if net.noise(np.array([0.01, 0.99]), temperature).any() and not net.sampling:
            raise InputError("this transformer was built without sampling; use temperature 0")
        rng = np.random.default_rng(None if seed is None else whole(seed, "the seed", 0, 2**31 - 1))
        room = net.context - len(rows) + 1
        count = room if max_new is None else min(room, whole(max_new, "max_new", 0, 2**31 - 1))

        def tokens() -> Iterator[int]:
            given, row, left = list(rows[:-1]), rows[-1], None
            for _ in range(count):
                if net.sampling:
                    row[2:] = net.noise(rng.uniform(1e-12, 1, net.tokens), temperature)
                with self._turn:
                    if given and self._checkpoint is not left:  # the cache holds another call's tokens
                        self(given, interventions)
                    token, left = self(row, interventions).tolist().index(1), self._checkpoint
                if net.vocabulary and token == net.vocabulary.end:
                    return
                yield token
                given.append(row)
                row = np.array([token, row[1] + 1, *row[2:]])

        return tokens()

    def _each(self, rows: Ints, interventions: Interventions) -> Iterator[Values]:
        """A cache holds one sequence, so another call between two rows would change what the rest mean."""
        passes, left = super()._each(rows, interventions), self._checkpoint
        for position in self.net.position_of(rows[:, rows.shape[1] - self.net.input_size :]):
            with self._turn:
                if position and self._checkpoint is not left:
                    raise DoomformerError(
                        "another call has replaced this sequence in the cache; finish the loop first"
                    )
                values, left = next(passes), self._checkpoint
            yield values
