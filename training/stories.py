"""Convert Karpathy's stories260K, and measure it against the float model on text that this one wrote.

python training/stories.py stories260K.bin tok512.bin
"""

import sys

import numpy as np
from scipy.special import log_softmax

import doomformer as df
from doomformer.frontends.language import read_language_model
from doomformer.nets.loading import MODELS

HELD_OUT, HELD_OUT_SEED = 200, 1


def main(checkpoint: str, tokenizer: str) -> None:
    net = df.convert(checkpoint, tokenizer=tokenizer)
    net.save(MODELS / "stories260k.npz")

    model = read_language_model(checkpoint, tokenizer)
    texts = model.sample(HELD_OUT, net.context + 1, HELD_OUT_SEED)
    logits = model.logits(texts[:, :-1])
    exact = np.exp(-np.take_along_axis(log_softmax(logits, -1), texts[:, 1:, None], -1).mean())
    rounded = net.perplexity(texts.tolist())
    agreement = np.mean([net.logits(text[:-1]).argmax(-1) for text in texts] == logits.argmax(-1))
    print(f"perplexity: float {exact:.3f}, integer {rounded:.3f} ({rounded / exact - 1:+.1%})")
    print(f"same top token: {agreement:.1%} of {texts[:, 1:].size:,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
