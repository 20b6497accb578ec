"""668 neurons of the FlyWire connectome, as a spiking net and as the float model that it rounds."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import doomformer as df

DATA = Path(__file__).with_name("data")
STEP_MS = 2
DECAY = float(np.exp(-STEP_MS / 20))
THRESHOLD = 7 / (0.275 * 5 / 20)
"""In synapses: 7 mV, where each adds 0.275 mV that fades in 5 ms to a membrane that forgets in 20."""

COMMANDS = {
    "take off": ("DNp01",),
    "walk": ("DNp09",),
    "back": ("MDN",),
    "turn left": ("DNa01", "DNa02"),
    "turn right": ("DNa01", "DNa02"),
    "groom": ("DNg11",),
}
"""What the descending neurons of these types do."""
EYES = "left", "right"
URGES = "walk", "turn left", "turn right", "back", "groom"
INPUTS = (*EYES, *URGES)
STRONGEST = 7
"""An input runs from 0 to this."""


@dataclass(frozen=True)
class Fly:
    synapses: NDArray[np.float64]
    """(to, from), and negative where the sender inhibits."""
    gains: NDArray[np.int64]
    """(neuron, input)."""
    commands: dict[str, list[int]]

    def net(self, for_gzdoom: bool = False) -> df.SpikingNet:
        net = df.SpikingNet(
            self.gains,
            np.rint(self.synapses),
            threshold=np.ceil(THRESHOLD),
            decay=DECAY,
            input_range=(0, STRONGEST),
        )
        return net.for_gzdoom() if for_gzdoom else net

    def float_spikes(self, inputs: NDArray[np.int64]) -> NDArray[np.bool_]:
        """The same neurons with nothing rounded, and no floor under the potential."""
        potential, spikes = (
            np.zeros(len(self.synapses)),
            np.zeros((len(inputs) + 1, len(self.synapses)), bool),
        )
        for step, x in enumerate(inputs, 1):
            potential = DECAY * potential + self.gains @ x + self.synapses[:, spikes[step - 1]].sum(1)
            spikes[step] = potential > THRESHOLD
            potential[spikes[step]] = 0
        return spikes[1:]


def load(seed: int) -> Fly:
    """The seed draws how strongly each looming detector responds."""
    circuit = json.loads((DATA / "circuit.json").read_text())
    ids, types, roles, sides = (
        np.array([neuron[field] for neuron in circuit["neurons"]]) for field in ("id", "type", "role", "side")
    )
    with (DATA / "transmitters.csv").open() as file:
        inhibitory = [row["root_id"] for row in csv.DictReader(file) if row["nt_type"] in ("GABA", "GLUT")]

    # The file signs each row by itself, so most cells both excite and inhibit. Here the sender decides.
    synapses = np.zeros((ids.size, ids.size))
    for sender, receiver, count in circuit["edges"]:
        synapses[receiver, sender] += abs(count)
    synapses[:, np.isin(ids, inhibitory)] *= -1

    commands = {}
    for command, wanted in COMMANDS.items():
        side = command.removeprefix("turn ")
        chosen = np.isin(types, wanted) & ((sides == side) | (side not in EYES))
        commands[command] = np.flatnonzero(chosen).tolist()

    gains, rng = np.zeros((ids.size, len(INPUTS)), np.int64), np.random.default_rng(seed)
    for eye in EYES:
        detectors = np.isin(types, ["LC4", "LPLC2"]) & (sides == eye)
        gains[detectors, INPUTS.index(eye)] = rng.integers(2, 6, detectors.sum())
    # The subset has no senses for the rest, so an urge is a current into a command's two strongest partners.
    for urge in URGES:
        excitation = synapses[commands[urge]].sum(0) * (roles == "other")
        gains[np.argsort(-excitation, kind="stable")[:2], INPUTS.index(urge)] = 4
    return Fly(synapses, gains, commands)
