"""Progress bars, for work that takes a while."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], what: str, endless: bool = False) -> Iterator[Item]:
    """A bar on stderr, once the loop has taken a few seconds. A log gets fewer updates than a terminal."""
    pause = 0.2 if sys.stderr.isatty() else 10
    yield from tqdm(
        iter(items) if endless else items, what, leave=False, delay=max(pause, 2), mininterval=pause
    )
