"""Measuring this machine's cost constants, and how well plans made with them come true."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import psutil
from scipy.optimize import nnls

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Circuit, ops
from doomformer.compiler import forecast
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.costs import TERMS, Costs
from doomformer.compiler.planning import plan
from doomformer.compiler.size import MapSize
from doomformer.compiler.stages import Mode
from doomformer.nets.custom import CircuitNet
from doomformer.nets.mlp import random_mlp
from doomformer.nets.net import Net
from doomformer.nets.transformer.architecture import Architecture
from doomformer.nets.transformer.random import random_inputs, random_transformer
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.runtime.tile_games import LocalGames
from doomformer.runtime.tiles import TileSession

_ROWS = 64


class Trial(NamedTuple):
    name: str
    make: Callable[[], tuple[Net, Ints]]
    mode: Mode = "map"


@dataclass(frozen=True)
class Measured:
    resident_bytes: float
    peak_bytes: float
    load_seconds: float
    pass_seconds: float


@dataclass(frozen=True)
class Comparison:
    """Each pair is the plan's figure and the measured one."""

    name: str
    memory_bytes: tuple[float, float]
    load_seconds: tuple[float, float]
    pass_seconds: tuple[float, float]


def _mlp(sizes: list[int], weight: int, levels: int, change: float = 1, mode: Mode = "map") -> Trial:
    """A share `change` of its inputs is drawn anew in each pass."""

    def make() -> tuple[Net, Ints]:
        spreads = (
            weight * np.sqrt(width) * (levels if layer else 1) for layer, width in enumerate(sizes[:-2])
        )
        marks = [np.linspace(-spread, spread, levels + 2)[1:-1].round() for spread in spreads]
        rng = np.random.default_rng(0)
        inputs = rng.integers(0, 2, (_ROWS, sizes[0])) * (rng.random(sizes[0]) < change)
        return random_mlp(sizes, weight, [[1], *marks], signed_input=False), inputs

    return Trial(f"MLP {'-'.join(map(str, sizes[:5]))}{'-...' * (len(sizes) > 5)}", make, mode)


def _on_conveyors(sizes: list[int], weight: int, most: int, mode: Mode = "map") -> Trial:
    """Activations from 0 to `most`, evenly spaced."""

    def make() -> tuple[Net, Ints]:
        levels = np.arange(1, most + 1)
        marks = [levels * int(weight * np.sqrt(width)) for width in sizes[:-2]]
        inputs = np.random.default_rng(0).integers(0, most + 1, (_ROWS, sizes[0]))
        return random_mlp(sizes, weight, [levels, *marks], signed_input=False), inputs

    return Trial(f"wide MLP {'-'.join(map(str, sizes))}", make, mode)


def _products(count: int, most: int, mode: Mode = "map") -> Trial:
    def make() -> tuple[Net, Ints]:
        circuit = Circuit()
        q, k = circuit.input("q", 8, -most, most), circuit.input("k", (count // 8, 8), -most, most)
        circuit.name("y", ops.product(q, k).sum(-1))
        return CircuitNet(circuit), np.random.default_rng(0).integers(-most, most + 1, (_ROWS, 8 + count))

    return Trial(f"{count:,} products of ±{most}", make, mode)


def _transformer(width: int, layers: int, mode: Mode = "map", **options: str) -> Trial:
    def make() -> tuple[Net, Ints]:
        rng = np.random.default_rng(0)
        sizes = {
            "tokens": 40,
            "context": 16,
            "width": width,
            "layers": layers,
            "heads": 2,
            "hidden": 3 * width,
        }
        net = random_transformer(rng, 6, **vars(Architecture(**sizes, **options)))  # type: ignore[arg-type]
        return net, random_inputs(net, rng, _ROWS)

    return Trial(f"transformer {layers} × {width}", make, mode)


FITTED = [
    _mlp([4, 4], 3, 1),
    _mlp([16, 32, 8], 5, 4),
    _mlp([3000, 2], 1, 1),
    _mlp([12_000, 2], 1, 1, change=0.01),
    _mlp([400, 100, 10], 7, 3),
    _mlp([400, 100, 10], 7, 3, change=0.05),
    _mlp([100, 200, 100], 60, 2),
    _mlp([24] * 60, 3, 3),
    _mlp([20, 3000], 100, 1),
    _mlp([64, 128, 128], 2, 31),
    _mlp([600, 400, 10], 3, 3),
    _mlp([600, 400, 10], 3, 3, change=0.02),
    _mlp([100, 300, 300], 3, 3),
    _products(256, 7),
    _products(2048, 3),
    _products(128, 60),
    _on_conveyors([200, 2500], 7, 15),
    _on_conveyors([600, 600], 127, 15),
    _on_conveyors([3000, 40], 3, 255),
    _on_conveyors([96, 96, 96, 96, 96], 127, 63),
    _on_conveyors([1000, 1500], 31, 63),
]
UNSEEN = [
    _mlp([10, 12, 6], 4, 3),
    _mlp([200, 50, 50, 10], 5, 5),
    _mlp([784, 128, 10], 3, 7, change=0.3),
    _mlp([1500, 30], 9, 1),
    _mlp([40] * 25, 2, 2),
    _mlp([50, 1000, 4], 20, 1),
    _mlp([128, 96, 96, 8], 6, 15),
    _mlp([900, 512, 16], 2, 2),
    _products(640, 15),
    _on_conveyors([256, 256, 256, 10], 100, 31),
    _on_conveyors([700, 900, 20], 20, 127, mode="tiles"),
    _transformer(16, 1, attention="softmax", norm="rms"),
    _mlp([500, 600, 100], 3, 2, mode="tiles"),
    _transformer(16, 2, mode="tiles"),
]


def engines(brain: Brain) -> list[psutil.Process]:
    running = brain.start()
    sessions = (
        cast(LocalGames, running.games).sessions.values() if isinstance(running, TileSession) else [running]
    )
    return [psutil.Process(session.game.pid) for session in sessions]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """Of these and of this process."""
    total = time.process_time()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def measure(brain: Brain, inputs: Ints, seconds: float, cpu: bool) -> Measured:
    """`cpu` counts CPU time in place of the clock's, which other programs disturb much more."""
    for level in brain.levels:
        cached_wad(level)
    games: list[psutil.Process] = []
    clock = partial(cpu_seconds, games) if cpu else time.perf_counter
    with brain:
        start = clock()
        games += engines(brain)
        load = clock() - start
        brain(inputs[0])
        start, end, passes = clock(), time.perf_counter() + seconds, 0
        while passes < forecast.SAMPLES or time.perf_counter() < end:
            passes += 1
            brain(inputs[passes % len(inputs)])
        taken = clock() - start
        resident = [game.memory_info().rss for game in games]
        loading = sorted(peak_memory(game) - kept for game, kept in zip(games, resident, strict=True))
    return Measured(sum(resident), sum(resident) + sum(loading[-machine.cores() :]), load, taken / passes)


def peak_memory(game: psutil.Process) -> int:
    status = Path(f"/proc/{game.pid}/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else 2 * game.memory_info().rss


def fit(trials: Iterable[Trial], seconds: float, cpu: bool) -> Costs:
    """The weights, none negative, with the least squared relative error."""
    seen: list[tuple[MapSize, Measured]] = []
    for trial in trials:
        net, inputs = trial.make()
        brain = compile(net, mode="map")
        digits = [brain.netlist.input_digits(net.drive(x)) for x in inputs[: forecast.SAMPLES]]
        seen.append((forecast.size_in_play(brain.netlist, digits), measure(brain, inputs, seconds, cpu)))
    weights = {}
    for what, terms in TERMS.items():
        relative = np.array([np.divide(terms(size), getattr(found, what)) for size, found in seen])
        scale = relative.max(0).clip(1e-12)
        weights[what] = (nnls(relative / scale, np.ones(len(seen)))[0] / scale).tolist()
    return Costs(**weights)


def compare(trial: Trial, seconds: float, cpu: bool) -> Comparison:
    net, inputs = trial.make()
    whole = plan(net, inputs)
    planned = whole.tiles if trial.mode == "tiles" else whole.map
    found = measure(compile(net, mode=trial.mode), inputs, seconds, cpu)
    return Comparison(
        trial.name + ", tiles" * (trial.mode == "tiles"),
        (planned.memory_bytes, found.peak_bytes),
        (planned.load_seconds, found.load_seconds),
        (planned.pass_seconds, found.pass_seconds),
    )


def rms_error(pairs: Sequence[tuple[float, float]]) -> float:
    return float(np.sqrt(np.mean([(planned / found - 1) ** 2 for planned, found in pairs])))
