"""What `encode` does to a row of a table before it rounds. It looks up and compares, and no more."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.nets.columns import Names, listed
from doomformer.nets.samples import samples

Cells = NDArray[Any]
"""Numbers, text and missing values, a row a sample."""
Key = str | float | None
"""A cell as a table knows it. None stands for NaN."""
NONE = "\0None"
"""Python's None, which scikit-learn tells from NaN. Either serves where a table lacks the other."""
REFUSED = math.inf


class Lookup(NamedTuple):
    """One feature, as a function of one column."""

    column: int
    table: Mapping[Key, Any] = {}
    other: float | None = None
    """What any other cell gives, or REFUSED. With None it stays as it is."""

    def __call__(self, key: Key) -> Any:
        for own in (key, None, NONE) if key in (None, NONE) else (key,):
            if own in self.table:
                return self.table[own]
        return cell_of(key) if self.other is None else self.other


class Rank(NamedTuple):
    """How many of a forest's sorted `cuts` a feature exceeds. NaN exceeds none, not even minus infinity."""

    feature: int
    cuts: Floats
    takes_missing: bool


@dataclass(frozen=True)
class Encoding:
    """Cells become features, by `lookups` if there are any. The net reads the `kept` ones, then `ranks`."""

    shape: Sequence[int]
    """Of one sample, as the user has it."""
    lookups: Sequence[Lookup] = ()
    kept: Sequence[int] = ()
    ranks: Sequence[Rank] = ()

    def __post_init__(self) -> None:
        if not all(0 <= column < math.prod(self.shape) for column in self.columns):
            raise InputError("the encoding does not suit the inputs; convert the model again")

    @property
    def columns(self) -> list[int]:
        """The one that each of the net's inputs comes from."""
        features = [*self.kept, *(rank.feature for rank in self.ranks)]
        return [self.lookups[at].column for at in features] if self.lookups else features

    @property
    def unused(self) -> set[int]:
        """The columns that may hold anything, or be left out."""
        used = {lookup.column for lookup in self.lookups}
        return set(range(math.prod(self.shape))) - used if used else set()

    def categories(self) -> dict[int, list[Key]]:
        """By column, all cells that a table knows."""
        known: dict[int, dict[Key, Any]] = {}
        for lookup in self.lookups:
            known.setdefault(lookup.column, {}).update(lookup.table)
        return {at: [key for key in table if table[key] != REFUSED] for at, table in known.items() if table}

    def rows(self, x: Any, names: Names, what: str) -> tuple[Floats, bool]:
        """What the net reads for a sample or a batch, and whether it was a single sample."""
        given = cells(x)
        rows, single = samples(np.broadcast_to(0.0, given.shape), tuple(self.shape), what)
        features = looked_up(given.reshape(rows.shape), self.lookups, names, what)
        ranked = features[:, [rank.feature for rank in self.ranks]]
        rows = np.hstack([features[:, self.kept], ranked])
        optional = np.array([False] * len(self.kept) + [rank.takes_missing for rank in self.ranks], bool)
        for row, at in np.argwhere(~np.isfinite(rows) & ~(np.isnan(rows) & optional))[:1]:
            found = "no value" if np.isnan(rows[row, at]) else rows[row, at]
            raise InputError(
                f"row {row} of {what} has {found} for feature {label(self.columns[at], names)}, which the "
                "net does not take there; fill in or drop that sample"
            )
        for at, (rank, values) in enumerate(zip(self.ranks, ranked.T, strict=True), len(self.kept)):
            rows[:, at] = np.where(np.isnan(values), 0, rank.cuts.searchsorted(values))
        return rows, single

    def fields(self) -> dict[str, Any]:
        lookups = [(column, list(table.items()), other) for column, table, other in self.lookups]
        ranks = [(feature, cuts.tolist(), missing) for feature, cuts, missing in self.ranks]
        return {"shape": self.shape, "lookups": lookups, "kept": self.kept, "ranks": ranks}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        lookups = [Lookup(column, dict(table), other) for column, table, other in fields["lookups"]]
        ranks = [Rank(feature, np.array(cuts, float), missing) for feature, cuts, missing in fields["ranks"]]
        return cls(fields["shape"], lookups, fields["kept"], ranks)


def cells(x: Any) -> Cells:
    """A user's array, sparse matrix, tensor, data frame or lists."""
    if sparse.issparse(x):
        return np.asarray(x.toarray())
    array = np.asarray(
        x.detach().cpu().double() if hasattr(x, "detach") else x,
        object if isinstance(x, list | tuple) else None,
    )
    return array.astype(float, copy=False) if array.dtype.kind in "biuf" else array.astype(object, copy=False)


def looked_up(rows: Cells, lookups: Sequence[Lookup], names: Names, what: str) -> Floats:
    """The features, with NaN for those that stay missing."""
    if not lookups and rows.dtype != object:
        return rows
    lookups = lookups or [Lookup(column) for column in range(rows.shape[1])]
    distinct = {column: _distinct(rows[:, column]) for column in {lookup.column for lookup in lookups}}
    features = np.empty((len(lookups), len(rows)))
    for feature, lookup in zip(features, lookups, strict=True):
        keys, which = distinct[lookup.column]
        values = [_number(lookup(key)) for key in keys]
        if REFUSED in values:
            row = np.flatnonzero(np.take(values, which) == REFUSED)[0]
            known = listed([str(cell_of(key)) for key in lookup.table if lookup(key) != REFUSED])
            remedy = "give a number" if lookup.other is None else f"the model knows only {known}"
            found = f"{cell_of(keys[which[row]])!r:.40} for feature {label(lookup.column, names)}"
            raise InputError(f"row {row} of {what} has {found}; {remedy}")
        feature[:] = np.take(values, which)
    return features.T


def key_of(cell: Any) -> Key:
    if isinstance(cell, Real | np.bool_):
        return None if math.isnan(cell) else float(cell)
    if cell is None:
        return NONE
    return None if type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def cell_of(key: Key) -> Any:
    return math.nan if key is None else None if key == NONE else key


def label(column: int, names: Names) -> str:
    return repr(names[column]) if names else str(column)


def _distinct(column: Cells) -> tuple[list[Key], Any]:
    """The keys, and which of them each cell has."""
    if column.dtype != object:
        values, which = np.unique(column, return_inverse=True)
        return list(map(key_of, values.tolist())), which
    places: dict[Key, int] = {}
    which = np.array([places.setdefault(key_of(cell), len(places)) for cell in column], np.int64)
    return list(places), which


def _number(value: Any) -> float:
    try:
        return math.nan if value is None else float(value)
    except ValueError:
        return REFUSED
