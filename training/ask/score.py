"""Scores the integer model with its NumPy reference.

python -m training.ask.score [validation|heldout]
"""

import sys

import numpy as np

from doomformer.exhibits.questions import NO_ANSWER, prompt, read
from doomformer.nets.transformer import Transformer
from training.ask import data

TRAINED = 2_000


def answer(net: Transformer, question: str) -> str:
    vocabulary, reference = net.vocabulary, net.start_reference()
    assert vocabulary
    tokens = prompt(read(question, set(vocabulary.pieces)), vocabulary)
    asked = len(tokens)
    for position in range(net.context):
        choice = int(reference(np.array([tokens[position], position]))["y"].argmax())
        if position + 1 == len(tokens):
            if choice == vocabulary.end:
                break
            tokens.append(choice)
    return vocabulary.decode(tokens[asked:])


def trained(count: int) -> list[data.Question]:
    """Drawn from the training templates, with any of a subject's names."""
    asker = data.Asker(seed=1)
    return [asker.plain() for _ in range(count)]


def report(net: Transformer, split: str) -> str:
    known, outside = data.scored(split)
    sets = {"trained wordings": trained(TRAINED), f"{split} wordings": known, f"{split} outside": outside}
    rows = []
    for name, questions in sets.items():
        given = [(answer(net, question.text), question.answer) for question in questions]
        right = sum(said == wanted for said, wanted in given) / len(given)
        wrong = sum(said not in (wanted, NO_ANSWER) for said, wanted in given) / len(given)
        rows.append(f"{name}: {right:.1%} right and {wrong:.1%} wrongly answered, of {len(given):,}")
    return "\n".join(rows)


if __name__ == "__main__":
    print(report(Transformer.load("ask"), *sys.argv[1:] or ["validation"]))
