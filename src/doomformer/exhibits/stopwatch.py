"""Every stage of work on several kinds of net, through the library and the command, at two sizes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.compiler.planning import plan
from doomformer.errors import DoomformerError
from doomformer.nets.graph import Graph
from doomformer.nets.layers import Conv2d, Dense, Staircase
from doomformer.nets.mlp import random_mlp
from doomformer.nets.net import Net
from doomformer.nets.spiking import SpikingNet
from doomformer.nets.transformer import Architecture, Bits, random_inputs, random_transformer
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.verify.extraction import extract

ROWS = 50
SCALES = (1, 10)
Rng = np.random.Generator


class Case(NamedTuple):
    kind: str
    scale: int


@dataclass(frozen=True)
class Laps:
    kind: str
    scale: int
    lines: int
    library: dict[str, float]
    """Seconds by stage."""
    command: dict[str, float]
    """Whole commands, from the start of Python. `run` has ROWS inputs and an empty cache."""


def _mlp(rng: Rng, scale: int) -> tuple[Net, Ints]:
    return random_mlp([100, 40 * scale, 8], 7, [[1, 2], [4, 20, 36]], signed_input=False), rng.integers(
        0, 3, (ROWS, 100)
    )


def _cnn(rng: Rng, scale: int) -> tuple[Net, Ints]:
    channels = 3 * scale
    layers = [
        Staircase([1, 2]),
        Conv2d(rng.integers(-3, 4, (channels, 1, 3, 3)), np.zeros(channels)),
        Staircase([1, 4, 7]),
        Dense(rng.integers(-3, 4, (8, channels * 64)), np.zeros(8)),
    ]
    return Graph((1, 10, 10), layers), rng.integers(0, 3, (ROWS, 100))


def _transformer(rng: Rng, scale: int) -> tuple[Net, Ints]:
    bits = Bits(4, 4, 5, 3, 3, 6, 3, 6)
    shape = Architecture(12, 6, width=8, layers=scale, hidden=16, attention="softmax", norm="rms", bits=bits)
    net = random_transformer(rng, **vars(shape))
    return net, random_inputs(net, rng, ROWS)


def _spiking(rng: Rng, scale: int) -> tuple[Net, Ints]:
    neurons = 60 * scale
    recurrent = rng.integers(-9, 10, (neurons, neurons)) * (rng.random((neurons, neurons)) < 20 / neurons)
    return SpikingNet(rng.integers(0, 9, (neurons, 10)), recurrent, threshold=40), rng.integers(
        0, 2, (ROWS, 10)
    )


KINDS = {"mlp": _mlp, "cnn": _cnn, "transformer": _transformer, "spiking": _spiking}
CASES = [Case(kind, scale) for kind in KINDS for scale in SCALES]


def time_case(case: Case, opt: int, weights: Weights) -> Laps:
    net, inputs = KINDS[case.kind](np.random.default_rng(0), case.scale)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        library = _laps(_in_library(net, inputs, opt, weights, folder))
        library["steady call"] /= ROWS - 1
        net.save(folder / "net.npz")
        np.save(folder / "inputs.npy", inputs)
        commands = [
            ["build", "net.npz", "-o", "built.wad"],
            ["run", "net.npz", "inputs.npy"],
            ["plan", "net.npz"],
            ["verify", "--extract", "built.wad", "--net", "net.npz"],
        ]
        command = _laps(_run([*words, "--opt", str(opt), "--weights", weights], folder) for words in commands)
        if case.kind == "mlp" and find_spec("onnx"):
            in_library, by_command = _conversion(case.scale, folder)
            library["convert"], command["convert"] = in_library, by_command
    return Laps(*case, compile(net, opt, weights=weights, mode="map").info.lines, library, command)


def _in_library(net: Net, inputs: Ints, opt: int, weights: Weights, folder: Path) -> Iterator[str]:
    """Does each stage, then names it."""
    level = compile(net, opt, weights=weights, mode="map").level
    level.save(wad := folder / "net.wad")
    yield "build"
    with Brain(net, level, wad) as brain:
        brain.start()
        yield "load"
        brain(inputs[0])
        yield "first call"
        brain(inputs[1:])
        yield "steady call"
    yield ""
    plan(net, opt=opt, weights=weights)
    yield "plan"
    extract(wad, net, opt, weights=weights)
    yield "extract"
    brain.record(inputs[:2], folder / "film.gif")
    yield "record"


def _laps(stages: Iterator[str]) -> dict[str, float]:
    laps, start = {}, time.perf_counter()
    for stage in stages:
        if stage:
            laps[stage] = time.perf_counter() - start
        start = time.perf_counter()
    return laps


def _run(words: list[str], folder: Path) -> str:
    environment = {**os.environ, "DOOMFORMER_CACHE": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-m", "doomformer", *words],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise DoomformerError(f"`doomformer {' '.join(words)}` failed: {done.stderr.strip() or done.stdout}")
    return words[0]


def _conversion(scale: int, folder: Path) -> tuple[float, float]:
    """A float 100-N-8 regressor in an ONNX file."""
    import onnx

    from doomformer.conversion import convert

    rng = np.random.default_rng(0)
    graph = onnx.parser.parse_graph(
        "mlp (float[n, 100] x) => (float[n, 8] y) { a = MatMul(x, w) b = Relu(a) y = MatMul(b, v) }"
    )
    for name, shape in ("w", (100, 40 * scale)), ("v", (40 * scale, 8)):
        graph.initializer.append(onnx.numpy_helper.from_array(rng.standard_normal(shape, np.float32), name))
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), folder / "float.onnx"
    )
    np.save(folder / "calibration.npy", calibration := rng.standard_normal((500, 100), np.float32))

    def stages() -> Iterator[str]:
        convert(folder / "float.onnx", calibration)
        yield "library"
        yield _run(["convert", "float.onnx", "--calib", "calibration.npy", "-o", "converted.npz"], folder)

    laps = _laps(stages())
    return laps["library"], laps["convert"]
