from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import (
    compose,
    cross_decomposition,
    datasets,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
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
    model = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    classes = model.fit(pd.DataFrame(x, columns=list("abcd")), y).predict(x)
    frame = Frame(np.column_stack([x[:, 3], y, x[:, :3]]), ("d", "label", "a", "b", "c"))
    net = df.convert(model, frame)
    assert np.mean(net.predict(x).argmax(1) == classes) >= 0.99
    assert net.quantization_report(frame) == net.quantization_report(x)
    np.testing.assert_array_equal(df.with_argmax(net).encode(frame), net.encode(x))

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


def passengers(count=1200):
    """Text, categories, flags and missing values. Most towns are rare."""
    random, towns = np.random.default_rng(0), 1 / np.arange(1, 31)
    town = random.choice(30, count, p=towns / towns.sum())
    frame = pd.DataFrame(
        {
            "name": [f"Doe, {number}" for number in range(count)],
            "deck": random.integers(1, 4, count),
            "sex": random.choice(["male", "female"], count),
            "age": np.where(random.random(count) < 0.2, np.nan, random.integers(1, 80, count)),
            "fare": random.gamma(4, 8, count).round(2),
            "town": pd.Categorical([f"town {number}" if number != 2 else None for number in town]),
            "alone": random.random(count) < 0.4,
        }
    )
    score = (
        2 * (frame.sex == "female") - frame.deck + frame.fare / 30 + frame.age.isna() + 2 * normal(30)[town]
    )
    return frame, score.to_numpy() + random.logistic(size=count)


PASSENGERS, SCORES = passengers()
FATES = np.where(np.median(SCORES) < SCORES, "lived", "died")


def prepared(last, encoder=None, scaler=None):
    numbers = make_pipeline(
        impute.SimpleImputer(add_indicator=True), scaler or preprocessing.StandardScaler()
    )
    words = make_pipeline(
        impute.SimpleImputer(strategy="constant", fill_value="?"),
        encoder or preprocessing.OneHotEncoder(handle_unknown="ignore"),
    )
    parts = (
        (numbers, ["age", "fare"]),
        (words, ["sex", "town"]),
        (preprocessing.OneHotEncoder(drop="first"), ["deck", "alone"]),
    )
    return make_pipeline(compose.make_column_transformer(*parts, sparse_threshold=0), last)


def in_doom(net, x, tmp_path):
    """Through a file."""
    net.save(tmp_path / "net.npz")
    with df.compile(net := df.load(tmp_path / "net.npz")) as brain:
        y = brain(net.encode(x))
    return net.decode(y), net.decode_classes(y) if net.class_names else None


@pytest.mark.parametrize(
    "encoder",
    [
        None,
        preprocessing.OneHotEncoder(min_frequency=15, handle_unknown="infrequent_if_exist", drop="if_binary"),
        preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        preprocessing.TargetEncoder(),
    ],
)
def test_a_frame_converts_with_the_categories_that_calibration_did_not_show(encoder, tmp_path):
    model = prepared(linear_model.LogisticRegression(), encoder).fit(PASSENGERS, FATES)
    shown = PASSENGERS.town.isin(["town 0", "town 1"])
    net = df.convert(model, PASSENGERS[shown].drop(columns="name"))
    fresh = PASSENGERS[~shown].astype({"town": object})
    fresh.iloc[0, 5] = "Phobos"
    chances, classes = in_doom(net, fresh.iloc[:, :0:-1], tmp_path)
    assert np.quantile(np.abs(chances - model.predict_proba(fresh)), 0.99) < 0.02
    np.testing.assert_allclose(chances[0], model.predict_proba(fresh)[0], atol=0.02)
    assert np.mean(classes == model.predict(fresh)) >= 0.99
    assert net.classify(fresh.iloc[1]) == net.classify(fresh.iloc[1].tolist()) == classes[1]
    assert net.quantization_report(fresh).agreement == np.mean(classes == model.predict(fresh))


@pytest.mark.parametrize(
    ("column", "cell", "error", "message"),
    [
        ("deck", 4, df.InputError, "row 1 .* 4.0 for feature 'deck'; the model knows only '1.0', '2.0'"),
        ("deck", np.nan, df.InputError, "row 1 .* nan for feature 'deck'"),
        ("fare", "free", df.InputError, "row 1 .* 'free' for feature 'fare'; give a number"),
        ("fare", 1e6, df.RangeError, r"row 1 has 1e\+06 for feature 'fare'"),
    ],
)
def test_a_cell_that_the_net_cannot_take_is_named(column, cell, error, message):
    net = df.convert(prepared(linear_model.Ridge()).fit(PASSENGERS, SCORES), PASSENGERS[:300])
    rows = PASSENGERS[:2].astype(object)
    rows.loc[1, column] = cell
    with pytest.raises(error, match=message):
        net.encode(rows)


@pytest.mark.parametrize(
    "model",
    [
        prepared(tree.DecisionTreeClassifier(random_state=0)),
        prepared(ensemble.RandomForestClassifier(6, random_state=0)),
        prepared(ensemble.ExtraTreesRegressor(3, random_state=0), scaler=preprocessing.PowerTransformer()),
        prepared(ensemble.GradientBoostingClassifier(n_estimators=15), preprocessing.OrdinalEncoder()),
        prepared(ensemble.GradientBoostingRegressor(n_estimators=15)),
        prepared(ensemble.AdaBoostClassifier(n_estimators=15)),
        prepared(ensemble.BaggingRegressor(n_estimators=3, max_features=0.7, random_state=0)),
        prepared(ensemble.HistGradientBoostingRegressor(max_iter=8, max_bins=20)),
        ensemble.HistGradientBoostingClassifier(max_iter=8, categorical_features=["sex", "town"]),
    ],
)
def test_trees_are_exact_on_rows_far_from_the_calibration(model, tmp_path):
    x, classifies = PASSENGERS.drop(columns="name"), hasattr(model, "predict_proba")
    model = clone(model).fit(x[:800], (FATES if classifies else SCORES)[:800])
    fresh = pd.concat([x[800:1000], x[:50], x[800:820].assign(fare=1e9)])
    got, classes = in_doom(df.convert(model, x[1000:1040]), fresh, tmp_path)
    wanted = model.predict_proba(fresh) if classifies else model.predict(fresh)
    np.testing.assert_allclose(got, wanted, atol=1e-4 * np.ptp(wanted))
    assert not classifies or classes.tolist() == model.predict(fresh).tolist()


@pytest.mark.parametrize(
    "model",
    [ensemble.RandomForestClassifier(4, random_state=0), ensemble.HistGradientBoostingClassifier(max_iter=5)],
)
def test_trees_send_missing_values_their_own_way(model):
    x, y = datasets.load_wine(return_X_y=True)
    holes = np.where(np.random.default_rng(0).random(x.shape) < 0.3, np.nan, x)
    model = make_pipeline(preprocessing.MinMaxScaler(), model).fit(holes[::2], y[::2])
    np.testing.assert_allclose(df.convert(model, x).predict(holes), model.predict_proba(holes), atol=1e-4)
    with pytest.raises(df.InputError, match="has no value for feature"):
        df.convert(ensemble.GradientBoostingRegressor(n_estimators=2).fit(x, y), x).predict(holes)


def test_a_split_takes_a_few_lines_and_part_of_a_doll():
    x = normal(600, 4)
    model = ensemble.RandomForestClassifier(8, random_state=0).fit(x, np.sin(9 * x[:, 0]) > x[:, 1])
    splits, netlist = (
        sum(own.tree_.node_count // 2 for own in model.estimators_),
        df.convert(model, x).netlist(),
    )
    assert netlist.size < 0.45 * splits
    assert splits < netlist.steps.size < 4.5 * splits


def logistic(*steps):
    return make_pipeline(*steps, linear_model.LogisticRegression(max_iter=500))


@pytest.mark.parametrize(
    "model",
    [
        svm.SVC(kernel="linear"),
        svm.SVC(kernel="linear", decision_function_shape="ovo"),
        logistic(
            feature_selection.SelectFpr(), feature_selection.RFE(logistic()[-1], n_features_to_select=4)
        ),
        logistic(preprocessing.PolynomialFeatures(interaction_only=True)),
        logistic(preprocessing.FunctionTransformer(np.tanh), decomposition.PCA(4)),
        logistic(preprocessing.MinMaxScaler(clip=True), preprocessing.Normalizer()),
        make_pipeline(decomposition.PCA(3), tree.DecisionTreeClassifier(max_depth=4, random_state=0)),
        naive_bayes.GaussianNB(),
        naive_bayes.BernoulliNB(),
        ensemble.VotingClassifier(
            [("a", logistic()), ("b", tree.ExtraTreeClassifier(random_state=0))], voting="soft"
        ),
    ],
)
def test_other_classifiers_decide_alike_on_fresh_rows(model):
    x, y = datasets.make_classification(2000, 6, n_informative=4, n_classes=4, random_state=0)
    net = df.convert(model.fit(x[:500], y[:500] + 10), x[500:1000])
    assert np.mean(net.classify(x[1000:]) == model.predict(x[1000:])) >= 0.99


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (cross_decomposition.PLSRegression(2), slice(2)),
        (multioutput.MultiOutputRegressor(tree.DecisionTreeRegressor(max_depth=4)), slice(2)),
        (tree.DecisionTreeRegressor(max_depth=5), slice(2)),
        (make_pipeline(preprocessing.StandardScaler(), linear_model.PoissonRegressor()), 0),
        (compose.TransformedTargetRegressor(linear_model.Ridge(), func=np.log, inverse_func=np.exp), 0),
    ],
)
def test_other_regressors_are_near_on_fresh_rows(model, targets):
    x = 50 + 10 * np.random.default_rng(0).random((900, 3))
    y = np.column_stack([np.exp((x[:, 0] - x[:, 1]) / 10), 1e-6 * x[:, 2]])[:, targets]
    assert_near(df.convert(model.fit(x[:300], y[:300]), x[300:600]).predict(x[600:]), model.predict(x[600:]))


def test_dolls_work_out_what_an_iterative_imputer_fills_in():
    x = normal(900, 3) @ np.triu(np.ones((3, 3)))
    holes = np.where(np.random.default_rng(1).random(x.shape) < 0.15, np.nan, x)
    model = make_pipeline(impute.IterativeImputer(max_iter=2), linear_model.Ridge()).fit(holes, x.sum(1))
    assert_near(df.convert(model, holes[:400]).predict(holes[400:]), model.predict(holes[400:]))


def test_sparse_rows_may_set_features_that_calibration_never_did():
    x = sparse.random_array((1500, 300), density=0.01, format="csr", rng=0)
    model = linear_model.LogisticRegression(C=30).fit(x, x @ normal(300) > 0.01).sparsify()
    assert np.sum(x[:150].sum(0) == 0) > 30
    got = df.convert(model, x[:150]).predict(x[150:])
    assert np.quantile(np.abs(got - model.predict_proba(x[150:])), 0.99) < 0.02


def test_class_names_can_be_given(tmp_path):
    x, y = datasets.load_iris(return_X_y=True)
    names = datasets.load_iris().target_names
    net = df.convert(logistic().fit(x, y), x, class_names=names)
    for own in net, df.with_argmax(net):
        assert in_doom(own, x[::50], tmp_path)[1].tolist() == names.tolist()
    margin = df.convert(svm.LinearSVC().fit(x, y == 0), x)
    for own in margin, df.with_argmax(margin):
        assert own.classify(x[::50]).tolist() == [True, False, False]
    with pytest.raises(df.InputError, match="2 distinct class names, but the model has 3"):
        df.convert(logistic().fit(x, y), x, class_names=["a", "b"])
    with pytest.raises(df.InputError, match="no classifier's score"):
        df.convert(linear_model.Ridge().fit(x, y), x).classify(x)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (neighbors.KNeighborsClassifier(), "KNeighborsClassifier is not supported"),
        (svm.SVC(), "kernel 'rbf'"),
        (ensemble.IsolationForest(n_estimators=2), "IsolationForest is not supported"),
        (logistic(decomposition.KernelPCA(2, kernel="rbf")), r"KernelPCA is not supported.*model\[1:\]"),
        (logistic(preprocessing.StandardScaler(), impute.SimpleImputer()), "SimpleImputer follows a step"),
        (decomposition.PCA(), "predicts nothing"),
    ],
)
def test_what_cannot_be_converted_is_named(model, message):
    x, y = datasets.load_iris(return_X_y=True)
    with pytest.raises(df.InputError, match="not fitted"):
        df.convert(model, x)
    with pytest.raises(df.InputError, match=message):
        df.convert(model.fit(x, y), x)
