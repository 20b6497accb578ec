"""DOOM reads handwritten digits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.compiler.stages import Mode
from doomformer.errors import InputError
from doomformer.exhibits.digits import SIDE, binarise, load_digits
from doomformer.film import dolls
from doomformer.nets.graph import Graph
from doomformer.nets.loading import MODELS, load
from doomformer.parallel.many import PoolOptions, Progress, run_batch
from doomformer.runtime.compiling import compile

FILMED = 8
FILES = {"mlp": "mnist.npz", "cnn": "mnist-cnn.npz", "drawn": "mnist-drawn.npz"}


@dataclass(frozen=True)
class Sheet:
    """Digits to be read."""

    names: list[str]
    inputs: Ints
    labels: list[int] | None


@dataclass(frozen=True)
class Readings:
    digits: int
    correct: int | None
    """None for pictures, which have no labels."""
    exact: int
    reads: list[int]
    tics_per_pass: int
    seconds: float
    maps: int
    workers: int
    resumed: int


def shipped_net(model: str = "mlp") -> Graph:
    if model not in FILES:
        raise InputError(f"there is no digit model {model!r}; choose {', '.join(FILES)}")
    net = load(MODELS / FILES[model])
    assert isinstance(net, Graph)
    return net


def from_test_set(count: int | None) -> Sheet:
    digits = load_digits()
    labels = digits.labels[:count].tolist()
    names = [f"test digit {index}, a {label}" for index, label in enumerate(labels)]
    return Sheet(names, digits.pixels[:count].astype(np.int64), labels)


def from_pictures(paths: Sequence[Path]) -> Sheet:
    from doomformer.exhibits.picture import read_digit

    pixels = binarise(np.array([read_digit(path) for path in paths]))
    return Sheet(list(map(str, paths)), pixels.astype(np.int64), None)


def read(
    net: Graph,
    sheet: Sheet,
    opt: int,
    weights: Weights,
    mode: Mode,
    pool: PoolOptions,
    progress: Progress,
    record: Path | None,
) -> Readings:
    def notes(index: int, y: Ints) -> dict[str, object]:
        return {"name": sheet.names[index], "label": sheet.labels and sheet.labels[index], "read": _lit(y)}

    start = time.perf_counter()
    batch = run_batch(
        compile(net, opt, weights=weights, mode=mode), sheet.inputs, pool, progress, record, notes
    )
    reads, seconds = [_lit(y) for y in batch.outputs], time.perf_counter() - start
    correct = None if sheet.labels is None else int(np.equal(reads, sheet.labels).sum())
    how = batch.maps, batch.workers, batch.resumed
    return Readings(len(sheet.names), correct, batch.exact, reads, batch.tics_per_pass, seconds, *how)


def film(net: Graph, sheet: Sheet, path: Path) -> None:
    """The first few digits, a layer at a time."""

    def caption(moment: dolls.Moment) -> str:
        news = f"DOOM reads {_lit(moment.values['y'])}, exactly" if moment.values else moment.news
        return f"{sheet.names[moment.index]}\n{news}"

    def picture(pixels: Ints) -> Image.Image:
        return Image.fromarray(pixels.reshape(SIDE, SIDE) > 0)

    dolls.record(net, sheet.inputs[:FILMED], path, caption=caption, inset=picture)


def _lit(y: Ints) -> int:
    """The dolls have chosen: this only finds the one that is lit."""
    return int(y.tolist().index(1))
