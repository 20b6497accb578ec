"""The float graph of a model while it is traced: its ports, its sites, and what it cannot take."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise, zip_longest
from typing import cast

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError, RangeError
from doomformer.frontends.tracing.elementwise import Refusal, Value, is_live
from doomformer.ir import Node, TensorGraph
from doomformer.ir.graph import Array
from doomformer.nets.samples import by_port

Wholes = dict[int, tuple[int, int]]
"""The least and the most of the features that are whole numbers, by their place in a flat sample."""


@dataclass(frozen=True, eq=False)
class Refused(ir.Operator):
    """Tracing goes on past it, so that all that the output needs and lacks is reported at once."""

    dimensions: ir.Shape
    reason: str

    def shape(self, *args: ir.Shape) -> ir.Shape:
        return self.dimensions

    def evaluate(self, *args: Array) -> Array:
        return np.zeros((1, *self.dimensions))


class Retrace(Exception):
    """More features have turned out to be whole numbers."""


class Tracing(TensorGraph):
    """`rows` are the flat calibration samples, and `shapes` those of the model's inputs."""

    def __init__(self, rows: Floats, shapes: Sequence[ir.Shape], wholes: Wholes) -> None:
        super().__init__()
        self._rows, self._wholes, self._sites = rows, wholes, Counter[str]()
        ends = pairwise(accumulate(map(math.prod, shapes), initial=0))
        self.arguments = [self._ports(range(*own), shape) for own, shape in zip(ends, shapes, strict=True)]

    def _ports(self, features: range, shape: ir.Shape) -> Node:
        """One for each run of floats or of whole numbers."""
        ports, runs = [], [list(run) for _, run in groupby(features, self._wholes.__contains__)]
        for run in runs:
            own = shape if len(runs) == 1 else (len(run),)
            ends = (
                np.array([self._wholes[at] for at in run]).T.reshape(2, *own)
                if run[0] in self._wholes
                else ()
            )
            ports.append(self.add(ir.Input(f"x{len(self.inputs) or ''}", own, *ends)))
        return ports[0] if len(runs) == 1 else ir.concatenate(ports).reshape(*shape)

    def node(self, x: Value) -> Node:
        return x if isinstance(x, Node) else self.add(ir.Constant(np.array(x, np.result_type(x, np.int64))))

    def site(self, name: str, x: Node) -> Node:
        """A module's further calls and results are NAME#2, NAME#3 and so on."""
        name = re.sub(r"[^\w./-]", "_", name)  # other signs have a meaning in an intervention's text
        taken = name in ("y", "scores", *self.inputs) or (name[0] == "z" and name[1:].isdigit())
        self._sites[name] += 1
        number = f"#{self._sites[name]}" * (taken or self._sites[name] > 1)
        return ir.Name(name + number, "branch", held=False)(x)

    def steps(self, times: Iterable[int], part: str = "") -> Iterator[int]:
        """Gives each step of a loop a layer of its own."""
        layer = self.layer
        name, _, call = layer.partition("@")
        for time in times:
            self.layer = f"{name}{part}@{call}{'.' * bool(call)}{time}"
            yield time
        self.layer = layer

    def results(
        self, kind: str, trace: Callable[[], Value], live: Sequence[Node], shapes: Sequence[ir.Shape | None]
    ) -> list[Value]:
        """What `trace` gives, in these shapes. A result that it leaves out, or gives as None, is refused."""
        reason = "its indices and statistics are not supported; return the scores, and see df.with_argmax"
        try:
            made = made if isinstance(made := trace(), list | tuple) else [made]
            made = [
                x.reshape(*shape) if is_live(x) and shape is not None else x
                for x, shape in zip(made, shapes, strict=False)
            ]
        except Refusal as refusal:
            made, reason = [], str(refusal)
        except RangeError:
            raise
        except (IndexError, TypeError, ValueError) as error:
            made, reason = [], f"doomformer cannot read this form of the operator ({error})"
        return [
            Refused(shape or (), f"{self.layer} ({kind}): {reason}")(*live) if x is None else x
            for x, shape in zip_longest(made, shapes)
        ]

    def check(self, outputs: Iterable[Node]) -> None:
        if refused := [
            f"  {node.op.reason}" for node in self.needed(outputs) if isinstance(node.op, Refused)
        ]:
            raise InputError(
                "\n".join(["these parts of the model cannot be converted:", *dict.fromkeys(refused)])
            )

    def calibrated(self, node: Node, rows: Floats | None = None) -> Array:
        """Its values on some rows."""
        ports = by_port(self, self._rows[:64] if rows is None else rows)
        values = {self.inputs[name]: own for name, own in ports.items()}
        for own in self.needed([node])[len(values) :]:
            values[own] = own.op.evaluate(*(values[arg] for arg in own.args))
        return values[node]

    def want_whole(self, index: Node, count: int) -> None:
        """If an index into so many rows is features of the input, plus constants, they become tokens."""
        size = self._rows.shape[1]
        with np.errstate(all="ignore"):
            values = self.calibrated(index, np.outer([0, 1, 3], np.arange(size) + 1.0))
        offsets, once, thrice = np.broadcast_to(values, (3, *index.shape)).reshape(3, -1)
        features = (once - offsets - 1)[once != offsets]
        if not (
            np.array_equal(thrice - offsets, 3 * (once - offsets)) and np.isin(features, range(size)).all()
        ):
            return
        seen, known = self._rows[:, features.astype(int)], len(self._wholes)
        if np.array_equal(seen, np.rint(seen)):
            for at, offset, least in zip(features, offsets[once != offsets], seen.min(0), strict=True):
                self._wholes.setdefault(int(at), (int(min(max(-offset, 0), least)), int(count - 1 - offset)))
        if len(self._wholes) > known:
            raise Retrace


def tracing_of(*values: Value) -> Tracing:
    return cast(Tracing, next(filter(is_live, values)).graph)
