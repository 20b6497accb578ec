"""Fitted scikit-learn models: multilayer perceptrons, linear models, and pipelines that end in one."""

import warnings
from typing import Any

import numpy as np
from scipy import special

from doomformer.arrays import Floats
from doomformer.conversion import operators, tracing
from doomformer.conversion.floats import Stage
from doomformer.conversion.origin import Reading
from doomformer.conversion.tracing import Traced
from doomformer.errors import InputError
from doomformer.nets.columns import Names

ACTIVATIONS: dict[str, Any] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": special.expit,
    "exp": np.exp,
}
AFFINE = """
    IncrementalPCA LinearDiscriminantAnalysis MaxAbsScaler MinMaxScaler PCA RobustScaler SelectKBest
    SelectPercentile SimpleImputer StandardScaler TruncatedSVD VarianceThreshold ColumnTransformer
""".split()  # noqa: SIM905
"""These are read by trying them. One that proves not to be affine fails the check against the model."""


def read(model: Any, x: Floats, output: int | str | None) -> Reading:
    """A classifier gives `predict_proba` if that is a softmax, or else `decision_function`."""
    model = getattr(model, "best_estimator_", model)
    *steps, last = _steps(model)
    linear = hasattr(last, "coef_") or hasattr(last, "coefs_")
    if not hasattr(last, "n_features_in_") and not linear:
        raise InputError(f"the {type(last).__name__} is not fitted; call fit first")
    methods = ["predict_proba"] if _has_softmax(last) else ["decision_function", "predict"]
    method = next(name for name in [*methods, "transform"] if hasattr(model, name))

    def run(batch: Floats) -> Floats:
        return _call(model, method, batch)

    output_shape, start = run(x[:1]).shape[1:], Stage("input", x[0].size)
    y, seen = Traced.of(start, (1, start.size)), x
    for step in steps:
        y, seen = _transform(step, y, seen), _call(step, "transform", seen)
    if linear:
        y = _estimate(last, y)
    else:
        y = tracing.unsupported(type(last).__name__, "use an MLP or a linear model", (1, 1), [y])
    task = "classify" if hasattr(last, "classes_") else "regress"
    multilabel = getattr(last, "out_activation_", "") == "logistic" and last.n_outputs_ > 1
    return Reading(
        tracing.finish(start, x.shape[1:], y, output_shape), run, "regress" if multilabel else task
    )


def feature_names(model: Any) -> Names:
    """Those of the data frame that it was fitted on."""
    first = _steps(getattr(model, "best_estimator_", model))[0]
    return tuple(map(str, getattr(first, "feature_names_in_", ())))


def _steps(model: Any) -> list[Any]:
    if not hasattr(model, "steps"):
        return [] if model in (None, "passthrough") else [model]
    return [inner for _, step in model.steps for inner in _steps(step)]


def _call(model: Any, method: str, x: Floats) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"):  # that the columns have lost their names
            return np.asarray(getattr(model, method)(x.copy()), float)  # some steps work in place
    except ValueError as error:
        raise InputError(f"the model does not run on calibration data of shape {x.shape}: {error}") from None


def _has_softmax(model: Any) -> bool:
    softmax = "MLPClassifier", "LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis"
    return type(model).__name__ in softmax


def _transform(step: Any, y: Traced, seen: Floats) -> Traced:
    name, centre, reach = type(step).__name__, seen.mean(0), seen.std(0) / 64
    reach[reach == 0] = 1
    middle = _call(step, "transform", centre[None])
    if name not in AFFINE:
        return tracing.unsupported(name, "apply it yourself, and convert what follows it", middle.shape, [y])
    slopes = _call(step, "transform", centre + np.diag(reach)) - middle
    matrix = np.where(np.abs(slopes) > 1e-9 * np.abs(slopes).max(0), slopes, 0) / reach[:, None]
    return tracing.add(operators.matmul(y, matrix, name), middle - centre @ matrix)


def _estimate(model: Any, y: Traced) -> Traced:
    name = type(model).__name__
    if hasattr(model, "coefs_"):
        layers = list(zip(model.coefs_, model.intercepts_, strict=True))
        activations = [model.activation] * (len(layers) - 1) + [model.out_activation_]
    else:
        layers = [(np.atleast_2d(model.coef_).T, np.asarray(model.intercept_))]
        activations = [
            "exp" if type(getattr(getattr(model, "_base_loss", 0), "link", 0)).__name__ == "LogLink" else ""
        ]
    softmax = _has_softmax(model) and not (activations[-1] == "logistic" and model.n_outputs_ > 1)
    for index, ((weights, bias), activation) in enumerate(zip(layers, activations, strict=True), 1):
        y = tracing.add(operators.matmul(y, weights, f"{name} layer {index}"), bias)
        if activation in ACTIVATIONS and not (softmax and index == len(layers)):
            y = tracing.pointwise(ACTIVATIONS[activation], y)
    if softmax and y.size == 1:
        y = y.take(np.array([[-1, 0]]))  # a sigmoid is the softmax of (0, score)
    return tracing.softmax(y, -1, name) if softmax else y
