"""Quantisation-aware fine-tuning: the float graph learns with its activations rounded as the dolls will."""

from typing import Any

import numpy as np

from doomformer.arrays import Floats, whole
from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.nets.converted import Converted
from doomformer.nets.heads import Link
from doomformer.nets.samples import floats

__all__ = ["fit"]


def fit(
    net: Converted, x: Any, y: Any = None, epochs: int = 30, rate: float = 0.02, seed: int = 0
) -> Converted:
    """A net with the same levels, and weights that are tuned to them. `net` is left as it is.

    `y` holds classes or target outputs; without it the targets are the float model's. `rate` is Adam's, as a
    share of a layer's typical weight.
    """
    require("torch", "torch")
    from doomformer.quantize.tuning import tuned_operators

    if not isinstance(net, Converted):
        raise InputError(f"{net!r} has no float model; give what df.convert returns")
    origin, rows = net.float_origin(), net.samples(x, "the training data")[0]
    if len(rows) < 2:
        raise InputError("fine-tuning needs a batch of samples; give a few hundred or more")
    if not (isinstance(rate, int | float) and 0 < rate < np.inf):
        raise InputError(f"rate is {rate!r}; give a number above 0, such as 0.02")
    calibration, goal = origin.calibration, origin.calibration.goal
    bent = goal.chances and goal.link.name == "none"
    classifies = not goal.regresses and goal.link.classes > 1 and not bent
    if y is None:
        targets = calibration.outputs(rows)
        targets = Link("softmax", goal.link.classes)(targets) if classifies else targets
    else:
        targets = _targets(net, y, len(rows), classifies or (bent and goal.link.classes > 1))
    epochs, seed = whole(epochs, "epochs", 1, 10**6), whole(seed, "seed", 0, 2**63 - 1)
    operators = tuned_operators(origin, rows, targets, classifies, epochs, rate, seed)
    tuned = calibration.with_operators(operators, origin.quantizer, rows)
    result = net.replaced(graph=tuned.graph, outputs=tuned.outputs)
    result.origin = tuned.origin
    return result


def _targets(net: Converted, y: Any, count: int, classifies: bool) -> Floats:
    size, labels = net.outputs.zero.size, np.ravel(np.asarray(y))
    if classifies and labels.size == count:
        for classes in net.class_names, range(size):
            if (hot := labels[:, None] == np.array(classes, object)).any(1).all():
                return np.asarray(hot, float)
    if labels.size == count * size:
        return floats(y, "y").reshape(count, size)
    raise InputError(
        f"y has shape {np.shape(y)}; give {size} outputs for each of the {count} samples, or their classes "
        f"(names, or numbers from 0 to {size - 1}) for a net converted with task='classify'"
    )
