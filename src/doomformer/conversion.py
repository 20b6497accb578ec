"""`df.convert`: finds out what kind of model it was given."""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from doomformer.arrays import whole
from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.frontends import nir_import
from doomformer.frontends.language import is_language_model
from doomformer.frontends.tabular import encoded
from doomformer.ir.linear import WeightedSum
from doomformer.nets.columns import Names, by_name, column_names
from doomformer.nets.converted import Converted
from doomformer.nets.encoding import cells, looked_up
from doomformer.nets.samples import several
from doomformer.quantize import forests  # noqa: F401  (it adds the rule for trees)
from doomformer.quantize.calibration import Calibration
from doomformer.quantize.goals import TOLERANCE
from doomformer.quantize.language import convert_language_model

MAX_LEVELS = 2_000
FEW = 8
"""Rows that a rough conversion takes. It has about the right size, and keeps no promise."""
_LARGE = 300_000
"""With more weights than this, counted at every position, converting takes more than a few seconds."""


class Source(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]
    convert: Callable[..., Any]
    """Takes the model, the calibration data and the options."""

    @property
    def options(self) -> list[str]:
        return list(inspect.signature(self.convert).parameters)[2:]


def _instance(module: str, name: str) -> Callable[[Any], bool]:
    """Whoever holds such a model has imported its library, so this imports nothing."""
    return lambda model: module in sys.modules and isinstance(model, getattr(sys.modules[module], name))


def is_onnx(model: Any) -> bool:
    named = isinstance(model, str | PathLike) and Path(model).suffix.lower() == ".onnx"
    return named or _instance("onnx", "ModelProto")(model)


def _is_nir(model: Any) -> bool:
    named = isinstance(model, str | PathLike) and Path(model).suffix.lower() == ".nir"
    return named or _instance("nir", "NIRGraph")(model)


def _is_torch(model: Any) -> bool:
    return _instance("torch.nn", "Module")(model) or _instance("torch.export", "ExportedProgram")(model)


def _traced(front_end: str, *needs: str) -> Callable[..., Converted]:
    def convert(
        model: Any,
        calib_x: Any,
        task: str = "auto",
        output: int | str | None = None,
        levels: int | None = None,
        calibrate: str = "mse",
        tolerance: float = TOLERANCE,
        class_names: Any = None,
        rough: bool = False,
        foresee: Callable[[Converted], object] | None = None,
    ) -> Converted:
        """A large model is first converted roughly for `foresee`, or only so if `rough`."""
        for module in needs:
            require(module, needs[0])
        if calibrate not in ("mse", "max"):
            raise InputError(f"calibrate is {calibrate!r}; choose 'mse' or 'max'")
        if not (isinstance(tolerance, int | float) and 0 < tolerance < 1):
            raise InputError(f"tolerance is {tolerance!r}; give a share between 0 and 1, such as {TOLERANCE}")
        levels = None if levels is None else whole(levels, "levels", 1, MAX_LEVELS)
        reader = import_module(f"doomformer.frontends.{front_end}")
        names = reader.feature_names(model) if hasattr(reader, "feature_names") else ()
        what, parts = "the calibration data", None if hasattr(reader, "samples") else several(calib_x)
        given = next(iter(parts.values())) if parts else calib_x
        x = reader.samples(model, given) if hasattr(reader, "samples") else cells(by_name(given, names, what))
        if x.ndim < (1 if parts else 2) or len(x) < 2 or not x.size:
            raise InputError(f"{what} has shape {x.shape}; give a few hundred typical inputs, one a row")
        names = names or _distinct(column_names(calib_x))
        if not hasattr(reader, "samples"):
            x = looked_up(x.reshape(len(x), -1), (), names, what).reshape(x.shape)
        traced = reader.read(model, calib_x if parts else x, output)
        if parts and traced.inputs:
            x, _ = traced.inputs.samples(calib_x, what)
        traced, rows, encoding = encoded(traced, x, names)
        task = "classify" if task == "auto" and class_names is not None else task
        nodes = traced.output.graph.nodes
        is_large = (
            sum(n.op.nonzero * n.op.positions(n) for n in nodes if isinstance(n.op, WeightedSum)) > _LARGE
        )
        if foresee and is_large and not levels:
            foresee(Calibration(traced, rows[:FEW], task, tolerance).roughly())
        rough = rough and (is_large or len(x) <= FEW)
        calibration = Calibration(traced, rows[:FEW] if rough else rows, task, tolerance, bool(levels))
        if levels:
            net = calibration.by_hand(levels, calibrate == "mse")
        elif rough:
            net = calibration.roughly()
        else:
            calibration.check_breadth()
            net = calibration.smallest()
        known = traced.class_names if calibration.goal.decides or net.link.classes > 1 else ()
        classes = np.asarray(known if class_names is None else class_names).ravel().tolist()
        inputs = traced.inputs if parts or (traced.inputs and traced.inputs.keys[1:]) else None
        return net.replaced(feature_names=names, class_names=classes, encoding=encoding, inputs=inputs)

    return convert


def _distinct(columns: Names) -> Names:
    """A model that has no feature names gets those of its calibration data, if they tell all apart."""
    return columns if all(columns) and len(set(columns)) == len(columns) else ()


SOURCES = [
    Source("a llama2.c .bin or a Hugging Face model", is_language_model, convert_language_model),
    Source("an .onnx file", is_onnx, _traced("onnx", "onnx", "onnxruntime")),
    Source("a torch.nn.Module", _is_torch, _traced("torch")),
    Source("a fitted scikit-learn model", _instance("sklearn.base", "BaseEstimator"), _traced("scikit")),
    Source("a NIR graph", _is_nir, nir_import.convert),
]
"""The first that accepts a model converts it."""


def source_of(model: Any) -> Source:
    for source in SOURCES:
        if source.accepts(model):
            return source
    what = model if isinstance(model, str | PathLike) else f"a {type(model).__name__}"
    raise InputError(f"cannot convert {what}; give {' or '.join(source.description for source in SOURCES)}")


def convert(model: Any, calib_x: Any = None, **options: Any) -> Any:
    source = source_of(model)
    if unknown := [name for name in options if name not in source.options]:
        raise InputError(f"{source.description} takes no option {' or '.join(unknown)}; leave it out")
    return source.convert(model, calib_x, **options)
