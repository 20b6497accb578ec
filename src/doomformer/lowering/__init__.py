"""From a tensor graph to a circuit."""

from doomformer.lowering.graph import lower

__all__ = ["lower"]
