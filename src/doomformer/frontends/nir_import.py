"""From the Neuromorphic Intermediate Representation to a `SpikingNet`."""

import math
import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Floats, Ints, integers, whole
from doomformer.errors import InputError, RangeError
from doomformer.extras import require
from doomformer.frontends.nir_graph import FloatNeurons, only, read_graph
from doomformer.nets.spiking import MAX_SPAN, ONE, SpikingNet

HEADROOM = 2
"""Lanes reach at least this much further than the calibration went."""
HORIZON = 1000
"""Where little or nothing leaks, they have room for this many steps of the strongest input."""
FINE, COARSE, FEW = 4096, 256, 256
"""The resolution is FINE for up to FEW neurons, and COARSE for more, to keep the map small."""
TOLERATED = 0.1


def from_nir(
    source: Any, *, dt: float, calibration: ArrayLike | None = None, resolution: int | None = None
) -> SpikingNet:
    graph = load(source)
    if not (isinstance(dt, int | float | np.floating) and 0 < dt < math.inf):
        raise InputError(
            f"dt is {dt!r}, and NIR stores none; give dt= (--dt), the time step that the net was trained "
            "with. snnTorch exports with 1e-4"
        )
    try:
        return _imported(graph, dt, calibration, resolution)
    except MemoryError:
        raise RangeError("the graph is too large for this machine's memory; give it fewer neurons") from None


def convert(model: Any, calib_x: Any, dt: Any = None, resolution: int | None = None) -> SpikingNet:
    """For `df.convert`."""
    return from_nir(model, dt=dt, calibration=calib_x, resolution=resolution)


def _imported(graph: Any, dt: float, calibration: ArrayLike | None, resolution: int | None) -> SpikingNet:
    try:
        neurons = read_graph(graph, dt)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"the graph's nodes do not fit together ({error}); export it again") from error

    runs = _runs(calibration, neurons.input_weights.shape[1])
    currents, potentials, spikes = map(np.array, zip(*map(neurons.run, runs.astype(float)), strict=True))
    net = _rounded(neurons, currents, potentials, (min(runs.min(), 0), max(runs.max(), 1)), resolution)
    wanted = (spikes if net.readout == "spikes" else potentials)[..., neurons.outputs].sum(1)
    _warn_if_far(np.array([net.reference(run)["y"].sum(0) for run in runs]), wanted, net.readout)
    return net


def input_shape(graph: Any) -> tuple[int]:
    """Flat."""
    return (int(np.prod(graph.nodes[only(graph, "Input")].input_type["input"])),)


def load(source: Any) -> Any:
    require("nir", "nir")
    import nir

    graph = source
    if isinstance(source, str | os.PathLike):
        try:
            graph = nir.read(source, type_check=False)
        except (AssertionError, LookupError, OSError, TypeError, ValueError) as error:
            cause = "there is no such file" if isinstance(error, FileNotFoundError) else f"nir says {error}"
            raise InputError(f"cannot read {source}: {cause}; give a file that nir.write wrote") from error
    if not isinstance(graph, nir.NIRGraph):
        raise InputError(f"cannot import a {type(graph).__name__}; give a nir.NIRGraph or a .nir file")
    return graph


def _runs(calibration: ArrayLike | None, width: int) -> Ints:
    """(runs, steps, inputs). By default random spikes, from sparse to dense."""
    if calibration is None:
        rng = np.random.default_rng(0)
        rates = np.array([0.05, 0.1, 0.2, 0.4, 0.7, 1])[:, None, None] * rng.random((6, 1, width))
        return np.where(rng.random((6, 200, width)) < rates, 1, 0)
    runs = integers(calibration, "calibration")
    for axes in (1, 2):  # a step may have the shape of a picture
        if runs.ndim > axes and math.prod(runs.shape[axes:]) == width:
            runs = runs.reshape(*runs.shape[:axes], width)
    if runs.ndim not in (2, 3) or runs.shape[-1] != width or not runs.size:
        raise InputError(
            f"calibration has shape {runs.shape}; give (steps, {width}) or (runs, steps, {width})"
        )
    return runs.reshape(-1, *runs.shape[-2:])


def _rounded(
    neurons: FloatNeurons,
    currents: Floats,
    potentials: Floats,
    inputs: tuple[int, int],
    resolution: int | None,
) -> SpikingNet:
    """A neuron's unit is its threshold. Those that never fire share one, so that they can be compared."""
    fires = np.isfinite(neurons.threshold)
    peak = HEADROOM * np.abs(potentials[..., ~fires]).max(initial=0) or 1
    unit = np.where(fires, neurons.threshold, peak)
    floor = np.minimum(HEADROOM * potentials.min((0, 1)) / unit, np.minimum(neurons.reset / unit * fires, -1))
    limit = np.maximum(HEADROOM * np.abs(currents).max((0, 1)) / unit, 1) * (neurons.current_decay > 0)
    if resolution is None:
        most = int(MAX_SPAN / np.maximum(2 - floor, 2 * limit + 1).max())
        resolution = min(FINE if fires.size <= FEW else COARSE, most or 1)
    counts = whole(resolution, "resolution", 1, MAX_SPAN // 2 - 1)
    scale = counts / unit
    rounded = replace(
        neurons,
        input_weights=np.rint(neurons.input_weights * scale[:, None]),
        recurrent_weights=np.rint(neurons.recurrent_weights * scale[:, None]),
        forward_weights=np.rint(neurons.forward_weights * scale[:, None]),
        bias=np.rint(neurons.bias * scale),
        decay=np.rint(neurons.decay * ONE) / ONE,
        current_decay=np.rint(neurons.current_decay * ONE) / ONE,
        reset=np.rint(neurons.reset * scale) * fires,
    )
    lowest, highest, strongest = _reach(rounded, inputs)
    # NIR fires above its threshold, and a SpikingNet at it.
    threshold = 1 + np.where(fires, counts, highest.clip(0, MAX_SPAN // 2).clip(counts))
    return SpikingNet(
        rounded.input_weights,
        rounded.recurrent_weights,
        forward_weights=rounded.forward_weights,
        bias=rounded.bias,
        threshold=threshold,
        reset=rounded.reset,
        floor=np.minimum(np.rint(floor * counts), lowest).clip(threshold - MAX_SPAN),
        decay=rounded.decay,
        current_decay=rounded.current_decay,
        current_limit=np.maximum(np.rint(limit * counts), strongest).clip(0, MAX_SPAN // 2),
        input_range=inputs,
        outputs=np.arange(fires.size)[neurons.outputs],
        readout="spikes" if fires[neurons.outputs].all() else "potentials",
        strict=True,
    )


def _reach(neurons: FloatNeurons, inputs: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
    """The lowest and highest potentials, and the strongest current, that any input can leave behind."""

    def settled(drive: Floats, decay: Floats) -> Floats:
        """Rounding adds up to half a count a step."""
        most = np.ceil((drive + 0.5) / np.maximum(1 - decay, 1 / HORIZON))
        return np.where(drive > 0, most, 0)

    def pushed(sign: int) -> Floats:
        signals = np.maximum(*(sign * end * neurons.input_weights for end in inputs)).sum(1)
        spikes = sum((sign * w).clip(0).sum(1) for w in (neurons.recurrent_weights, neurons.forward_weights))
        return settled(signals + spikes + sign * neurons.bias, neurons.current_decay)

    down, up = pushed(-1), pushed(1)
    lowest = np.minimum(neurons.reset, 0) - settled(down, neurons.decay)
    keeps, lingers = neurons.decay > 0, neurons.current_decay > 0
    return lowest * keeps, settled(up, neurons.decay) * keeps, np.maximum(down, up) * lingers


def _warn_if_far(got: Floats, wanted: Floats, readout: str) -> None:
    if readout == "potentials" and got.any():
        got = got * np.abs(wanted).sum() / np.abs(got).sum()
    error = np.abs(got - wanted).sum() / (np.abs(wanted).sum() or 1)
    if error > TOLERATED:
        warnings.warn(
            f"after rounding, the output's summed {readout} differ by {error:.0%} from the float net's; "
            "give typical inputs as calibration, or a higher resolution",
            stacklevel=5,
        )
