"""What a net's inputs look like to a person: for each feature, the settings that it can have."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.circuit import Netlist
from doomformer.nets.converted import FLAG_LEVELS, Converted
from doomformer.nets.desk import HOLD, DeskNet
from doomformer.nets.encoding import REFUSED, Encoding, cell_of

_MOST_STEPS = 50


class Control(NamedTuple):
    name: str
    kind: Literal["switch", "slider", "list"]
    texts: list[str]
    """One for each setting."""
    inputs: Ints
    """The elements that it sets, in the vector of all inputs."""
    values: Ints
    """Theirs, with a row a setting."""

    def nearest(self, rows: Ints) -> Ints:
        """The setting for each vector of inputs."""
        return np.asarray(np.abs(rows[:, None, self.inputs] - self.values).sum(-1).argmin(1))


def input_range(netlist: Netlist) -> tuple[Ints, Ints]:
    """Flat, and without the desk's own inputs."""
    ports = [port for name, port in netlist.inputs.items() if name != HOLD]
    lo, hi = (
        np.concatenate([netlist.lo[:0], *(getattr(p, end).ravel() for p in ports)]) for end in ("lo", "hi")
    )
    return lo, hi


def usual_range(desk: DeskNet, netlist: Netlist, samples: Ints | None) -> tuple[Floats, Floats]:
    """Of each input, in counts. A converted net's lanes have room around what calibration showed."""
    lo, hi = input_range(netlist)
    room = np.zeros(lo.size)
    if isinstance(net := desk.net, Converted) and net.slack is not None:
        is_flag = hi - lo <= FLAG_LEVELS
        room = np.where(is_flag, 0, (hi - lo) / (6 if desk.picture else 3))
        hi = np.where(is_flag, np.minimum(hi, lo + 1), hi)
    least, most = lo + room, hi - room
    if samples is not None:
        least, most = np.minimum(least, samples.min(0)), np.maximum(most, samples.max(0))
    return least, most


def controls_of(desk: DeskNet, netlist: Netlist, samples: Ints | None) -> list[Control]:
    usual, lanes = usual_range(desk, netlist, samples), input_range(netlist)
    if isinstance(net := desk.net, Converted):
        ends = [net.features.zero + net.features.step * end for end in usual]
        count = math.prod(net.input_shape)
        names = net.feature_names or [f"x[{at}]" for at in range(count)]
        found = (_of_column(net, at, names[at], ends, lanes) for at in range(count))
        return [control for control in found if control]
    names = [
        f"{name}[{at}]" if port.lo.size > 1 else name
        for name, port in netlist.inputs.items()
        for at in range(port.lo.size * (name != HOLD))
    ]
    controls = []
    for at, (name, lo, hi) in enumerate(zip(names, *lanes, strict=True)):
        values = np.unique(np.linspace(lo, hi, min(hi - lo, _MOST_STEPS) + 1).round().astype(np.int64))
        controls.append(
            _control(name, values.tolist(), list(map(str, values)), np.array([at]), values[:, None])
        )
    return controls


def _of_column(
    net: Converted, column: int, name: str, ends: Sequence[Floats], lanes: tuple[Ints, Ints]
) -> Control | None:
    encoding = net.encoding
    inputs = np.flatnonzero(np.array(encoding.columns) == column) if encoding else np.array([column])
    if not inputs.size:
        return None
    cells = _categories(encoding, column) if encoding else []
    texts = [f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in cells]
    if not cells:
        cells, texts = _notches(*_numeric_range(net, inputs, ends))
    features = _features(encoding, inputs, cells) if encoding else np.array(cells)[:, None]
    counts = np.rint((features - net.features.zero[inputs]) / net.features.step[inputs])
    return _control(
        name, cells, texts, inputs, counts.clip(lanes[0][inputs], lanes[1][inputs]).astype(np.int64)
    )


def _control(name: str, cells: list[Any], texts: list[str], inputs: Ints, values: Ints) -> Control:
    if any(isinstance(cell, str) for cell in cells):
        return Control(name, "list", texts, inputs, values)
    return Control(name, "switch" if cells == [0, 1] else "slider", texts, inputs, values)


def _categories(encoding: Encoding, column: int) -> list[Any]:
    """Those that are not missing values. A column that is only filled in has none."""
    cells = [cell_of(key) for key in encoding.categories().get(column, [])]
    return [cell for cell in cells if cell is not None and cell == cell]


def _numeric_range(net: Converted, inputs: Ints, ends: Sequence[Floats]) -> tuple[float, float, float]:
    """The least, the most, and the finest step that makes a difference. A forest's lies around its cuts."""
    encoding, at = net.encoding, int(inputs[0])
    if encoding is None or at < len(encoding.kept):
        return ends[0][at], ends[1][at], net.features.step[at]
    cuts = np.concatenate([encoding.ranks[own - len(encoding.kept)].cuts for own in inputs.tolist()])
    cuts = cuts[np.isfinite(cuts)]
    if not cuts.size or np.all(np.abs(cuts - 0.5) < 1e-6):
        return 0, 1, 1
    margin = np.ptp(cuts) / 4 or abs(cuts[0]) / 2 or 1
    return max(cuts.min() - margin, -math.inf if cuts.min() < 0 else 0), cuts.max() + margin, 0


def _notches(lo: float, hi: float, finest: float) -> tuple[list[float], list[str]]:
    """Round numbers from about `lo` to about `hi`."""
    least = max((hi - lo) / _MOST_STEPS, finest, 1e-30)
    power = math.floor(math.log10(least))
    step = next(own for first in (1, 2, 5, 10) if (own := first * 10.0**power) >= least * 0.999)
    numbers = [step * notch for notch in range(round(lo / step), round(hi / step) + 1)]
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    texts = [f"{number:.{decimals}f}" for number in numbers]
    return numbers, texts if max(map(len, texts)) <= 8 else [
        f"{number:.2e}".replace("e+", "e") for number in numbers
    ]


def _features(encoding: Encoding, inputs: Ints, cells: list[Any]) -> Floats:
    """What the net reads for each cell of one column."""
    kept, columns = len(encoding.kept), []
    for at in inputs.tolist():
        rank = encoding.ranks[at - kept] if at >= kept else None
        feature = rank.feature if rank else encoding.kept[at]
        values = np.array(list(map(encoding.lookups[feature], cells)) if encoding.lookups else cells, float)
        values = np.nan_to_num(np.where(values == REFUSED, 0, values))
        columns.append(rank.cuts.searchsorted(values) if rank else values)
    return np.array(columns, float).T
