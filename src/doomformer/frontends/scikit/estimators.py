"""The last step of a pipeline."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.scikit.transformers import Columns, Features, call, kinds_of, steps_of
from doomformer.frontends.trees import Tree, forest, members, two_classes
from doomformer.ir import Node
from doomformer.ir.linear import affine
from doomformer.nets.encoding import cells

_ACTIVATIONS = {
    "relu": ir.Clip(0),
    "tanh": ir.Pointwise(np.tanh),
    "logistic": ir.Pointwise(special.expit),
    "exp": ir.Pointwise(np.exp),
}


class Output(NamedTuple):
    node: Node
    method: str
    """The one that gives it."""
    votes: bool = False
    """Whether it is only that method's whole part."""


def estimated(model: Any, features: Features, columns: Columns) -> Output:
    """A classifier gives `predict_proba` if dolls can, or else `decision_function`."""
    *steps, last = steps_of(model)
    features = columns.transformed(steps, features)
    kinds, classifies = kinds_of(last), hasattr(last, "classes_")
    method = "predict_proba" if classifies else "predict"
    if "RFE" in kinds:
        return estimated(last.estimator_, columns.transformed([last], features), columns)
    if "TransformedTargetRegressor" in kinds:
        y = estimated(last.regressor_, features, columns).node.reshape(-1)
        return Output(columns.by_trial(last.transformer_, "inverse_transform", y), method)
    if kinds & {"VotingRegressor", "MultiOutputRegressor"} or getattr(last, "voting", "") == "soft":
        parts = [estimated(inner, features, columns).node.reshape(-1) for inner in last.estimators_]
        if "MultiOutputRegressor" in kinds:
            return Output(ir.concatenate(parts), method)
        weights = np.array(last._weights_not_none or [1] * len(parts))
        return Output(affine(*zip(weights / weights.sum(), parts, strict=True)), method)

    x = columns.joined(columns.transformed(steps_of(getattr(last, "_preprocessor", None)), features))
    columns.graph.layer = type(last).__name__
    if "BaseMultilayerPerceptron" in kinds:
        return Output(_perceptron(last, x), method)
    if kinds & {"BaseHistGradientBoosting", "BaseGradientBoosting"}:
        return Output(_linked(last, _boosted(last, x)), method)
    if kinds & {
        "BaseDecisionTree",
        "ForestClassifier",
        "ForestRegressor",
        "BaggingClassifier",
        "BaggingRegressor",
        "AdaBoostClassifier",
    }:
        return Output(_averaged(last, x), method)
    if "OneVsRestClassifier" in kinds and all(hasattr(inner, "coef_") for inner in last.estimators_):
        return Output(ir.concatenate([_linear(inner, x) for inner in last.estimators_]), "decision_function")
    if kinds & {"MultinomialNB", "ComplementNB", "BernoulliNB", "GaussianNB"}:
        return Output(ir.Softmax()(_bayes(last, x)), method)
    if not hasattr(last, "coef_"):
        raise _unsupported(last)
    y = _linear(last, x)
    if "BaseSVC" in kinds and len(last.classes_) > 2:
        return Output(_votes(last, y), "decision_function", not last.break_ties)
    if classifies and not _ends_in_softmax(last, columns.seen(x)):
        return Output(y, "decision_function")
    return Output(_linked(last, y), method)


def _unsupported(model: Any) -> InputError:
    name, library = type(model).__name__, type(model).__module__.partition(".")[0]
    if library in ("xgboost", "lightgbm", "catboost"):
        return InputError(f"export the {name} to ONNX, as onnxmltools does, and convert that file")
    kernel = f" with the kernel {model.kernel!r}" if hasattr(model, "kernel") else ""
    return InputError(f"a {name}{kernel} is not supported; use an MLP, a linear model, or trees")


def _linked(model: Any, y: Node) -> Node:
    """From the scores of a linear or boosted model."""
    loss = getattr(model, "_base_loss", getattr(model, "_loss", None))
    link = type(getattr(loss, "link", None)).__name__
    if hasattr(model, "classes_"):
        return ir.Softmax()(y) if y.size > 1 else two_classes(y * 2.0 if link == "HalfLogitLink" else y)
    return _ACTIVATIONS["exp"](y) if link == "LogLink" else y


def _linear(model: Any, x: Node) -> Node:
    weights = np.atleast_2d(cells(model.coef_))
    is_centred = "_PLS" in kinds_of(model)
    bias = call(model, "predict", np.zeros((1, x.size))) if is_centred else model.intercept_
    return ir.MatMul(weights, np.ravel(bias) + np.zeros(len(weights)))(x)


def _ends_in_softmax(model: Any, seen: Floats) -> bool:
    if not hasattr(model, "predict_proba"):
        return False
    scores = call(model, "decision_function", seen).reshape(len(seen), -1)
    scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    return np.allclose(special.softmax(scores, 1), call(model, "predict_proba", seen), atol=1e-5)


def _votes(model: Any, margins: Node) -> Node:
    """Each pair of classes has a margin, and gives its vote to the first if that is positive."""
    first, second = np.eye(len(model.classes_))[np.array(np.triu_indices(len(model.classes_), 1))]
    children = np.array([[1, 2], [-1, -1], [-1, -1]])
    stumps = [
        Tree(np.full(3, pair), [[0.0]], np.zeros(3, bool), children, np.array([0 * wins, loses, wins]))
        for pair, (wins, loses) in enumerate(zip(first, second, strict=True))
    ]
    votes = forest(margins, stumps, 0 * first[0], single=False, takes_missing=False).reshape(-1)
    if not model.break_ties:
        return votes
    confidence = ir.MatMul((first - second).T, np.zeros(()))(margins)
    return votes + ir.Pointwise(lambda values: values / (3 * np.abs(values) + 3))(confidence)


def _bayes(model: Any, x: Node) -> Node:
    """The joint log-likelihood."""
    if hasattr(model, "theta_"):
        gaps = (x.reshape(1, -1) - model.theta_) * (2 * model.var_) ** -0.5
        constant = np.log(model.class_prior_) - np.log(2 * np.pi * model.var_).sum(1) / 2
        return ir.Pointwise(np.square)(gaps).sum() * -1 + np.asarray(constant)
    weights, bias = model.feature_log_prob_, model.class_log_prior_ * ("ComplementNB" not in kinds_of(model))
    if "BernoulliNB" in kinds_of(model):
        absent = np.log1p(-np.exp(weights))
        weights, bias = weights - absent, bias + absent.sum(1)
        if model.binarize is not None:
            x = ir.Pointwise(lambda values: values > model.binarize, step=np.ones(()))(x)
    return ir.MatMul(weights - weights.mean(0), bias)(x)  # what all classes share tells nothing


def _perceptron(model: Any, x: Node) -> Node:
    activations = [model.activation] * (len(model.coefs_) - 1) + [model.out_activation_]
    for number, layer in enumerate(zip(model.coefs_, model.intercepts_, activations, strict=True), 1):
        (weights, bias, activation), x.graph.layer = layer, f"{type(model).__name__} layer {number}"
        x = ir.MatMul(weights.T.astype(float), bias.astype(float))(x)
        if activation == "softmax" or (
            activation == "logistic" and x.size == 1 and number == len(activations)
        ):
            return _linked(model, x)
        x = _ACTIVATIONS[activation](x) if activation in _ACTIVATIONS else x
        if number < len(activations) and not any(
            getattr(n.op, "name", "") == f"hidden{number}" for n in x.graph.nodes
        ):
            x = ir.Name(f"hidden{number}", "branch", held=False)(x)
    return x


def _tree(model: Any, values: Floats, features: Any = None) -> Tree:
    tree = model.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    feature = tree.feature if features is None else features[tree.feature.clip(0)]
    return Tree(feature, tree.threshold[:, None].tolist(), tree.missing_go_to_left == 0, children, values)


def _averaged(model: Any, x: Node) -> Node:
    """A tree, or several that were grown apart."""
    grown, trees = getattr(model, "estimators_", [model]), []
    weights = getattr(model, "estimator_weights_", np.ones(len(grown)))[: len(grown)]
    classifies, votes = hasattr(model, "classes_"), "AdaBoostClassifier" in kinds_of(model)
    for at, inner in enumerate(grown):
        if not hasattr(inner, "tree_"):
            raise InputError(
                f"a {type(model).__name__} is supported over trees only, not over a {type(inner).__name__}"
            )
        if classifies and inner.n_outputs_ > 1:
            raise InputError(f"this {type(model).__name__} has several targets; fit one for each")
        values = inner.tree_.value.reshape(inner.tree_.node_count, -1)
        values = values / values.sum(1, keepdims=True) if classifies else values
        if votes:
            rivals = values.shape[1] - 1
            values = np.eye(rivals + 1)[values.argmax(1)] * (rivals + 1) / rivals**2
        features = model.estimators_features_[at] if hasattr(model, "estimators_features_") else None
        trees.append(_tree(inner, values * weights[at] / weights.sum(), features))
    y = forest(x, trees, np.zeros(values.shape[1]), single=True, takes_missing=not votes)
    return ir.Softmax()(y) if votes else y


def _boosted(model: Any, x: Node) -> Node:
    """Each round has a tree for each score."""
    if hasattr(model, "_predictors"):
        base = model._baseline_prediction.ravel()
        trees = [
            _binned(inner, hot)
            for own in model._predictors
            for inner, hot in zip(own, np.eye(base.size), strict=True)
        ]
        return forest(x, trees, base, single=False)
    if model.init not in (None, "zero"):
        raise InputError(f"the {type(model).__name__} starts from a model of its own; fit it without init=")
    base = model._raw_predict_init(np.zeros((1, x.size))).ravel()
    trees = [
        _tree(inner, inner.tree_.value[:, 0] * hot * model.learning_rate)
        for own in model.estimators_
        for inner, hot in zip(own, np.eye(base.size), strict=True)
    ]
    return forest(x, trees, base, single=True, takes_missing=False)


def _binned(predictor: Any, hot: Floats) -> Tree:
    """A histogram booster's tree. A split on categories has the set of those that go left, as bits."""
    nodes = predictor.nodes
    on_set, cuts = nodes["is_categorical"] != 0, nodes["num_threshold"][:, None].tolist()
    for at in np.flatnonzero(on_set):
        bits = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].astype("<u4").view(np.uint8)
        cuts[at] = members(np.unpackbits(bits, bitorder="little").nonzero())
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
    children[on_set], children[nodes["is_leaf"] != 0] = children[on_set, ::-1], -1
    missing = (nodes["missing_go_to_left"] != 0) == on_set
    return Tree(nodes["feature_idx"], cuts, missing, children, nodes["value"][:, None] * hot)
