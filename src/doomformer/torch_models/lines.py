"""A character model of some lines of text: float training, then training with the rounding in place."""

import copy
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch

from doomformer.nets.transformer import Architecture, Transformer, Vocabulary
from doomformer.torch_models.export import to_integers
from doomformer.torch_models.gpt import GPT
from doomformer.torch_models.training import Corpus, Progress, fit, mean_loss

_MOST_HELD_OUT = 300


class Split(NamedTuple):
    train: list[str]
    validation: list[str]
    """Chooses when to stop."""
    test: list[str]
    """Only scored."""


@dataclass(frozen=True)
class Schedule:
    steps: int = 2000
    """In floats. A third as many follow with rounding."""
    batch: int = 64
    rate: float = 1e-2
    dropout: float = 0.1
    seed: int = 0
    pretraining: int = 0
    """Steps on the backdrop alone, before the others."""
    share: float = 0.5
    """The backdrop's part of each later batch."""
    slowing: float = 5
    """After pretraining, the rate is divided by this."""


@dataclass(frozen=True)
class Trained:
    net: Transformer
    float_perplexity: float
    integer_perplexity: float
    """Both on the test lines or, if there are none, on training lines."""


def split(lines: Sequence[str]) -> Split:
    """A tenth of the distinct lines for validation and another for the test, the same in any order."""
    distinct = sorted(set(lines))
    count = min(len(distinct) // 10, _MOST_HELD_OUT)
    held = random.Random(0).sample(distinct, 2 * count)
    kept = set(distinct) - set(held)
    return Split(sorted(line for line in lines if line in kept), held[:count], held[count:])


def sequences(vocabulary: Vocabulary, lines: Sequence[str], context: int) -> list[list[int]]:
    """A line longer than the context is cut."""
    return [
        [vocabulary.start, *vocabulary.encode(line[:context]), vocabulary.end][: context + 1]
        for line in lines
    ]


def train_on_lines(
    lines: Split,
    vocabulary: Vocabulary,
    shape: Architecture,
    schedule: Schedule,
    backdrop: Sequence[str] = (),
    progress: Progress = iter,
    device: str = "cpu",
) -> Trained:
    """`backdrop` is plentiful text of a like kind, which is learned first and stays in each batch."""

    def corpus(texts: Sequence[str]) -> Corpus:
        return Corpus.of(sequences(vocabulary, texts, shape.context), shape.context).to(device)

    torch.manual_seed(schedule.seed)
    model = GPT(shape, dropout=schedule.dropout).to(device)
    own, plentiful = corpus(lines.train), corpus(backdrop) if backdrop else None
    validation = corpus(lines.validation) if lines.validation else None
    scored = lines.test or lines.train[:_MOST_HELD_OUT]

    def batch(size: int = schedule.batch) -> Corpus:
        if plentiful is None:
            return own.sample(size)
        borrowed = round(size * schedule.share)
        return Corpus.join(own.sample(size - borrowed), plentiful.sample(borrowed))

    rate = schedule.rate
    if plentiful:
        fit(model, partial(plentiful.sample, schedule.batch), schedule.pretraining, rate, progress=progress)
        rate /= schedule.slowing
    fit(model, batch, schedule.steps, rate, validation=validation, progress=progress)
    in_floats = math.exp(mean_loss(model, corpus(scored)))
    teacher = copy.deepcopy(model)
    model.calibrate(batch(512).tokens)
    fit(model, batch, schedule.steps // 3, schedule.rate / 10, decay=0, progress=progress, teacher=teacher)

    net = to_integers(model, vocabulary)
    net.remember(lines.train)
    return Trained(net, in_floats, net.perplexity(sequences(vocabulary, scored, shape.context)))
