"""From a file or a shipped model's name to a net of the right kind."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.nets import archive
from doomformer.nets.net import Net

MODELS = Path(__file__).parents[1] / "models"
KINDS = {
    "mlp": "mlp:MLP",
    "graph": "graph:Graph",
    "converted": "converted:Converted",
    "transformer": "transformer:Transformer",
    "writer": "transformer:Writer",
    "patched": "patching.patched:Patched",
    "policy": "policy:Policy",
    "sensing": "sensing:Sensing",
    "ensemble": "ensemble:Ensemble",
    "circuit": "custom:CircuitNet",
    "spiking": "spiking:SpikingNet",
    "perceptron": "perceptron:Perceptron",
    "backprop": "backprop:Backprop",
    "counter": "machines.counter:CounterMachine",
    "subleq": "machines.subleq:Subleq",
}


def available_models() -> list[str]:
    """The names of the shipped models."""
    return sorted(path.stem for path in MODELS.glob("*.npz"))


def load(name_or_path: PathLike) -> Net:
    """A net from a file that `net.save` wrote, or else a shipped model by its name."""
    path = Path(name_or_path)
    if not path.is_file() and str(path) in available_models():
        path = MODELS / f"{path}.npz"
    elif not path.exists():
        shipped = ", ".join(available_models())
        raise InputError(f"there is no file {path}; give a model file or a shipped model ({shipped})")
    version, kind, fields = archive.read(path)
    try:
        if version == 1:
            fields = resolve_name("doomformer.nets.version1:migrated")(kind, fields)
        return restore(kind, fields)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold a valid net: {error}") from error


def restore(kind: str, fields: Mapping[str, Any]) -> Net:
    if kind not in KINDS:
        raise InputError(f"this release knows no nets of kind {kind!r}; upgrade doomformer")
    net_class: type[Net] = resolve_name(f"doomformer.nets.{KINDS[kind]}")
    return net_class.from_fields(fields)
