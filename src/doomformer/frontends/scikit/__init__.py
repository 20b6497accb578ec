"""Fitted scikit-learn models, and pipelines that end in one."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse

from doomformer.errors import InputError
from doomformer.frontends.scikit.estimators import estimated
from doomformer.frontends.scikit.transformers import Columns, call, steps_of
from doomformer.frontends.traced import Traced
from doomformer.nets.columns import Names, by_name, column_names
from doomformer.nets.encoding import Cells, Lookup, cells

_MOST_VALUES = 20_000_000
"""Of sparse calibration data, which is made dense."""


def feature_names(model: Any) -> Names:
    """Those of the data frame that it was fitted on."""
    return tuple(map(str, getattr(steps_of(model)[0], "feature_names_in_", ())))


def samples(model: Any, x: Any) -> Cells:
    """The calibration data, with the columns in the model's order."""
    first = steps_of(model)[0]
    if type(first).__name__.endswith("Vectorizer"):
        raise InputError(f"apply the {type(first).__name__} yourself, and convert model[1:] on what it gives")
    if sparse.issparse(x):
        chosen = np.random.default_rng(0).permutation(x.shape[0])[: max(_MOST_VALUES // x.shape[1], 200)]
        return cells(sparse.csr_array(x)[chosen])
    dropped = [
        at
        for name, step, _ in getattr(first, "transformers_", ())
        for at in (
            first._transformer_to_input_indices[name] if step == "drop" and name == "remainder" else ()
        )
    ]
    return cells(by_name(x, feature_names(model), "the calibration data", dropped if column_names(x) else ()))


def read(model: Any, x: Cells, output: int | str | None) -> Traced:
    last = steps_of(model)[-1]
    if not any(name.endswith("_") for name in vars(last)) and not hasattr(last, "n_features_in_"):
        raise InputError(f"the {type(last).__name__} is not fitted; call fit first")
    if not hasattr(last, "predict"):
        raise InputError(f"a {type(last).__name__} predicts nothing; end the pipeline with a model that does")
    x = x.reshape(len(x), -1)
    one_target = call(model, "predict", x[:2]).ndim == 1
    columns = Columns(x[:200], feature_names(model))
    y, method, votes = estimated(model, [Lookup(column) for column in range(x.shape[1])], columns)
    if getattr(last, "decision_function_shape", "") == "ovo":
        steps_of(model := deepcopy(model))[-1].decision_function_shape = "ovr"

    def run(rows: Cells) -> Any:
        return np.rint(call(model, method, rows)) if votes else call(model, method, rows)

    classes = getattr(last, "classes_", ()) if one_target else ()
    task = "classify" if len(classes) else "regress"
    is_plain = columns.lookups == [Lookup(column) for column in range(x.shape[1])]
    return Traced(
        y, x.shape[1:], run(x[:2]).shape[1:], run, task, votes, classes, () if is_plain else columns.lookups
    )
