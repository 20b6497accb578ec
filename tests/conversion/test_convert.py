import numpy as np
import pytest
import torch
from sklearn import datasets, neural_network, preprocessing, svm
from torch import nn
from torch.nn import functional

import doomformer as df
from doomformer.nets.columns import Frame

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning"
)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def outputs(model, x):
    return model.eval()(torch.tensor(x, dtype=torch.float32)).detach().numpy()


def assert_near(got, wanted):
    assert got.shape == wanted.shape
    assert np.quantile(np.abs(got - wanted) / np.ptp(wanted, axis=0), 0.99) < 0.01


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.second, self.head = nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2), nn.Linear(8, 3)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        h = functional.relu(functional.max_pool2d(self.norm(self.first(x)), 2), inplace=True)
        g = self.second(h)
        g += h
        pooled = (g * g.sigmoid()).mean((2, 3)), functional.adaptive_max_pool2d(h, 1).flatten(1)
        return self.head(torch.cat(pooled, 1))


def policy():
    return nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 2), nn.Tanh())


def activations():
    middle = nn.GELU(), nn.Dropout(), nn.Linear(8, 8), nn.LeakyReLU(0.1), nn.BatchNorm1d(8), nn.PReLU(8)
    return nn.Sequential(nn.Linear(4, 8), *middle, nn.Linear(8, 1))


def saturating():
    """Its outputs share their levels, but each has a bias of its own inside the function."""
    return nn.Sequential(nn.Linear(24, 6), nn.Hardtanh(-0.2, 0.2))


def signal():
    first = nn.Conv1d(2, 3, 5, 2, 2), nn.SiLU(), nn.AvgPool1d(3, 2, 1, ceil_mode=True)
    second = nn.Conv1d(3, 3, 4, padding="same"), nn.ReLU6(), nn.MaxPool1d(3, 2, 1), nn.AdaptiveAvgPool1d(3)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(9, 2))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("make", "shape"),
    [(policy, (5,)), (activations, (4,)), (Residual, (2, 6, 6)), (signal, (2, 24)), (saturating, (24,))],
)
def test_torch_models_are_within_a_hundredth_on_new_inputs(make, shape):
    model, x = make(), normal(700, *shape)
    net = df.convert(model, x[:400])
    assert model.training
    assert_near(net.predict(x[400:]), outputs(model, x[400:]))


def test_doom_gives_what_predict_does_after_saving(tmp_path):
    model, x = policy(), normal(300, 5)
    df.convert(model, torch.tensor(x)).save(tmp_path / "net.npz")
    net = df.load(tmp_path / "net.npz")
    with df.compile(net) as brain:
        actions = net.decode(brain(net.encode(x[:8])))
    np.testing.assert_array_equal(actions, net.predict(x[:8]))
    np.testing.assert_allclose(actions, outputs(model, x[:8]), atol=0.02)
    assert (net.predict(x[0]).shape, net.predict(x[:0]).shape) == ((2,), (0, 2))


def test_one_score_picks_between_two_classes(tmp_path):
    x, y = datasets.load_breast_cancer(return_X_y=True)
    x = preprocessing.scale(x)
    margin, chance = svm.LinearSVC().fit(x, y), nn.Sequential(nn.Linear(30, 1), nn.Sigmoid())
    for model, classes in (margin, margin.predict(x)), (chance, outputs(chance, x).ravel() > 0.5):
        net = df.convert(model, x[100:], task="classify")
        with df.compile(df.with_argmax(net)) as brain:
            hot = brain(net.encode(x[:100]))
        assert 20 < hot[:, 0].sum() == 100 - hot[:, 1].sum() < 80
        assert np.mean(hot.argmax(1) == classes[:100]) >= 0.98
    net.save(tmp_path / "net.npz")
    for other in (
        df.load(tmp_path / "net.npz"),
        df.convert(chance, x, task="regress"),
        df.MLP([[[1]]], [[0]], [[1]]),
    ):
        with pytest.raises(df.InputError, match="one output"):
            df.with_argmax(other)


def test_several_choices_have_no_one_winner():
    net = df.convert(nn.Softmax(-1), normal(200, 2, 3), levels=4)
    with pytest.raises(df.InputError, match="several choices"):
        df.with_argmax(net)


def test_a_model_without_names_gets_those_of_its_calibration():
    x = normal(99, 2)
    net = df.convert(nn.Linear(2, 1), Frame(x, ("a", "b")))
    np.testing.assert_array_equal(net.predict(Frame(x[:, ::-1], ("b", "a"))), net.predict(x))


def test_the_module_itself_is_converted_and_is_left_as_it_was():
    model, x = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).half(), normal(200, 3)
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
    assert_near(net.predict(x), outputs(model.float(), x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_frozen_modules_and_those_made_for_inference_convert():
    with torch.inference_mode():
        made = nn.Linear(3, 2)
    for model in made, torch.jit.freeze(torch.jit.script(nn.Linear(3, 2).eval())):
        assert_near(df.convert(model, normal(200, 3)).predict(normal(99, 3)), outputs(model, normal(99, 3)))


def test_fine_tuning_wins_back_what_two_levels_lose(tmp_path):
    x, y = datasets.load_digits(return_X_y=True)
    model = neural_network.MLPClassifier((24, 24), max_iter=60, random_state=0).fit(x, y)
    net = df.convert(model, x, levels=2, calibrate="max")
    before = np.mean(net.predict(x).argmax(1) == y)
    assert np.mean(df.qat.fit(net, x, y, epochs=10).predict(x).argmax(1) == y) > max(before + 0.05, 0.9)

    report = net.quantization_report(x)
    assert [(layer.name, layer.levels) for layer in report.layers] == [
        ("x", 2),
        ("z1", 2),
        ("z2", 2),
        ("y", None),
    ]
    assert report.agreement == np.mean(net.predict(x).argmax(1) == model.predict(x))
    assert report.lines == pytest.approx(2 * net.netlist().steps.size, rel=0.2)
    report.plot(tmp_path / "report.png")
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")


def test_a_large_convolution_takes_a_tic_a_row(monkeypatch):
    monkeypatch.setattr("doomformer.conversion.rounding.UNROLLED", 100)
    model = nn.Sequential(nn.Conv2d(6, 6, (1, 7), padding=(0, 3)), nn.ReLU(), nn.Flatten(), nn.Linear(210, 1))
    x = normal(300, 6, 5, 7)
    net = df.convert(model, x, levels=7)
    with df.compile(net) as brain:
        np.testing.assert_array_equal(net.decode(brain(net.encode(x[:3]))), net.predict(x[:3]))
        assert brain.info.tics == 5
    assert np.corrcoef(net.predict(x).ravel(), outputs(model, x).ravel())[0, 1] > 0.95


def test_from_torch_sets_the_levels():
    model = nn.Sequential(nn.Linear(3, 6), nn.ReLU(), nn.Linear(6, 2))
    assert (
        df.MLP.from_torch(model, normal(99, 3), levels=3).quantization_report(normal(9, 3)).layers[1].levels
        == 3
    )


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_all_that_is_unsupported_is_named_at_once():
    model = nn.Sequential(nn.LayerNorm(4), Calls(lambda x: x * x.flip(1)), nn.Softmax(1), nn.Linear(4, 2))
    with pytest.raises(df.InputError, match=r"(?s)0 LayerNorm.*BatchNorm.*1 Calls \(mul\).*2 Softmax.*end"):
        df.convert(model, normal(20, 4))


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (nn.Linear(2, 1), np.empty((0, 2)), "a few hundred"),
        (nn.Linear(2, 1), [[1, 2], [np.nan, 0]], r"nan at \[1, 0\]"),
        (nn.Linear(2, 1), normal(9, 3), "does not run on calibration data"),
        (Calls(lambda x: x - x.mean(0) / 2), normal(9, 3), "differs from the model"),
        (Calls(lambda x: (x, -x)), normal(9, 3), "choose one with output="),
        (Calls(torch.log), normal(9, 3), "NaN or infinity"),
        (Calls(lambda x: (x * 1e4).sin()), normal(99, 1), "The cause is input"),
        ("model.pt", normal(9, 1), "cannot convert model.pt; give .*an .onnx file"),
    ],
)
def test_what_cannot_be_converted_is_refused(model, x, message):
    with pytest.raises(df.InputError, match=message):
        df.convert(model, x)
