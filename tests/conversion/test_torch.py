"""What the PyTorch front end reads, against the module itself."""

from collections import Counter

import numpy as np
import pytest
import torch
from conversion import networks
from conversion.networks import Calls, normal, tokens
from conversion.tracing import assert_read_rightly
from torch import nn

import doomformer as df
from doomformer import ir
from doomformer.frontends.torch import read

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
MODELS = """
    activations actor_critic binary cells decoder gpt norms packed pruned recommender residual signal slices
    stacked table text_encoder vit
""".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def kinds(traced):
    return Counter(type(node.op) for node in traced.output.graph.needed([traced.output]))


@pytest.mark.parametrize("name", MODELS)
def test_a_module_is_read_as_it_runs(name):
    model, inputs = getattr(networks, name)()
    traced = read(model, inputs(20), None)
    assert_read_rightly(traced, inputs(50))
    assert traced.rounds == (name == "binary")
    if name == "norms":
        assert (kinds(traced)[ir.Norm], kinds(traced)[ir.Multiply]) == (3, 0)
    if name == "vit":  # only the class token asks
        assert {node.shape[-2] for node in traced.output.graph.nodes if isinstance(node.op, ir.Softmax)} == {
            1
        }
    if name == "stacked":
        assert traced.outputs.shapes == [(3, 3), (2, 3)]


@pytest.mark.parametrize(
    "wrapped",
    [
        torch.jit.script,
        lambda model: torch.jit.freeze(torch.jit.trace(model.eval(), torch.randn(2, 3, 3))),
        lambda model: torch.export.export(model, (torch.randn(4, 3, 3),)),
        lambda model: torch.export.export(
            model, (torch.randn(4, 3, 3),), dynamic_shapes=[{0: torch.export.Dim("n")}]
        ).module(),
    ],
)
def test_scripted_and_exported_modules(wrapped):
    model = nn.Sequential(nn.Conv1d(3, 2, 2), nn.ReLU(), nn.Flatten(), nn.Linear(4, 2))
    traced = read(wrapped(model), torch.randn(9, 3, 3), None)
    assert_read_rightly(traced, torch.randn(9, 3, 3))
    assert max(node.size for node in traced.output.graph.nodes) == 9


def test_under_inference_mode():
    with torch.inference_mode():
        model, inputs = networks.gru()
        assert_read_rightly(read(model, inputs(9), None), inputs(9))


def test_a_hugging_face_classifier_keeps_its_labels():
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(
        vocab_size=20, initializer_range=0.5, id2label={0: "no", 1: "yes"}, **sizes
    )
    x = {"input_ids": (ids := networks.padded(20)), "attention_mask": (ids > 0).long()}
    model = transformers.BertForSequenceClassification(config)
    assert_read_rightly(read(model, x, None), x)
    assert df.convert(model, x, levels=7).class_names == ("no", "yes")


def test_the_module_itself_is_converted_and_is_left_as_it_was():
    model, x = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).half(), torch.randn(200, 3)
    model[0].eval()
    model[0].register_buffer("calls", torch.zeros(()))
    shifts = {model[0]: 1.0}

    def hook(module, _, y):
        module.calls += 1
        return y + shifts.get(module, 0)

    model[0].register_forward_hook(hook)
    net = df.convert(model, x)
    assert [part.training for part in model.modules()] == [True, False, True]
    assert (model[0].weight.dtype, model[0].calls, len(model[0]._forward_hooks)) == (torch.half, 0, 1)
    np.testing.assert_allclose(net.predict(x), model.float().eval()(x).detach(), atol=0.03)


def test_all_that_is_unsupported_is_named_at_once():
    model = nn.Sequential(*(Calls(lambda _, x, f=f: f(x, 1)) for f in (torch.cumprod, torch.argmax)))
    with pytest.raises(df.InputError, match=r"(?s)0 \(cumprod\).*not supported.*1 \(argmax\).*with_argmax"):
        df.convert(model, torch.randn(20, 4))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "branches or loops on the values"),
        (lambda x: x + torch.randn_like(x), "other outputs each time"),
        (lambda x: torch.tensor(x.numpy() * 2), r"cannot follow the model: \.numpy"),
        (lambda x: x[x > 0].sum()[None], "shape depends on the input"),
        (lambda x: x @ torch.ones(2, 2), r"does not run on calibration data of shape \(20, 3\)"),
        (lambda x: torch.ones(len(x)), "no output follows from the input"),
        (torch.log, "NaN or infinity"),
    ],
)
def test_a_refusal_names_the_true_cause(function, message):
    with pytest.raises(df.InputError, match=message):
        df.convert(Calls(lambda _, x: function(x)), normal(3)(20))


def test_every_token_of_the_vocabulary_is_taken_and_no_other():
    model = nn.Embedding(1000, 2)
    net = df.convert(model, tokens(900, 1)(50))
    np.testing.assert_allclose(net.predict([999])[0], model.weight[999].detach(), atol=0.05)
    with pytest.raises(df.RangeError, match="1000 for feature 0"):
        net.encode([1000])
