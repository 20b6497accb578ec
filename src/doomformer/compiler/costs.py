"""What a game takes, as a weighted sum of its map's counts. `doomformer tune` measures the weights."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from doomformer import machine
from doomformer.compiler.cache import cache_directory
from doomformer.compiler.size import MapSize
from doomformer.errors import InputError, RangeError
from doomformer.files import atomic
from doomformer.text import gigabytes

VERSION = 2
HOST_BYTES_A_LINE = 110
"""Python keeps the netlist, the simulator and the map's arrays."""
HOST_BYTES_A_CONVEYOR = 14


def size_terms(size: MapSize) -> list[float]:
    return [1, size.lines, size.dolls, size.counts, size.conveyors, size.sectors]


def load_terms(size: MapSize) -> list[float]:
    """Each scroller line walks a chain of tags, which grows with the conveyors."""
    return [*size_terms(size), size.scrollers * size.conveyors]


def pass_terms(size: MapSize) -> list[float]:
    return [
        size.tics,
        size.lines * size.tics,
        size.dolls,
        size.conveyors * size.tics,
        *size.traffic,
    ]


TERMS: dict[str, Callable[[MapSize], list[float]]] = {
    "resident_bytes": size_terms,
    "peak_bytes": size_terms,
    "load_seconds": load_terms,
    "pass_seconds": pass_terms,
}


@dataclass(frozen=True)
class Costs:
    """Each field has a weight for each of its `TERMS`."""

    resident_bytes: Sequence[float] = (2.07e7, 426, 1.9e3, 0.5, 141, 1500)
    peak_bytes: Sequence[float] = (2e7, 839, 573, 0, 100, 4000)
    """The engine holds a map twice while it loads."""
    load_seconds: Sequence[float] = (0.117, 2.08e-6, 6.42e-6, 0, 5.5e-7, 4e-5, 2e-11)
    pass_seconds: Sequence[float] = (
        0.000269,
        3.9e-10,
        3.08e-7,
        1.8e-8,
        2.34e-7,
        2.03e-8,
        4.22e-9,
        5.83e-8,
        2.03e-8,
        3.78e-9,
        2e-7,
    )

    def of(self, what: str, size: MapSize) -> float:
        weights: Sequence[float] = getattr(self, what)
        return sum(weight * term for weight, term in zip(weights, TERMS[what](size), strict=True))

    def memory(self, games: Sequence[MapSize], at_once: int = 1) -> float:
        """The most bytes that these games take together, when so many of them load at once."""
        resident = [self.of("resident_bytes", game) for game in games]
        loading = [
            max(self.of("peak_bytes", game) - kept, 0) for game, kept in zip(games, resident, strict=True)
        ]
        return sum(resident) + sum(sorted(loading)[-at_once:])

    def save(self) -> Path:
        _file().parent.mkdir(parents=True, exist_ok=True)
        with atomic(_file()) as file:
            file.write(json.dumps(asdict(self), indent=1).encode())
        return _file()

    @classmethod
    def here(cls) -> Self:
        """What `doomformer tune` measured on this machine, or else the defaults."""
        if not _file().exists():
            return cls()
        try:
            costs = cls(**json.loads(_file().read_text()))
            for what in TERMS:
                costs.of(what, MapSize(1, 1, 1))
        except (OSError, TypeError, ValueError):
            raise InputError(f"{_file()} is damaged; delete it, or run `doomformer tune` again") from None
        return costs


def _file() -> Path:
    return cache_directory() / f"costs-{VERSION}.json"


def host_memory(games: Sequence[MapSize]) -> float:
    """What Python builds to run them."""
    return sum(HOST_BYTES_A_LINE * game.lines + HOST_BYTES_A_CONVEYOR * game.conveyors for game in games)


def memory_needed(games: Sequence[MapSize]) -> float:
    return Costs.here().memory(games, machine.cores()) + host_memory(games)


def memory_shortfall(needed: float) -> str | None:
    """Why so many bytes cannot be had, if they cannot."""
    free = machine.free_memory()
    return f"it needs {gigabytes(needed)} of memory and {gigabytes(free)} is free" if needed > free else None


def require_memory(needed: float) -> None:
    if reason := memory_shortfall(needed):
        raise RangeError(f"cannot run this net: {reason}; close other programs or use a smaller net")
