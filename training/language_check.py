"""Scores a converted Hugging Face model against the float module, on text that the conversion did not see.

python training/language_check.py distilbert/distilgpt2 [TEXT.txt]

Without a file, the float module writes the texts at temperature 1.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from scipy.special import log_softmax

import doomformer as df

TEXTS = 48


def main(name: str, path: str | None = None) -> None:
    net, module = df.convert(name), transformers.AutoModelForCausalLM.from_pretrained(name).float()
    length = net.context + 1
    torch.manual_seed(1)
    if path:
        tokens = net.vocabulary.encode(" ".join(Path(path).read_text().split()))
        texts = np.reshape(tokens[: min(len(tokens) // length, TEXTS) * length], (-1, length))
    else:
        start = torch.full((TEXTS, 1), net.vocabulary.start)
        texts = module.generate(start, do_sample=True, top_k=0, min_length=length, max_length=length).numpy()
    with torch.no_grad():
        exact = module(torch.tensor(texts[:, :-1])).logits.numpy()

    state, rounded = {}, np.empty_like(exact)
    for at in range(net.context):
        inputs = {"token": texts[:, at], "position": np.full(len(texts), at)}
        rounded[:, at] = net.body.evaluate(inputs, state)["logits"] * net.logit_step
    floats, integers = (
        np.exp(-np.take_along_axis(log_softmax(logits, -1), texts[:, 1:, None], -1).mean())
        for logits in (exact, rounded)
    )
    print(f"perplexity: float {floats:.2f}, integer {integers:.2f} ({integers / floats - 1:+.1%})")
    print(f"same top token: {np.mean(exact.argmax(-1) == rounded.argmax(-1)):.1%} of {texts[:, 1:].size:,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
