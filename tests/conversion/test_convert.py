import numpy as np
import pytest
import torch
from conversion import networks
from sklearn import datasets, neural_network, preprocessing, svm, tree
from torch import nn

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


def saturating():
    """Its outputs share their levels, but each has a bias of its own inside the function."""
    return nn.Sequential(nn.Linear(24, 6), nn.Hardtanh(-0.2, 0.2)), networks.normal(24)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("make", [networks.activations, networks.residual, networks.signal, saturating])
def test_torch_models_are_within_a_hundredth_on_new_inputs(make):
    model, inputs = make()
    net, fresh = df.convert(model, inputs(400)), inputs(300).numpy()
    assert model.training
    assert_near(net.predict(fresh), outputs(model, fresh))


def test_doom_gives_what_predict_does_after_saving(tmp_path):
    model, x = networks.policy()[0], normal(300, 5)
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
    assert df.with_argmax(df.load(tmp_path / "net.npz")).outputs.shape == (2,)
    for other in df.convert(chance, x, task="regress"), df.MLP([[[1]]], [[0]], [[1]]):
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
    assert report.lines == pytest.approx(df.plan(net).map.lines, rel=0.3)
    report.plot(tmp_path / "report.png")
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("make", [networks.residual, networks.gru, networks.vit])
def test_fine_tuning_without_labels_comes_nearer_to_the_float_model(make):
    model, inputs = make()
    x, fresh = inputs(256), inputs(200).numpy()
    net = df.convert(model, x, task="regress", levels=3, calibrate="max")
    before, after = (
        own.predict(fresh) - outputs(model, fresh) for own in (net, df.qat.fit(net, x, epochs=15))
    )
    assert np.mean(after**2) < 0.9 * np.mean(before**2)


def test_a_promise_that_cannot_be_kept_is_refused_with_a_tolerance_that_can():
    model, x = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 1)), normal(200, 3)
    with pytest.raises(df.InputError, match=r"The cause is .* raise the tolerance to") as refusal:
        df.convert(model, x, tolerance=1e-6)
    df.convert(model, x, tolerance=float(str(refusal.value).split()[-1]))


def test_from_torch_sets_the_levels():
    model = nn.Sequential(nn.Linear(3, 6), nn.ReLU(), nn.Linear(6, 2))
    assert (
        df.MLP.from_torch(model, normal(99, 3), levels=3).quantization_report(normal(9, 3)).layers[1].levels
        == 3
    )


def calls(function):
    return networks.Calls(lambda _, x: function(x))


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (nn.Linear(2, 1), np.empty((0, 2)), "a few hundred"),
        (nn.Linear(2, 1), [[1, 2], [np.nan, 0]], r"nan at \[1, 0\]"),
        (nn.Linear(2, 1), normal(9, 3), "does not run on calibration data"),
        (calls(lambda x: x - x.mean(0) / 2), normal(9, 3), "depends on the others in its batch"),
        (calls(lambda x: (x * 1e4).sin()), normal(99, 1), "rises and falls too often"),
        ("model.pt", normal(9, 1), "cannot convert model.pt; give .*an .onnx file"),
    ],
)
def test_what_cannot_be_converted_is_refused(model, x, message):
    with pytest.raises(df.InputError, match=message):
        df.convert(model, x)


def test_pooled_channels_can_be_added():
    def forward(self, x):
        h = self.conv(x)
        return h.mean((2, 3)) + h.amax((2, 3))

    model, x = networks.Calls(forward, conv=nn.Conv2d(1, 3, 2)), normal(400, 1, 3, 3)
    assert_near(df.convert(model, x[:300], task="regress").predict(x[300:]), outputs(model, x[300:]))


def test_the_sign_of_an_exact_zero_stays_zero():
    x = normal(300, 4).clip(0)
    net = df.convert(calls(torch.sign), x, task="regress")
    np.testing.assert_allclose(net.predict([[0, 0.5, 0, 1]]), [[0, 1, 0, 1]], atol=1e-6)


def test_trees_cannot_be_fine_tuned():
    x, y = datasets.load_iris(return_X_y=True)
    with pytest.raises(df.InputError, match="has no gradient"):
        df.qat.fit(df.convert(tree.DecisionTreeClassifier(random_state=0).fit(x, y), x), x, y)
