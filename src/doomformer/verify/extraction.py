"""The circuit, read back out of a WAD and compared with its net. No game is started."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from doomformer.arrays import Floats, Ints
from doomformer.backend.port import UNIT
from doomformer.circuit import Conveyors, Netlist, Simulator, Steps
from doomformer.circuit.builder import Weights
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.nets.desk import MARK, DeskNet
from doomformer.nets.net import Net, State
from doomformer.verify.differences import (
    Difference,
    Names,
    changed_constants,
    changed_conveyors,
    changed_steps,
    held,
    steps_and_lifts,
)
from doomformer.verify.survey.belts import CARRY, GRAIN
from doomformer.verify.survey.chart import Chart
from doomformer.verify.survey.contract import Survey, survey
from doomformer.verify.survey.findings import Finding, Findings
from doomformer.verify.survey.rulers import Ruler, rulers

SIMULATED = 16
UNCHECKED = (
    "that the engine behaves as docs/engine.md says: `doomformer facts` tests that",
    "what scripts write to the inputs, what they log or show, and where they put other things",
    "the proofs behind the net's bounds, which keep each doll in its lane",
    "the game's settings, and any other file that is loaded with this one",
)


@dataclass(frozen=True)
class Extraction:
    opt: int
    weights: Weights
    dolls: int
    steps: int
    conveyors: int
    scripts: int
    findings: list[Finding]
    """Breaches of the map's contract, as `lint` gives them, and values that the circuit gets wrong."""
    differences: list[Difference] = field(default_factory=list)
    held: list[Difference] = field(default_factory=list)
    """How the map's circuit with the inputs held differs from the net with those inputs at rest."""
    simulated: int = 0
    """Passes of the map's circuit, in NumPy, that were compared with the net's own reference."""
    unchecked: tuple[str, ...] = UNCHECKED

    @property
    def same(self) -> bool:
        return not (self.findings or self.differences)


def extract(
    wad: PathLike,
    net: Net,
    opt: int | None = None,
    hold: Mapping[str, int] | None = None,
    weights: Weights | None = None,
) -> Extraction:
    """Without `opt` or `weights`, it takes those that fit the map best.

    `hold` gives values for some inputs, such as {"mutate": 1} or {"x[3]": 2}.
    """
    chart, tried = Chart(wad), []
    for ruler in rulers(chart, net, opt, weights):
        tried.append(compare(chart, ruler, DeskNet(net) if MARK in chart.names else net, hold or {}))
        if tried[-1].same:
            break
    return min(tried, key=lambda extraction: len(extraction.findings) + len(extraction.differences))


def compare(chart: Chart, ruler: Ruler, net: Net, hold: Mapping[str, int]) -> Extraction:
    found, wanted = survey(chart, ruler), ruler.netlist
    findings, steps = found.findings, int(found.wires.eastward.sum())
    counts = found.start.thing.size, steps, found.belts.rates.nnz, len(found.program.scripts)
    result = Extraction(ruler.opt, ruler.weights, *counts, findings)
    if not found.ruler:
        return result
    if (floors := sum(matrix.floors for matrix in wanted.conveyors)) != found.planes.controls.size:
        findings.add("planes", f"the map has {found.planes.controls.size:,} controls, and the net {floors:,}")
        return result

    names, (circuit, way_back) = Names(wanted), _read_circuit(found, ruler)
    differences = changed_steps(steps_and_lifts(circuit), steps_and_lifts(wanted), names)
    differences += [
        replace(difference, what="weight on the way back")
        for difference in changed_steps(way_back, wanted.steps, names)
        if difference not in differences
    ]
    differences += changed_conveyors(circuit, wanted, names)
    differences += changed_constants("starting value", circuit.rest, wanted.rest, names)
    push = (found.start.push // ruler.placement.scale).astype(np.int64)
    differences += changed_constants("first push", push, wanted.drift(), names)
    changes = []
    if hold:
        dolls, values = _held_dolls(wanted, names, hold)
        (switched, bias), plain = held(circuit, dolls, values), held(wanted, dolls, wanted.rest[dolls])
        changes = changed_steps(switched, plain[0], names) + changed_constants("bias", bias, plain[1], names)
    simulated = 0 if findings or differences else _simulate(circuit, net, findings)
    return replace(result, differences=differences, held=changes, simulated=simulated)


def _read_circuit(found: Survey, ruler: Ruler) -> tuple[Netlist, Steps]:
    """Also the steps as the westward lines have them."""
    start, wires, zero, scale = found.start, found.wires, ruler.placement.zero, ruler.placement.scale

    def counts(units: np.ndarray, dolls: Ints, what: str) -> Ints:
        whole, rest = np.divmod(units, scale[dolls])
        found.findings.each(
            "scale", rest != 0, lambda at: f"{what} doll {dolls[at]} is no whole number of counts"
        )
        return np.asarray(whole, np.int64)

    def thresholds(dolls: Ints, x: Floats) -> Ints:
        return counts(x - zero[dolls] + scale[dolls] * UNIT // 2 / UNIT, dolls, "a threshold of")

    weights = counts(np.where(wires.eastward, wires.force, -wires.force), wires.dst, "a thrust on")
    steps = Steps(wires.src, thresholds(wires.src, wires.x), wires.dst, weights)
    forward, backward = (steps.pick(rows).merged() for rows in (wires.eastward, ~wires.eastward))
    src, x, control, rise = found.planes.lifts
    lifts = Steps(src, thresholds(src, x), found.planes.controls.searchsorted(control), rise).merged()

    every = np.arange(start.x.size)
    rest = counts(start.x - zero, every, "the start of")
    conveyors = (_read_conveyors(found, lifts, scale),) if found.planes.controls.size else ()
    circuit = replace(ruler.netlist, rest=rest, steps=forward, conveyors=conveyors)
    # Nothing in a map is a bias: it is what a doll's start leaves unexplained.
    bias = circuit.bias + counts(start.push, every, "the first push on") - circuit.drift()
    return replace(circuit, bias=bias), backward


def _read_conveyors(found: Survey, lifts: Steps, scale: Floats) -> Conveyors:
    """A weight is in counts of its rider, so riders of one sector share a row only if they share a scale."""
    riders, sectors = found.belts.riders, found.belts.belts
    _, first, belts = np.unique([sectors, scale[riders]], axis=1, return_index=True, return_inverse=True)
    weights = sparse.csr_array(found.belts.rates[sectors[first]][:, found.planes.controls])
    weights.data = weights.data * (GRAIN * CARRY) / scale[riders[first]].repeat(np.diff(weights.indptr))
    return Conveyors(lifts, weights, riders, belts)


def _held_dolls(netlist: Netlist, names: Names, hold: Mapping[str, int]) -> tuple[Ints, Ints]:
    inputs = {names[doll]: doll for doll in netlist.input_dolls.tolist()}
    inputs |= {name: port.dolls.item() for name, port in netlist.inputs.items() if port.dolls.size == 1}
    for name, value in hold.items():
        if name not in inputs:
            raise InputError(f"the net has no input {name!r} to hold; name one such as {list(inputs)[-1:]}")
        if not (lo := netlist.lo[inputs[name]]) <= value <= (hi := netlist.hi[inputs[name]]):
            raise InputError(f"{name} cannot be {value}; hold it at {lo} to {hi}")
    return np.array([inputs[name] for name in hold]), np.array(list(hold.values()))


def _simulate(circuit: Netlist, net: Net, findings: Findings) -> int:
    """The reference shares no code with the compiler, so this does not take the lowering on trust."""
    rng, simulator, state, passes = np.random.default_rng(0), Simulator(circuit), State(), 0
    lo, hi = (
        np.concatenate([circuit.rest[:0], *(getattr(port, end).ravel() for port in circuit.inputs.values())])
        for end in ("lo", "hi")
    )
    for row in rng.integers(lo, hi + 1, (SIMULATED, lo.size)):
        try:
            # On a copy, since a row that is refused halfway must leave no trace.
            reference = net.evaluate(x := net.check(row[: net.input_size]), following := dict(state))
        except InputError:
            continue
        state = following
        dolls, passes = simulator.run(net.drive(x)), passes + 1
        for name, value in circuit.values.items():
            if not np.array_equal(value.read(dolls), reference[name]):
                findings.add("values", f"the map's circuit and the net's reference differ on {name}")
                return passes
    return passes
