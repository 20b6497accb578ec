"""Experiments on a net while DOOM runs it. `df.interpret` is this package."""

from doomformer.interpret.effects import Effect, Lesion, lesion_statistics
from doomformer.interpret.heat_map import check_picture
from doomformer.interpret.lab import Lab
from doomformer.interpret.patching import Contrast, Patch, PatchTable, components, sweep
from doomformer.interpret.planted import planted_contrasts, planted_model
from doomformer.interpret.search import CircuitSearch, find_circuit
from doomformer.interpret.steering import Probe, Steering, fit_probe, steer

__all__ = [
    "CircuitSearch",
    "Contrast",
    "Effect",
    "Lab",
    "Lesion",
    "Patch",
    "PatchTable",
    "Probe",
    "Steering",
    "check_picture",
    "components",
    "find_circuit",
    "fit_probe",
    "lesion_statistics",
    "planted_contrasts",
    "planted_model",
    "steer",
    "sweep",
]
