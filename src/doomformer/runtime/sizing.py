"""`df.convert` and `df.plan`, which say early what a float model will take, and if this machine has it."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from doomformer import conversion
from doomformer.circuit import Circuit
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.compiler import forecast, planning
from doomformer.compiler.costs import memory_needed, memory_shortfall
from doomformer.compiler.planning import Plan
from doomformer.errors import InputError
from doomformer.frontends.language import is_language_model
from doomformer.ir import Shape
from doomformer.nets.converted import Converted
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.runtime.pretrained import is_pretrained, pretrained
from doomformer.text import Table, duration, gigabytes, plural

_HELP = (
    "A larger tolerance, naming the task, a smaller input, a narrower or pruned model, "
    "or a machine with more memory would help."
)
_ROOM = 10
"""A net that has so many times the memory that its estimate asks for needs no closer look."""


@dataclass(frozen=True)
class ModelPlan(Plan):
    """For a float model."""

    def _table(self) -> Table:
        table = super()._table()
        table._notes = [*table._notes, *[_HELP] * (not self.recommendation)]
        return table


def convert(model: Any, calib_x: Any = None, **options: Any) -> Any:
    """The smallest integer net that behaves as the float model does on inputs like `calib_x`.

    At least 99 % of a classifier's decisions agree, and a regression is within 1 % of each output's range.
    `tolerance` loosens or tightens that. `task` ("classify" or "regress") says which is meant, `class_names`
    are for a classifier that has none, and `output` picks one of several outputs.
    `levels`, with `calibrate` ("mse" or "max"), sets every activation's levels by hand and promises nothing.

    A language model becomes a `Transformer`. Its `calib_x` is rows of token ids, or None for text that it
    writes itself, and its options are `tokenizer`, `context` and `bits`. A NIR graph becomes a `SpikingNet`,
    and its options are `dt` and `resolution`.

    For a large model it first says on stderr what the net will need. It warns if this machine cannot run it.
    """
    net = announced(model, calib_x, **options)
    estimate = [forecast.estimate(net.graph, "auto")] if isinstance(net, GraphNet) else []
    if estimate and memory_shortfall(_ROOM * memory_needed(estimate)):
        result = plan(net)
        if not result.recommendation:
            warnings.warn(needs(result), stacklevel=2)
    return net


def announced(model: Any, calib_x: Any, **options: Any) -> Any:
    def announce(rough: Converted) -> None:
        print(f"From a rough conversion: {needs(planning.plan(rough))}", file=sys.stderr, flush=True)

    return _converted(model, calib_x, **_if_taken(model, foresee=announce), **options)


def _converted(model: Any, calib_x: Any, **options: Any) -> Any:
    if calib_x is None and is_pretrained(model) and set(options) <= {"context", "bits", "rough"}:
        return pretrained(model, **options)
    return conversion.convert(model, calib_x, **options)


def needs(result: Plan) -> str:
    """In a sentence or two."""
    options = {"map": result.map, "tiles": result.tiles}
    if not result.recommendation:
        least = min(options.values(), key=lambda option: option.memory_bytes + option.python_bytes)
        return f"This machine cannot run the net: {least.obstacle}. {_HELP}"
    chosen = options[result.recommendation]
    memory, games = gigabytes(chosen.memory_bytes + chosen.python_bytes), plural(chosen.games, "game")
    return f"The net needs about {memory} in {games}, and {duration(chosen.pass_seconds)} an input."


def plan(
    net: Any,
    inputs: Any = None,
    opt: int = DEFAULT_OPT,
    count: bool = False,
    weights: Weights = "auto",
    **options: Any,
) -> Plan:
    """Only changes travel, so a pass's time depends on the inputs: give a few, or random ones are assumed.

    `count` builds the circuit even if it is large, which is slower and closer.
    For a float model, `inputs` is calibration data and `options` are those of `convert`.
    """
    if isinstance(net, Net | Circuit):
        if options:
            raise InputError(
                f"{' and '.join(options)} is for a float model, and this net is made; leave it out"
            )
        return planning.plan(net, inputs, opt, count, weights)
    options |= _if_taken(net, rough=True)
    if inputs is None and "rough" in options and not is_language_model(net):
        made = _without_data(net, options)
    else:
        made = _converted(net, inputs, **options)
    rows = None
    if inputs is not None and isinstance(made, Converted):
        rows = made.encode(inputs, clip=True)
    return ModelPlan(**vars(planning.plan(made, rows, opt, count, weights)))


def _if_taken(model: Any, **options: Any) -> dict[str, Any]:
    return {name: own for name, own in options.items() if name in conversion.source_of(model).options}


def _without_data(model: Any, options: dict[str, Any]) -> Any:
    cause = "it does not say what shape its input has"
    for shape in _shapes(model):
        fractions = np.random.default_rng(0).random((conversion.FEW, *shape))
        for rows in fractions, np.rint(fractions).astype(np.int64):  # it may take token ids
            try:
                return conversion.convert(model, rows, **options)
            except InputError as error:
                cause = f"on random numbers, {error}"
    raise InputError(f"cannot plan for this model without data, as {cause}; give a few typical inputs")


def _shapes(model: Any) -> Iterator[Shape]:
    """That one sample may have."""
    if hasattr(model, "n_features_in_"):
        yield (model.n_features_in_,)
    elif hasattr(model, "example_inputs"):
        yield from (tuple(first.shape[1:]) for first in model.example_inputs[0][:1])
    elif hasattr(model, "modules"):
        first = next((part for part in model.modules() if list(part.parameters(recurse=False))), None)
        yield from [(first.in_features,)] if first and hasattr(first, "in_features") else []
    elif conversion.is_onnx(model):
        from doomformer.frontends import onnx

        yield from filter(None, [onnx.sample_shape(onnx.load(model))])
