"""Made-up level titles for pretraining: real words in the patterns that level names have."""

import random
import re
import tomllib
from itertools import accumulate
from pathlib import Path

WORDS = tomllib.loads((Path(__file__).parent / "data" / "title-words.toml").read_text())
SCOWL_SIZES = {10: 8, 20: 5, 35: 1, 50: 0.2}
"""SCOWL's lists, from the commonest words on, and the weight of a word in each."""
PATTERNS = {
    "{qualities} {places}": 10,
    "{things} {places}": 8,
    "THE {places}": 6,
    "{qualities} {things}": 5,
    "{places} OF {things}": 5,
    "THE {qualities} {places}": 4,
    "THE {things} {places}": 2,
    "THE {places} OF {things}": 1,
    "{places} OF THE {qualities}": 1,
    "{things}'S {places}": 1,
    "{things} AND {things}": 1,
    "{places}": 3,
    "{things}": 2,
}
MORE_PATTERNS = {
    "{english}": 10,
    "{english} {english}": 6,
    "THE {english}": 3,
    "{qualities} {english}": 3,
    "{english} {places}": 3,
    "{english} OF {things}": 1,
    "{things} {events}": 2,
    "{qualities} {events}": 2,
    "{things} {things}": 2,
    "{events} OF THE {things}": 0.5,
    "{verbs} THE {things}": 0.5,
    "INTO THE {places}": 0.5,
    "{stems}{endings}": 2,
    "{stems}{endings} {places}": 1,
}
KEPT = {"THE", "OF", "A", "AN", "AND", "IN", "TO", "ON", "AT", "FOR", "FROM", "INTO", "MY", "NO", "S", "II"}


class Bag:
    """Words or patterns to draw from, each as often as its weight says."""

    def __init__(self, weights):
        self.items, self.totals = list(weights), list(accumulate(weights.values()))

    @classmethod
    def ranked(cls, text):
        return cls({word: 1 / (rank + 30) for rank, word in enumerate(text.upper().split())})

    def draw(self, rng):
        return rng.choices(self.items, cum_weights=self.totals)[0]


def english(scowl):
    """The plain words in SCOWL's folder, weighted towards the common and the short."""
    return {
        word.upper(): weight * 0.8 ** abs(len(word) - 6) * (0.4 if word.endswith(("s", "ed", "ly")) else 1)
        for size, weight in SCOWL_SIZES.items()
        for word in (scowl / f"english-words.{size}").read_text("latin-1").split()
        if re.fullmatch("[a-z]{3,}", word)
    }


def fill(pattern, bags, rng):
    return re.sub(r"{(\w+)}", lambda slot: bags[slot[1]].draw(rng), pattern)


def dictionary_titles(path, count=150_000):
    """Any words of a list, the short ones more often, in five shapes."""
    words = [word.upper() for word in path.read_text().split() if re.fullmatch("[a-z]+", word)]
    rng = random.Random(0)
    drawn = iter(rng.choices(words, [0.75 ** abs(len(word) - 5) for word in words], k=2 * count))
    shapes = rng.choices(["{}", "THE {}", "{} {}", "{} OF {}", "THE {} {}"], [5, 2, 6, 1, 1], k=count)
    return [shape.format(next(drawn), next(drawn)) for shape in shapes]


def plain_titles(context, count=100_000):
    """Titles of a few dozen words, which end within the context."""
    rng, patterns = random.Random(0), Bag(PATTERNS)
    bags = {kind: Bag.ranked(text) for kind, text in WORDS["few"].items()}
    titles = (fill(patterns.draw(rng), bags, rng) for _ in range(count))
    return [title for title in titles if len(title) < context]


def varied_titles(names, scowl, count=500_000):
    """Half follow the patterns above. The others are real names with most words swapped for their like."""
    rng, patterns = random.Random(0), Bag(PATTERNS | MORE_PATTERNS)
    bags = {kind: Bag.ranked(text) for kind, text in WORDS.items() if kind != "few"}
    kinds = {word: kind for kind in ("events", "things", "qualities", "places") for word in bags[kind].items}
    bags["english"] = Bag(english(scowl))
    used = [word for name in names for word in re.findall("[A-Z]{3,}", name) if word not in KEPT]

    def swap(match):
        word, luck = match[0], rng.random()
        if word in KEPT or len(word) < 3 or luck < 0.15:
            return word
        return rng.choice(used) if luck < 0.35 else bags[kinds.get(word, "english")].draw(rng)

    return [
        fill(patterns.draw(rng), bags, rng) if index % 2 else re.sub("[A-Z]+", swap, rng.choice(names))
        for index in range(count)
    ]
