"""From an agent's sensors to what scripts measure, and to the dolls that make the net's inputs of that."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from doomformer.arrays import Ints, whole
from doomformer.circuit.netlist import LANE, PORTABLE_LANE
from doomformer.errors import InputError, RangeError
from doomformer.nets.converted import Converted
from doomformer.nets.ensemble import Ensemble
from doomformer.nets.graph import with_argmax
from doomformer.nets.net import Net
from doomformer.nets.patching.patched import Patched
from doomformer.nets.sensing import Ports, Sensing, Term
from doomformer.world.sensors import Sensor, Stairs


def measurements(sensors: Sequence[Sensor]) -> tuple[list[Sensor], list[int]]:
    """The raw sensors, and each sensor's place among them. The flags of one sensor share its measurement."""
    raw: list[Sensor] = []
    places, shared = [], dict[int, int]()
    for sensor in sensors:
        source = sensor.stairs.source if sensor.stairs else sensor
        places.append(shared.setdefault(id(source), len(raw)) if sensor.stairs else len(raw))
        if places[-1] == len(raw):
            raw.append(source)
    return raw, places


def sensing(net: Net, sensors: Sequence[Sensor]) -> Sensing:
    """The net behind dolls that band, pack and encode the sensors' `measurements`."""
    ports, (raw, places) = Ports(net), measurements(sensors)
    lo, hi = ports.bounds(ports.fed)
    stairs = _digits(sensors, int(hi[0]) + 1) if ports.has_token else _features(net, sensors, lo, hi)
    terms = []
    for at, (place, (source, edges, values)) in enumerate(zip(places, stairs, strict=True)):
        rises = (np.diff(values) != 0) & (edges > source.lo) & (edges <= source.hi)
        first = values[np.searchsorted(edges, source.lo, "right")]
        terms.append(
            Term(place, 0 if ports.has_token else at, edges[rises], np.append(first, values[1:][rises]))
        )
    lanes = [
        _lane(sensor, [edge for term in terms if term.measurement == place for edge in term.edges.tolist()])
        for place, sensor in enumerate(raw)
    ]
    return Sensing(net, [lane[0] for lane in lanes], [lane[1] for lane in lanes], terms)


def _digits(sensors: Sequence[Sensor], tokens: int) -> list[Stairs]:
    """The sensors' values are the digits of one token, the first sensor's the highest."""
    if (weight := math.prod(sensor.levels for sensor in sensors)) > tokens:
        raise InputError(
            f"the sensors' values make {weight:,} combinations and the transformer has {tokens} tokens; "
            "give each sensor fewer `bands`"
        )
    digits = []
    for sensor in sensors:
        weight, own = weight // sensor.levels, _stairs(sensor)
        digits.append(own._replace(values=(own.values - sensor.lo) * weight))
    return digits


def _features(net: Net, sensors: Sequence[Sensor], lo: Ints, hi: Ints) -> list[Stairs]:
    """One sensor for each input, through `encode` if the net has one."""
    if lo.size != len(sensors):
        raise InputError(
            f"the net has {lo.size} inputs and there are {len(sensors)} sensors; give one for each"
        )
    while isinstance(net, Patched | Ensemble):
        net = net.net if isinstance(net, Patched) else net.main
    if not isinstance(net, Converted):
        # Past the ends of its input's lane a sensor changes nothing.
        ends = zip(sensors, lo.tolist(), hi.tolist(), strict=True)
        return [_clipped(sensor, least, most) for sensor, least, most in ends]
    with_argmax(net)  # refuses outputs whose counts cannot be compared
    encoded = []
    for column, own in enumerate(map(_stairs, sensors)):
        rows = np.zeros((own.values.size, len(sensors)))
        rows[:, column] = own.values
        encoded.append(own._replace(values=net.encode(rows, clip=True).reshape(rows.shape)[:, column]))
    return encoded


def _clipped(sensor: Sensor, lo: int, hi: int) -> Stairs:
    least, most = np.clip([lo, hi], sensor.lo, sensor.hi).tolist()
    own = sensor.stairs or _stairs(replace(sensor, lo=least, hi=most))._replace(source=sensor)
    return own._replace(values=own.values.clip(lo, hi))


def _stairs(sensor: Sensor) -> Stairs:
    """A raw sensor is a staircase with an edge at every count."""
    if sensor.stairs:
        return sensor.stairs
    values = sensor.lo + np.arange(whole(sensor.levels, f"the number of values of {sensor.name}", 1, 2**16))
    return Stairs(sensor, values[1:], values)


def _lane(sensor: Sensor, edges: Sequence[int]) -> tuple[int, int]:
    """The sensor's whole range if a lane in GZDoom holds it, or else the part around its edges."""
    lo, hi = min(edges, default=sensor.lo + 1) - 1, max(edges, default=sensor.lo)
    if hi - lo > LANE:
        raise RangeError(
            f"the net reads {sensor.name} from {lo:,} to {hi:,}, and a doll's lane has {LANE:,} counts; "
            "give the sensor a narrower range"
        )
    span = min(max(hi - lo, PORTABLE_LANE), sensor.hi - sensor.lo)
    start = min(max((lo + hi - span) // 2, sensor.lo), sensor.hi - span)
    return start, start + span
