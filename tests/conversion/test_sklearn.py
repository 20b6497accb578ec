from functools import partial

import numpy as np
import pytest
from sklearn import datasets, decomposition, linear_model, neural_network, preprocessing, svm
from sklearn.pipeline import make_pipeline

import doomformer as df
from doomformer.nets.columns import Frame

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning"
)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def assert_near(got, wanted):
    assert got.shape == wanted.shape
    assert np.quantile(np.abs(got - wanted) / np.ptp(wanted, axis=0), 0.99) < 0.01


@pytest.mark.parametrize(
    ("data", "steps", "method"),
    [
        (datasets.load_breast_cancer, [neural_network.MLPClassifier(8, random_state=0)], "predict_proba"),
        (
            datasets.load_wine,
            [preprocessing.MinMaxScaler(), linear_model.LogisticRegression()],
            "predict_proba",
        ),
        (datasets.load_iris, [svm.LinearSVC()], "decision_function"),
    ],
)
def test_scikit_learn_classifiers_decide_alike_in_doom(data, steps, method):
    x, y = data(return_X_y=True)
    model = make_pipeline(*steps).fit(x, y)
    net = df.convert(model, x)
    assert net.predict(x).shape == getattr(model, method)(x).shape
    assert np.mean(net.predict(x).argmax(1) == model.predict(x)) >= 0.99
    with df.compile(df.with_argmax(net)) as brain:
        assert brain(net.encode(x[::40])).argmax(1).tolist() == net.predict(x[::40]).argmax(1).tolist()


def test_features_go_by_the_names_that_the_model_was_fitted_with(tmp_path, command):
    x, y = datasets.load_iris(return_X_y=True)
    model = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()).fit(x, y)
    classes = model.predict(x)
    model[0].feature_names_in_ = np.array(list("abcd"), object)  # as fitting on a data frame leaves it
    frame = Frame(np.column_stack([x[:, 3], y, x[:, :3]]), ("d", "label", "a", "b", "c"))
    net = df.convert(model, frame)
    assert np.mean(net.predict(x).argmax(1) == classes) >= 0.99
    assert net.quantization_report(frame) == net.quantization_report(x)
    for other in df.with_argmax(net), df.qat.fit(net, frame, epochs=1):
        np.testing.assert_array_equal(other.encode(frame), other.encode(x))

    net.save(tmp_path / "net.npz")
    np.savetxt(tmp_path / "x.csv", frame.values[::50], delimiter=",", header=",".join(frame.columns))
    printed = command("run", tmp_path / "net.npz", tmp_path / "x.csv", "--json").json["outputs"]
    assert printed == net.predict(x[::50]).tolist()
    for use in net.predict, partial(df.convert, model):
        with pytest.raises(df.InputError, match="lacks 'd' and has 'e'"):
            use(Frame(x, tuple("abce")))


def test_a_scaler_that_works_in_place_leaves_the_calibration_alone():
    x = 5 + 3 * normal(200, 2)
    model = make_pipeline(preprocessing.StandardScaler(copy=False), linear_model.Ridge()).fit(
        x.copy(), x.sum(1)
    )
    net = df.convert(model, x)
    np.testing.assert_array_equal(x, 5 + 3 * normal(200, 2))
    assert_near(net.predict(x), model.predict(x.copy()))


def test_badly_scaled_features_go_through_a_pipeline():
    z = normal(800, 3)
    x, y = z * [1e-6, 1, 1e5] + [0, 1e7, -3e5], np.sin(z).sum(1) * 1e3
    regressor = neural_network.MLPRegressor(hidden_layer_sizes=12, max_iter=30, random_state=0)
    model = make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(), regressor).fit(x, y)
    assert_near(df.convert(model, x[:500]).predict(x[500:]), model.predict(x[500:]))
