"""The recipes of the level-name models, and their table of figures.

    python training/names.py WORDS [MODEL ...]

WORDS is the folder of word lists, /usr/share/dict, with Debian's scowl and wamerican 2020.12.07 installed.
"""

import argparse
import math
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import torch
from titles import KEPT, dictionary_titles, english, plain_titles, varied_titles

from doomformer.nets.loading import MODELS
from doomformer.nets.transformer import Architecture, Bits, Vocabulary
from doomformer.torch_models.lines import Schedule, sequences, split, train_on_lines

DATA = Path(__file__).parent / "data"
OFFICIAL, ALL = ["official"], ["official", "community"]
MODERN = {"attention": "softmax", "norm": "rms", "mlp": "swiglu", "positions": "rotary", "hidden": 48}
LARGE = {"heads": 4, "context": 24, "norm": "rms"}
FINE = Bits(weights=6, activations=6, keys=5, values=5, pattern=5)
"""doomnames itself has fewer bits, which keep its lanes short enough for GZDoom."""
BRIEF = Schedule(3600, 96, dropout=0, pretraining=3600, slowing=3)
RECIPES = {
    "doomnames": (OFFICIAL, {}, Schedule(3000, 96, dropout=0, pretraining=20_000, share=0.9)),
    "doomnames_softmax": (OFFICIAL, {"attention": "softmax", "bits": FINE}, BRIEF),
    "doomnames_modern": (OFFICIAL, {**MODERN, "bits": replace(FINE, residual=8)}, BRIEF),
    "nightmare": (
        ALL,
        {**LARGE, "layers": 2, "width": 32, "hidden": 96},
        Schedule(2400, 64, dropout=0, pretraining=14_000, share=0.8),
    ),
    "xl": (
        ALL,
        {**LARGE, "layers": 4, "width": 64, "hidden": 128, "bits": Bits(weights=4, logits=7)},
        Schedule(1500, 64, rate=6e-3, dropout=0, pretraining=6000, share=0.85),
    ),
}


def read_names(sets):
    return [name for part in sets for name in (DATA / f"{part}-names.txt").read_text().upper().splitlines()]


def kneser_ney(texts, tokens, order=5, discount=0.75):
    """The interpolated n-gram model of these token sequences, as a function of a history and a token."""
    counts = defaultdict(Counter)
    for text in texts:
        for at in range(1, len(text)):
            history = tuple(text[max(0, at - order + 1) : at])
            counts[history][text[at]] += 1
            while history and counts[history][text[at]] == 1:  # shorter histories count kinds of context
                history = history[1:]
                counts[history][text[at]] += 1

    def probability(history, token):
        lower = probability(history[1:], token) if history else 1 / tokens
        if not (seen := counts.get(history)):
            return lower
        return (max(seen[token] - discount, 0) + discount * len(seen) * lower) / seen.total()

    return lambda history, token: probability(tuple(history[1 - order :]), token)


def perplexity(models, texts):
    """Of an even mixture of n-gram models."""
    losses = [
        -math.log(sum(model(text[:at], text[at]) for model in models) / len(models))
        for text in texts
        for at in range(1, len(text))
    ]
    return math.exp(sum(losses) / len(losses))


def sample(net, rng, temperature=0.7):
    """A name as `doomformer demo` writes it, from the reference."""
    tokens = [net.vocabulary.start]
    while len(tokens) <= net.context:
        token = int(np.argmax(net.logits(tokens)[-1] + net.gumbel(rng.random(net.tokens), temperature)))
        if token == net.vocabulary.end:
            break
        tokens.append(token)
    return net.vocabulary.decode(tokens[1:])


def real_words(net, scowl, count=300):
    """The share of the words in some sampled names that SCOWL has, and how many of the names differ."""
    rng, known = np.random.default_rng(0), {*english(scowl), *KEPT}
    names = [sample(net, rng) for _ in range(count)]
    words = [word.removesuffix("'S") for name in names for word in name.split()]
    return sum(word in known for word in words) / len(words), len(set(names))


def make(name, words, folder):
    scowl = words / "scowl"
    sets, options, schedule = RECIPES[name]
    names = read_names(sets)
    lines, vocabulary = split(names), Vocabulary.of([*names, ascii_uppercase], upper=True)
    shape = Architecture(len(vocabulary), **options)
    if name == "doomnames":
        titles = plain_titles(shape.context)
    elif sets == ALL:
        titles = varied_titles(lines.train, scowl)
    else:
        titles = dictionary_titles(words / "american-english")
    held_out = {*lines.validation, *lines.test}
    titles = [title for title in titles if title not in held_out]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    trained = train_on_lines(lines, vocabulary, shape, schedule, titles, device=device)
    trained.net.save(folder / f"{name}.npz")

    train, made_up, test = (
        sequences(vocabulary, part, shape.context) for part in (lines.train, titles, lines.test)
    )
    of_names, of_titles = kneser_ney(train, len(vocabulary)), kneser_ney(made_up, len(vocabulary))
    real, distinct = real_words(trained.net, scowl)
    print(
        f"{name}: {len(train)} names, {len(test)} held out; integer {trained.integer_perplexity:.2f}, "
        f"float {trained.float_perplexity:.2f}, 5-gram {perplexity([of_names], test):.2f}, "
        f"5-gram with the titles {perplexity([of_names, of_titles], test):.2f}; "
        f"real words {real:.0%}, {distinct} of 300 names differ"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", type=Path)
    parser.add_argument("models", nargs="*", default=list(RECIPES))
    parser.add_argument("--output", type=Path, default=MODELS)
    arguments = parser.parse_args()
    for name in arguments.models:
        make(name, arguments.words, arguments.output)
