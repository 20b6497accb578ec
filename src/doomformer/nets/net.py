"""What every kind of net provides. With these it is compiled, checked, saved and loaded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers
from doomformer.circuit import Circuit, Netlist
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.ir import State as State
from doomformer.nets import archive
from doomformer.nets.immutable import Immutable

if TYPE_CHECKING:
    from doomformer.nets.patching.interventions import Interventions

Values = dict[str, Ints]
"""A net's named values. "y" is its output."""
Reference = Callable[[Ints], Values]
"""A running reference: one checked input in, the named values of that pass out."""


class Net(Immutable, ABC):
    kind: ClassVar[str]
    """Its name in a model file, and the key of its row in `loading.KINDS`."""

    @property
    @abstractmethod
    def input_size(self) -> int:
        """The length of one pass's input vector."""

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one sample, as a user has it."""
        return (self.input_size,)

    @abstractmethod
    def evaluate(self, x: Ints, state: State) -> Values:
        """The NumPy reference: one pass on one checked input. It shares no code with `lower`."""

    @abstractmethod
    def lower(self, circuit: Circuit) -> None:
        """Build the net, naming every value that `evaluate` gives."""

    @abstractmethod
    def fields(self) -> Mapping[str, Any]:
        """The saved form: arrays and JSON values, nested in lists and dicts."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """The reverse of `fields`. The constructor must validate, since files can be damaged."""
        return cls(**fields)

    def check(self, x: ArrayLike) -> Ints:
        """A vector or a batch as int64, or the error that says why the net does not accept it."""
        checked = integers(x, "the input")
        if checked.ndim not in (1, 2) or checked.shape[-1] != self.input_size:
            raise InputError(
                f"the input has shape {checked.shape}; give {self.input_size} values, "
                f"or a batch of shape (n, {self.input_size})"
            )
        return checked

    def drive(self, x: Ints) -> Ints:
        """What is written to the circuit's inputs for one checked input vector."""
        return x

    def drive_batch(self, batch: Ints) -> Ints:
        """`drive` for each row of a checked batch that is not empty."""
        return np.array([self.drive(x) for x in batch])

    def evaluate_batch(self, batch: Ints, state: State) -> Values:
        """`evaluate` for each row in turn of a checked batch that is not empty, with a leading axis."""
        return stack_passes([self.evaluate(x, state) for x in batch], {})

    def start_reference(self) -> Reference:
        """The reference in its initial state."""
        return partial(self.evaluate, state={})

    def reference(self, x: ArrayLike, interventions: "Interventions" = None) -> Values:
        """Every named value for a vector, or for a batch: a net with state takes its rows in turn."""
        if interventions is not None:
            from doomformer.nets.patching.patched import reference

            return reference(self, x, interventions)
        if (checked := self.check(x)).ndim == 1:
            return self.evaluate(checked, {})
        if not len(checked):
            return stack_passes([], {name: value.shape for name, value in self.netlist(1).values.items()})
        return self.evaluate_batch(checked, {})

    def netlist(self, opt: int = DEFAULT_OPT, weights: Weights = "auto", in_world: bool = False) -> Netlist:
        circuit = Circuit(opt, weights, in_world=in_world)
        self.lower(circuit)
        return circuit.build()

    def save(self, path: PathLike) -> None:
        archive.write(path, self.kind, self.fields())


def check_range(x: Ints, lo: ArrayLike, hi: ArrayLike) -> Ints:
    """For a net whose input lanes end at `lo` and `hi`."""
    lo, hi = np.broadcast_to(lo, x.shape), np.broadcast_to(hi, x.shape)
    if (outside := (x < lo) | (x > hi)).any():
        at = tuple(np.argwhere(outside)[0].tolist())
        raise InputError(f"the input has {x[at]} at {list(at)}; give a value from {lo[at]} to {hi[at]} there")
    return x


def stack_passes(passes: list[Values], shapes: Mapping[str, tuple[int, ...]]) -> Values:
    """The values of several passes with a leading axis. `shapes` is for when there are none."""
    if not passes:
        return {name: np.empty((0, *shape), np.int64) for name, shape in shapes.items()}
    return {name: np.array([values[name] for values in passes]) for name in passes[0]}


def join_batches(batches: Sequence[Values]) -> Values:
    """The values of one or more batches, end to end."""
    if len(batches) == 1:
        return batches[0]
    return {name: np.concatenate([values[name] for values in batches]) for name in batches[0]}
