"""A net with gates at some of its sites. Its input is their controls, and then the net's own."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Bools, Floats, Ints
from doomformer.errors import InputError, RangeError
from doomformer.nets import loading
from doomformer.nets.converted import Converted
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net, Values
from doomformer.nets.patching.gates import MAX_GAIN, ONE, SKEW, UNIT, Opening, with_gates
from doomformer.nets.patching.interventions import Intervention, Interventions, listed
from doomformer.nets.patching.sites import matching, patchable


class Patched(GraphNet):
    """Each open site has an input "SITE.controls", which gates.py explains. A level may write it too."""

    kind = "patched"

    def __init__(self, net: Net, openings: Mapping[str, Opening]) -> None:
        self.net = patchable(net)
        self._sites = self.net.sites
        self.openings = {name: openings[name] for name in self._sites if name in openings}
        super().__init__(with_gates(self.net, self.openings))
        self._own: slice = slice(self.input_size - self.net.input_size, None)

    @classmethod
    def able_to(cls, net: Net, interventions: Interventions) -> "Patched":
        """With the gates that these interventions need. A patched net that has them all is its own answer."""
        patched = net if isinstance(net, Patched) else cls(net, {})
        openings = dict(patched.openings)
        for name, acts in _by_site(patched.net, interventions).items():
            scales = any(act.gain not in (0, 1) for act in acts)
            needed = Opening(scales, sum(act.direction is not None for act in acts))
            openings[name] = needed | openings.get(name, needed)
        return patched if openings == patched.openings else cls(patched.net, openings)

    def rows(self, x: Any, interventions: Interventions = None) -> Ints:
        """This net's input, for a vector or a batch that the plain net takes."""
        checked = self.net.check(x)
        own = np.atleast_2d(checked)
        rows = np.zeros((len(own), self.input_size), np.int64)
        rows[:, self._own] = own
        for name, acts in _by_site(self.net, interventions).items():
            columns = self.columns[f"{name}.controls"]
            rows[:, columns] = self._controls(name, acts, own).reshape(len(own), columns.stop - columns.start)
        if listed(interventions) and isinstance(self.net, Converted):
            for row, layer in islice(self.net.overruns(self, rows), 1):
                message = f"in row {row}, the patched value is clipped at {layer}, past calibration's room"
                warnings.warn(f"{message}; patch less, or calibrate on wider data", stacklevel=2)
        return rows if checked.ndim == 2 else rows[0]

    def _controls(self, name: str, acts: list[Intervention], rows: Ints) -> Ints:
        """Interventions at one site apply in turn, which makes one gain and one offset."""
        site, opening, positions = self._sites[name], self.openings[name], self.net.position_of(rows)
        controls = np.zeros((len(rows), *self.graph.inputs[f"{name}.controls"].shape))
        gain, offset, *directions = controls.swapaxes(0, 1)
        gain += 1
        zero, step = site.unit or (np.zeros(site.size), np.ones(site.size))
        per_float = 1 / np.where(step, step, np.inf)
        for act in acts:
            when, grid = act.place.acts(self.net, positions), act.place.grid(site)
            units = grid[grid >= 0]
            at, added = np.ix_(when, units), _spread(act.offset, act, when, grid)
            if act.direction is not None:
                if np.any(gain[at] != 1) or offset[at].any():
                    raise InputError(
                        f"a direction is removed from {name} before all else there; list it first"
                    )
                parts, added = _removal(act, when, grid, zero[units], step[units])
                for part in parts[: 1 + bool(site.unit)]:
                    directions.pop(0)[at] = part
            if act.sources is not None:
                added = self._recalled(act, positions, when)[:, units]
            elif not act.in_counts:
                _check_effect(act, added * per_float[units], step[units])
                added = (added + (act.gain - 1) * zero[units]) * per_float[units]
            gain[at], offset[at] = gain[at] * act.gain, offset[at] * act.gain + added

        if np.abs(gain).max(initial=0) > MAX_GAIN:
            raise RangeError(f"{name} is scaled by {np.abs(gain).max():g}; keep to ±{MAX_GAIN}")
        span, offset[:] = site.hi - site.lo, np.rint(offset)
        beyond = (np.abs(offset) > span) | (gain == 0) & ((offset < site.lo) | (offset > site.hi))
        for row, unit in np.argwhere(beyond)[:1]:
            lo, hi = sorted(zero[unit] + step[unit] * np.array([site.lo, site.hi]))
            asked = step[unit] * offset[row, unit] + zero[unit] * (1 - gain[row, unit])
            raise RangeError(
                f"{name} holds {lo:g} to {hi:g}{' there' * bool(site.unit)}, so {asked:g} is too much for it"
            )
        gain[:] = (1 - gain) * opening.whole
        if site.causal:
            controls *= np.arange(site.size) % site.shape[-1] <= positions[:, None, None]
        whole: Ints = np.rint(controls).astype(np.int64)
        return whole

    def _recalled(self, act: Intervention, positions: Ints, when: Bools) -> Floats:
        """The site's values in the intervention's source runs, for each row that it acts on."""
        runs = [self.net.rows(source) for source in act.sources or ()]
        if not sum(map(len, runs)):
            raise InputError(
                f"there is nothing to take the values of {act.place} from; give at least one run"
            )
        rows = np.concatenate(runs)
        values = self.reference(self.rows(rows))[act.place.site].reshape(len(rows), -1).astype(float)
        theirs = self.net.position_of(rows)
        if not act.averaged and len(set(theirs)) < len(theirs):
            if not np.array_equal(theirs, positions):
                raise InputError(f"{act.place} comes from {len(rows)} rows; give 1 or {len(positions)}")
            own: Floats = values[when]
            return own
        if (missing := np.setdiff1d(positions[when], theirs)).size:
            raise InputError(
                f"no source of {act.place} reaches position {missing[0]}; lengthen it or pick positions"
            )
        means = {position: values[theirs == position].mean(0) for position in set(theirs)}
        return np.array([means[position] for position in positions[when]]).reshape(-1, values.shape[1])

    def check(self, x: ArrayLike) -> Ints:
        rows = Net.check(self, x)
        self.net.check(rows[..., self._own])
        for name in self.openings:
            own = self.columns[f"{name}.controls"]
            if np.any((rows[..., own] < self._lo[own]) | (rows[..., own] > self._hi[own])):
                raise RangeError(f"a control of {name} is out of range; make the input with `rows`")
        return rows

    def drive(self, x: Ints) -> Ints:
        return np.concatenate([x[..., : self._own.start], self.net.drive(x[..., self._own])], -1)

    def fields(self) -> Mapping[str, Any]:
        openings = {name: asdict(opening) for name, opening in self.openings.items()}
        return {"kind": self.net.kind, "net": self.net.fields(), "openings": openings}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        openings = {name: Opening(**opening) for name, opening in fields["openings"].items()}
        return cls(loading.restore(fields["kind"], fields["net"]), openings)

    def __repr__(self) -> str:
        return f"Patched({self.net!r}, at {', '.join(self.openings) or 'no site'})"


def reference(net: Net, x: ArrayLike, interventions: Interventions) -> Values:
    if not (acts := listed(interventions)):
        return net.reference(x)
    patched = Patched.able_to(patchable(net), acts)
    return patched.reference(patched.rows(x, acts))


def _by_site(net: GraphNet, interventions: Interventions) -> dict[str, list[Intervention]]:
    found: dict[str, list[Intervention]] = {}
    for act in listed(interventions):
        for name in matching(net, act.place.site):
            found.setdefault(name, []).append(replace(act, place=replace(act.place, site=name)))
    return found


def _check_effect(act: Intervention, counts: Floats, step: Floats) -> None:
    if act.gain != 1 and round(act.gain * ONE) == ONE:
        raise InputError(
            f"a factor of {act.gain:g} at {act.place} rounds to 1; factors go in steps of 1/{ONE}"
        )
    if act.gain == 1 and act.direction is None and counts.any() and not np.rint(counts).any():
        raise InputError(
            f"what is added at {act.place} rounds to nothing, as the values there go in steps of "
            f"{np.abs(step[step != 0]).min():.3g} or more; add more"
        )


def _removal(
    act: Intervention, when: Bools, grid: Ints, zero: Floats, step: Floats
) -> tuple[list[Floats], Floats]:
    """The controls that measure the counts and that are taken from them, and what the zeros add in floats."""
    assert act.direction is not None
    direction = _spread(act.direction, act, when, grid)
    if not (measure := direction * step).any(1).all():
        raise InputError(f"the direction at {act.place} is all zeros; give one with a length")
    length, scale = (np.linalg.norm(own, axis=1, keepdims=True) for own in (direction, measure))
    taken = direction / np.where(step, step, np.inf) * scale / length**2
    if np.abs(taken).max(initial=0) > SKEW:
        raise RangeError(f"the units of {act.place} differ too much in scale for a removal; pick fewer")
    return [measure / scale * UNIT, taken * UNIT], -direction * (direction @ zero)[:, None] / length**2


def _spread(values: Floats | float, act: Intervention, when: Bools, grid: Ints) -> Floats:
    """A row of the chosen units for each chosen pass."""
    array, present = np.atleast_1d(values), grid.ravel() >= 0
    for passes, chosen in (1, np.zeros(when.sum(), int)), (len(when), when), (when.sum(), slice(None)):
        if array.size == passes * grid.size and passes in (1, len(array)):
            spread: Floats = array.reshape(passes, grid.size)[chosen][:, present]
            return spread
    if array.shape in ((1,) * array.ndim, grid.shape[1:]):
        return np.tile(np.broadcast_to(array.ravel(), grid.shape)[grid >= 0], (when.sum(), 1))
    raise InputError(
        f"{act.place} has {grid.size} units and was given shape {array.shape}; "
        "give one number, one a unit, or a row of them for each pass"
    )
