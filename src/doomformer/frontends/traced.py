"""What a front end hands to the quantiser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.ir import Node
from doomformer.nets.encoding import Lookup
from doomformer.nets.samples import Layout

Key = TypeVar("Key")


@dataclass(frozen=True)
class Traced:
    """A sample is the graph's ports, flat and end to end."""

    output: Node
    """In a float graph. A softmax that ends it, or the `numpy.log` of one, is left to `decode`."""
    input_shape: tuple[int, ...]
    """Of one sample, as the user has it."""
    output_shape: tuple[int, ...]
    run: Callable[[Floats], Any]
    """The source model itself, on flat samples."""
    task: str | None = None
    """If the model says so."""
    rounds: bool = False
    """Whether the model is quantised, so that two faithful runs of it may differ by a level."""
    class_names: Sequence[Any] = ()
    lookups: Sequence[Lookup] = ()
    """For a model that reads a table, what each element of the ports is. `run` then takes rows of cells."""
    inputs: Layout | None = None
    """With `outputs`: how a sample is made up, if the model may have several."""
    outputs: Layout | None = None

    def check(self, rows: Floats, ours: Floats) -> None:
        """`ours` are the graph's flat outputs on these rows. A misreading shows as a difference."""
        source = np.asarray(self.run(rows), float).reshape(len(rows), -1)
        errors = np.abs(ours - source) if source.shape == ours.shape else np.array(np.inf)
        errors = errors / (np.ptp(ours, axis=0).max() + 1e-2 * np.abs(ours).max() + 1e-12)
        if (np.mean(errors) / 5 if self.rounds else np.max(errors)) < 2e-3:
            return
        if not np.allclose(np.ravel(self.run(rows)), source.ravel(), 1e-4, 1e-6, equal_nan=True):
            raise InputError(
                "the model gives other outputs each time it runs; take out its randomness or state"
            )
        if not np.allclose(np.ravel(self.run(rows[:2])), source[:2].ravel(), 1e-3, 1e-3 * np.ptp(source)):
            raise InputError(
                "the model's output for a sample depends on the others in its batch; put the batch first "
                "(batch_first=True), and normalise by running statistics"
            )
        raise InputError(
            f"doomformer reads this model wrongly: what it read differs by {np.max(errors):.2%} "
            "of the range; please report it, and try another format"
        )


def chosen_output(names: Sequence[Key], output: int | str | None) -> Key:
    """By name or position. A model with one output needs no choice."""
    for position, name in enumerate(names):
        if output in (name, position, str(position)) or (output is None and len(names) == 1):
            return name
    raise InputError(f"the model's outputs are {list(names)}; choose one with output= (or --output-name)")
