"""The cells of a table that are no numbers: categories, truth values and gaps."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from doomformer.nets.columns import plain
from doomformer.nets.encoding import NONE, Key
from doomformer.runtime.header import NUMBER

MISSING = re.compile(r"|\?|nan|#?n/?a|<na>|null|none", re.IGNORECASE)
TRUTH = {"false": 0.0, "true": 1.0}


def category_reader(keys: Iterable[Key]) -> Callable[[str], Any]:
    """Finds a category by its text. Case, spacing and a number's form count only to tell two apart."""
    exact, alike = set(keys) - {None, NONE}, defaultdict(list)
    for key in exact:
        alike[_loosely(key) if isinstance(key, str) else key].append(key)

    @cache
    def read(cell: str) -> Any:
        text = cell if cell in exact else cell.strip()
        if text not in exact and len(found := alike[_loosely(text)]) == 1:
            return found[0]
        return math.nan if text not in exact and MISSING.fullmatch(text) else text

    return read


def _loosely(text: str) -> float | str:
    word = plain(text).removesuffix(".")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else TRUTH.get(word, word)
