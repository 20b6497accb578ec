import numpy as np
import pytest
import torch

import doomformer as df
from doomformer.backend.engines import vizdoom_only
from doomformer.torch_models import GPT, Bits, Corpus, fit, mean_loss

VARIANTS = [
    {},
    {"attention": "softmax", "norm": "layer", "mlp": "gelu"},
    {"attention": "softmax", "norm": "rms", "mlp": "swiglu", "positions": "rotary", "kv_heads": 1},
    {"mlp": "reglu", "positions": "rotary", "layers": 2},
    {"hidden": 0},
]


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_with_many_bits_the_integers_follow_the_float_model(options):
    torch.manual_seed(0)
    model, tokens = GPT(tokens=9, context=6, bits=Bits(*[9] * 8), **options), torch.randint(9, (64, 6))
    with torch.no_grad():
        for attention in model.attentions:
            attention.query.linear.weight *= 4
            attention.out.linear.weight *= 4
        wanted = model(tokens[:8]).numpy()
    model.calibrate(tokens)
    net = df.Transformer.from_torch(model)
    logits = np.array([net.logits(row) for row in tokens[:8].numpy()]) * net.logit_step
    assert np.abs(logits - wanted).mean() < 0.03 * wanted.std()


def test_a_model_trained_with_rounding_has_learned_in_integers_too():
    torch.manual_seed(0)
    sequences = [[(first + step) % 7 for step in range(6)] for first in range(7)]
    corpus, model = Corpus.of(sequences, 5), GPT(tokens=7, context=5)
    with pytest.raises(df.InputError, match="calibrate"):
        df.Transformer.from_torch(model)
    model.calibrate(corpus.tokens)
    fit(model, lambda: corpus, 80, validation=corpus)
    assert df.Transformer.from_torch(model).perplexity(sequences) == pytest.approx(
        np.exp(mean_loss(model, corpus)), rel=0.03
    )
    assert mean_loss(model, corpus) < 0.3


def test_the_residual_stream_adds_in_its_own_steps_which_keeps_lanes_short():
    torch.manual_seed(0)
    model = GPT(tokens=8, context=4, hidden=16)
    model.calibrate(torch.randint(8, (64, 4)))
    level = df.compile(df.Transformer.from_torch(model)).level
    assert vizdoom_only(level.netlist, level.placement) is None


def test_prompts_and_padding_are_not_scored():
    corpus = Corpus.of([[0, 5, 6, 7], [0, 4]], 3, unscored=[2, 1])
    assert corpus.targets.tolist() == [[-100, 6, 7], [4, -100, -100]]
