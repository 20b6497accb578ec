"""The integer decoder-only transformer: a token a pass, with its keys and values kept in a cache."""

from doomformer.nets.transformer.architecture import Architecture, Bits
from doomformer.nets.transformer.model import Transformer
from doomformer.nets.transformer.random import random_inputs, random_transformer
from doomformer.nets.transformer.vocabulary import Vocabulary
from doomformer.nets.transformer.writer import Writer

__all__ = [
    "Architecture",
    "Bits",
    "Transformer",
    "Vocabulary",
    "Writer",
    "random_inputs",
    "random_transformer",
]
