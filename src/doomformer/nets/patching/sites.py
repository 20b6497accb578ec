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
        raise InputError(f"{net!r} has no sites to intervene at; give an MLP or a transformer")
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
        indices = np.arange(site.size)
        if self.heads is not None:
            if len(site.shape) < 2:
                raise InputError(f"{self.site} is not split into heads; pick units, or a site such as L0.z")
            indices = indices.reshape(site.shape)[self._within(self.heads, "head", site.shape[0])]
        if self.units is not None:
            indices = indices[..., self._within(self.units, "unit", indices.shape[-1])]
        return indices.ravel()

    def acts(self, net: GraphNet, positions: Ints) -> Bools:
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
