"""The steps before a pipeline's last. Those that only look values up become `Lookup`s, the others nodes."""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.tabular import Scaling, value_of
from doomformer.ir import Node, TensorGraph
from doomformer.ir.graph import Array
from doomformer.nets.columns import Names
from doomformer.nets.encoding import NONE, REFUSED, Cells, Key, Lookup, cells, key_of, looked_up

_FAR = 2.0**40
"""A slope is measured over so long a run that no offset blurs it."""
_REMEDY = "apply it yourself, and convert the steps after it, as model[1:] gives them"


class Element(NamedTuple):
    node: Node
    place: int


Features = Sequence[Lookup | Element]


def kinds_of(model: Any) -> set[str]:
    return {kind.__name__ for kind in type(model).__mro__}


def steps_of(model: Any) -> list[Any]:
    if "FrozenEstimator" in kinds_of(model):
        return steps_of(model.estimator)
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        return [inner for _, step in model.steps for inner in steps_of(step)]
    passes = model in (None, "passthrough") or ("FunctionTransformer" in kinds_of(model) and not model.func)
    return [] if passes else [model]


def call(model: Any, method: str, x: Cells, named: bool = True) -> Any:
    """With the columns' names, if it was fitted with names."""
    given: Any = x.copy()  # some steps work in place
    names = getattr(next(iter(steps_of(model)), None), "feature_names_in_", ())
    library = next(filter(find_spec, ("pandas", "polars")), None) if named and len(names) else None
    try:
        if library == "pandas":
            given = import_module(library).DataFrame(given, columns=names).infer_objects()
        elif library:
            given = import_module(library).DataFrame(
                dict(zip(names, x.T.tolist(), strict=True)), strict=False
            )
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return cells(getattr(model, method)(given))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"the {type(model).__name__} does not run on the calibration data: {error}"
        ) from None


class Columns:
    """A graph under construction, with a few calibration rows to try steps on."""

    def __init__(self, rows: Cells, names: Names) -> None:
        self.graph, self.lookups, self._rows, self._names = TensorGraph(), list[Lookup](), rows, names

    def joined(self, features: Features) -> Node:
        """As one vector. Lookups become ports, of integers where they give nothing else."""
        elements = {at: own for at, own in enumerate(features) if isinstance(own, Element)}
        ends = {at: _ends(own) for at, own in enumerate(features) if isinstance(own, Lookup)}
        for whole in (False, True):
            if chosen := [at for at in ends if bool(ends[at]) == whole]:
                bounds = np.transpose([ends[at] for at in chosen])
                port = self.graph.add(ir.Input(f"x{len(self.graph.inputs) or ''}", [len(chosen)], *bounds))
                self.lookups += [own for at in chosen if isinstance(own := features[at], Lookup)]
                elements |= {at: Element(port, place) for place, at in enumerate(chosen)}
        nodes = list(dict.fromkeys(own.node for own in elements.values()))
        firsts = dict(zip(nodes, np.cumsum([0, *(node.size for node in nodes)]), strict=False))
        return ir.moves.take(
            nodes, np.array([firsts[node] + place for _, (node, place) in sorted(elements.items())])
        )

    def seen(self, x: Node) -> Floats:
        return value_of(x, looked_up(self._rows, self.lookups, self._names, "the calibration data"))

    def transformed(self, steps: Sequence[Any], features: Features) -> Features:
        return reduce(self._transformed, steps, features)

    def _transformed(self, features: Features, step: Any) -> Features:
        kinds, self.graph.layer = kinds_of(step), type(step).__name__
        if kinds & {"ColumnTransformer", "FeatureUnion"}:
            return [own for part in self._parts(step, features) for own in part]
        if hasattr(step, "get_support"):
            return [features[at] for at in step.get_support(indices=True)]
        if kinds & {"SimpleImputer", "MissingIndicator", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}:
            lookups = [own for own in features if isinstance(own, Lookup)]
            if len(lookups) < len(features):
                raise InputError(
                    f"the {self.graph.layer} follows a step that computes; put it before that step"
                )
            return _encoded(step, lookups) if hasattr(step, "categories_") else _imputed(step, lookups)
        if "IterativeImputer" in kinds and all(isinstance(own, Lookup) for own in features):
            return self._regressed(step, features)
        x = self.joined(features)
        if "PolynomialFeatures" in kinds:
            return _elements(_polynomial(step, x))
        if "Normalizer" in kinds and step.norm == "l2":
            return _elements(ir.Norm(False, 1e-30)(x) * x.size**-0.5)
        return _elements(self.by_trial(step, "transform", x))

    def _parts(self, step: Any, features: Features) -> list[Features]:
        parts = []
        for name, inner, *chosen in getattr(step, "transformers_", None) or step.transformer_list:
            places = step._transformer_to_input_indices[name] if chosen else range(len(features))
            if inner != "drop" and len(places):
                own = self.transformed(steps_of(inner), [features[at] for at in places])
                weight = (step.transformer_weights or {}).get(name)
                parts.append(own if weight is None else _elements(self.joined(own) * weight))
        return parts

    def _regressed(self, step: Any, lookups: Any) -> Features:
        """Round after round, a linear model of the other features stands in for each that is missing."""
        first = self.joined(_imputed(step.initial_imputer_, lookups))
        missing = self.joined([_then(lookup, {None: 1.0}, 0.0) for lookup in lookups])
        values = [first[[at]] for at in range(first.size)]
        for at, others, model in step.imputation_sequence_:
            if not hasattr(model, "coef_") or step.sample_posterior or first.size < missing.size:
                raise InputError(
                    f"the IterativeImputer draws samples, drops columns or is not linear; {_REMEDY}"
                )
            guess = ir.MatMul(model.coef_[None], np.array([model.intercept_]))(
                ir.concatenate([values[n] for n in others])
            )
            if np.isfinite(ends := (step._min_value[at], step._max_value[at])).any():
                guess = ir.Clip(*ends)(guess)
            values[at] = first[[at]] + missing[[at]] * (guess - step.initial_imputer_.statistics_[at])
        return [*(Element(value, 0) for value in values), *_imputed(step, lookups)]

    def by_trial(self, step: Any, method: str, x: Node) -> Node:
        """A step that proves to be affine, or a function of each feature alone."""
        width, name = x.size, type(step).__name__
        positive = getattr(step, "method", "") == "box-cox"

        def function(values: Array) -> Array:
            values = np.broadcast_to(values, (*values.shape[:-1], width))
            rows = (values.clip(1e-30) if positive else values).reshape(-1, width).astype(float)
            return np.asarray(call(step, method, rows), float).reshape(*values.shape[:-1], -1)

        with contextlib.suppress(InputError, ValueError):
            seen = self.seen(x) * 1.0
            with contextlib.suppress(InputError):
                if made := _affine(function, x, np.nan_to_num(seen)):
                    return made
            order = np.random.default_rng(0).permuted(np.indices(seen.shape)[0], axis=0)[: len(seen) // 2 + 1]
            before, after = function(seen), function(np.take_along_axis(seen, order, 0))
            if before.shape == seen.shape and np.allclose(
                np.take_along_axis(before, order, 0), after, equal_nan=True
            ):
                return ir.Pointwise(function, (width,))(x)
        raise InputError(
            f"the {name} is not supported: it is neither linear nor a function of single numbers; {_REMEDY}"
        )


def _elements(x: Node) -> Features:
    return [Element(x, place) for place in range(x.size)]


def _ends(lookup: Lookup) -> tuple[int, ...]:
    """The least and the most, if it gives only whole numbers."""
    if lookup.other is None:
        return ()
    values = [value for value in (*lookup.table.values(), lookup.other) if np.isfinite(value)]
    return (int(min(values)), int(max(values))) if all(value % 1 == 0 for value in values) else ()


def _affine(function: Callable[[Array], Array], x: Node, seen: Floats) -> Node | None:
    width, zero = x.size, function(np.zeros(x.size))
    tried = np.vstack([seen * 1.01, _FAR * np.random.default_rng(0).normal(size=(8, width))])
    wanted = function(tried)

    def fits(got: Floats) -> bool:
        room = 1e-6 * np.vstack([np.abs(part).max(0) + 0 * part for part in np.split(wanted, [len(seen)])])
        return bool(np.isfinite(wanted).all() and np.all(np.abs(got + zero - wanted) <= room + 1e-12))

    with contextlib.suppress(InputError):
        if not np.isnan(function(np.full(width, np.nan))).any():  # it fills in missing values
            return None
    if zero.size == width and fits(tried * (slopes := (function(np.full(width, _FAR)) - zero) / _FAR)):
        return Scaling([slopes], zero, function)(x)
    rows = [np.eye(min(512, width - first), width, first) * _FAR for first in range(0, width, 512)]
    weights = (np.vstack(list(map(function, rows))) - zero) / _FAR
    return ir.MatMul(weights.T, zero)(x) if fits(tried @ weights) else None


def _polynomial(step: Any, x: Node) -> Node:
    terms = [np.repeat(np.arange(x.size), powers) for powers in step.powers_]
    return ir.concatenate(
        [
            reduce(mul, map(x.take, np.transpose(list(own)))) if degree else x.take([-1]) + 1.0
            for degree, own in groupby(terms, len)
        ]
    )


def _then(first: Lookup, table: dict[Key, Any], other: float | None) -> Lookup:
    """One lookup after another."""
    second = Lookup(first.column, table, other)
    own = {key: second(key_of(value)) for key, value in first.table.items()}
    if first.other is None:
        return second._replace(table=table | own)
    return Lookup(first.column, own, REFUSED if first.other == REFUSED else second(key_of(first.other)))


def _imputed(step: Any, lookups: Sequence[Lookup]) -> Features:
    missing = key_of(step.missing_values)
    filled = [
        _then(lookup, {missing: key_of(fill)}, None)
        for lookup, fill in zip(lookups, getattr(step, "statistics_", ()), strict=False)
        if key_of(fill) not in (None, NONE)
    ]
    marked = getattr(getattr(step, "indicator_", step), "features_", ())
    return filled + [_then(lookups[at], {missing: 1.0}, 0.0) for at in marked]


def _encoded(step: Any, lookups: Sequence[Lookup]) -> Features:
    """The encoder is shown all its categories, and one that it does not know."""
    known = [own.astype(object) for own in step.categories_]
    every = np.column_stack([np.resize(own, max(map(len, known))) for own in known])
    strange = np.array([["\0" if isinstance(own[0], str) else -0.123456789 for own in known]], object)
    shown, unknown = call(step, "transform", every, named=False), None
    with contextlib.suppress(InputError):
        unknown = call(step, "transform", strange, named=False)[0]
    widths = np.broadcast_to(getattr(step, "_n_features_outs", shown.shape[1] // len(known)), len(known))
    features: list[Lookup] = []
    for lookup, categories, width in zip(lookups, known, widths, strict=True):
        keys, refused = list(map(key_of, categories)), dict[Key, float]()
        missing = [key in (None, NONE) for key in keys]
        for place in range(width):
            # A column's first feature lists all its categories, and the others only where they stand out.
            values = shown[: len(keys), len(features)]
            other = float(unknown[len(features)]) if unknown is not None else 0.0 if place else REFUSED
            listed = np.flatnonzero((values != other) | missing | (not place))
            made = _then(lookup, {keys[at]: float(values[at]) for at in listed}, other)
            refused |= {key: value for key, value in made.table.items() if value == REFUSED}
            features.append(made._replace(table={**made.table, **refused}))
    return features
