"""A two-layer transformer answers questions about DOOM, in DOOM."""

import time
from dataclasses import dataclass

from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.errors import InputError, RangeError
from doomformer.exhibits.questions import MAX_WORDS, prompt, read
from doomformer.exhibits.verdict import all_exact
from doomformer.nets.transformer import Transformer
from doomformer.runtime.compiling import compile


@dataclass(frozen=True)
class Answer:
    question: str
    words: list[str]
    """What the model was given."""
    answer: str
    exact: bool
    tokens: int
    maps: int
    tics_per_token: int
    seconds: float


def ask(question: str, opt: int = DEFAULT_OPT, weights: Weights = "auto") -> Answer:
    start, net = time.monotonic(), Transformer.load("ask")
    assert net.vocabulary
    if not any(map(str.isalnum, question)):
        raise InputError('the question has no words; ask one such as "what does iddqd do"')
    words = read(question, set(net.vocabulary.pieces))
    if len(words) > MAX_WORDS:
        raise RangeError(
            f"the model reads {MAX_WORDS} words, not counting the commonest, and this question has "
            f"{len(words)}; ask one thing, in fewer words"
        )
    asked = prompt(words, net.vocabulary)
    with compile(net, opt, weights=weights) as brain:
        said = list(brain.stream(asked))
    tokens = min(len(asked) + len(said), net.context)
    return Answer(
        question=question,
        words=words,
        answer=net.vocabulary.decode(said),
        exact=all_exact(brain.info.passes, tokens),
        tokens=tokens,
        maps=brain.info.maps,
        tics_per_token=brain.info.tics,
        seconds=time.monotonic() - start,
    )
