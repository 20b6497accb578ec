"""Trains models/ask.npz. It takes about three minutes on one core.

python -m training.ask
"""

from collections.abc import Iterator

import numpy as np
import torch

from doomformer import ir
from doomformer.exhibits.questions import MAX_WORDS, prompt
from doomformer.nets.loading import MODELS
from doomformer.nets.transformer import Architecture, Bits, Transformer
from doomformer.nets.transformer.decoder import with_logits
from doomformer.nets.transformer.vocabulary import UNKNOWN
from doomformer.torch_models import GPT, Corpus, fit
from doomformer.torch_models.rounding import Dense
from doomformer.torch_models.training import IGNORED
from training.ask import data
from training.ask.score import report

VOCABULARY = data.vocabulary()
SAID = VOCABULARY.pieces.index(UNKNOWN)
"""The tokens before this one are those of the answers."""
LONGEST_ANSWER = 5
SHAPE = Architecture(
    tokens=len(VOCABULARY),
    context=MAX_WORDS + LONGEST_ANSWER,
    width=40,
    layers=2,
    heads=4,
    kv_heads=2,
    hidden=128,
    attention="softmax",
    norm="rms",
    bits=Bits(weights=4, activations=5, residual=7, keys=3, values=4, scores=6, pattern=3, logits=7),
)
EXAMPLES = 300_000
BATCH = 128
FLOAT_STEPS = 6_000
ROUNDED_STEPS = 1_500


def corpus(count: int) -> Corpus:
    examples = data.Asker(seed=0).examples(count)
    prompts = [prompt(example.words, VOCABULARY) for example in examples]
    answers = [[*VOCABULARY.encode(example.answer), VOCABULARY.end] for example in examples]
    return Corpus.of(list(map(list.__add__, prompts, answers)), SHAPE.context, list(map(len, prompts)))


def batches(examples: Corpus) -> Iterator[Corpus]:
    """Examples of like length go together, which halves the padding."""
    while True:
        tokens, targets = examples.sample(4 * BATCH)
        ends = (targets != IGNORED).cumsum(1).argmax(1) + 1
        for rows in ends.argsort().split(BATCH):
            end = int(ends[rows[-1]])
            yield Corpus(tokens[rows, :end], targets[rows, :end])


def train(examples: Corpus, shape: Architecture, float_steps: int, rounded_steps: int) -> Transformer:
    torch.manual_seed(0)
    model, device = GPT(shape), "cuda" if torch.cuda.is_available() else "cpu"
    model.head = Dense(shape.width, SAID, shape.bits.weights, model.head.result)
    model, examples = model.to(device), examples.to(device)
    fit(model, batches(examples).__next__, float_steps, rate=1e-2)
    model.calibrate(examples.sample(1024).tokens)
    fit(model, batches(examples).__next__, rounded_steps, rate=3e-3)

    # A word that no answer has keeps the lowest logit, and so needs no lines.
    def padded(logits: ir.Node) -> ir.Node:
        unsaid = ir.Constant(np.full(len(VOCABULARY) - SAID, logits.bounds.hull[0]))
        return ir.concatenate([logits, logits.graph.add(unsaid)])

    net = Transformer.from_torch(model)
    return Transformer(with_logits(net.body, padded), net.logit_step, VOCABULARY, sampling=False)


if __name__ == "__main__":
    net = train(corpus(EXAMPLES), SHAPE, FLOAT_STEPS, ROUNDED_STEPS)
    net.save(MODELS / "ask.npz")
    print(report(net, "validation"))
