"""Trains `doomplayer` to choose as the scripted aimbot does: python -m training.doomplayer

The examples come from real games. In them the aimbot sometimes loses the controls for a moment, so that they
also show how to get back on target. Each is labelled with what the aimbot would have done.
"""

from dataclasses import replace

import numpy as np
import torch

import doomformer as df
from demos.brainlevel import marine
from demos.brainlevel.arena import Arena
from demos.brainlevel.lives import enlist
from doomformer import acs
from doomformer.nets.loading import MODELS
from doomformer.nets.transformer import Bits
from doomformer.nets.transformer.decoder import with_logits
from doomformer.torch_models import GPT, Corpus, fit

CONTEXT, WIDTH, HIDDEN = 4, 8, 16
BITS = Bits(weights=5, activations=5, residual=6, keys=3, values=3, pattern=3, logits=6)
TRAINING_SEED, TEST_SEED = 1001, 1002


def _clumsy(around: df.sense.Surroundings) -> acs.Value:
    action = marine.AIMBOT.measure(around)
    with around.script.if_(acs.random(0, 3) == 0):
        around.script.set(action, acs.random(0, marine.AIMBOT.hi))
    return action


def examples(seed: int, tics: int, live: bool = True) -> Corpus:
    player, notes = replace(marine.AIMBOT, name="played", read=_clumsy), [*marine.SENSORS, marine.AIMBOT]
    with enlist(marine.obedient(), Arena(seed, live), [player], notes=notes) as agent:
        rows = [[tic.sensed[note.name] for note in notes] for tic in agent.run(tics)]
    bearing, distance, label = torch.tensor(rows).T.reshape(3, -1, CONTEXT)
    return Corpus(bearing * marine.DISTANCE.levels + distance, label)


def choosing_actions(net: df.Transformer) -> df.Transformer:
    """A GPT has a logit for every token. Only the first few were ever targets, and they are the actions."""
    return df.Transformer(
        with_logits(net.body, lambda logits: logits[: len(marine.ACTIONS)]), net.logit_step, None, False
    )


def close_shortcuts(model: GPT) -> None:
    """The logits read half of the stream, and only the hidden units write there. Without them he waits.

    Otherwise the embedding becomes a table of answers, and the hidden units are left with little to do.
    """
    sensing = (torch.arange(WIDTH) < WIDTH // 2).float()
    for parameter, mask in (
        (model.embedding, sensing),
        (model.positions, sensing),
        (model.attentions[0].out.linear.weight, sensing[:, None]),
        (model.attentions[0].out.linear.bias, sensing),
        (model.mlps[0].down.linear.bias, sensing),
        (model.head.linear.weight, 1 - sensing),
        (model.head.linear.bias, torch.tensor(0)),
    ):
        parameter.data *= mask
        parameter.register_hook(mask.mul)


def main() -> None:
    torch.manual_seed(0)
    data = Corpus.join(examples(TRAINING_SEED, 16_000), examples(TRAINING_SEED, 6_000, live=False))
    test = examples(TEST_SEED, 4_000)
    model = GPT(tokens=marine.TOKENS, context=CONTEXT, width=WIDTH, heads=1, hidden=HIDDEN, bits=BITS)
    close_shortcuts(model)
    fit(model, lambda: data.sample(128), 1500, 2e-2)
    model.calibrate(data.tokens)
    fit(model, lambda: data.sample(128), 600, 5e-3, validation=data.sample(1000))
    net = choosing_actions(df.Transformer.from_torch(model, sampling=False))
    chosen = np.array([net.logits(tokens).argmax(1) for tokens in test.tokens.numpy()])
    print(f"{net!r} chooses as the aimbot does in {np.mean(chosen == test.targets.numpy()):.1%} of new tics")
    net.save(MODELS / "doomplayer.npz")


if __name__ == "__main__":
    main()
