"""One-layer transformers whose circuits are known, because they are wired and not trained.

Each reads the tokens a, b, c in 0..3 and answers (b + c) mod 4. A head copies b to the last position, and
the MLP has a unit for each pair of b and c. The other heads are decoys that copy a to where nothing reads it.
"""

from itertools import product
from typing import Literal, get_args

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.interpret.patching import Contrast
from doomformer.nets.transformer import Transformer, integers
from doomformer.nets.transformer.decoder import Attention, Block, FeedForward, Function, decoder

Kind = Literal["single", "backup", "harmful"]
HEADS = SYMBOLS = 4
TOKEN, POSITION, UNREAD, B, HUNCH, ANSWER = np.arange(6 * SYMBOLS).reshape(6, SYMBOLS)
"""The stream's units, each group a one-hot."""
WIDTH = 6 * SYMBOLS
CLIP = integers.scale(bits=4)


def planted_model(kind: Kind = "single", head: int = 1) -> Transformer:
    """`head` copies b. With "backup" the next head copies it too.

    With "harmful" the next head adds to the right answer when c is even and takes from it when c is odd, so
    that its mean effect is nothing.
    """
    if kind not in get_args(Kind) or head not in range(HEADS):
        raise InputError(f"give a kind among {', '.join(get_args(Kind))}, and a head below {HEADS}")
    jobs = [(0, UNREAD)] * HEADS
    jobs[head] = 1, B
    if kind != "single":
        jobs[(head + 1) % HEADS] = 1, B if kind == "backup" else HUNCH
    stream = np.eye(WIDTH, dtype=np.int64)
    block = Block(_copying(jobs), _adding())
    body = decoder(stream[TOKEN], stream[POSITION[:3]], [block], CLIP, _linear(stream[ANSWER]), CLIP.hi)
    return Transformer(body, sampling=False)


def planted_contrasts() -> list[Contrast]:
    """One for each b and c. The corrupt prompt has another a and another b."""
    return [
        Contrast([(b + 2 * c) % SYMBOLS, b, c], [(b + 2 * c + 2) % SYMBOLS, (b + 1) % SYMBOLS, c])
        for b, c in product(range(SYMBOLS), repeat=2)
    ]


def _copying(jobs: list[tuple[int, Ints]]) -> Attention:
    """Each head looks at one position, and writes the token there to one group of units."""
    key, value, out = np.zeros((3, HEADS, SYMBOLS, WIDTH), np.int64)
    for head, (position, target) in enumerate(jobs):
        key[head, 0, POSITION[position]] = 1
        value[head, range(SYMBOLS), TOKEN] = out[head, range(SYMBOLS), target] = 1
    key, value, out = (matrix.reshape(-1, WIDTH) for matrix in (key, value, out))
    return integers.attention(
        norm=CLIP,
        context=3,
        heads=HEADS,
        query=_linear(np.zeros_like(key), bias=1),
        key=_linear(key),
        value=_linear(value),
        score=integers.scale(1, signed=False),
        mix=CLIP,
        out=_linear(out.T),
        residual=CLIP,
    )


def _adding() -> FeedForward:
    up, down = np.zeros((2, 2, SYMBOLS, SYMBOLS, WIDTH), np.int64)
    for (side, source), b, c in product(enumerate((B, HUNCH)), range(SYMBOLS), range(SYMBOLS)):
        up[side, b, c, [source[b], TOKEN[c]]] = 1, 2
        down[side, b, c, ANSWER[(b + c) % SYMBOLS]] = (4, (-1) ** c)[side]
    first = _linear(up.reshape(-1, WIDTH), bias=-2)
    fires = np.arange(CLIP.lo, CLIP.hi + 1).clip(0, 1)
    return integers.feed_forward(CLIP, first, fires, _linear(down.reshape(-1, WIDTH).T), CLIP)


def _linear(weight: Ints, bias: int = 0) -> Function:
    return integers.linear(weight, np.full(len(weight), bias), CLIP)
