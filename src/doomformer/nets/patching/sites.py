"""The named values that an intervention can change, and how one picks a part of them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.errors import InputError
from doomformer.nets.graph_net import GraphNet, Site
from doomformer.nets.net import Net

Indices = int | Sequence[int] | Ints | None


def patchable(net: Net) -> GraphNet:
    if not isinstance(net, GraphNet) or net.port("controls"):
        raise InputError(
            f"{net!r} has no sites to intervene at; give an MLP, a transformer or a converted net"
        )
    return net


def matching(net: GraphNet, pattern: str) -> list[str]:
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
        grid = self.grid(site)
        return grid[grid >= 0]

    def grid(self, site: Site) -> Ints:
        """The same with a row a head, or in a converted net a row a position, where -1 is left out."""
        indices = np.arange(site.size)[None] if site.layout is None else site.layout
        if self.heads is not None:
            if len(site.shape) < 2:
                raise InputError(f"{self.site} is not split into heads; pick units, or a site such as L0.z")
            indices = indices.reshape(site.shape)[self._within(self.heads, "head", site.shape[0])]
        if self.positions is not None and site.layout is not None:
            indices = indices[self._within(self.positions, "position", len(indices))]
        if self.units is not None:
            indices = indices[:, self._within(self.units, "unit", indices.shape[-1])]
        return indices

    def acts(self, net: GraphNet, positions: Ints) -> Bools:
        """Whether it covers each of these passes. A negative position counts from the end of its sequence."""
        if self.positions is None or net.sites[self.site].layout is not None:
            return np.ones(len(positions), bool)
        self._within(self.positions, "position", net.passes)
        (ends,) = np.nonzero(np.diff(positions, append=-1) != 1)
        lengths = positions[ends[ends.searchsorted(np.arange(len(positions)))]] + 1
        return np.isin(positions, self.positions) | np.isin(positions - lengths, self.positions)

    def _within(self, indices: tuple[int, ...], what: str, count: int) -> list[int]:
        if outside := [index for index in indices if index not in range(-count, count)]:
            raise InputError(f"{self.site} has no {what} {outside[0]}; choose from 0 to {count - 1}")
        return list(dict.fromkeys(index % count for index in indices))

    def __str__(self) -> str:
        parts = (":h", self.heads), (":", self.units), ("@", self.positions)
        return self.site + "".join(mark + ",".join(map(str, at)) for mark, at in parts if at is not None)
