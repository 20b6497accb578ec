"""Running the probes."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import vizdoom

from doomformer.engine.game import Game
from doomformer.engine.ports import find_port, log_of_port
from doomformer.errors import EngineError, InputError
from doomformer.files import PathLike
from doomformer.verify.facts import of_conveyors, of_maps, of_the_host
from doomformer.verify.facts.rig import LAST_LINE, READY, Probe, Rig

_PORT_SECONDS = 60


@dataclass(frozen=True)
class Fact:
    name: str
    claim: str
    verdict: Literal["PASS", "FAIL", "SKIP"]
    expected: list[object]
    seen: list[object]


def all_probes() -> list[Probe]:
    return [
        item
        for module in (of_maps, of_conveyors, of_the_host)
        for item in vars(module).values()
        if isinstance(item, Probe)
    ]


def engine_name(port: PathLike | None) -> str:
    return str(find_port(port)) if port else f"ViZDoom {vizdoom.__version__}"


def export(probes: list[Probe], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}; choose another") from error
    for probe in probes:
        _built(probe, folder / f"{probe.name}.wad")


def try_probe(probe: Probe, port: PathLike | None = None) -> Fact:
    """Another port runs only the probes that need no Python, and whose facts it has to share."""
    if port and not probe.any_port:
        return Fact(probe.name, probe.claim, "SKIP", [], [])
    with tempfile.TemporaryDirectory() as folder:
        rig = _built(probe, wad := Path(folder, "probe.wad"))
        seen = _saw(log_of_port(port, wad, LAST_LINE.encode(), _PORT_SECONDS)) if port else _play(rig, wad)
    return Fact(probe.name, probe.claim, "PASS" if seen == rig.expected else "FAIL", rig.expected, seen)


def _built(probe: Probe, wad: Path) -> Rig:
    probe.build(rig := Rig())
    rig.save(wad)
    return rig


def _play(rig: Rig, wad: Path) -> list[object]:
    try:
        with Game(wad, rig.setup) as game:
            if rig.host is None:
                return _saw(game.advance(rig.tics + 1))
            game.advance(READY + 1)
            return list(rig.host(game))
    except EngineError:
        return [EngineError.__name__]


def _saw(log: bytes) -> list[object]:
    return [int(number) for number in re.findall(rb"saw (-?\d+)", log)]
