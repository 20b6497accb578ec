"""Induction: the last of 10 tokens has occurred once before. Which token followed it then?"""

from typing import Literal, NamedTuple

import numpy as np

from doomformer import Ints

TOKENS = 16
LENGTH = 10
Split = Literal["training", "validation", "heldout"]
_SHARES = {"heldout": [0], "validation": [1], "training": range(2, 11)}


class Problems(NamedTuple):
    sequences: Ints
    answers: Ints


def draw(count: int, split: Split, seed: int = 0) -> Problems:
    """A sequence's split follows from its tokens, so no seed can put it in two."""
    rng, rows = np.random.default_rng(seed), np.arange(20 * count + 200)
    last, first = rng.integers(TOKENS, size=rows.size), rng.integers(LENGTH - 2, size=rows.size)
    sequences = (last[:, None] + rng.integers(1, TOKENS, (rows.size, LENGTH))) % TOKENS
    sequences[rows, first] = sequences[:, -1] = last
    kept = rows[np.isin(sequences @ TOKENS ** np.arange(LENGTH) % 11, _SHARES[split])][:count]
    return Problems(sequences[kept], sequences[kept, first[kept] + 1])


def ngram_accuracy(order: int, training: Problems, scored: Problems) -> float:
    """Of a table that gives the commonest answer after the last `order` − 1 tokens."""

    def contexts(problems: Problems) -> Ints:
        return problems.sequences[:, 1 - order :] @ TOKENS ** np.arange(order - 1)

    counts = np.zeros((TOKENS ** (order - 1), TOKENS), int)
    np.add.at(counts, (contexts(training), training.answers), 1)
    return float(np.mean(counts.argmax(1)[contexts(scored)] == scored.answers))


def spell(tokens: Ints) -> str:
    return " ".join(chr(ord("A") + token) for token in np.atleast_1d(tokens))
