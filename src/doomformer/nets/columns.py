"""Columns that have names, in a data frame or under a file's header, and the features that they hold."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doomformer.errors import InputError

Names = tuple[str, ...]
_SHOWN = 6


@dataclass(frozen=True)
class Frame:
    """The least that passes for a data frame."""

    values: NDArray[Any]
    columns: Names = ()
    lines: Sequence[int] = ()
    """Where a file has each row."""
    labels: Sequence[str] = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)


def column_names(x: Any) -> Names:
    """Those of a pandas frame or row, a Polars frame or an Arrow table. Mere numbers are no names."""
    if hasattr(x, "iloc"):
        labels = x.axes[-1]
    else:
        labels = getattr(x, "column_names" if hasattr(x, "column_names") else "columns", ())
    return tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else ()


def by_name(x: Any, features: Names, what: str, unused: Collection[int] = ()) -> Any:
    """The features of `x` in their order. Unless both have names, it is left as it is."""
    columns = column_names(x) if features else ()
    is_batch_of_one_feature = len(features) == 1 and len(getattr(x, "shape", ())) == 1
    if not columns or is_batch_of_one_feature:
        return x
    return np.asarray(x)[..., places(features, columns, what, unused)]


def places(features: Names, columns: Sequence[str], what: str, unused: Collection[int] = ()) -> list[int]:
    """Each feature's column, and any column for one that is `unused`.

    Letter case and spacing count only where they tell two names apart.
    """
    exact, alike, rivals = _index(columns, str), _index(columns, plain), _index(features, plain)
    found = {
        name: exact[name] or (alike[plain(name)] if len(rivals[plain(name)]) == 1 else [])
        for name in features
    }
    found |= {features[at]: found[features[at]][:1] or [0] for at in unused}
    if missing := [name for name in features if not found[name]]:
        taken = {at for own in found.values() for at in own}
        others = [name for at, name in enumerate(columns) if name and at not in taken]
        raise InputError(
            f"{what} lacks {listed(missing)}{f' and has {listed(others)}' * bool(others)}; "
            "name the columns as the model's features, or give the values in their order with no names"
        )
    if repeated := [name for name in features if len(found[name]) > 1]:
        raise InputError(f"{what} has {listed(repeated)} more than once; keep one column of each name")
    return [found[name][0] for name in features]


def plain(name: str) -> str:
    """The same for "Sepal Length" and "sepal_length"."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _index(names: Sequence[str], key: Callable[[str], str]) -> dict[str, list[int]]:
    index = defaultdict(list)
    for at, name in enumerate(names):
        index[key(name)].append(at)
    return index


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:_SHOWN])
    return shown if len(names) <= _SHOWN else f"{shown} and {len(names) - _SHOWN:,} more"
