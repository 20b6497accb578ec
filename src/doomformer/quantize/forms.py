"""A sum that is not yet rounded, so that whoever reads it can choose its units."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats, compact
from doomformer.ir import Node
from doomformer.quantize.counts import Counts
from doomformer.quantize.weights import Matrix


class Site(NamedTuple):
    """A name for offset + factor · the value of a pending node."""

    op: ir.Name
    factor: Floats
    offset: Floats


class Pending(NamedTuple):
    """A float matrix or table, times a factor. It becomes an integer one when its units are known."""

    node: Node
    source: Matrix | Node
    """Or the table's index."""
    factor: Floats
    """With an axis for each of the form's, which may have more of length 1 in front than the node."""
    sites: tuple[Site, ...] = ()

    @property
    def channels(self) -> ir.Shape:
        """The shape of an array that has an entry for each of its rows."""
        shape, front = self.node.shape, [1] * (self.factor.ndim - len(self.node.shape))
        if isinstance(self.node.op, ir.Conv):
            return *front, shape[0], *[1] * (len(shape) - 1)
        positions = len(shape) - 1 if isinstance(self.source, Matrix) else len(self.source.shape)
        return *front, *[1] * positions, *shape[positions:]


@dataclass(frozen=True)
class Form:
    shape: ir.Shape
    offset: Floats
    counts: list[Counts] = field(default_factory=list)
    """With zeros of 0."""
    pending: list[Pending] = field(default_factory=list)

    @classmethod
    def of(cls, x: Counts) -> "Form":
        return cls(x.node.shape, x.zero, [Counts.of(x.node, 0, x.step)])

    @property
    def terms(self) -> int:
        return len(self.counts) + len(self.pending)

    @property
    def plain(self) -> Counts | None:
        """If it is just one node of counts."""
        if self.terms == 1 and self.counts and self.counts[0].node.shape == self.shape:
            return Counts.of(self.counts[0].node, self.offset, self.counts[0].step)
        return None

    @property
    def finest(self) -> ir.Shape:
        """The shape of the steps that it could be rounded with."""
        if self.pending:
            return tuple(map(int, np.min([term.channels for term in self.pending], 0)))
        return (
            self.shape
            if len(self.shape) == 1
            else np.broadcast_shapes((1,) * len(self.shape), *(x.step.shape for x in self.counts))
        )

    def can_scale(self, factor: Floats, shape: ir.Shape) -> bool:
        """A matrix has one factor a row."""
        own = compact(factor).shape
        return all(
            shape == self.shape and np.broadcast_shapes(own, term.channels) == term.channels
            for term in self.pending
        )

    def __mul__(self, factor: Floats) -> "Form":
        counts = [Counts.of(x.node, 0, x.step * factor) for x in self.counts]
        pending = [term._replace(factor=compact(term.factor * factor)) for term in self.pending]
        return Form(self.shape, self.offset * factor, counts, pending)

    def __add__(self, other: "Form") -> "Form":
        shape, offset = np.broadcast_shapes(self.shape, other.shape), compact(self.offset + other.offset)
        return Form(shape, offset, self.counts + other.counts, self.pending + other.pending)

    def with_axes_in_front(self, shape: ir.Shape) -> "Form":
        return replace(
            self * np.ones([1] * len(shape)),
            shape=shape,
            counts=[
                Counts.of(x.node.reshape(*[1] * (len(shape) - len(x.node.shape)), *x.node.shape), 0, x.step)
                for x in self.counts
            ],
        )

    def named(self, op: ir.Name) -> "Form":
        """For a form that is one pending term."""
        (term,) = self.pending
        return replace(self, pending=[term._replace(sites=(*term.sites, Site(op, term.factor, self.offset)))])
