"""The one intermediate form that every net lowers to, with its builder, passes and simulator."""

from doomformer.circuit.builder import Circuit
from doomformer.circuit.conveyors import Sums
from doomformer.circuit.netlist import BASE, LANE, Conveyors, Netlist, Steps, Value
from doomformer.circuit.signal import Signal
from doomformer.circuit.simulator import Simulator

__all__ = ["BASE", "LANE", "Circuit", "Conveyors", "Netlist", "Signal", "Simulator", "Steps", "Sums", "Value"]
