"""The layers of a `Graph`. Each checks what a user wrote, and adds its operator to the tensor graph."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from doomformer import ir
from doomformer.arrays import frozen, integers, whole
from doomformer.errors import InputError
from doomformer.ir import Node, Window
from doomformer.ir.graph import check_elements
from doomformer.ir.saving import sparse_fields, sparse_from
from doomformer.nets.immutable import Immutable

Reads = str | Sequence[str] | None


class Layer(Immutable, ABC):
    """It reads the values named in `reads`, or else the one before it.

    Several values arrive flat and end to end. Every argument of a layer is an attribute of the same name.
    """

    arguments: ClassVar[tuple[str, ...]]
    editable = ("name",)
    prefix: ClassVar[str]
    """Of the names that it gets when it is given none."""
    held: ClassVar[bool] = True
    """Whether dolls hold its value, so that it can be read."""
    is_site: ClassVar[bool] = False

    def __init__(self, name: str | None, reads: Reads) -> None:
        self.name = name
        self.reads = [reads] if isinstance(reads, str) else list(reads or ())

    @abstractmethod
    def __call__(self, x: Node) -> Node: ...

    def shape_after(self, shape: ir.Shape) -> ir.Shape:
        """Or the error that says why it cannot read a value of this shape."""
        return self(ir.TensorGraph().add(ir.Input("x", shape))).shape

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.arguments, "name", "reads")}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)


class Staircase(Layer):
    """`base` plus the `rises` of the `thresholds` that an element reaches. Any activation is one.

    The last axis of `thresholds` and `rises` runs over one staircase. Their other axes, and `base`, broadcast
    with the value, so that each channel or element can have its own. A `signed` staircase gives f(x) − f(−x).
    """

    arguments = ("thresholds", "rises", "base", "signed")
    prefix = "a"
    held = False

    def __init__(
        self,
        thresholds: ArrayLike,
        rises: ArrayLike = 1,
        base: ArrayLike = 0,
        signed: bool = False,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        super().__init__(name, reads)
        self.thresholds, self.signed = frozen(thresholds, "thresholds"), bool(signed)
        self.rises, self.base = frozen(rises, "rises"), frozen(base, "base")
        try:
            marks, ups, _ = np.broadcast_arrays(self.thresholds, self.rises, self.base[..., None])
        except ValueError:
            raise InputError("thresholds, rises and base must broadcast; give a rise a threshold") from None
        if not self.thresholds.ndim or np.any(np.diff(marks) < 0):
            raise InputError("thresholds must be a nondecreasing list; sort them")
        if signed:  # −x reaches t until x reaches 1 − t, so mirrored thresholds are rises too
            order = np.argsort(both := np.concatenate([marks, 1 - marks], -1), kind="stable")
            sorted_marks, sorted_rises = (
                np.take_along_axis(own, order, -1) for own in (both, np.tile(ups, 2))
            )
        self.operator = (
            ir.Staircase(sorted_marks, sorted_rises, np.asarray(-ups.sum(-1)))
            if signed
            else ir.Staircase(self.thresholds, self.rises, self.base)
        )

    def __call__(self, x: Node) -> Node:
        own = self.operator.shape(())
        pairs = zip(reversed(own), reversed(x.shape), strict=False)
        if len(own) > len(x.shape) or any(mine not in (1, theirs) for mine, theirs in pairs):
            raise InputError(f"its staircases have shape {own}, which does not broadcast to {x.shape}")
        return self.operator(x)


class WeightedSum(Layer):
    """(weighted sum + bias) // divisor. The division brings a sum of fine weights back into a lane."""

    prefix = "z"
    is_site = True

    def __init__(self, rows: int, bias: ArrayLike, divisor: int, name: str | None, reads: Reads) -> None:
        super().__init__(name, reads)
        self.bias, self.divisor = frozen(bias, "bias"), int(integers(divisor, "the divisor"))
        if self.bias.shape[:1] not in ((), (rows,)):
            raise InputError(f"the bias has shape {self.bias.shape}; give {rows}, one an output")


class Dense(WeightedSum):
    """`weights` is (out, in), an array or a SciPy sparse one. What it reads is flattened."""

    arguments = ("weights", "bias", "divisor")

    def __init__(
        self,
        weights: Any,
        bias: ArrayLike = 0,
        divisor: int = 1,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        if sparse.issparse(weights):
            rows = sparse.csr_array(weights, copy=True)
            rows.check_format()
            rows.sum_duplicates()
            rows.data = frozen(rows.data, "weights")
        else:
            rows = frozen(weights, "weights")
        if rows.ndim != 2 or 0 in rows.shape or np.ndim(bias) > 1:
            raise InputError(f"the weights have shape {rows.shape}; give (out, in), and a flat bias")
        self.weights = rows
        super().__init__(rows.shape[0], bias, divisor, name, reads)
        self.operator = ir.MatMul(rows, self.bias, self.divisor)

    def __call__(self, x: Node) -> Node:
        return self.operator(x.reshape(-1))

    def fields(self) -> dict[str, Any]:
        return super().fields() | (
            {"weights": sparse_fields(self.weights)} if sparse.issparse(self.weights) else {}
        )

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        rows = fields["weights"]
        return cls(**{**fields, "weights": sparse_from(rows) if isinstance(rows, dict) else rows})


class Conv(WeightedSum):
    """As in PyTorch: `weights` is (out, in / groups, *kernel), and the padding is zeros.

    `bias` has an entry a channel, or the shape of the output.
    """

    arguments = ("weights", "bias", "stride", "padding", "dilation", "groups", "divisor")
    rank: ClassVar[int]

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike = 0,
        stride: ArrayLike = 1,
        padding: ArrayLike = 0,
        dilation: ArrayLike = 1,
        groups: int = 1,
        divisor: int = 1,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        self.weights, self.groups = frozen(weights, "weights"), int(frozen(groups, "groups"))
        if self.weights.ndim != self.rank + 2 or not self.weights.size:
            raise InputError(f"the weights have shape {self.weights.shape}; give {self.rank + 2} axes")
        if self.groups < 1 or len(self.weights) % self.groups:
            raise InputError(f"groups is {groups}; it must divide the {len(self.weights)} output channels")
        window = Window.of(self.weights.shape[2:], stride, padding, dilation)
        self.stride, self.padding, self.dilation = window.stride, window.padding, window.dilation
        super().__init__(len(self.weights), bias, divisor, name, reads)
        offsets = self.bias.reshape(-1, *[1] * self.rank) if self.bias.ndim < 2 else self.bias
        self.operator = ir.Conv(
            self.weights,
            offsets,
            self.divisor,
            stride=self.stride,
            padding=self.padding,
            dilation=self.dilation,
            groups=self.groups,
        )

    def __call__(self, x: Node) -> Node:
        return self.operator(x)


class Conv1d(Conv):
    """An integer convolution over (channels, length). See `Conv`."""

    rank = 1


class Conv2d(Conv):
    """An integer convolution over (channels, height, width). See `Conv`."""

    rank = 2


class MaxPool(Layer):
    """The maximum of each window, channel by channel. The stride is the window's size unless it is given."""

    arguments = ("size", "stride")
    prefix = "m"

    def __init__(
        self,
        size: ArrayLike,
        stride: ArrayLike | None = None,
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        super().__init__(name, reads)
        self.size = frozen(size, "size")
        self.stride = self.size if stride is None else frozen(stride, "stride")

    def __call__(self, x: Node) -> Node:
        size = self.size.tolist() if self.size.ndim else [int(self.size)] * max(len(x.shape) - 1, 1)
        window = Window.of(size, self.stride, 0, 1)
        check_elements(math.prod((x.shape[0], *window.checked_positions(x.shape), *size)), "comparisons")
        return ir.Max()(x.take(window.places(x.shape)))


class Largest(Layer):
    """Element i is the maximum of the flattened input at the indices `among[i]`."""

    arguments = ("among",)
    prefix = "m"

    def __init__(self, among: ArrayLike, *, name: str | None = None, reads: Reads = None) -> None:
        super().__init__(name, reads)
        self.among = frozen(among, "among")
        if self.among.ndim < 2 or not self.among.size:
            raise InputError(f"among has shape {self.among.shape}; give a list of indices for each output")

    def __call__(self, x: Node) -> Node:
        if self.among.min() < 0 or self.among.max() >= x.size:
            raise InputError(f"its indices must lie in 0..{x.size - 1}")
        return ir.Max()(x.take(self.among))


class Scan(Layer):
    """A convolution and its staircase, with lines for only one band of the output's rows.

    In each of `tics` tics, gates lead another band of the input to those lines, and registers keep the
    result. `shape` is what the convolution reads, if that arrives flat. The sums have no name.
    """

    arguments = ("tics", "shape")
    prefix = "s"

    def __init__(
        self,
        convolution: Conv,
        staircase: Staircase,
        tics: int,
        shape: Sequence[int] = (),
        *,
        name: str | None = None,
        reads: Reads = None,
    ) -> None:
        super().__init__(name, reads)
        if not (isinstance(convolution, Conv) and isinstance(staircase, Staircase)):
            raise InputError("a Scan takes a Conv1d or Conv2d, and then a Staircase")
        self.convolution, self.staircase, self.tics = convolution, staircase, whole(tics, "tics", 2, 1_000)
        self.shape: ir.Shape = tuple(frozen(shape, "shape").ravel().tolist())

    def __call__(self, x: Node) -> Node:
        if self.shape and math.prod(self.shape) != x.size:
            raise InputError(f"it reads a value of shape {x.shape}, which is not {self.shape}")
        return ir.Scan(self.convolution.operator, self.staircase.operator, self.tics)(
            x.reshape(*self.shape or x.shape)
        )

    def fields(self) -> dict[str, Any]:
        return super().fields() | {
            "convolution": self.convolution.fields(),
            "staircase": self.staircase.fields(),
        }

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        kind = Conv1d if np.ndim(fields["convolution"]["weights"]) == 3 else Conv2d
        parts = {"convolution": kind(**fields["convolution"]), "staircase": Staircase(**fields["staircase"])}
        return cls(**{**fields, **parts})


LAYERS: dict[str, type[Layer]] = {
    layer.__name__: layer for layer in (Conv1d, Conv2d, Dense, Largest, MaxPool, Scan, Staircase)
}
