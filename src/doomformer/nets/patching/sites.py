"""The named values that an intervention can change, and how one picks a part of them."""

import difflib
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Literal

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.circuit import Circuit, Signal, Sums
from doomformer.errors import InputError
from doomformer.nets.net import Net, State, Twin, Values

Indices = int | Sequence[int] | Ints | None
Role = Literal["branch", "stream", "readout"]


@dataclass(frozen=True)
class Site:
    shape: tuple[int, ...]
    """(units,) or (heads, units)"""
    lo: int
    hi: int
    role: Role = "branch"
    """All of a pass flows through a stream. After a readout, no other position is looked at either."""
    saturates: bool = True
    """Whether a changed value stops at `lo` and `hi`, as the net's own values do."""
    causal: bool = False
    """Whether its units are positions, of which those still ahead stay 0."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Patchable(Net):
    """A net that hands each of its sites to `edit`, and goes on with what that returns."""

    @property
    @abstractmethod
    def sites(self) -> Mapping[str, Site]:
        """In the order of their computation."""

    @abstractmethod
    def evaluate(self, x: Ints, state: State, edit: Callable[[str, Ints], Ints] | None = None) -> Values: ...

    def twin(self, edit: Callable[[str, Ints], Ints] | None = None) -> Twin:
        return partial(self.evaluate, state={}, edit=edit)

    @abstractmethod
    def lower(
        self, circuit: Circuit, edit: Callable[[str, Signal | Sums], Signal | Sums] | None = None
    ) -> None: ...

    def position_of(self, rows: Ints) -> Ints:
        """Each row's place in its sequence. Position 0 owes nothing to earlier rows."""
        return np.zeros(len(rows), np.int64)

    def rows(self, x: str | Sequence[int] | Ints) -> Ints:
        """The passes of one run: a sequence's tokens, or a single input vector."""
        return np.atleast_2d(self.check(x))

    @property
    def passes(self) -> int:
        """The most that one run takes."""
        return 1


def patchable(net: Net) -> Patchable:
    if not isinstance(net, Patchable):
        raise InputError(f"{net!r} has no sites to intervene at; give an MLP or a transformer")
    return net


def matching(net: Patchable, pattern: str) -> list[str]:
    """The sites with this name, in which * stands for anything."""
    if names := [name for name in net.sites if fnmatchcase(name, pattern)]:
        return names
    folded = {name.lower(): name for name in net.sites}
    near = [folded[name] for name in difflib.get_close_matches(pattern.lower(), folded, 4, 0.5)]
    hint = f"; did you mean {', '.join(near)}?" if near else "."
    raise InputError(f"there is no site {pattern!r}{hint} The sites are {', '.join(net.sites)}")


@dataclass(frozen=True)
class Place:
    """A part of a site. None means all. With heads, units count within each; without, through the site."""

    site: str
    units: tuple[int, ...] | None = None
    heads: tuple[int, ...] | None = None
    positions: tuple[int, ...] | None = None

    def pick(self, site: Site) -> Ints:
        """Indices into the flattened site, in the order given."""
        indices = np.arange(site.size)
        if self.heads is not None:
            if len(site.shape) < 2:
                raise InputError(f"{self.site} is not split into heads; pick units, or a site such as L0.z")
            indices = indices.reshape(site.shape)[self._within(self.heads, "head", site.shape[0])]
        if self.units is not None:
            indices = indices[..., self._within(self.units, "unit", indices.shape[-1])]
        return indices.ravel()

    def acts(self, net: Patchable, positions: Ints) -> Bools:
        """Whether it covers each of these positions."""
        if self.positions is None:
            return np.ones(len(positions), bool)
        return np.isin(positions, self._within(self.positions, "position", net.passes))

    def _within(self, indices: tuple[int, ...], what: str, count: int) -> list[int]:
        if outside := [index for index in indices if index not in range(count)]:
            raise InputError(f"{self.site} has no {what} {outside[0]}; choose from 0 to {count - 1}")
        return list(indices)

    def __str__(self) -> str:
        parts = (":h", self.heads), (":", self.units), ("@", self.positions)
        return self.site + "".join(mark + ",".join(map(str, at)) for mark, at in parts if at is not None)
