"""What `decode` does after it has rescaled: a final softmax, and the parting of several outputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.nets.samples import Layout

LINKS = {"none": lambda y, axis: y, "softmax": special.softmax, "log_softmax": special.log_softmax}


class Link(NamedTuple):
    """What ends the model, and is left to `decode`. It acts on runs of `classes` outputs."""

    name: str
    classes: int

    def __call__(self, scores: Floats) -> Floats:
        runs = scores.reshape(len(scores), np.prod(scores.shape[1:], dtype=int) // self.classes, self.classes)
        return np.reshape(LINKS[self.name](runs, axis=-1), scores.shape)


class Heads(NamedTuple):
    """Several outputs, each with a link of its own."""

    layout: Layout
    links: Sequence[Link]

    @classmethod
    def of(cls, size: int, layout: Sequence[Any], links: Sequence[Any]) -> "Heads":
        heads = cls(Layout(*layout), [Link(*link) for link in links])
        if heads.layout.shape != (size,) or any(link.name not in LINKS for link in heads.links):
            raise InputError("the net's outputs do not suit its layers; convert the model again")
        return heads

    def decoded(self, scores: Floats, single: bool) -> Any:
        """In a dict if they have names, or else in a tuple."""
        keys, pairs = self.layout.keys, zip(self.links, self.layout.split(scores), strict=True)
        parts = [link(part)[0 if single else ...] for link, part in pairs]
        return tuple(parts) if isinstance(keys[0], int) else dict(zip(keys, parts, strict=True))
